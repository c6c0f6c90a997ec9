"""A run survives anything, and nothing outlives its runner."""

import collections
import functools
import random
import resource
import shutil
import signal

import pytest

from tests.kernels import command_study, gate, reports
from tests.support import NO_FINALS, having, wait_until

TIMED = reports("time_s", "{X}")


def journal_bytes(project):
    path = project.out / "events.jsonl"
    return path.stat().st_size if path.exists() else 0


@pytest.mark.parametrize("seed", [1, 2])
def test_killing_the_runner_at_random_moments_changes_nothing(project, seed):
    build = "setsid sleep 1000 & test $(( {X} % 7 )) != 0 && echo $(( {X} / 2 )) > {artifact}"
    measure = "n=$(cat {artifact}); case $n in 3) kill -SEGV $$;; 5) exit 77;; esac; " + reports("time_s", "1$n")
    command_study(project, measure, "X = { min = 1, max = 60 }", build, "[compile]\njobs = 3\n" + NO_FINALS)
    calm = project.root / "calm"
    project.tuitune("run", project.study, "--out", calm)
    chance, kills = random.Random(seed), 0
    arguments = ("run", project.study, "--out", project.out)
    while True:
        goal = journal_bytes(project) + chance.randint(1, 5000)
        runner = project.start(*arguments)
        wait_until(lambda goal=goal, runner=runner: journal_bytes(project) >= goal or runner.poll() is not None)
        runner.kill()
        if runner.wait() == 0:
            break
        kills += 1
        wait_until(lambda: not project.processes())
        run = project.export()["run"]
        assert run["state"] in ("interrupted", "finished")
        assert run["runner_pid"] is None
        assert not project.statuses().keys() & {"compiling", "benchmarking"}
        if chance.random() < 0.5:
            with (project.out / "events.jsonl").open("ab") as journal:
                journal.write(b'{"event":"ended","id":0,"sta')
        arguments = ("resume", project.out)

    def outcomes(path):
        return [(row["params"], row["status"], row["time_s"], row["attempt"]) for row in project.candidates(path)]

    assert kills >= 5
    assert outcomes(project.out) == outcomes(calm)
    ended_at = {}
    for event in project.events("ended"):
        assert ended_at.setdefault(event["id"], event["at"]) == event["at"], "a candidate ended twice"
    assert all(event["at"] <= ended_at[event["id"]] for event in project.events("started"))
    wait_until(lambda: not project.processes())


def test_paused_compiles_do_not_outlive_a_killed_runner(project):
    build = f"if [ {{X}} = 2 ]; then touch {{study_dir}}/began; sleep 1000; else {gate('began')}; fi"
    extra = '[compile]\njobs = 2\n[benchmark]\nisolation = "pause"\n'
    command_study(project, "touch {study_dir}/timing; sleep 1000", "X = [1, 2]", build, extra)
    runner = project.start("run", project.study, "--out", project.out)
    wait_until((project.folder / "timing").exists)
    assert having(project.processes(), status="stopped")
    runner.kill()
    wait_until(lambda: not project.processes())


@pytest.mark.parametrize("how", ["ctrl-c", "stop", "terminate"])
def test_an_interrupted_run_says_its_best_and_resumes(project, how):
    command_study(project, f"if [ {{X}} = 2 ]; then {gate('go')}; fi; {TIMED}")
    runner = project.start("run", project.study, "--out", project.out)
    wait_until(lambda: project.statuses() == {"ok": 1, "benchmarking": 1, "queued": 1})
    assert project.export()["run"]["runner_pid"] == runner.pid
    assert "already has a runner" in project.tuitune("resume", project.out, status=2).stderr
    if how == "stop":
        project.tuitune("stop", project.out)
    else:
        runner.send_signal(signal.SIGINT if how == "ctrl-c" else signal.SIGTERM)
    stdout, _ = runner.communicate()
    assert runner.returncode == 130
    assert "X=1" in stdout
    assert "tuitune resume" in stdout
    assert project.statuses() == {"ok": 1, "queued": 2}
    assert not project.processes()
    project.write("go", "")
    project.tuitune("resume", project.out)
    assert [(row["status"], row["attempt"]) for row in project.candidates()] == [("ok", 1)] * 3


def test_a_journal_that_cannot_grow_ends_the_run_and_loses_nothing(project):
    command_study(project, TIMED, "X = { min = 1, max = 300 }")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (70_000, 70_000))

    ended = project.tuitune("run", project.study, "--out", project.out, status=1, preexec_fn=limit_file_size)
    assert "cannot write" in ended.stderr
    assert set(project.statuses()) == {"ok", "queued"}
    project.tuitune("resume", project.out)
    assert project.statuses() == {"ok": 300}
    assert set(collections.Counter(event["id"] for event in project.events("ended")).values()) == {1}


def test_a_moved_run_uses_its_copy_until_it_is_shown_the_study(project):
    project.write("../lib/time.sh", TIMED.replace("{X}", "$1"))
    command_study(project, "sh {study_dir}/../lib/time.sh {X}", inputs=["../lib/time.sh"])
    project.run("--budget", 1, "--strategy", "grid")
    moved = project.root / "far" / "away"
    moved.parent.mkdir()
    shutil.move(project.out, moved)
    project.out = moved
    assert "its own copy" in project.tuitune("resume", moved, "--budget", 2).stderr
    assert project.statuses() == {"ok": 2}
    project.tuitune("resume", moved, "--budget", 3, "--study", project.study)
    assert [(row["status"], row["attempt"]) for row in project.candidates()] == [("ok", 1)] * 3
    assert not project.export()["run"]["notices"]


def test_a_damaged_line_is_reported_and_a_newer_format_is_left_alone(project):
    command_study(project, TIMED)
    project.run()
    journal = project.out / "events.jsonl"
    journal.write_bytes(journal.read_bytes().replace(b'{"event":"ended","id":1,', b"\0\0\0"))
    assert "damaged" in project.tuitune("resume", project.out).stderr
    assert project.statuses() == {"ok": 3}
    journal.write_bytes(newer := journal.read_bytes().replace(b'"tuitune_format":2', b'"tuitune_format":99'))
    for command in ("show", "resume", "rerun"):
        assert "format 99" in project.tuitune(command, project.out, status=2).stderr
    assert journal.read_bytes() == newer


def test_another_study_is_not_taken_for_the_one_that_moved(project):
    command_study(project, reports("time_s", "{X}"))
    project.run()
    own = (project.out / "study/study.toml").read_text()
    other = project.write("other/study.toml", own.replace("X", "Y"))
    assert "not this run's study" in project.tuitune("resume", project.out, "--study", other, status=2).stderr
    assert (project.out / "study/study.toml").read_text() == own


def test_a_run_that_could_not_be_made_leaves_its_folder_free(project):
    command_study(project, reports("time_s", "{X}"))
    no_room = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (10, 10))
    refused = project.tuitune("run", project.study, "--out", project.out, status=1, preexec_fn=no_room)
    assert f"cannot write in {project.out}" in refused.stderr
    project.run()
