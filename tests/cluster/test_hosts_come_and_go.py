import re
import shutil
import signal
from pathlib import Path

from tests.cluster.hosts import CORE, SLEEPER, facts_of, finish, has_mount_namespaces, notice, run_folders
from tests.support import having, shared, wait_until

FAULTS = {"ok": 41, "compile_error": 4, "run_error": 1, "timeout": 1, "wrong": 1}


def copy_faults(project):
    shutil.copytree(shared("studies/faults"), project.folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    project.study.write_text(project.study.read_text() + "[select]\nfinalists = 2\nfinals_time_s = 1\n")


def status_by_point(project, path=None):
    return {str(each["params"]): each["status"] for each in project.candidates(path)}


def test_faults_end_as_they_do_locally_with_a_benchmark_host_that_joins_late(cluster, project):
    copy_faults(project)
    builder = cluster.worker("--name", "builder", "--compile-jobs", 2)
    runner = project.start("run", project.study, "--out", project.out, "--cluster", cluster.address)
    wait_until(lambda: cluster.address in notice(project, "wait scheduler"))
    wait_until(lambda: "Waiting for a scheduler" in builder.said())
    cluster.scheduler()

    wait_until(lambda: project.statuses()["compiled"] >= 4 and "--device" in notice(project, "wait benchmark"))
    assert not [event for event in project.events("started") if event["lane"] == "benchmark"]
    assert all(each["time_s"] is None for each in project.candidates())
    timer = cluster.worker("--name", "timer", "--compile-jobs", 0, "--device", CORE)
    finish(runner)

    assert project.statuses() == FAULTS
    project.tuitune("run", project.study, "--out", project.root / "local")
    assert status_by_point(project) == status_by_point(project, project.root / "local")
    started = {(event["lane"], event["slot"]) for event in project.events("started")}
    assert started == {("compile", "builder/c1"), ("compile", "builder/c2"), ("benchmark", f"timer/{CORE}")}
    sound = [each for each in project.candidates() if each["status"] == "ok"]
    assert {each["device"] for each in sound} == {f"timer/{CORE}"}
    assert sum(each["duplicate_of"] is None for each in sound) == 22
    assert project.verdict()["kind"] in ("winner", "tie", "baseline")

    facts = facts_of(project)
    assert not [topic for topic in facts.notices if topic.startswith(("wait", "unlike", "environment"))]
    assert {"builder/compile: compiler", f"timer/{CORE}: cpu"} <= facts.environment.keys()
    assert (project.out / "candidates" / f"{sound[0]['id']}-1" / "kernel.so").is_file()
    rejected = next(each for each in project.candidates() if each["status"] == "compile_error")
    assert "scratch budget" in (project.out / "candidates" / f"{rejected['id']}-1" / "compile.log").read_text()
    journal = (project.out / "events.jsonl").read_text()
    assert str(builder.home) not in journal and str(timer.home) not in journal
    assert not cluster.job_processes()
    for worker in (builder, timer) if has_mount_namespaces() else ():
        assert not list(Path(f"/proc/{worker.pid}/root{cluster.runner_side}").iterdir())


def test_killing_a_worker_and_then_the_scheduler_loses_nothing(cluster, project):
    copy_faults(project)
    scheduler = cluster.scheduler()
    first, second = (cluster.worker("--name", name, "--compile-jobs", 1, "--device", CORE) for name in "ab")
    cluster.joined(first, second)
    runner = project.start("run", project.study, "--out", project.out, "--cluster", cluster.address)

    wait_until(lambda: project.statuses()["ok"] >= 3 and any(name[0] == "a" for name in facts_of(project).jobs))
    first.kill()
    wait_until(lambda: "a left" in notice(project, "lost host"))
    before = project.statuses()["ok"]
    wait_until(lambda: project.statuses()["ok"] > before)
    assert {slot.host for slot in facts_of(project).slots} == {"b"}
    scheduler.kill()

    assert "scheduler was lost" in finish(runner, status=1)
    assert second.wait() == 1 and "has gone" in second.said()
    wait_until(lambda: not cluster.processes() and not project.processes())
    assert project.export()["run"]["state"] == "interrupted"
    measured = {each["id"]: each["time_s"] for each in project.candidates() if each["status"] == "ok"}
    assert len(measured) < FAULTS["ok"]

    project.tuitune("resume", project.out)
    after = project.candidates()
    assert project.statuses() == FAULTS
    assert {each["id"]: each["time_s"] for each in after if each["id"] in measured} == measured
    assert {each["attempt"] for each in after} == {1}
    planted = {each["status"]: list(each["params"].values()) for each in after}
    assert [planted[status] for status in ("run_error", "timeout", "wrong")] == [
        [16, 32, 4, 0],
        [32, 16, 1, 0],
        [32, 64, 4, 0],
    ]


def test_a_candidate_that_takes_down_host_after_host_fails_and_its_neighbour_does_not(cluster, project):
    # Candidate 2 is in hand whenever candidate 1 strikes, for as long as the two may share a host.
    strike = """
        mkdir -p "$HOME_OF_TEST"; echo >> "$HOME_OF_TEST/tries-$1"
        tries=$(wc -l < "$HOME_OF_TEST/tries-$1")
        if [ "$1" = 2 ]; then [ "$tries" -ge 3 ] || exec sleep 600; sleep 1; exit; fi
        while [ "$tries" -lt 3 ] && [ "$(cat "$HOME_OF_TEST/tries-2" | wc -l)" -lt "$tries" ]
        do sleep 0.05; done
        kill -KILL "$(cat "$TMPDIR/../../pid")"; sleep 600
    """
    project.write("strike.sh", strike)
    project.write("study.toml", SLEEPER.format(values=[1, 2], command="sh {study_dir}/strike.sh {N}"))
    project.edit("study.toml", "[command]", '[command]\ninputs = ["strike.sh"]')
    cluster.scheduler()
    runner = project.start("run", project.study, "--out", project.out, "--cluster", cluster.address)
    for number in range(4):
        env = {"HOME_OF_TEST": str(cluster.root / "tries")}
        worker = cluster.worker("--name", f"h{number}", "--device", "x", "--device", "y", env=env)
        (worker.home / "pid").write_text(str(worker.pid))
        wait_until(lambda worker=worker: worker.poll() is not None or runner.poll() is not None)
        if runner.poll() is not None:
            break
    finish(runner)

    rows = project.by("N")
    assert rows[2]["status"] == "ok"
    assert rows[1]["status"] == "run_error"
    assert rows[1]["error"]["summary"].endswith("lost 3 times while it ran: h0, h1, h2")


def test_a_worker_that_is_told_to_end_cleans_up_and_the_run_waits_for_another(cluster, project):
    project.write("study.toml", SLEEPER.format(values=[1], command="sleep $NAP"))
    cluster.scheduler()
    slow = cluster.worker("--device", "x", env={"NAP": "600"})
    runner = project.start("run", project.study, "--out", project.out, "--cluster", cluster.address)
    wait_until(lambda: having(cluster.job_processes(), name="sleep"))
    # As a job scheduler does it: to every process at once.
    for process in [*cluster.job_processes(), slow]:
        process.send_signal(signal.SIGTERM)

    assert slow.wait() == 130
    assert not cluster.job_processes()
    assert not run_folders(slow)
    wait_until(lambda: re.search("Waiting for a benchmark slot", notice(project, "wait benchmark")))
    assert project.statuses() == {"queued": 1}
    cluster.worker("--device", "x", env={"NAP": "0"})
    finish(runner)
    assert project.statuses() == {"ok": 1}
