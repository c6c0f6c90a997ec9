"""`compile.without`, and the harness's `candidate_arguments`."""

import json

import pytest

from tests.study.test_mistakes import plan_of
from tests.support import NO_FINALS, QUICK
from tuitune.cli.exits import Exit
from tuitune.model.errors import StudyError

COMPILER = '#!/bin/sh\ncase "$*" in *-shared*) echo "$*" >> "$(dirname "$0")/../compiles";; esac\nexec cc "$@"\n'
KERNEL = """
#if defined(M) || defined(CHUNK)
#error they were not to reach the build
#endif
void scale(const float *x, float *y, long m, long chunk) {
    for (long start = 0; start < m; start += chunk)
        for (long i = start; i < start + chunk && i < m; i++)
            y[i] = x[i] * (chunk == 3 ? 3 : 2) + (TILE > 99);
}
int tile(void) { return TILE; }
"""
HARNESS = """
import numpy as np

def arguments(workload, rng):
    return {"x": rng.random(workload["M"], np.float32), "y": np.zeros(workload["M"], np.float32), "m": workload["M"]}

def reference(arguments):
    assert list(arguments) == ["x", "y", "m"]
    return {"y": arguments["x"] * 2}

def candidate_arguments(arguments, params):
    return {**arguments, "chunk": params["CHUNK"]}
"""
STUDY = f"""
backend = "c"
harness = "harness.py"
workloads = {{ M = {{ min = 8, max = 19 }} }}
configs = [{{ TILE = 1 }}, {{ TILE = 2 }}, {{ TILE = 4 }}, {{ TILE = 8 }}, {{ TILE = 16 }}]
[space]
CHUNK = [2, 3, 4]
[compile]
without = ["M", "CHUNK"]
jobs = 3
[profile]
use = []
[c]
source = "kernel.c"
function = "scale"
compiler = "./counting-cc"
{QUICK}"""
SMALL = "--set", "workloads.M=[8, 9]", "--set", "configs=[{ TILE = 1 }, { TILE = 2 }]"


@pytest.fixture
def scaling(project):
    project.write("counting-cc", COMPILER).chmod(0o755)
    project.write("kernel.c", KERNEL)
    project.write("harness.py", HARNESS)
    project.write("study.toml", STUDY + NO_FINALS)
    return project


def compiles(project):
    return len((project.root / "compiles").read_text().splitlines())


def test_five_configurations_on_twelve_workloads_are_five_compiles(scaling):
    scaling.run()
    rows = scaling.candidates()
    assert compiles(scaling) == 5
    assert [row["status"] for row in rows] == ["ok", "wrong", "ok"] * 60
    assert not any(row["duplicate_of"] is not None for row in rows)
    printed = scaling.tuitune("best", scaling.out, "--workload", "M=8")
    assert printed.stdout.startswith("-DTILE=") and "CHUNK" not in printed.stdout
    assert "At run time, it takes CHUNK=" in printed.stderr


def test_edits_and_the_finals_with_a_shared_binary(scaling):
    scaling.write("study.toml", STUDY + "[select]\nrounds = 2\nmargin = 0.9\n")
    scaling.run(*SMALL)
    assert compiles(scaling) == 2
    standings = [event for event in map(json.loads, (scaling.out / "events.jsonl").open()) if event.get("standings")]
    assert {len(event["standings"]) for event in standings} == {4}
    scaling.edit("study.toml", "CHUNK = [2, 3, 4]", "CHUNK = [2, 3, 4, 5]")
    scaling.edit("harness.py", 'params["CHUNK"]', 'params["CHUNK"] + 1')
    scaling.tuitune("resume", scaling.out)
    assert compiles(scaling) <= 4
    assert {(row["params"]["CHUNK"], row["status"]) for row in scaling.candidates()} == {
        (2, "wrong"),
        (3, "ok"),
        (4, "ok"),
        (5, "ok"),
    }
    before = compiles(scaling)
    scaling.edit("kernel.c", "TILE > 99", "TILE > 1")
    scaling.tuitune("resume", scaling.out)
    assert compiles(scaling) == before + 2
    assert {row["params"]["TILE"] for row in scaling.candidates() if row["status"] == "ok"} == {1}
    scaling.edit("study.toml", '["M", "CHUNK"]', '["M"]')
    scaling.tuitune("resume", scaling.out, status=1)
    assert {row["status"] for row in scaling.candidates()} == {"compile_error"}


def test_check_and_the_verdict_suggest_it_and_equal_binaries_are_each_measured(scaling):
    scaling.edit("study.toml", 'without = ["M", "CHUNK"]', "")
    scaling.edit("kernel.c", "#error", "//")
    advice = 'set compile.without = ["M", "CHUNK"] to build once.'
    assert advice in scaling.tuitune("check", scaling.study, *SMALL).stdout
    assert advice in scaling.run(*SMALL).stderr
    assert [(row["status"], row["duplicate_of"]) for row in scaling.candidates()] == [
        ("ok", None),
        ("wrong", None),
        ("ok", None),
    ] * 4
    scaling.edit("kernel.c", "return TILE;", "return TILE + (TILE == 2 && M == 9);")
    scaling.tuitune("resume", scaling.out)
    assert 'compile.without = ["CHUNK"]' in " ".join(scaling.tuitune("show", scaling.out).stdout.split())


def test_a_command_that_is_not_cached_builds_once_too(project):
    project.write(
        "study.toml",
        f"""
        backend = "command"
        workloads = {{ M = [1, 2] }}
        [space]
        TILE = [10, 20, 30]
        OPTIONS = [[], ["-a", "-b"]]
        [compile]
        without = ["M", "OPTIONS"]
        [command]
        compile = "echo >> {{study_dir}}/../compiles; [ {{TILE}} != 30 ]; echo {{TILE}} > {{artifact}}"
        benchmark = '''set -- {{OPTIONS...}}; echo "{{\\"time_s\\": $(($(cat {{artifact}}) + {{M}} + 100 * $#))}}"'''
        {NO_FINALS}""",
    )
    project.run()
    assert [row["time_s"] for row in project.candidates()] == [
        11,
        211,
        21,
        221,
        None,
        None,
        12,
        212,
        22,
        222,
        None,
        None,
    ]
    assert compiles(project) == 3


PACKING = """
import numpy as np
import tuitune

def arguments(workload, rng):
    return {"w": rng.random((4, 6)), "out": np.zeros(4), "aligned": np.zeros(64)[1:9]}

def check(arguments, outputs):
    assert list(arguments) == ["w", "out", "aligned"]
    np.testing.assert_allclose(outputs["out"], arguments["w"].sum(axis=1))

def reference(arguments):
    return {"out": arguments["w"].sum(axis=1)}

def candidate_arguments(arguments, params):
    if params["PANEL"] == 5:
        raise tuitune.Skip("no panel of 5")
    packed = arguments.pop("w").reshape(4, -1, params["PANEL"]).transpose(1, 0, 2).copy()
    return {"packed": packed, "work": np.zeros(4), **arguments}
"""
PACKED_KERNEL = """
kept = []

def rows(packed, work, out, aligned, PANEL, FAULT):
    assert packed.shape == (6 // PANEL, 4, PANEL) and aligned.ctypes.data % 16 == 8
    kept.append(packed.sum(axis=(0, 2)))
    work[:] = out[:] = kept[0 if FAULT == "remembers" else -1]
    if FAULT == "clobbers":
        packed += 1
"""


def test_packed_operands_are_checked_against_the_originals(project):
    project.write("harness.py", PACKING)
    project.write("kernel.py", PACKED_KERNEL)
    configs = [(2, ""), (3, ""), (4, ""), (5, ""), (2, "clobbers"), (2, "remembers")]
    listed = ", ".join(f"{{ PANEL = {panel}, FAULT = {json.dumps(fault)} }}" for panel, fault in configs)
    options = '[python]\nsource = "kernel.py"\nfunction = "rows"\n[select]\nrounds = 2\nmargin = 0.9\n'
    project.write("study.toml", f'backend = "python"\nharness = "harness.py"\nconfigs = [{listed}]\n{options}{QUICK}')
    project.run()
    rows = project.candidates()
    assert [row["status"] for row in rows] == ["ok", "ok", "run_error", "skipped", "wrong", "wrong"]
    assert "candidate_arguments() raised ValueError" in rows[2]["error"]["summary"]
    assert "Changed 'packed'" in rows[4]["error"]["summary"]
    assert "not on another" in rows[5]["error"]["summary"]


@pytest.mark.parametrize(
    ("good", "bad", "words"),
    [
        ("def candidate_arguments", "def candidate_argument", "Did you mean candidate_arguments()?"),
        ("def candidate_arguments", "globals()['candidate' '_arguments'] = len\ndef other", "import it by that name"),
        ("return {**arguments,", "return\n    {", "candidate_arguments() must return a dict"),
        ("{**arguments,", '{"x": arguments["x"],', "leaves out 'y', an output of reference()"),
    ],
)
def test_mistakes_in_the_harness(scaling, good, bad, words):
    scaling.edit("harness.py", good, bad)
    scaling.edit("kernel.c", "#error", "//")
    assert words in scaling.tuitune("check", scaling.study, "--set", "compile.without=", status=Exit.FAILED).stderr


def test_a_build_that_asks_for_a_withheld_name_says_so(project):
    project.write("kernel.py", "def compile(params, workload, directory):\n    params['A']\n\nload = print\n")
    study = 'backend = "python"\n[space]\nA = [1]\n[compile]\nwithout = ["A"]\n[python]\nsource = "kernel.py"\n'
    project.write("study.toml", study)
    assert (
        "asks for 'A', which 'compile.without' keeps"
        in project.tuitune("check", project.study, status=Exit.FAILED).stderr
    )


COMMAND = 'backend = "command"\n[space]\nA = [1]\n[compile]\nwithout = ["A"]\n[command]\n'


@pytest.mark.parametrize(
    ("study", "words"),
    [
        (
            STUDY.replace('"CHUNK"]', '"CHUNKS"]'),
            "'CHUNKS', which is no parameter or workload key. Did you mean 'CHUNK'",
        ),
        (STUDY.replace('["M", "CHUNK"]', '"M"'), "'compile.without': expected a list"),
        (STUDY.replace("compiler =", 'flags = ["-DN=${M}"]\ncompiler ='), "has 'M', but [c] uses it for the build"),
        (STUDY, "nothing gets its value. Pass it with candidate_arguments() in the harness"),
        (COMMAND + 'compile = "cc {A}"\nbenchmark = "b {A}"', "[command] uses it for the build"),
        (COMMAND + 'compile = "cc"\nbenchmark = "b"', "Pass it to the benchmark"),
        (COMMAND + 'benchmark = "b {A}"', "this study builds nothing"),
    ],
    ids=lambda text: text[-20:],
)
def test_mistakes_in_the_study(project, study, words):
    project.write("harness.py", "# No candidate_arguments here.\n" if study == STUDY else HARNESS)
    with pytest.raises(StudyError) as raised:
        plan_of(project, study)
    assert words in str(raised.value)
