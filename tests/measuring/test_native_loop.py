"""The native loop calls a C function just as ctypes does, on arguments that are as the harness made them."""

import ctypes
import itertools
import random
import subprocess

import pytest

from tests.measuring.studies import DOUBLING, harness, study, summaries
from tuitune.backends.c.loop import native_loop
from tuitune.workers.child.native.machine_code import runs_here

pytestmark = pytest.mark.skipif(not runs_here(), reason="needs x86-64")


def structure(*kinds):
    return type("Fields", (ctypes.Structure,), {"_fields_": [(f"f{n}", kind) for n, kind in enumerate(kinds)]})


# A C type, a value of it, and a condition on the value `@`.
VALUES = [
    ("signed char", ctypes.c_int8(-3), "@ == -3"),
    ("unsigned short", ctypes.c_uint16(65535), "@ == 65535"),
    ("_Bool", ctypes.c_bool(True), "@"),
    ("int", ctypes.c_int(-7), "@ == -7"),
    ("long", ctypes.c_long(-(2**40)), "@ == -(1L << 40)"),
    ("float", ctypes.c_float(1.5), "@ == 1.5f"),
    ("double", ctypes.c_double(-0.1), "@ == -0.1"),
    ("char *", ctypes.c_char_p(b"ab"), "@[1] == 'b'"),
    ("void *", ctypes.c_char_p(None), "!@"),
    ("long *", (ctypes.c_long * 2)(4, 5), "@[1] == 5"),
    ("_Complex float", structure(ctypes.c_float, ctypes.c_float)(1, 2), "@ == 1 + 2i"),
    ("_Complex double", structure(ctypes.c_double, ctypes.c_double)(3, 4), "@ == 3 + 4i"),
    ("mixed", structure(ctypes.c_float, ctypes.c_int, ctypes.c_double)(1, 2, 3), "@.a == 1 && @.b == 2 && @.c == 3"),
    ("large", structure(ctypes.c_double * 3)((1, 2, 3)), "@.a[0] == 1 && @.a[2] == 3"),
]


@pytest.mark.parametrize("compiler", ["cc", "clang"])
def test_any_signature_gets_its_values(tmp_path, compiler):
    chance = random.Random(0)
    signatures = [chance.choices(VALUES, k=count) for count in itertools.chain(range(30), range(30))]
    source = (
        "typedef struct { float a; int b; double c; } mixed;\ntypedef struct { double a[3]; } large;\nlong right;\n"
    )
    for number, signature in enumerate(signatures):
        parameters = ", ".join(f"{kind} p{n}" for n, (kind, _, _) in enumerate(signature)) or "void"
        conditions = "".join(f" && ({test.replace('@', f'p{n}')})" for n, (_, _, test) in enumerate(signature))
        aligned = "(long)__builtin_frame_address(0) % 16 == 0"
        source += f"double f{number}({parameters}) {{ return right += {aligned}{conditions}; }}\n"
    (tmp_path / "all.c").write_text(source)
    try:
        subprocess.run([compiler, "-O2", "-shared", "-fPIC", "all.c", "-o", "all.so"], cwd=tmp_path, check=True)
    except FileNotFoundError:
        pytest.skip(f"needs {compiler}")
    library = ctypes.CDLL(str(tmp_path / "all.so"))
    right = ctypes.c_long.in_dll(library, "right")
    for number, signature in enumerate(signatures):
        right.value = 0
        assert native_loop(library[f"f{number}"], [value for _, value, _ in signature], [], cold=False).time(5) > 0
        assert right.value == 5, [kind for kind, _, _ in signature]


# It logs its calls when it is unloaded, and crashes if one finds anything but the harness's values.
COUNTING = """
#include <assert.h>
#include <stdio.h>
static long calls;
__attribute__((destructor)) static void say(void) { printf("%ld\\n", calls); }
void kernel(int *counts, int *tail, double *total, const double *step) {
    calls++;
    assert(tail == counts + 2 && counts[0] == 0 && tail[0] == 2 && *total == 1 && (long)total % 64 == 0);
    counts[0]++, tail[0]++, *total += *step;
}
"""


@pytest.mark.parametrize("cache", ["warm", "cold"])
@pytest.mark.parametrize("size", [4, 10_000])
def test_each_call_of_a_batch_finds_its_arguments_restored(project, size, cache):
    arguments = (
        f"dict(counts=(both := np.arange({size}, dtype=np.int32)), tail=both[2:], total=np.ones(1), step=np.ones(1))"
    )
    study(project, COUNTING, harness(arguments), keys=f'warmup = 0\niterations = 3\ncache = "{cache}"')
    project.run()
    assert summaries(project) == ["ok"]
    assert len(project.events("ended")[0]["samples_s"]) == 3
    assert int((project.out / "candidates/0-1/benchmark.log").read_text()) > 10, "a sample is a batch"


def test_a_kernel_of_under_a_microsecond_is_not_too_short_to_time(project):
    source = "void kernel(double *out, double *x) { for (volatile int i = 0; i < 256; i++) out[i] = 2 * x[i]; }"
    study(project, source, DOUBLING)
    assert "too short" not in project.run().stderr


@pytest.mark.parametrize("backend", ["c", "python"])
def test_cold_timing_checks_and_times(project, backend):
    sources = {
        "c": "void kernel(double *out, double *x) { for (int i = 0; i < 256; i++) out[i] = 2 * x[i] + CASE; }",
        "python": "def kernel(out, x, CASE):\n    out[:] = 2 * x + CASE\n",
    }
    study(project, sources[backend], DOUBLING, cases=2, keys='cache = "cold"', backend=backend)
    project.run()
    assert [row["status"] for row in project.candidates()] == ["ok", "wrong"]
    project.edit("study.toml", '"cold"', '"warm"')
    project.tuitune("resume", project.out)
    assert project.candidates()[0]["attempt"] == 2, "the other setting's time does not count"
