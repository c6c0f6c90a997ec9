"""Each timed call is the work that was checked, and a kernel cannot win by being right only at first."""

import pytest

from tests.measuring.studies import DOUBLING, harness, study, summaries
from tests.support import NO_FINALS

FINALS = "[select]\nrounds = 2\n"
LATER_CALL = "Right at first, but not on a later call"
OTHER_INPUTS = "Right on one set of inputs, but not on another"
# The arguments, the reference, and a Python kernel of `out` and `x`.
READERS = {
    "sort": ("out=rng.random(9), x=0", "np.sort(out)", "out.sort()"),
    "list": ("out=[3, 1, 2], x=0", "[1, 2, 3]", "out.sort()"),
    "sum": ("out=np.zeros(9), x=rng.random(9)", "x", "out += x"),
    "minimum": ("out=np.full(9, np.inf), x=rng.random(9)", "x", "np.fmin(out, x, out=out)"),
    "maximum": ("out=np.zeros(9), x=rng.random(9)", "x", "np.fmax(out, x, out=out)"),
    "unless filled": ("out=np.full(9, np.nan), x=rng.random(9)", "x", "np.copyto(out, x, where=np.isnan(out))"),
    "visited": ("out=np.zeros(9, int), x=0", "out + 1", "out[out != 1] = 1"),
}


def outputs_found(project, arguments, reference, statement, keys=""):
    """Whether each of the three timed calls found the harness's values in its output."""
    source = f"""
        import numpy as np
        FIRST = []
        def kernel(out, x, CASE):
            FIRST.append(repr(out))
            print(FIRST[-1] == FIRST[0])
            {statement}
        """
    text = harness(f"dict({arguments})", f"dict(out={reference})")
    study(project, source, text, keys=f"warmup = 0\niterations = 3\n{keys}", backend="python")
    project.run()
    assert summaries(project) == ["ok"]
    return (project.out / "candidates/0-1/benchmark.log").read_text().split()[-4:-1]


@pytest.mark.parametrize("kind", READERS)
def test_a_kernel_that_reads_what_it_writes_has_it_restored(project, kind):
    assert outputs_found(project, *READERS[kind]) == ["True"] * 3


@pytest.mark.parametrize(("keys", "is_restored"), [("", False), ("reset = true", True)])
def test_a_plain_output_is_restored_only_on_request(project, keys, is_restored):
    found = outputs_found(project, "out=np.zeros(9), x=rng.random(9)", "x", "out[:] = x", keys)
    assert found == [str(is_restored)] * 3


@pytest.mark.parametrize("refusal", ["__builtin_trap();", "out[256] = 1;", "for (;;);"])
def test_a_kernel_that_needs_a_blank_output_is_not_blamed_for_our_junk(project, refusal):
    source = f"""
        void kernel(double *out, const double *x) {{
            if (out[0] != 0) {{ {refusal} }}
            for (int i = 0; i < 256; i++) out[i] = 2 * x[i];
        }}
        """
    study(project, source, DOUBLING, keys="iterations = 3\ntimeout_s = 2")
    project.run()
    assert summaries(project) == ["ok"]


def test_restoring_can_be_turned_off(project):
    assert outputs_found(project, *READERS["sort"], keys="reset = false") == ["False"] * 3


@pytest.mark.parametrize("select", [NO_FINALS, FINALS])
def test_a_kernel_that_is_right_only_at_first_is_wrong(project, select):
    source = """
        void kernel(double *out, const double *x) {
            static double sums[256];
            static int calls;
            if (CASE == 1 && calls++) return;
            for (int i = 0; i < 256; i++) out[i] = sums[i] = (CASE == 2) * sums[i] + 2 * x[i];
        }
        """
    study(project, source, DOUBLING, cases=3, select=select)
    project.run()
    assert [summary.partition(":")[0] for summary in summaries(project)] == ["ok", LATER_CALL, LATER_CALL]


def test_a_slow_kernels_last_timed_call_is_checked(project):
    source = """
        import time
        CALLS = []
        def kernel(out, x, CASE):
            time.sleep(0.03)
            CALLS.append(CASE)
            print("called")
            out[:] = 2 * x * (CASE == 0 or CALLS.count(CASE) == 1)
        """
    study(project, source, DOUBLING, cases=2, keys="warmup = 0\niterations = 1", backend="python")
    project.run()
    assert [summary.partition(":")[0] for summary in summaries(project)] == ["ok", LATER_CALL]
    assert (project.out / "candidates/0-1/benchmark.log").read_text().split() == ["called"] * 2


REMEMBERING = """
#include <string.h>
#include <unistd.h>
void kernel(double *out, const double *x, double scale) {
    static double kept[256], seen[256];
    static const double *place;
    int is_known = CASE == 1 ? !!place : CASE == 2 ? place == x : CASE == 3 && !memcmp(seen, x, sizeof seen);
    if (!is_known) {
        usleep(20000);
        for (int i = 0; i < 256; i++) kept[i] = scale * x[i];
    }
    place = x;
    memcpy(seen, x, sizeof seen);
    memcpy(out, kept, sizeof kept);
}
"""


def scaling(scale):
    return harness(f"dict(out=np.zeros(256), x=rng.random(256), scale={scale})", "dict(out=scale * x)")


@pytest.mark.parametrize("select", [NO_FINALS, FINALS])
def test_a_kernel_that_remembers_its_answer_does_not_win(project, select):
    study(project, REMEMBERING, scaling("2.0"), cases=4, select=f'{select}finalize = "echo {{CASE}} >> ../shipped"')
    project.run()
    causes = [summary.partition(":")[0] for summary in summaries(project)]
    assert causes == ["ok", OTHER_INPUTS, OTHER_INPUTS, "Remembers its answers"]
    assert project.verdict()["best"] == 0
    assert (project.out / "candidates/shipped").read_text() == "0\n"
    assert OTHER_INPUTS in project.tuitune("repro", project.out, 1, status=1).stdout


def test_the_second_inputs_may_have_other_scalars(project):
    study(project, REMEMBERING, scaling("rng.random()"), cases=3)
    project.run()
    assert [summary.partition(":")[0] for summary in summaries(project)] == ["ok", OTHER_INPUTS, OTHER_INPUTS]


@pytest.mark.parametrize("x", ["rng.random(9)", "rng.random(rng.integers(9, 99))", "rng.random(9).tolist()"])
def test_a_python_closure_that_remembers_does_not_win(project, x):
    source = """
        import time
        def load(params, workload, directory):
            kept = []
            def kernel(x):
                if not (kept and params["CASE"]):
                    time.sleep(0.02)
                    kept.append(sum(x))
                return kept[-1]
            return kernel
        """
    study(project, source, harness(f"dict(x={x})", "{'return': sum(x)}"), cases=2, backend="python")
    project.run()
    assert [summary.partition(":")[0] for summary in summaries(project)] == ["ok", OTHER_INPUTS]


@pytest.mark.parametrize("x", ["np.ones(256)", "np.ones(256 if rng.random() > 0.6 else -1)"])
def test_a_harness_need_not_have_a_second_set(project, x):
    text = harness(f"dict(out=np.zeros(256), x={x})", "dict(out=2 * x)")
    study(project, "def kernel(out, x, CASE):\n    out[:] = 2\n", text, backend="python")
    project.run()
    assert project.verdict()["best"] == 0


def test_only_the_leader_is_rechecked_and_only_once(project):
    study(project, "def kernel(out, x, CASE):\n    out[:] = 2 * x\n", DOUBLING, cases=4, backend="python")
    project.run()
    project.tuitune("resume", project.out)
    rechecked = [event["id"] for event in project.events("started") if event.get("purpose") == "recheck"]
    assert rechecked == [project.verdict()["best"]]
