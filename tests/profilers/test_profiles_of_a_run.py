"""Which rows are profiled, and what becomes of a run when a profiler cannot work."""

import ctypes
import functools
import subprocess
from pathlib import Path

import pytest

from tests.kernels import DOUBLING_HARNESS, c_study
from tests.support import NO_FINALS, QUICK

SLOWER = "for (volatile int i = 0; i < {}; i++);"
CASES = ["", *(SLOWER.format(2000 * 3**power) for power in range(5))]
FAULTY = """
import os
from tuitune.profilers import Profile, Profiler

class Faulty(Profiler):
    def profile(self, subject):
        if subject.candidate.params["CASE"] == 0:
            os.abort()
        return Profile({"answer": 42, "CASE": 7, "time_s": 9, "absent": float("nan")})
"""
# Has Linux refuse perf_event_open to whoever loads it, as a container does by default.
FORBIDDING = """
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
__attribute__((constructor)) static void forbid(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {4, rules};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}
"""


def having(project, metric):
    return sorted(case for case, row in project.by("CASE").items() if metric in row["metrics"])


def test_the_leaders_and_the_baseline_are_profiled_and_the_harness_profiles_all(project):
    c_study(project, CASES, top="baseline = { CASE = 5 }")
    project.write("harness.py", DOUBLING_HARNESS + "def profile(*_):\n    return {'stack_bytes': -1}\n")
    project.run()
    assert {0, 1, 2, 5} <= set(having(project, "code_bytes"))
    assert {row["metrics"]["stack_bytes"] for row in project.candidates()} == {-1}

    said = project.tuitune("explain", project.out).stdout
    assert "as fast as #0 (the baseline)" in said
    assert "CASE (0 against 5)" in said
    assert "kernel.c:" in said.partition("Hot loops")[2]


def test_no_profiler_runs_when_the_study_wants_none(project):
    c_study(project, CASES[:2], extra=QUICK + NO_FINALS + "[profile]\nuse = []\n")
    project.run()
    assert project.statuses() == {"ok": 2}
    assert not project.events("profiled")


def test_an_unknown_profiler_is_refused_before_the_run(project):
    c_study(project, CASES[:2], extra='[profile]\nuse = ["simulat"]\n')
    assert "simulate" in project.run(status=2).stderr


def test_a_run_without_the_tools_is_whole_and_says_once_what_each_needs(project, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    for program in Path("/usr/bin").iterdir():
        if "objdump" not in program.name and "valgrind" not in program.name:
            (programs / program.name).symlink_to(program)
    project.env["PATH"] = str(programs)
    profile = '[profile]\nuse = ["code", "counters", "simulate"]\n'
    c_study(project, CASES[:3], extra=QUICK + NO_FINALS + profile)
    forbidding = tmp_path / "forbid.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", forbidding], input=FORBIDDING, text=True, check=True)
    load = functools.partial(ctypes.CDLL, str(forbidding))
    said = project.tuitune("run", project.study, "--out", project.out, preexec_fn=load).stderr
    assert project.statuses() == {"ok": 3}
    assert [said.count(remedy) for remedy in ("Install binutils", "Install valgrind", "perf_event_paranoid")] == [1] * 3
    assert not any(having(project, metric) for metric in ("code_bytes", "instructions", "page_faults"))


def test_a_profiler_that_crashes_costs_no_row_and_takes_no_name_of_the_study(project, tmp_path):
    (tmp_path / "faulty.py").write_text(FAULTY)
    (about := tmp_path / "faulty-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: faulty\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[tuitune.profilers]\nfaulty = faulty:Faulty\n")
    project.env["PYTHONPATH"] = str(tmp_path)
    c_study(project, CASES[:2], extra=QUICK + NO_FINALS + '[profile]\nuse = ["faulty"]\n')
    assert "The profiler 'faulty' failed on #0, whose result stays" in project.run().stderr
    assert project.statuses() == {"ok": 2}
    assert (having(project, "answer"), having(project, "CASE"), having(project, "absent")) == ([1], [], [])
    assert project.by("CASE")[1]["time_s"] < 1


def test_counters_count_the_calls_alone(project):
    touching = "char *fresh = mmap(0, 40960, 3, 0x22, -1, 0); for (int i = 0; i < 10; i++) fresh[4096 * i] = 1;"
    c_study(project, ["", touching + "munmap(fresh, 40960);"], prelude="#include <sys/mman.h>")
    if "No counters" in project.run().stderr:
        pytest.skip("perf events are forbidden here")
    faults = [project.by("CASE")[case]["metrics"]["page_faults"] for case in (0, 1)]
    assert faults == pytest.approx([0, 10], abs=0.1)


def test_an_edit_takes_the_profile_with_the_result(project):
    c_study(project, CASES[:1])
    project.run()
    before = project.by("CASE")[0]["metrics"]["stack_bytes"]
    project.edit("kernel.c", "#if CASE == 0\n", "#if CASE == 0\nvolatile char large[9000]; large[8999] = large[0] = 1;")
    project.tuitune("resume", project.out)
    assert before < 100 and project.by("CASE")[0]["metrics"]["stack_bytes"] > 8800


def test_a_slow_kernel_is_not_called_again_unasked(project):
    extra = "[benchmark]\nwarmup = 0\niterations = 1\n" + NO_FINALS
    c_study(project, ["usleep(150000);"], extra=extra, prelude="#include <unistd.h>")
    project.run()
    assert [event["profiler"] for event in project.events("profiled")] == ["code"]
