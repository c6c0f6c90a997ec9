"""Each mistake in a study gets a message that names the file and quotes what was written."""

import pytest

from tuitune.model.errors import StudyError
from tuitune.study.document import as_document, load_study
from tuitune.study.plan import Plan
from tuitune.study.schema import Study

GOOD = """\
backend = "c"
workloads = [{ N = 64 }]
constraints = ["N % TILE == 0"]
baseline = { TILE = 8 }
[space]
TILE = [8, 16]
[c]
source = "kernel.c"
function = "f"
[benchmark]
timeout_s = 2
[metrics]
rate = "N / time_s"
"""


def plan_of(project, text):
    project.write("kernel.c", "")
    project.study.write_bytes(text if isinstance(text, bytes) else text.encode())
    return Plan(load_study(project.study))


@pytest.mark.parametrize(
    ("good", "bad", "words"),
    [
        ("timeout_s", "timout_s", "'benchmark.timout_s'. Did you mean 'timeout_s'"),
        ("[benchmark]", "[Benchmark]", "'Benchmark'. Did you mean 'benchmark'"),
        ("source", "sorce", "'c.sorce'. Did you mean 'source'"),
        ("timeout_s = 2", 'harness = "h.py"', "belongs at the top"),
        ('function = "f"', "", "'c.function' is missing"),
        ('"c"', '"cc"', "unknown back end 'cc'"),
        (
            "timeout_s = 2",
            'timeout_s = "2"',
            "'benchmark.timeout_s': expected a number, got '2'. Write it without quotes",
        ),
        ("timeout_s = 2", "timeout_s = -1", "'benchmark.timeout_s'"),
        ("timeout_s = 2", "timeout_s = nan", "'benchmark.timeout_s'"),
        ("timeout_s = 2", "timeout_s = ", "line 11"),
        ('"N / time_s"', '["a",', "line 13"),
        ('"kernel.c"', '"./src/../kernl.c"', "'./src/../kernl.c'"),
        ("[8, 16]", "[]", "'space.TILE' has no values"),
        ("[8, 16]", "8", "'space.TILE': expected"),
        ("[8, 16]", "[8, 8]", "8 twice"),
        ("[8, 16]", "{ min = 8, max = 16, stpe = 8 }", "'space.TILE.stpe'"),
        ("[8, 16]", "{ min = 8, max = 16, step = 0 }", "'step' above 0"),
        ("[8, 16]", "{ min = 0.0, max = 1e9, step = 1e-9 }", "more than 100,000 values"),
        ("[8, 16]", "[8]\nstatus = [1]", "'status' is a parameter and also a built-in name"),
        ("[8, 16]", "[8]\nN = [1]", "'N' is a workload key and also a parameter"),
        ("[8, 16]", '[8]\n"a b" = [1]', "'a b' cannot name"),
        ("N % TILE == 0", "N % TILES == 0", "'N % TILES == 0': unknown name 'TILES'. Did you mean 'TILE'"),
        ("N % TILE == 0", "TILE > 99", "nothing satisfies 'TILE > 99'"),
        ("N % TILE == 0", "TILE > 8", "'TILE > 8': it excludes the baseline"),
        ("N % TILE == 0", "9**9**9 > TILE", "'9**9**9 > TILE': the result is too large"),
        ("N % TILE == 0", "1 << N**N > TILE", "too large"),
        ("N % TILE == 0", "'a' * 10**10 == TILE", "'a' * 10**10"),
        ("N % TILE == 0", "N / (TILE - 8) > 1", "division by zero, with N=64, TILE=8"),
        ("N % TILE == 0", "__import__('os')", "unknown function '__import__'"),
        ("N % TILE == 0", "TILE.real", "'TILE.real': only arithmetic"),
        ("N % TILE == 0", "N %", "'N %': not an expression"),
        ("N % TILE == 0", "-" * 500 + "1", "nested"),
        ("N / time_s", "N / tim_s", "unknown name 'tim_s'"),
        ("N / time_s", "N ** N ** N / time_s", "'N ** N ** N / time_s': the result is too large"),
        ("N / time_s", "rate + 1", "depends on itself"),
        ("{ TILE = 8 }", "{ TIL = 8 }", "unknown parameter 'TIL'"),
        ("[{ N = 64 }]", "[{ N = 64 }, { M = 64 }]", "only some have 'M'"),
        ("[metrics]", '[select]\nobjective = "rat"\n[metrics]', "Did you mean 'rate'"),
        ("[metrics]", '[select]\ndirection = "up"\n[metrics]', "Choose from: max, min"),
        ("[metrics]", "[select]\nfinalize = \"cp '{artifact}' .\"\n[metrics]", "{artifact} is inside quotes"),
        pytest.param("[8, 16]", "[" * 3000 + "]" * 3000, "nested", id="deep list"),
        pytest.param("TILE = [", "a." * 30_000 + "TILE = [", "line 6 is nested", id="deep key"),
        pytest.param("TILE = [", "T" * 999 + " = [", "over 200 characters", id="long key"),
        pytest.param("kernel.c", "k" * 999, "kkkk", id="long path"),
        pytest.param('"N % TILE == 0"', '"TILE > 0",' * 257, "at most 256", id="many constraints"),
        pytest.param(
            "[c]", "".join(f"P{i} = {{ min = 0.0, max = 1e4 }}\n" for i in range(256)) + "[c]", "1 to 256", id="many"
        ),
        pytest.param('"N % TILE == 0"', f'"{"TILE and " * 400}1",' * 20, "characters in all", id="long constraints"),
        ("timeout_s = 2", 'python = "~nobody-at-all/python"', "no such program"),
        ("timeout_s = 2", "budget = 2", "'benchmark.budget'. It belongs under [search]"),
        ("timeout_s = 2", "flags = []", "a back end's option, for [c]"),
        ("timeout_s = 2", "reset = True", "line 11, column 9: Invalid value.\n    reset = True"),
        ("timeout_s = 2", "timeout_s = 2s", "line 11"),
        ("timeout_s = 2", "devices = 0", "'benchmark.devices': expected a list"),
        ("timeout_s = 2", "env = { A = [1] }", "'benchmark.env.A': expected"),
        ('"kernel.c"', "“kernel.c”", "Invalid value.\n    source = “kernel.c”"),
        ('backend = "c"', "backend: c", "backend: c"),
        ('backend = "c"', "", "above its first table"),
        ("[c]", "[cuda]", "another back end"),
        ("[c]", 'constraints = ["TILE > 8"]\n[c]', "'space.constraints'. It belongs at the top"),
        ("[c]", "budget = 3\n[c]", "under [search]"),
        ("[c]", "TILE = [4]\n[c]", "Cannot overwrite a value"),
        ("rate =", 'objective = "rate"\nrate =', "Put it under [select]"),
        ("[8, 16]", '[8, "8"]', "which are the same"),
        ("[8, 16]", "[2024-01-01]", "Put it in quotes"),
        ("N % TILE == 0", "TILE > 1 && N > 1", "Write 'and'"),
        ("N % TILE == 0", "TILE = 8", "Compare with '=='"),
        ("N % TILE == 0", "TILE^2 <= N", "Write '**'"),
        ("N % TILE == 0", "TILE > 1 & N > 1", "work on bits"),
        ("N % TILE == 0", "TILE > 1, N > 99", "a list is no condition"),
        ("N % TILE == 0", "{TILE} != 16", "Write the name bare"),
        ("N % TILE == 0", "TILE > 1) or (N", "brackets do not match"),
        ("N % TILE == 0", "rate > 1", "'rate' is a metric"),
        ("N % TILE == 0", "# none", "it is empty"),
    ],
)
def test_mistakes(project, good, bad, words):
    assert good in GOOD
    with pytest.raises(StudyError) as raised:
        plan_of(project, GOOD.replace(good, bad))
    assert str(raised.value).startswith(f"{project.study}: ")
    assert words in str(raised.value)


def test_a_huge_range_from_python_is_not_listed():
    study = Study(backend="c", space={"A": range(0, 10**15, 2), "B": range(2)})
    assert as_document(study)["space"] == {"A": {"min": 0, "max": 10**15 - 2, "step": 2}, "B": [0, 1]}


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_file_as_other_systems_save_it(project, ending):
    assert plan_of(project, GOOD.replace("\n", ending).encode("utf-8-sig")).parameters == {"TILE": [8, 16]}
    with pytest.raises(StudyError, match="UTF-8"):
        plan_of(project, GOOD.encode("utf-16"))


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("min = 8, max = 24, step = 8", [8, 16, 24]),
        ("min = 8, max = 40, factor = 2", [8, 16, 32]),
        ("min = 0.1, max = 0.3, step = 0.1", [0.1, 0.2, 0.3]),
    ],
)
def test_ranges(project, written, values):
    text = GOOD.replace("[8, 16]", f"{{ {written} }}").replace("N % TILE == 0", "TILE > 0")
    assert list(plan_of(project, text).parameters["TILE"]) == values
