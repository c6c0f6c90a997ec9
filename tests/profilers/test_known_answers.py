"""The profilers, on kernels whose metrics are known beforehand."""

import re
import shutil
import subprocess

import pytest

from tests.support import NO_FINALS, QUICK, Project
from tuitune.engine import launch
from tuitune.model.commands import ProfileRows
from tuitune.store.run_directory import RunDirectory

KERNEL = """
#define N 256
void kernel(float *restrict out, const float *restrict x) {
#if CASE == 0 /* by rows */
    for (int i = 0; i < N * N; i++) out[i] = 2 * x[i];
#elif CASE == 1 /* scalar */
    for (long i = 0; i < N * N; i++) {
        out[i] = 2 * x[i];
        __asm__ volatile("" ::: "memory");
    }
#elif CASE == 2 /* by columns */
    for (int column = 0; column < N; column++)
        for (int row = 0; row < N; row++) {
            out[row * N + column] = 2 * x[row * N + column];
            __asm__ volatile("" ::: "memory");
        }
#else
    volatile float large[N * N];
    for (int i = 0; i < N * N; i++) large[i] = x[i];
    for (int i = 0; i < N * N; i++) out[i] = 2 * large[i];
#endif
}
"""
HARNESS = """
import numpy as np

def arguments(workload, rng):
    return {"out": np.zeros(256 * 256, np.float32), "x": rng.standard_normal(256 * 256, np.float32)}

def reference(arguments):
    return {"out": 2 * arguments["x"]}
"""
VECTOR, SCALAR, COLUMNS, STACK = range(4)


@pytest.fixture(scope="module", params=["gcc", "clang"])
def profiled(request, tmp_path_factory):
    for program in (request.param, "objdump", "valgrind"):
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
    project = Project(tmp_path_factory.mktemp("profiled"))
    project.write("kernel.c", KERNEL)
    project.write("harness.py", HARNESS)
    project.write(
        "study.toml",
        f'backend = "c"\nharness = "harness.py"\n[space]\nCASE = [0, 1, 2, 3]\n[c]\ncompiler = "{request.param}"\n'
        'source = "kernel.c"\nfunction = "kernel"\nflags = ["-O3", "-fno-unroll-loops"]\n'
        f'[profile]\nuse = ["code"]\ncandidates = "all"\n{QUICK}{NO_FINALS}',
    )
    project.run()
    launch.steer(RunDirectory(project.out), ProfileRows([SCALAR, COLUMNS], ["simulate"]))
    project.wait()
    yield project, {case: row["metrics"] for case, row in project.by("CASE").items()}
    project.close()


def test_the_metrics_and_the_explanation_match_the_source(profiled):
    project, metrics = profiled
    assert (metrics[VECTOR]["vector_bits"], metrics[SCALAR]["vector_bits"]) == (128, 0)
    assert metrics[COLUMNS]["l1_misses"] > 5 * metrics[SCALAR]["l1_misses"] > 0
    assert 256 * 256 * 4 - 128 <= metrics[STACK]["stack_bytes"] < 256 * 256 * 4 + 256
    assert metrics[VECTOR]["stack_bytes"] < 64
    assert metrics[SCALAR]["instructions"] == pytest.approx(256 * 256 * loop_length(project, SCALAR), rel=0.02)

    said = project.tuitune("explain", project.out, VECTOR, SCALAR).stdout
    assert "They differ in CASE (0 against 1)" in said
    assert "vector_bits 128 against 0" in said
    assert "The compiler vectorised kernel.c:5 for #0, and not for #1." in said
    assert re.search(r"(add|mul)ps .* (add|mul)ss ", said.partition("Hot loops")[2].replace("\n", " "))


def loop_length(project, case):
    """From the target of the kernel's backward jump to that jump, in objdump's own listing."""
    (binary,) = (project.out / "candidates").glob(f"{project.by('CASE')[case]['id']}-1/kernel.so")
    listing = subprocess.check_output(["objdump", "--disassemble=kernel", "--no-show-raw-insn", binary], text=True)
    lines = [(int(at, 16), text) for at, text in re.findall(r"(?m)^ +([0-9a-f]+):\t(.*)", listing)]
    ((start, end),) = [(int(text.split()[1], 16), at) for at, text in lines if text.startswith("jne")]
    return sum(start <= at <= end for at, _ in lines)
