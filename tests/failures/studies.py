"""A kernel with one fault for each value of CASE, each on a line that is marked with its number."""

from tests.kernels import DOUBLING_HARNESS
from tests.support import NO_FINALS
from tuitune.analysis.error_location import failing_place
from tuitune.model.candidate import Failure

HEADER = "static inline void poke(volatile float *p) {\n    *p = 3; // 1\n}\n"
KERNEL = """\
#include <assert.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <sys/wait.h>
#include "inner/poke.h"
static float *volatile nowhere;
static volatile int zero, calls, big = 4096;
static void (*volatile hook)(void);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
int deep(int n) { volatile char pad[200]; pad[0] = n; return deep(n + 1) + pad[0]; } // 3
#ifdef __cplusplus
extern "C"
#endif
void twice(float *out, float *x) {
    for (int i = 0; i < 256; i++) out[i] = 2 * x[i];
#if CASE == 0
    if (!fork()) *nowhere = 1; else wait(0);
#elif CASE == 1
    poke(nowhere);
#elif CASE == 2
    memcpy(nowhere, x, big); // 2
#elif CASE == 3
    calls = deep(0);
#elif CASE == 4
    assert(big < 32); // 4
#elif CASE == 5
    hook(); // 5
    calls++;
#elif CASE == 6
#pragma omp parallel for num_threads(3)
    for (int i = 0; i < 3; i++)
        if (i) nowhere[i] = 1; // 6
#elif CASE == 7
    for (int i = 0; i < big; i++) out[-i] = i; // 7
#elif CASE == 8
    if (++calls > 20) calls = big / zero; // 8
#elif CASE == 9
    pthread_mutex_lock(&lock);
    pthread_mutex_lock(&lock); // 9
    calls++;
#elif CASE == 10
    *nowhere = 7; // 10
#elif CASE == 11
    *nowhere = 7; // 11
#elif CASE == 12
    out[256 + zero] = 1; // 12
#elif CASE == 13
    if (big) memcpy(nowhere, x, big);
    else memset(nowhere, 0, zero);
#endif
}
"""


def faulty_study(project, cases, compiler="gcc", flags=("-O3",)):
    source = "kernel.cpp" if compiler.endswith("++") else "kernel.c"
    project.write(source, KERNEL)
    project.write("inner/poke.h", HEADER)
    project.write("harness.py", DOUBLING_HARNESS)
    project.write(
        "study.toml",
        f'backend = "c"\nharness = "harness.py"\nspace = {{ CASE = {list(cases)} }}\n'
        f'c = {{ source = "{source}", function = "twice", compiler = "{compiler}", flags = {list(flags)} }}\n'
        f"benchmark = {{ timeout_s = {3 if 9 in cases else 60}, warmup = 0, iterations = 30 }}\n{NO_FINALS}",
    )


def marks(project):
    """For each failed case: the number on the line that `e` opens."""
    errors = {case: Failure(**row["error"]) for case, row in project.by("CASE").items() if row["error"]}
    return {case: mark_at(failing_place(error, [project.folder])) for case, error in errors.items()}


def mark_at(place):
    return place and int(place[0].read_text().split("\n")[place[1] - 1].partition("// ")[2] or -1)
