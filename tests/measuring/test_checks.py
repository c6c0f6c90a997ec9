"""Checks that can fail, in real runs."""

import platform

import pytest

from tests.backends.studies import write
from tests.support import NO_FINALS, QUICK


def run(project, harness, kernel, ways, keys="", status=0):
    backend, suffix = ("python", "py") if "def kernel" in kernel else ("c", "c")
    study = f"""
        backend = "{backend}"
        harness = "harness.py"
        space = {{ WAY = {list(ways)} }}
        {backend} = {{ source = "kernel.{suffix}", function = "kernel" }}
        {keys}
    """
    write(project.folder, harness_py=harness, study_toml=study + QUICK + NO_FINALS, **{f"kernel_{suffix}": kernel})
    return project.run(status=status)


def statuses(project):
    return [row["status"] for _, row in sorted(project.by("WAY").items())]


def test_c_gets_views_as_the_harness_cut_them(project):
    harness = """
        import numpy as np
        def arguments(workload, rng):
            grid, line = rng.random((10, 12)), rng.random(9, np.float32)
            return {"inner": grid[1:-1, 1:9], "line": line, "tail": line[1:], "rows": [np.zeros(8), np.zeros(8)]}
        def reference(given):
            line = given["line"]
            return {"tail": line[:-1].copy(), "rows": [given["inner"].sum(axis=1), given["inner"][:, 0]]}
    """
    kernel = """
        void kernel(const double *inner, float *line, float *tail, double **rows) {
            for (int i = 0; i < 8; i++) {
                int at = WAY == 1 ? i : 7 - i;
                tail[at] = line[at];
                rows[0][i] = 0;
                for (int j = 0; j < 8; j++) rows[0][i] += inner[i * (WAY == 2 ? 8 : 12) + j];
                rows[1][i] = inner[i * 12] + 0 * inner[i * 12 - 13];
            }
            if (WAY == 3) line[0] = 0;
            if (WAY == 4) ((double *)inner)[8] = 0;
        }
    """
    run(project, harness, kernel, range(5))
    assert statuses(project) == ["ok", "wrong", "wrong", "wrong", "run_error"]
    assert "Changed 'line'" in project.by("WAY")[3]["error"]["summary"]


def test_c_takes_and_returns_complex_numbers_and_takes_structs_by_value(project):
    harness = """
        import numpy as np
        STEP = np.dtype([("count", "i1"), ("sizes", "f4", 2)], align=True)
        def arguments(workload, rng):
            return {"a": np.complex64(1 + 2j), "b": 3j, "c": 2, "step": np.array((3, [4, 5]), STEP)[()]}
        def reference(given):
            return {"return": (1 + 2j) * 3j + 2 + 3 * 4 + 5}
    """
    kernel = """
        #include <complex.h>
        struct step { char count; float sizes[2]; };
        double complex kernel(float complex a, double _Complex b, complex float c, struct step step) {
            return (WAY ? conjf(a) : a) * b + c + step.count * step.sizes[0] + step.sizes[1];
        }
    """
    run(project, harness, kernel, range(2))
    assert statuses(project) == ["ok", "wrong"]


def test_only_outputs_and_scratch_may_change(project):
    harness = """
        import numpy as np
        def arguments(workload, rng):
            given = {name: [rng.random(9)] for name in ("kept", "listed", "sorted_too")}
            return {**given, "blank": np.full(9, 7), "order": [3, 1, 2]}
        def reference(given):
            given["sorted_too"][0].sort()
            return {"return": 1}
    """
    kernel = """
        def kernel(WAY, **given):
            given[WAY].sort() if WAY == "order" else given[WAY].fill(0) if WAY == "blank" else given[WAY][0].fill(0)
            return 1
    """
    run(project, harness, kernel, ["blank", "kept", "listed", "order", "sorted_too"], 'check.scratch = ["listed"]')
    assert statuses(project) == ["ok", "wrong", "ok", "wrong", "ok"]
    assert "'check.scratch'" in project.by("WAY")["kept"]["error"]["summary"]
    project.edit("study.toml", '["listed"]', '["listed", "kept"]')
    project.tuitune("resume", project.out)
    assert statuses(project) == ["ok", "ok", "ok", "wrong", "ok"]


IDENTITY = """
import numpy as np
def arguments(workload, rng):
    return {"x": rng.random(9)}
"""
SHIFTED = "def kernel(x, WAY): return x + WAY"


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ('check.scratch = ["y"]', "'check.scratch' lists 'y', which is no argument"),
        ("check.outputs.x.rtol = 1", "'check.outputs' names 'x', but the outputs are 'return'"),
    ],
)
def test_a_name_that_the_harness_lacks_stops_the_run(project, keys, said):
    finished = run(project, IDENTITY + "def reference(given): return {'return': 1}", SHIFTED, [0], keys, status=1)
    assert said in finished.stdout + finished.stderr


@pytest.mark.parametrize(
    "line",
    [
        "return got == due",
        "return [bool(one == other) for one, other in zip(got, due)]",
        "return (got == due).all(), 'a reason'",
        "yield from got == due",
        "helper.require(got, due)",
    ],
)
def test_a_check_is_heard_however_it_says_no(project, line):
    project.env["PYTHONOPTIMIZE"] = "1"
    project.write("helper.py", "def require(got, due): assert (got == due).all()")
    check = f"import helper\ndef check(given, outputs):\n got, due = outputs['return'], given['x']\n {line}"
    run(project, IDENTITY + check, SHIFTED, range(2))
    assert statuses(project) == ["ok", "wrong"]


@pytest.mark.parametrize(
    ("line", "env", "said"),
    [("return 0.5", "", "says neither right nor wrong"), ("assert False", "env.PYTHONOPTIMIZE = 1", "'benchmark.env'")],
)
def test_a_check_that_cannot_fail_stops_the_run(project, line, env, said):
    write(project.folder, harness_py=f"{IDENTITY}def check(given, outputs): {line}", kernel_py=SHIFTED)
    python = 'python = { source = "kernel.py", function = "kernel" }'
    project.write("study.toml", f'backend = "python"\nharness = "harness.py"\nspace.WAY = [0]\n{python}\n{QUICK}{env}')
    finished = project.run(status=1)
    assert said in finished.stdout + finished.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="sets the mode of SSE")
def test_the_check_does_not_run_in_the_mode_that_a_candidate_left(project):
    harness = """
        import numpy as np
        def arguments(workload, rng):
            return {"x": np.float32([1e-39, 2e-39]), "y": np.ones(2, np.float32)}
        def check(given, outputs):
            return outputs["y"] == 2 * given["x"]
    """
    kernel = """
        #include <xmmintrin.h>
        static void flush(void) { _mm_setcsr(_mm_getcsr() | 0x8040); }
        __attribute__((constructor)) static void on_load(void) { if (WAY == 1) flush(); }
        void kernel(const volatile float *x, volatile float *y) {
            if (WAY == 2) flush();
            for (int i = 0; i < 2; i++) y[i] = x[i] + x[i];
        }
    """
    run(project, harness, kernel, range(4))
    assert statuses(project) == ["ok", "wrong", "wrong", "ok"]
    project.edit("harness.py", "1e-39, 2e-39", "1, 2")
    project.tuitune("resume", project.out)
    warned = {event["id"] for event in project.events("ended") if "to zero" in "".join(event.get("warnings", ()))}
    assert (statuses(project), warned) == (["ok"] * 4, {1, 2})


@pytest.mark.parametrize(
    ("ways", "keys", "found"),
    [
        (["f4", "f2"], "", ["wrong", "ok"]),
        (["f2", "f4"], "check.rtol = 0.01", ["ok", "ok"]),
        (["f4", "f8"], 'baseline.WAY = "f4"', ["ok", "ok"]),
    ],
)
def test_a_narrower_type_than_its_rivals_gets_a_candidate_no_more_room(project, ways, keys, found):
    harness = IDENTITY + "def reference(given): return {'return': [given['x']]}"
    run(project, harness, "def kernel(x, WAY): return [x.astype(WAY)]", ways, keys)
    assert statuses(project) == found


SUMS = """
    void kernel(const float *x, float *sums, float *spare) {
        for (int i = 0; i < 64; i++) {
            float sum = 0;
            for (int j = 0; j < 64 - (WAY == 3 && i == 40); j++) sum += x[i * 64 + (j + WAY) % 64];
            if (WAY != 4) sums[i] = sum;
        }
        spare[0] = WAY + 1;
    }
"""
UNCHECKED = """
    import numpy as np
    def arguments(workload, rng):
        x = np.random.rand(64, 64).astype(np.float32)
        return {"x": x, "sums": np.zeros(64, np.float32), "spare": np.zeros(1, np.float32)}
"""


def test_with_no_reference_candidates_are_held_against_each_other(project):
    finished = run(project, UNCHECKED, SUMS, [3, 0], 'check.scratch = ["spare"]', status=3)
    assert (project.verdict()["kind"], project.verdict()["best"]) == ("disputed", None)
    assert "Define reference()" in finished.stdout
    refused = project.tuitune("best", project.out, status=3)
    assert (refused.stdout, "sums[40]" in refused.stderr) == ("", True)

    project.edit("study.toml", "[3, 0]", "[3, 0, 1, 2, 4, 5]")
    assert "held against those of a clear majority" in project.tuitune("resume", project.out).stdout
    assert statuses(project) == ["ok", "ok", "ok", "wrong", "wrong", "ok"]
    assert "did not change 'sums'" in project.by("WAY")[4]["error"]["summary"]

    project.edit("study.toml", 'check.scratch = ["spare"]', "baseline.WAY = 1")
    project.tuitune("resume", project.out)
    assert statuses(project) == ["wrong", "ok", "wrong", "wrong", "wrong", "wrong"]
    assert project.verdict()["held_against"] == "baseline"


def test_with_no_reference_a_later_call_is_held_against_the_first(project):
    kernel = "seen = set()\ndef kernel(x, WAY): return x if WAY in seen and WAY else seen.add(WAY) or x + 1"
    run(project, IDENTITY, kernel, range(2))
    assert statuses(project) == ["ok", "wrong"]


def test_outputs_of_other_inputs_blame_nobody(project):
    harness = IDENTITY.replace("rng.random", "np.random.default_rng().random")
    run(project, harness, "def kernel(x, WAY): return x + 1", [0], "baseline.WAY = 0")
    project.edit("study.toml", "[0]", "[0, 1]")
    assert "from `rng`" in project.tuitune("resume", project.out, status=3).stdout
    assert statuses(project) == ["ok", "ok"]


def test_kernels_with_no_outputs_agree_and_stay_unchecked(project):
    finished = run(project, IDENTITY, "def kernel(x, WAY): pass", range(2))
    assert (statuses(project), project.verdict()["held_against"]) == (["ok", "ok"], None)
    assert "nothing compared its outputs" in finished.stdout


def test_with_no_reference_a_kernel_that_remembers_its_answer_is_outvoted(project):
    kernel = "kept = {}\ndef kernel(x, WAY): return kept.setdefault(WAY, x + 1) if WAY == 0 else x + 1"
    run(project, IDENTITY, kernel, range(3))
    assert statuses(project) == ["wrong", "ok", "ok"]
    assert "not on another" in project.by("WAY")[0]["error"]["summary"]
