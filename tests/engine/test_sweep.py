"""The lanes, the harness and the commands' results."""

import os

import pytest

from tests.kernels import DOUBLING_HARNESS, c_study, command_study, gate, reports
from tests.support import NO_FINALS, QUICK, shared, wait_until
from tuitune.engine import launch
from tuitune.engine.local.cores import cgroup_cpu_limit, plan_cores
from tuitune.model import commands
from tuitune.model.errors import InputError
from tuitune.store.run_directory import RunDirectory

TIMED = reports("time_s", "{X}")


def test_the_faults_study(project):
    project.tuitune("run", shared("studies/faults/study.toml"), "--out", project.out)
    assert project.statuses() == {"ok": 41, "compile_error": 4, "run_error": 1, "timeout": 1, "wrong": 1}
    rows = project.candidates()
    best = rows[project.verdict()["best"]]
    assert (best["status"], best["checked"]) == ("ok", True)
    measured = {
        event["id"]
        for event in project.events("started")
        if event["lane"] == "benchmark" and event.get("purpose") != "profile"
    }
    assert sum(rows[row]["status"] == "ok" for row in measured) == 22
    for row in rows:
        if row["duplicate_of"] is not None:
            assert row["time_s"] == rows[row["duplicate_of"]]["time_s"]
    assert "TILE_I * TILE_J > 4096: covers 4 of 4, and 0 sound" in project.tuitune("show", project.out).stdout


def test_the_baseline_goes_first_and_the_budget_counts_for_each_workload(project):
    top = "workloads = [{ N = 1 }, { N = 2 }]\nbaseline = { X = 4 }"
    command_study(project, TIMED, "X = [1, 2, 3, 4]", top=top)
    project.run("--budget", 2, "--strategy", "grid")
    assert [(row["workload"]["N"], row["params"]["X"]) for row in project.candidates()] == [
        (1, 4),
        (1, 1),
        (2, 4),
        (2, 1),
    ]
    project.tuitune("resume", project.out, "--budget", 3)
    assert [row["attempt"] for row in project.candidates()] == [1] * 6


def test_a_candidate_is_benchmarked_while_another_still_compiles(project):
    command_study(project, TIMED, compile=f"if [ {{X}} = 1 ]; then {gate('go')}; fi", extra="[compile]\njobs = 2\n")
    project.run("--detach")
    wait_until(lambda: project.statuses() == {"ok": 2, "compiling": 1})
    launch.steer(RunDirectory(project.out), commands.Cancel([0]))
    project.wait()
    assert project.statuses() == {"ok": 2, "cancelled": 1}
    assert project.verdict()["unresolved"] == [0]


def test_compiles_run_a_bounded_way_ahead_and_slots_can_be_added(project):
    extra = '[compile]\njobs = 1\n[benchmark]\ndevices = ["board"]\n' + NO_FINALS
    command_study(project, f"{gate('go')}; {TIMED}", "X = { min = 1, max = 40 }", compile="true", extra=extra)
    project.run("--detach")
    wait_until(lambda: project.statuses() == {"benchmarking": 1, "compiled": 5, "queued": 34})
    launch.steer(RunDirectory(project.out), commands.Resize(1))
    wait_until(lambda: project.statuses() == {"benchmarking": 1, "compiled": 8, "queued": 31})
    project.write("go", "")
    project.wait()
    assert project.statuses() == {"ok": 40}


def test_devices_work_side_by_side_and_two_runs_take_turns_on_one(project):
    extra = '[benchmark]\ndevices = ["a", "b"]\ndevice_env = "BOARD"\n' + NO_FINALS
    command_study(project, f"test $BOARD = {{device}} && {gate('go')} && {TIMED}", extra=extra)
    project.run("--detach")
    wait_until(lambda: project.statuses()["benchmarking"] == 2)
    other = project.root / "other"
    project.tuitune("run", project.study, "--out", other, "--detach")
    wait_until(lambda: str(project.out) in str(project.export(other)["run"]["notices"]))
    project.write("go", "")
    wait_until(lambda: project.export(other)["run"]["state"] == "finished")
    project.wait()
    assert {row["device"] for row in project.candidates()} == {"a", "b"}
    assert not project.export(other)["run"]["notices"]


def test_pause_holds_the_lanes(project):
    command_study(project, f"{gate('go')}; {TIMED}")
    project.run("--detach")
    wait_until(lambda: project.statuses()["benchmarking"])
    launch.steer(RunDirectory(project.out), commands.Pause())
    wait_until(lambda: project.export()["run"]["state"] == "paused")
    project.write("go", "")
    wait_until(lambda: project.statuses() == {"ok": 1, "queued": 2})
    launch.steer(RunDirectory(project.out), commands.Resume())
    project.wait()
    resumed_at = [event["at"] for event in project.events("state_changed") if event["state"] == "running"][-1]
    assert [event["at"] >= resumed_at for event in project.events("started")] == [False, True, True]


def test_inputs_are_made_once_even_when_workers_are_replaced(project):
    c_study(project, ["kill(getppid(), 9); pause();", "", ""], prelude="#include <signal.h>\n#include <unistd.h>")
    project.edit("harness.py", '    return {"out": 2', "    print(file=open('calls', 'a'))\n    return {\"out\": 2")
    project.run()
    assert project.statuses() == {"run_error": 1, "ok": 2}
    assert (project.folder / "calls").read_text() == "\n\n", "the first set, and the second for the leader"


def test_a_python_worker_stays_warm_and_reset_restores_the_buffers(project):
    project.write(
        "kernel.py",
        """
        import os
        def compile(params, workload, directory):
            (directory / "factor").write_text("2")
            return {"instructions": params["X"]}
        def load(params, workload, directory):
            print(os.getpid(), file=open("pids", "a"))
            factor = int((directory / "factor").read_text())
            def kernel(out, x):
                assert not out.any()
                out += factor * x
            return kernel
        """,
    )
    project.write("harness.py", DOUBLING_HARNESS)
    study = 'backend = "python"\nharness = "harness.py"\n[space]\nX = [1, 2, 3]\n[python]\nsource = "kernel.py"\n'
    project.write("study.toml", f"{study}{QUICK}reset = true\n{NO_FINALS}")
    project.run()
    assert [row["metrics"]["instructions"] for row in project.candidates()] == [1, 2, 3]
    assert project.statuses() == {"ok": 3}
    assert len(set((project.folder / "pids").read_text().split())) == 1
    assert all(len(event["samples_s"]) == 3 for event in project.events("ended"))


def test_scalars_a_returned_value_and_a_check_function(project):
    project.write("kernel.c", "float sum(const float *x, int n, float scale) { return (x[0] + n) * scale + OFF; }")
    project.write(
        "harness.py",
        """
        import numpy as np
        def arguments(workload, rng):
            return {"x": np.ones(1, np.float32), "n": 2, "scale": np.float32(0.5)}
        def check(arguments, outputs):
            assert outputs["return"] == 1.5, "off by one"
        """,
    )
    study = 'backend = "c"\nharness = "harness.py"\n[space]\nOFF = [0, 1]\n[c]\nsource = "kernel.c"\nfunction = "sum"\n'
    project.write("study.toml", study + NO_FINALS)
    project.run()
    right, wrong = project.candidates()
    assert (right["status"], wrong["status"]) == ("ok", "wrong")
    assert "off by one" in wrong["error"]["summary"]


def test_profile_and_roofline_metrics_and_a_profile_that_crashes(project):
    roofline = '[roofline]\nflops = "256"\npeak_flops_per_s = 1e12\n[metrics]\nper_miss = "time_s / misses"\n'
    c_study(project, ["", ""], QUICK + NO_FINALS + roofline)
    profile = "\ndef profile(call, candidate):\n    call()\n    return {'misses': 4} if candidate.id else os.abort()\n"
    project.write("harness.py", "import os\n" + DOUBLING_HARNESS + profile)
    assert "The profile failed" in project.run().stderr
    crashed, profiled = project.candidates()
    assert crashed["time_s"] > 0
    assert "misses" not in crashed["metrics"]
    metrics = profiled["metrics"]
    assert metrics["per_miss"] == pytest.approx(profiled["time_s"] / 4)
    assert metrics["mfu"] == pytest.approx(256 / profiled["time_s"] / 1e12)
    assert metrics["time_min_s"] <= profiled["time_s"] <= metrics["time_max_s"]


@pytest.mark.parametrize(
    ("command", "patterns", "time_s", "runs"),
    [
        ('echo \'{"time_s": 9}\'; echo \'{"times_s": [1, 2, 6], "X": 1}\'; echo done', "", 2, 1),
        ("echo 'took 5 ms'; echo 'took 3 ms' ", "patterns = { time_ms = 'took (\\d+) ms' }\n", 0.003, 1),
        ("echo 'misses 5' ", "patterns = { misses = 'misses (\\d+)' }\n", None, 4),
    ],
)
def test_a_command_reports_by_json_by_pattern_or_by_the_clock(project, command, patterns, time_s, runs):
    command_study(project, f"echo >> runs.log; {command}", "X = [1]", extra=patterns + QUICK + NO_FINALS)
    project.run()
    (row,) = project.candidates()
    assert row["time_s"] == time_s if time_s else row["metrics"]["misses"] == 5 and row["time_s"] > 0
    assert (project.out / "candidates/0-1/runs.log").read_text() == "\n" * runs
    assert not row["checked"]


def test_parameters_that_do_not_reach_the_compiler_are_pointed_out(project):
    command_study(project, reports("time_s", 1), compile="echo same > {artifact}")
    assert "not reaching the compiler" in project.run().stderr
    assert sum(row["duplicate_of"] is None for row in project.candidates()) == 1


def test_candidates_that_all_fail_alike_warn_once_and_all_run(project):
    command_study(project, "echo error: bad address 0x{X}0 >&2; exit 1", "X = { min = 1, max = 9 }")
    assert project.run(status=1).stderr.count("failed alike") == 1
    assert project.statuses() == {"run_error": 9}
    assert project.verdict()["kind"] == "none"


@pytest.mark.parametrize(
    ("file", "good", "bad", "words"),
    [
        ("harness.py", "import numpy", "import numpi", "harness.py, line 2"),
        ("harness.py", "np.zeros", "np.zeroes", "arguments() raised AttributeError"),
        ("harness.py", '{"out": 2', '{"output": 2', "reference() returns 'output'"),
        ("study.toml", "[c]", '[c]\ncompiler = "no-such-cc"', "'no-such-cc' was not found"),
    ],
)
def test_what_cannot_start_stops_the_run_with_one_message(project, file, good, bad, words):
    c_study(project, ["", "", ""])
    project.edit(file, good, bad)
    assert project.run(status=1).stderr.count(words) == 1
    assert project.export()["run"]["state"] == "interrupted"
    assert set(project.statuses()) <= {"queued", "compiled"}
    project.edit(file, bad, good)
    project.tuitune("resume", project.out)
    assert project.statuses() == {"ok": 3}
    assert {"host", "cpu", "compiler"} <= project.export()["run"]["environment"].keys()


def test_workers_keep_to_the_affinity_mask(project):
    core = min(os.sched_getaffinity(0))
    command_study(project, f"grep Cpus_allowed_list /proc/self/status > cores; {TIMED}", "X = [1]")
    project.tuitune("run", project.study, "--out", project.out, preexec_fn=lambda: os.sched_setaffinity(0, {core}))
    assert project.candidates()[0]["device"] == f"cpu{core}"
    assert (project.out / "candidates/0-1/cores").read_text().split()[1] == str(core)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs a core to move to")
def test_every_thread_of_the_runner_is_off_the_core_while_it_is_timing(project):
    runner = """$(grep -o '"runner_pid":[0-9]*' ../../events.jsonl | cut -d: -f2)"""
    command_study(project, f"grep -h Cpus_allowed: /proc/{runner}/task/*/status > masks; {TIMED}", "X = [1, 2]")
    project.run()
    masks = (project.out / "candidates/1-1/masks").read_text().replace(",", "").split()[1::2]
    assert len(masks) > 1
    assert not any(int(mask, 16) >> max(os.sched_getaffinity(0)) & 1 for mask in masks)


def test_a_core_is_reserved_where_there_are_many():
    many = list(range(1000, 1016))
    reserved = plan_cores(None, "auto", many)
    assert (reserved.isolation, reserved.compile_jobs, reserved.compile_cores) == ("reserve", 15, many[:-1])
    limited = plan_cores(None, "auto", many, limit=2.0)
    assert (limited.isolation, limited.compile_jobs) == ("pause", 2)
    assert [plan_cores(None, "auto", many, limit).compile_jobs for limit in (0.5, 1.5, 4.9)] == [1, 1, 4]
    assert plan_cores(["gpu0"], "auto", many[:2]).isolation == "none"
    for devices in (["cpu3"], ["cpu1000-1002", "cpu1002"]):
        with pytest.raises(InputError, match=devices[0]):
            plan_cores(devices, "auto", many)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "150000 100000"}),
        ("3:cpu,cpuacct:/a", {"cpu,cpuacct/a/cpu.cfs_quota_us": "150000", "cpu,cpuacct/a/cpu.cfs_period_us": "100000"}),
        ("3:cpuacct,cpu:/a", {"cpu,cpuacct/cpu.cfs_quota_us": "150000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}),
        ("3:cpu:/docker/c/a", {"odd/a/cpu.cfs_quota_us": "150000", "odd/a/cpu.cfs_period_us": "100000"}),
    ],
)
def test_the_cgroup_limit_is_read(project, membership, files):
    project.write("proc/self/cgroup", membership + "\n")
    project.write("proc/self/mountinfo", "37 36 0:33 /docker/c /sys/fs/cgroup/odd rw shared:9 - cgroup none rw,cpu\n")
    for name, text in files.items():
        project.write(f"sys/fs/cgroup/{name}", text + "\n")
    assert cgroup_cpu_limit(project.folder) == 1.5
