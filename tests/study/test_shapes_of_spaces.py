"""Tuples, permutations, conditional parameters, `configs`, and the ways to write workloads."""

import itertools
import math
import statistics

import numpy as np
import pytest

from tests.search.test_strategies import search
from tests.study.test_mistakes import plan_of
from tests.support import NO_FINALS, QUICK
from tuitune.engine.inputs.location import edited_files
from tuitune.model.candidate import point_key
from tuitune.model.errors import StudyError
from tuitune.search.features import Features
from tuitune.search.grid import Grid
from tuitune.search.listed import Listed
from tuitune.search.matching import place_of
from tuitune.search.model import Model
from tuitune.search.random import Random
from tuitune.store.run_directory import ListedPoint, RunDirectory
from tuitune.study.space.permutations import Permutations
from tuitune.study.space.points import Size

SHAPES = [(8, 8), (16, 4), (4, 16), (32, 8)]
MIXED = """
workloads = [{ N = 64 }]
constraints = ["SHAPE[0] * WIDTH <= N * 2", "ORDER.index('i') < ORDER.index('k') or SHAPE == (8, 8)"]
[space]
SHAPE = [[8, 8], [16, 4], [4, 16], [32, 8]]
ORDER = { permute = "ijkl" }
WIDTH = { values = [4, 8, 16], when = "VECTOR" }
VECTOR = [false, true]
DEPTH = { min = 1, max = 3, when = "WIDTH > 4 and ORDER[0] != 'l'" }
"""
CONFIGS = (
    "configs = [{ TILE = [64, 64], LEVEL = 3 }, { LEVEL = 2, TILE = [128, 32] }, { TILE = [64, 64], LEVEL = 1 }]\n"
)


def planned(project, keys):
    return plan_of(project, f'backend = "c"\n{keys}\n[c]\nsource = "kernel.c"\nfunction = "f"\n')


def space_of(project, keys):
    return planned(project, keys).spaces[0]


def values_in(points):
    return [tuple(point.values()) for point in points]


@pytest.mark.parametrize("strategy", [Grid, Random, Model])
def test_a_mixed_space_has_the_points_that_brute_force_gives(project, strategy):
    expected = set()
    orders = map("".join, itertools.permutations("ijkl"))
    for shape, order, width, vector, depth in itertools.product(SHAPES, orders, [4, 8, 16], [False, True], [1, 2, 3]):
        width = width if vector else 4
        depth = depth if width > 4 and order[0] != "l" else 1
        if shape[0] * width <= 128 and (order.index("i") < order.index("k") or shape == (8, 8)):
            expected.add((shape, order, width, vector, depth))
    space = space_of(project, MIXED)
    assert space.size == Size(len(expected)) == Size(330)
    proposed = values_in(search(strategy(space, 0), lambda params: params["DEPTH"], 60 if strategy is Model else 999))
    assert len(set(proposed)) == len(proposed) == (60 if strategy is Model else 330)
    assert set(proposed) <= expected
    assert {"SHAPE": (8, 8), "ORDER": "ijkl", "WIDTH": 8, "VECTOR": False, "DEPTH": 1} not in space


def test_an_inactive_parameter_of_a_baseline_is_its_first_value(project):
    for more in ("", ", WIDTH = 16, DEPTH = 3"):
        plan = planned(project, f'baseline = {{ SHAPE = [8, 8], ORDER = "jikl", VECTOR = false{more} }}{MIXED}')
        assert plan.baseline_for(0) == {"SHAPE": (8, 8), "ORDER": "jikl", "WIDTH": 4, "VECTOR": False, "DEPTH": 1}


def test_a_parameter_can_count_for_some_workloads_only(project):
    plan = planned(
        project, 'workloads = { N = [1, 9] }\nbaseline = { S = 2 }\n[space]\nS = { min = 1, max = 3, when = "N > 4" }'
    )
    assert [space.size.points for space in plan.spaces] == [1, 3]
    assert [plan.baseline_for(index) for index in (0, 1)] == [{"S": 2}] * 2


@pytest.mark.parametrize("items", ["kij", (3, 1, "a", 2.5, 0)])
def test_permutations_are_those_of_itertools(items):
    values, expected = Permutations(items), list(itertools.permutations(items))
    assert [tuple(each) for each in values] == expected
    assert [values.position_of(each) for each in values] == list(range(len(expected)))
    assert [tuple(items[at] for at in order) for order in values.orders_at(np.arange(len(values)))] == expected
    assert not any(each in values for each in (items[:-1], items[:-1] + items[:1], 3))


@pytest.mark.parametrize(
    "constraint",
    ["P[0] == 3 and P[1] > P[4]", "P.index(2) + 2 < P.index(5)", "P[-1] != 0 and P[2] % 2", "P[1] * K == P[3]"],
)
def test_constraints_prune_a_permutation_rightly(project, constraint):
    space = space_of(
        project, f'constraints = ["{constraint}"]\n[space]\nP = {{ permute = [5, 3, 0, 1, 2, 4] }}\nK = [1, 2]'
    )
    points = itertools.product(itertools.permutations([5, 3, 0, 1, 2, 4]), [1, 2])
    assert values_in(space) == [(order, k) for order, k in points if eval(constraint, {"P": order, "K": k})]


def test_a_permutation_of_twenty_items_is_never_listed(project, monkeypatch):
    monkeypatch.setattr(Permutations, "__iter__", None, raising=False)
    keys = f"baseline = {{ P = {list(range(20))[::-1]} }}\n[space]\nP = {{ permute = {list(range(20))} }}"
    assert space_of(project, keys).size == Size(math.factorial(20))
    space = space_of(
        project, f'constraints = ["P[0] == 19 and P[1] == 18 and P[2] == 17 and P.index(9) < P.index(4)"]\n{keys}'
    )
    assert space.size.points == pytest.approx(math.factorial(17) / 2, rel=0.2)
    for strategy in (Grid, Random, Model):
        found = search(strategy(space, 0), lambda params: params["P"].index(0), 10)
        assert len(set(map(point_key, found))) == 10
        assert all(map(space.allows, found))
    assert place_of(space, "P", ",".join(map(str, range(20)))) == (0, True)
    with pytest.raises(StudyError, match="Narrow it"):
        Listed(space_of(project, keys.partition("\n")[2] + "\nK = [1]"), [ListedPoint({"K": 1})])


def test_the_model_knows_near_permutations_and_that_a_pair_is_two_numbers(project):
    pairs = [[rows, columns] for rows in (2, 4, 8, 16) for columns in (2, 4, 8, 16)]
    space = space_of(project, f'[space]\nORDER = {{ permute = "abcdef" }}\nSHAPE = {pairs}')
    features = Features(space)

    def distances(*points):
        vectors = features(np.array([space.positions_of({"ORDER": order, "SHAPE": shape}) for order, shape in points]))
        return ((vectors[1:] - vectors[0]) ** 2 @ features.weights).tolist()

    for found in (
        distances(*((order, (2, 2)) for order in ("abcdef", "abdcef", "aedcbf", "fedcba"))),
        distances(*(("abcdef", shape) for shape in ((2, 16), (4, 16), (4, 8), (16, 2)))),
    ):
        assert 0 < found[0] < found[1] < found[2]


def conditional_loss(params):
    rows, columns = params["SHAPE"]
    loss = abs(math.log2(rows / 16)) / 3 + abs(math.log2(columns / 4)) / 3 + params["ORDER"][::-1].index("j") / 4
    loss += abs(math.log2(params["WIDTH"] / 16)) / 2 if params["VECTOR"] else 1.2
    return 1 + loss + (abs(params["AHEAD"] - 6) / 6 if params["PREFETCH"] else 0.5)


def test_the_model_beats_chance_on_a_conditional_space(project):
    space = space_of(
        project,
        f"""[space]
        SHAPE = {[[2**rows, 2**columns] for rows in range(6) for columns in range(6)]}
        ORDER = {{ permute = "ijkl" }}
        VECTOR = [false, true]
        WIDTH = {{ min = 2, max = 64, factor = 2, when = "VECTOR" }}
        PREFETCH = [false, true]
        AHEAD = {{ min = 1, max = 16, when = "PREFETCH" }}""",
    )
    model, chance = (
        [min(map(conditional_loss, search(kind(space, seed), conditional_loss, 50))) for seed in range(10)]
        for kind in (Model, Random)
    )
    assert sum(ours < theirs for ours, theirs in zip(model, chance, strict=True)) >= 9
    assert statistics.mean(model) < 0.8 * statistics.mean(chance)


def test_configs_are_tried_as_they_are_listed_and_crossed_with_the_space(project):
    listed = [((64, 64), 3), ((128, 32), 2), ((64, 64), 1)]
    space = space_of(project, CONFIGS)
    assert values_in(space) == listed
    assert {"TILE": (128, 32), "LEVEL": 3} not in space
    assert values_in(space_of(project, f'{CONFIGS}constraints = ["LEVEL != 2"]')) == listed[::2]
    space = space_of(
        project,
        f'{CONFIGS}constraints = ["TILE[0] * U < 256"]\n[space]\nF = ["a", "b"]\n'
        'U = { min = 1, max = 3, when = "LEVEL > 1" }',
    )
    expected = [
        (*each, f, u) for each, most in zip(listed, (3, 1, 1), strict=True) for f in "ab" for u in range(1, most + 1)
    ]
    assert values_in(space) == expected
    assert space.size == Size(len(expected))
    for strategy in (Random, Model):
        assert sorted(values_in(search(strategy(space, 0), lambda params: params["U"], 99))) == sorted(expected)
    taken = Listed(space, [ListedPoint({"LEVEL": 2, "F": "b"})]).points
    assert values_in(taken) == [((128, 32), 2, "b", 1)]


def test_configs_crossed_with_a_space_too_large_to_list(project):
    space = space_of(
        project,
        f'{CONFIGS}constraints = ["(A + B) % 3 == LEVEL"]\n[space]\n'
        "A = { min = 0, max = 99999 }\nB = { min = 0, max = 99999 }",
    )
    assert space.size.points == pytest.approx(2e10 / 3, rel=0.1)
    drawn = [space.params_at(row) for row in space.sample(np.random.default_rng(0), 500).tolist()]
    assert {(each["TILE"], each["LEVEL"]) for each in drawn} == {((128, 32), 2), ((64, 64), 1)}


def test_workloads_as_a_product(project):
    plan = planned(
        project, "[workloads]\nM = [1, 16]\nK = 7\nN = { min = 2, max = 4, factor = 2 }\nS = [[1, 2]]\n[space]\nA = [1]"
    )
    assert plan.workloads == [{"M": m, "K": 7, "N": n, "S": [1, 2]} for m in (1, 16) for n in (2, 4)]


ROWS = [
    {"M": 1, "N": 4096, "ALPHA": 0.5, "KIND": "a b", "TILE": [8, 8], "BIAS": True},
    {"M": 16, "N": 11008, "ALPHA": 2.0, "KIND": "-c", "TILE": [16, 4], "BIAS": False},
]


@pytest.mark.parametrize(
    "text",
    [
        'M,N,ALPHA,KIND,TILE,BIAS\n1,4096,0.5,a b,"[8, 8]",true\n16,11008,2.0,-c,"[16,4]",false',
        "\ufeffM;N;ALPHA;KIND;TILE;BIAS\r\n1;4.096;0,5;a b;[8,8];TRUE\r\n16;11.008;2;'-c;(16, 4);FALSE\r\n;;;;;\r\n",
        'Our shapes,,,,,,\n,,,,,,\n,M, N ,ALPHA,KIND,TILE,BIAS\n,1.00,"4,096",0.50,a b,"[8,8]",True\n\n'
        ',16.00,"11,008",2.00,-c,"[16,4]",False\n,Total,,,,,\n,Saved on Monday,,,,,\n',
        "# shapes\n\tM\tN\tALPHA\tKIND\tTILE\tBIAS\n"
        "0\t1\t4 096\t.5\ta b\t[8,8]\ttrue\n1\t16\t1.1008E+04\t2\t-c\t[16,4]\tfalse\n",
    ],
)
def test_csv_files_as_spreadsheets_save_them(project, text):
    (project.folder / "a.csv").write_bytes(text.encode())
    assert repr(planned(project, 'workloads = "a.csv"\n[space]\nA = [1]').workloads) == repr(ROWS)
    assert repr(list(space_of(project, 'configs = "a.csv"'))) == repr([row | {"TILE": (*row["TILE"],)} for row in ROWS])


@pytest.mark.parametrize(
    "text", ["M\n1\n\n16\n", "Sizes, in rows\nM\n1\n16", "M,\n1,\n16,\n", ";M\n0;1\n1;16", '"M"\n"1"\n"16"']
)
def test_a_single_column(project, text):
    project.write("a.csv", text)
    assert planned(project, 'workloads = "a.csv"\n[space]\nA = [1]').workloads == [{"M": 1}, {"M": 16}]


def test_keywords_among_configurations_are_kept(project):
    project.write("a.csv", "MODE,ALIGN\npartial,auto\ntotal,\uff18\n")
    assert values_in(space_of(project, 'configs = "a.csv"')) == [("partial", "auto"), ("total", 8)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no row names the columns"),
        ("1,2\n3,4", "no row names the columns"),
        ("M,N\n", "no rows below the names in line 1"),
        ("M,N\n1,2\n3,\n", "line 3, column 'N' is empty"),
        ("M,N\n1,2\n3,#REF!\n", "line 3, column 'N' has '#REF!' among numbers"),
        ("M,N\n1,2\n4,5\n3,[8,8]\n", "line 4 has more cells"),
        ("M,N\n3,[8,8]\n", "line 2 has more cells"),
        ('M,N\n1,"8,8"', "line 2, column 'N': '8,8' can be read in more than one way"),
        ('M,N\n1,"128,128"', "more than one way"),
        ("M;N\n1;4.096", "'4.096' can be read in more than one way"),
        ("M\n1,024\n2,048", "more than one way"),
        ('M,N\n1,"2\n3,4', "a quote that is not closed"),
        ("Sizes\nM\n1\n2", "line 2, column 'Sizes' has 'M' among numbers"),
        ("M,N\n1,2\n3,about 4", "'about 4' among numbers"),
        ("KIND,N\na,1\nb c,", "line 3, column 'N' is empty"),
        ("M,M\n1,2", "two columns are named 'M'"),
        ("M,,N\n1,5,2", "column 2 has no name"),
        ("M,Batch size\n1,2", "'Batch size' cannot name"),
        ("M,N\n1,2\n1,2", "M=1 N=2 twice"),
        ("M\n" + "1\n" * 10_001, "at most 10,000 rows"),
    ],
    ids=lambda text: text[:20],
)
@pytest.mark.parametrize("key", ["workloads", "configs"])
def test_mistakes_in_a_csv_file(project, key, text, words):
    project.write("a.csv", text)
    with pytest.raises(StudyError, match=words):
        planned(project, f'{key} = "a.csv"\n[space]\nA = [1]')


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('workloads = "shape.csv"', "'workloads' = 'shape.csv': no such file"),
        ('configs = "a.xlsx"', "Save the sheet as CSV"),
        ("workloads = { M = [] }", "'workloads.M' has no values"),
        ("workloads = { M = [1, 1] }", "'workloads.M' has the value 1 twice"),
        ("workloads = { M = { min = 1, max = 999999 }, N = [1, 2] }", "1,999,998 combinations"),
        ('workloads = { M = { values = [1], when = "1" } }', "cannot have a 'when'"),
        ("configs = { T = [1, 2] }", "For every combination of values, use [space]"),
        ("configs = [{ T = 1 }, { T = 2, U = 1 }]", "'configs[1]' has 'U', and 'configs[0]' not"),
        ("configs = [{ T = 1 }, { T = 1 }]", "T=1 twice"),
        ('configs = [{ T = 1 }, { T = "1" }]', "Spell it one way"),
        ("configs = [{ A = 1 }]", "'A' is both in 'configs' and in [space]"),
        ("configs = []", "'configs' has no values"),
        ("[space]\nconfigs = [{ T = 1 }]", "belongs at the top"),
        ("[space]\nB = [[1, [2]]]", "cannot hold further lists"),
        ('[space]\nB = { permute = "i, j, k" }', "each letter is an item"),
        ('[space]\nB = { permute = "iij" }', "'space.B.permute' has the value 'i' twice"),
        ('[space]\nB = { permute = ["ijk"] }', "needs from 2 to 20 items, and has 1"),
        (f"[space]\nB = {{ permute = {list(range(21))} }}", "needs from 2 to 20 items, and has 21"),
        ('[space]\nB = { permutation = "ij" }', "Did you mean 'permute'"),
        ('[space]\nB = { when = "A" }', "'space.B' needs 'values'"),
        ("[space]\nB = { values = [1], max = 2 }", "both 'values' and 'max'"),
        ("[space]\nB = { min = 2 }", "'space.B.max' is missing"),
        ('[space]\nB = { values = [1, 2], when = "a" }', "'space.B.when' = 'a': unknown name 'a'. Did you mean 'A'"),
        ('[space]\nB = { values = [1, 2], when = "A = 1" }', "Compare with '=='"),
        ('[space]\nB = { values = [1, 2], when = "B > 1" }', "depends on itself"),
        ("[space]\nB = { values = [1, 2], when = true }", "Put it in quotes"),
        ('constraints = ["B * 2 < 9"]\n[space]\nB = [[1, 2]]', "NAME[0] is the first item"),
    ],
)
def test_mistakes_in_the_keys(project, keys, words):
    with pytest.raises(StudyError) as raised:
        planned(project, f"{keys}\n{'' if '[space]' in keys else '[space]'}\nA = [1, 2]")
    assert words in str(raised.value)


def test_a_run_follows_its_csv_files_and_keeps_them(project):
    project.write("shapes.csv", "M\n1\n2\n")
    project.write("configs.csv", 'TILE\n"[8, 8]"\n"[16, 4]"\n')
    project.study.write_text(
        f'backend = "command"\nworkloads = "shapes.csv"\nconfigs = "configs.csv"\n{QUICK}{NO_FINALS}'
        '[command]\nbenchmark = "echo {M} {TILE} >> {study_dir}/../calls"\n'
    )
    project.run()
    assert set((project.root / "calls").read_text().splitlines()) == {"1 8,8", "1 16,4", "2 8,8", "2 16,4"}
    project.write("shapes.csv", "M\n1\n2\n3\n")
    project.write("configs.csv", 'TILE\n"[8, 8]"\n')
    assert list(edited_files(RunDirectory(project.out), {})) == ["study.toml"]
    project.tuitune("resume", project.out)
    project.folder.rename(project.root / "elsewhere")
    (project.root / "elsewhere/study.toml").unlink()
    project.tuitune("resume", project.out)
    sound = [
        (each["workload"], each["params"], each["attempt"]) for each in project.candidates() if each["status"] == "ok"
    ]
    assert sound == [({"M": m}, {"TILE": [8, 8]}, 1) for m in (1, 2, 3)]
