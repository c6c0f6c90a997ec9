"""Re-runs, and what an edit to the study's files does to the rows."""

import os
import subprocess

import pytest

from tests.kernels import c_study, command_study, gate, reports
from tests.support import NO_FINALS, wait_until

TIMED = reports("time_s", "{X}")


def attempts(project):
    return [row["attempt"] for row in project.candidates()]


def attempts_started(project):
    """Without the leader's recheck, which falls to whichever row is ahead."""
    return [event for event in project.events("started") if "purpose" not in event]


def times_measured(project):
    started = [event["id"] for event in attempts_started(project) if event["lane"] == "benchmark"]
    return [started.count(row["id"]) for row in project.candidates()]


def test_with_no_edit_only_the_chosen_rows_run_again(project):
    c_study(project, ["", "#error no", "out[0] = 9;"])
    project.run()
    project.write("notes.txt", "not one of the study's files")
    project.tuitune("rerun", project.out)
    assert attempts(project) == [1, 2, 2]
    assert not project.by("CASE")[1]["cached"], "a failure that the user re-runs is compiled again"


def test_an_edit_to_a_header_outdates_all_and_unchanged_binaries_keep_their_result(project):
    project.write("inc/fix.h", "#define BROKEN 1\n#define EXTRA\n")
    cases = ["", "#if BROKEN\n#error no\n#endif", "EXTRA;"]
    c_study(project, cases, prelude='#define FIX "inc/fix.h"\n#include FIX')
    project.run()
    before = project.candidates()
    project.write("inc/fix.h", "#define BROKEN 0\n#define EXTRA *(volatile float *)x\n")
    project.tuitune("rerun", project.out)
    after = project.candidates()
    assert [(row["status"], row["stale"]) for row in after] == [("ok", False)] * 3
    assert times_measured(project) == [1, 1, 2]
    assert after[0]["time_s"] == before[0]["time_s"]
    assert "inc/fix.h changed: earlier rows are stale" in str(project.events("noticed"))
    assert [event["id"] for event in attempts_started(project)][-5] == 1, "what the user asked for goes first"


def test_an_edit_to_the_harness_measures_all_again(project):
    c_study(project, ["", ""])
    project.run()
    project.edit("harness.py", "2 * arguments", "3 * arguments")
    project.tuitune("resume", project.out, status=1)
    assert project.statuses() == {"wrong": 2}


def test_stale_rows_do_not_rank_and_a_live_run_takes_an_edit(project):
    project.write("bench.sh", TIMED.replace("{X}", "$1"))
    command_study(project, "sh {study_dir}/bench.sh {X} {study_dir}", inputs=["bench.sh"])
    project.run()
    project.write("bench.sh", 'until [ -e "$2/go" ]; do sleep 0.02; done; exit 1')
    project.tuitune("rerun", project.out, "--filter", "X=3", "--detach")
    wait_until(lambda: project.statuses()["benchmarking"])
    assert all(row["stale"] for row in project.candidates())
    assert (project.verdict()["best"], project.verdict()["unresolved"]) == (None, [0, 1, 2])
    assert "bench.sh changed" in str(project.export()["run"]["notices"])
    project.write("bench.sh", TIMED.replace("{X}", "1$1"))
    project.tuitune("rerun", project.out, "--filter", "X=1")
    assert [row["time_s"] for row in project.candidates()] == [11, 12, 13]


def test_an_edit_during_the_sweep_is_noticed_before_the_verdict(project):
    project.write("bench.sh", TIMED.replace("{X}", "$1"))
    command_study(project, f"if [ {{X}} = 2 ]; then {gate('go')}; fi; sh {{study_dir}}/bench.sh {{X}}", inputs=["*.sh"])
    project.run("--detach")
    wait_until(lambda: project.statuses()["ok"])
    project.write("bench.sh", TIMED.replace("{X}", "1$1"))
    project.write("go", "")
    project.wait()
    assert [row["time_s"] for row in project.candidates()] == [11, 12, 13]


def test_the_space_and_the_metrics_can_change_without_losing_results(project):
    command_study(project, TIMED)
    project.run()
    command_study(
        project,
        TIMED,
        "X = [1, 2, 3, 4]",
        top='constraints = ["X > 1"]',
        extra=NO_FINALS + '[metrics]\nhalf = "time_s / 2"',
    )
    project.tuitune("resume", project.out)
    assert [row["status"] for row in project.candidates()] == ["skipped", "ok", "ok", "ok"]
    assert [row["metrics"].get("half") for row in project.candidates()] == [None, 1, 1.5, 2]
    assert (times_measured(project), project.verdict()["best"]) == ([1, 1, 1, 1], 1)
    command_study(project, TIMED, "X = [1, 2, 3, 4]")
    project.tuitune("resume", project.out)
    assert (times_measured(project), project.verdict()["best"]) == ([1, 1, 1, 1], 0)


def test_a_rerun_measures_and_its_duplicates_follow(project):
    measure = "echo >> {study_dir}/count; " + reports("time_s", "$(wc -l < {study_dir}/count)")
    command_study(project, measure, compile="echo same > {artifact}", extra="[compile]\njobs = 1\n" + NO_FINALS)
    project.run()
    project.tuitune("rerun", project.out, "--filter", "#0")
    assert [(row["time_s"], row["duplicate_of"], row["attempt"]) for row in project.candidates()] == [
        (2, None, 2),
        (2, 0, 1),
        (2, 0, 1),
    ]
    project.tuitune("rerun", project.out, "--filter", "#1")
    assert [(row["time_s"], row["duplicate_of"]) for row in project.candidates()] == [(2, None), (3, None), (2, 0)]


def test_a_mistake_in_an_edit_changes_nothing(project):
    command_study(project, TIMED)
    project.run()
    journal = (project.out / "events.jsonl").read_bytes()
    project.edit("study.toml", "[space]", "[spaces]")
    assert "'spaces'" in project.tuitune("rerun", project.out, "--filter", "X=1", status=2).stderr
    assert (project.out / "events.jsonl").read_bytes() == journal
    assert not list((project.out / "inbox").iterdir())


@pytest.mark.parametrize("reader", ["python", "script", "library"])
def test_an_edit_to_what_is_read_as_it_runs_measures_again(project, reader):
    if reader == "python":
        project.write("k.py", "def compile(p, w, d): (d / 'artifact').touch()\ndef load(p, w, d): return lambda: 1 / 1")
        project.write("study.toml", f'backend = "python"\n[space]\nX = [1, 2]\n[python]\nsource = "k.py"\n{NO_FINALS}')
    elif reader == "script":
        project.write("gen_k.sh", "")
        project.write("k.sh", "echo $(( 1 / 1 ))")
        build = "sh {study_dir}/gen_k.sh; echo {X} > {artifact}"
        command_study(project, "sh {study_dir}/k*", "X = [1, 2]", build, inputs=["*.sh"])
    else:
        c_study(project, ["out[0] *= one();"] * 2, prelude="int one(void);")
        project.edit("study.toml", '"-O1"', '"-O1", "./libk.so"')
        project.write("k.c", "int one(void) { return 1 / 1; }")
    source = {"python": "k.py", "script": "k.sh", "library": "k.c"}[reader]

    def build_library():
        if reader == "library":
            subprocess.run(["cc", "-shared", "-fPIC", "k.c", "-o", "libk.so"], cwd=project.folder, check=True)

    build_library()
    project.run()
    assert [row["duplicate_of"] for row in project.candidates()] == [None, None]
    project.edit(source, "1 / 1", "2" if reader == "library" else "1 / 0")
    build_library()
    project.tuitune("resume", project.out, status=1)
    assert not project.statuses()["ok"]


def test_a_workload_that_is_taken_out_has_no_verdict(project):
    command_study(project, TIMED, top="workloads = [{ N = 1 }, { N = 2 }]")
    project.run()
    project.edit("study.toml", "{ N = 1 }, ", "")
    project.tuitune("resume", project.out)
    assert [verdict["workload"] for verdict in project.export()["verdicts"]] == [{"N": 2}]


def test_another_program_behind_a_benchmarks_name_measures_again(project):
    command_study(project, "timer {X}")
    for folder, prefix in (("old", ""), ("new", "1")):
        project.write(f"../{folder}/timer", "#!/bin/sh\n" + reports("time_s", f"{prefix}$1")).chmod(0o755)
    project.env["PATH"] = f"{project.root / 'old'}:{os.environ['PATH']}"
    project.run()
    project.env["PATH"] = f"{project.root / 'new'}:{project.env['PATH']}"
    project.tuitune("resume", project.out)
    assert [row["time_s"] for row in project.candidates()] == [11, 12, 13]


def test_a_variable_that_the_benchmark_names_measures_again_and_another_does_not(project):
    command_study(project, reports("time_s", "$(( SIZE * {X} ))"))
    project.env["SIZE"] = "1"
    project.run()
    project.env["UNRELATED"] = "1"
    project.tuitune("resume", project.out)
    assert attempts(project) == [1, 1, 1]
    project.env["SIZE"] = "10"
    project.tuitune("resume", project.out)
    assert [row["time_s"] for row in project.candidates()] == [10, 20, 30]


@pytest.mark.parametrize("name", ["local.py", "local/__init__.py"])
def test_a_module_that_appears_where_one_was_looked_for_measures_again(project, name):
    project.write("k.py", "try:\n    from local import D\nexcept ImportError:\n    D = 1\ndef f(X): return 1 / D\n")
    project.write(
        "study.toml", f'backend = "python"\nspace.X = [1]\n[python]\nsource = "k.py"\nfunction = "f"\n{NO_FINALS}'
    )
    project.run()
    project.write(name, "D = 0")
    project.tuitune("resume", project.out, status=1)
