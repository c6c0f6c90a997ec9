import csv
import gzip
import itertools
import json
import math
import random
import subprocess

import pytest

import tuitune
from tests.support import shared
from tests.tables import shapes_events, table_of, write_run
from tuitune.analysis.dispatch.constraints import allowed_cells, conditions_for
from tuitune.analysis.dispatch.fitting import NoRuleError
from tuitune.analysis.dispatch.rule import Rule, arguments_of
from tuitune.model import events
from tuitune.model.candidate import Status
from tuitune.report.dispatch.c_expressions import c_literal
from tuitune.report.dispatch.dispatch import dispatch_of
from tuitune.report.dispatch.to_c import as_c
from tuitune.report.dispatch.to_python import as_python

TILES = [{"TILE": tile} for tile in (4, 16, 64)]
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


def by_size(workload, params):
    """The best tile is the one nearest to an eighth of M."""
    return 1 + abs(math.log2(workload["M"] / 8 / params["TILE"]))


def sizes(*values):
    return [{"M": value} for value in values]


def fit(made, keep, weight=None, filter_text=""):
    return dispatch_of(table_of(made), keep, weight, filter_text, so_far=False, with_curve=False)


def module_of(text):
    names = {}
    exec(compile(text.encode(), "rule.py", "exec"), names)
    return names


def python_choices(text, workloads):
    module, found = module_of(text), []
    for workload in workloads:
        try:
            found.append(module["CONFIGS"].index(module["choose"](**workload)))
        except ValueError:
            found.append(-1)
    return found


def run_c(folder, header, statements):
    (folder / "rule.h").write_text(header)
    (folder / "main.c").write_text(f'#include "rule.h"\n#include <stdio.h>\nint main(void) {{\n{statements}\n}}\n')
    subprocess.run(
        ["c++", *STRICT, "-fsyntax-only", "-include", "rule.h", "-xc++", "/dev/null"], cwd=folder, check=True
    )
    subprocess.run(["cc", "-std=c99", *STRICT, "main.c", "-lm"], cwd=folder, check=True)
    return subprocess.run(["./a.out"], cwd=folder, check=True, capture_output=True, text=True).stdout


def c_choices(folder, header, workloads):
    def argument(value):
        return f"(long long[]){{{', '.join(map(str, value))}}}" if isinstance(value, list) else c_literal(value)

    calls = (f'printf("%d ", choose_index({", ".join(map(argument, each.values()))}));' for each in workloads)
    return list(map(int, run_c(folder, header, "\n".join(calls)).split()))


def test_each_of_a_few_workloads_gets_its_best_and_a_new_one_that_of_its_neighbour():
    dispatch = fit(shapes_events(sizes(32, 128, 512), TILES, by_size), 8)
    assert [dispatch.choose(M=size)["TILE"] for size in (1, 32, 40, 128, 450, 512, 10**6)] == [4, 4, 4, 16, 64, 64, 64]
    assert dispatch.measured_share == 1
    # Left out, each gets a neighbour's tile, and takes three times as long.
    assert dispatch.expected_share == pytest.approx(1 / 3)
    assert fit(shapes_events(sizes(32), TILES, by_size), 2).expected_share is None


def test_products_and_divisors_are_found():
    def time_s(workload, params):
        best = 64 if workload["M"] * workload["N"] > 2**20 else 16 if workload["N"] % 8 == 0 else 4
        return 1.0 if params["TILE"] == best else 2.0

    draw = random.Random(0)
    shapes = [{name: draw.choice([1, 8]) * int(2 ** draw.uniform(4, 12)) for name in "MN"} for _ in range(400)]
    dispatch = fit(shapes_events(shapes[:120], TILES, time_s), 3)
    right = [time_s(shape, dispatch.choose(**shape)) == 1 for shape in shapes[120:]]
    assert sum(right) > 0.93 * len(right)


def test_the_forecast_is_not_flattered_by_noise():
    draw = random.Random(0)
    made = shapes_events(sizes(*range(1, 13)), TILES, lambda *_: draw.choice([1.0, 2.0]))
    dispatch = fit(made, 3)
    assert dispatch.measured_share == 1
    assert dispatch.expected_share < 0.9


def test_weights_decide_and_a_count_of_calls_is_no_argument():
    workloads = [{"M": 32, "calls": 1}, {"M": 128, "calls": 0}, {"M": 512, "calls": 90}]
    made = shapes_events(workloads, TILES, by_size)
    assert fit(made, 1, "calls").configs == [{"TILE": 64}]
    assert fit(made, 1, "1 / M**2").configs == [{"TILE": 4}]
    assert "calls" not in fit(made, 3, "calls").export("c")
    for weight, said in [("-M", "0 or more"), ("0", "is 0 for every"), ("TILE", "unknown name")]:
        with pytest.raises(tuitune.InputError, match=said):
            fit(made, 1, weight)


def test_higher_can_be_better():
    made = shapes_events(
        sizes(32, 512),
        TILES,
        lambda *cell: {"metrics": {"rate": 1 / by_size(*cell)}},
        objective="rate",
        direction="max",
    )
    assert [fit(made, 2).choose(M=size)["TILE"] for size in (32, 512)] == [4, 64]


def test_no_form_of_the_rule_chooses_what_failed(tmp_path):
    """The failures follow no pattern, and are too many for the tree's leaves."""
    draw, workloads = random.Random(1), sizes(*range(1, 151))
    failing = {size for size in range(1, 151) if draw.random() < 0.5}

    def outcome(workload, params):
        return "crash" if (workload["M"] in failing) == (params["TILE"] == 16) else 1.0

    dispatch = fit(shapes_events(workloads, TILES[:2], outcome), 2)
    chosen = [dispatch.configs.index(dispatch.choose(**each)) for each in workloads]
    assert {size for size, config in enumerate(chosen, 1) if dispatch.configs[config]["TILE"] == 4} == failing
    assert json.loads(dispatch.export("json"))["overrides"]
    assert python_choices(dispatch.export("python"), workloads) == chosen
    assert c_choices(tmp_path, dispatch.export("c"), workloads) == chosen
    assert "got no sound configuration" in " ".join(dispatch.warnings)


def test_the_rule_tests_the_constraints_on_new_workloads(tmp_path):
    def outcome(workload, params):
        return None if workload["M"] % params["TILE"] else 1 / params["TILE"]

    made = shapes_events(sizes(4, 16, 64, 128, 256), TILES, outcome, constraints=["M % TILE == 0", "TILE < 100"])
    dispatch, new = fit(made, 3), sizes(260, 272, 320, 7)
    for chosen in (python_choices(dispatch.export("python"), new), c_choices(tmp_path, dispatch.export("c"), new)):
        tiles = [dispatch.configs[config]["TILE"] for config in chosen[:3]]
        assert (tiles, chosen[3]) == ([4, 16, 64], -1)
    with pytest.raises(tuitune.InputError, match="valid for M=7"):
        dispatch.choose(M=7)


CONSTRAINTS = [
    "M % T == 0 and M // T >= -2",
    "cdiv(M, T) * T - M < 2 or not flag",
    "T // M > 0 or T == 5",
    "(M > 0 and T) and (flag or T == 4)",
    "M / T <= 1.5 < x",
    "-3 <= M - T < T ** 2 != M",
    "(M << 2 >> 1) & (T ^ M) | M & 1 if flag else M",
    "kind == 'a\"b' or kind in ['c', NAME] and kind not in ('d',)",
    "kind < NAME",
    "NAME in kind",
    "shape[0] % PAIR[1] == 0 and shape[-1] > M",
    "PAIR[M] > 2",
    "shape[M] > 2",
    "shape == PAIR or M in shape or M in PAIR",
    "min(M, T, 3) + max(shape) + abs(M) > gcd(M, T) + len(shape) * 3",
    "is_pow2(M) or round(x) == 2 or int(x) == floor(x) - ceil(-x)",
    "sqrt(M) + log2(M) > 2",
    "x // 0.5 % 2 == 1 and x ** 2 > 1 and max(x, M) > 2",
    "(M or T) + (M and T) > 5",
    "ORDER.index(kind) > 0",
]


def test_python_and_c_read_each_constraint_as_the_study_does(tmp_path):
    params = {"T": 4, "NAME": "b", "PAIR": (2, 4), "ORDER": ("c", "b")}
    others = itertools.cycle(itertools.product([True, False], [2.5, -1.5, 1.75], ['a"b', "b", "c", "d", ""]))
    workloads = [
        dict(zip(["M", "shape", "flag", "x", "kind"], [size, shape, *next(others)], strict=True))
        for size in range(-13, 18)
        for shape in ([2, 4], [8, 1], [4, 9])
    ]
    arguments = arguments_of(workloads)
    for constraint in CONSTRAINTS:
        conditions = conditions_for([constraint], params, {each.key: each.name for each in arguments})
        rule = Rule(arguments, [params], 0, [constraint], [conditions], [])
        expected = [int(allows) - 1 for allows in allowed_cells([constraint], workloads, [params])[:, 0]]
        assert set(expected) == {0, -1}, constraint
        assert python_choices(as_python(rule, []), workloads) == expected, constraint
        assert c_choices(tmp_path, as_c(rule, []), workloads) == expected, constraint


def test_names_and_text_stay_data(tmp_path):
    nasty = "\"'*/ ??/\n#error é\\"
    workloads = [{"a b": nasty, "int": 1, "class": 1}, {"a b": "x", "int": 1, "class": 2}]
    configs = [{"x; y": nasty, "for": 1.5, "ON": True}, {"x; y": 3, "for": 2}]
    made = shapes_events(
        workloads, configs, lambda workload, params: 1 + ((workload["a b"] == "x") == ("ON" in params))
    )
    made[0].name = f"coding: utf-7 {nasty}"
    dispatch = fit(made, 2)
    module = module_of(dispatch.export("python"))
    assert [module["choose"](**each) for each in workloads] == configs
    chosen = f"k_choose({c_literal(nasty)}, 1, 1)"
    printed = run_c(tmp_path, dispatch.export("c", "k_"), f'printf("%s %g", {chosen}->x__y, {chosen}->for_);')
    assert printed == f"{nasty} 1.5"
    with pytest.raises(tuitune.InputError, match="prefix"):
        dispatch.export("c", "a b")


def test_tuples_and_lists_of_words(tmp_path):
    configs = [{"TILE": (8, 4), "EXTRA": ()}, {"TILE": (2, 2), "EXTRA": ("-O3", "-g")}]
    workloads = [{"shape": [1, 2]}, {"shape": [1, 64, 3]}]
    made = shapes_events(
        workloads,
        configs,
        lambda workload, params: (
            1 + (len(workload["shape"]) == 3) * params["TILE"][0] + (len(workload["shape"]) == 2) * len(params["EXTRA"])
        ),
    )
    dispatch = fit(made, 2)
    assert [module_of(dispatch.export("python"))["choose"](**each) for each in workloads] == configs
    statements = """const Config *c = choose((long long[]){1, 100}, 2);
        printf("%lld %d %s", c->TILE[1], c->EXTRA_length, c->EXTRA[1]);"""
    assert run_c(tmp_path, dispatch.export("c"), statements) == "2 2 -g"


def test_a_filter_narrows_the_configurations_and_the_workloads():
    def outcome(workload, params):
        return "crash" if workload["M"] == 7 else by_size(workload, params)

    made = shapes_events(sizes(7, 32, 512), TILES, outcome)
    with pytest.raises(NoRuleError, match="no configuration is sound on M=7"):
        fit(made, 2)
    dispatch = fit(made, 2, filter_text="M>7 TILE<64")
    assert [dispatch.choose(M=size)["TILE"] for size in (32, 512)] == [4, 16]
    assert python_choices(dispatch.export("python"), sizes(7)) == [-1]


def test_too_few_to_be_sound_everywhere_are_refused():
    made = shapes_events(
        sizes(4, 16), TILES, lambda workload, params: 1 if workload["M"] == params["TILE"] else "crash"
    )
    with pytest.raises(NoRuleError, match="Keeping 2 would"):
        fit(made, 1)


def test_the_command_prints_a_rule_only_where_best_would_print_a_best(project):
    made = shapes_events(sizes(32, 128, 512), TILES, by_size)
    whole = write_run(project.root / "whole", made).path
    text = project.tuitune("dispatch", whole, "--keep", "2").stdout
    assert [line.split()[0] for line in text.splitlines() if "█" in line] == ["1", "2", "3"]
    assert "lose most" in text
    document = json.loads(project.tuitune("dispatch", whole, "--keep", "2", "--format", "json").stdout)
    assert document["configs"] == tuitune.open_run(whole).dispatch(2).configs
    assert {"if", "then", "else"} == document["rule"].keys()

    stopped = write_run(project.root / "stopped", [*made[:-1], events.StateChanged("interrupted", 0)]).path
    refused = project.tuitune("dispatch", stopped, status=3)
    assert (refused.stdout, "tuitune resume" in refused.stderr) == ("", True)
    assert "only the rule so far" in project.tuitune("dispatch", stopped, "--so-far", "--format", "c").stdout
    scores = project.write("scores.csv", "workload.M,TILE,score\n1,4,5\n1,8,6\n2,4,7\n2,8,3\n")
    assert "score:max" in project.tuitune("dispatch", scores, status=3).stderr


def test_a_strict_study_with_an_unknown_row_has_no_rule():
    def outcome(workload, params):
        return {"status": Status.CANCELLED} if params["TILE"] == workload["M"] else 1.0

    with pytest.raises(NoRuleError, match="M=16 is 'incomplete'"):
        fit(shapes_events(sizes(16, 32), TILES, outcome, strict=True), 2)


def test_real_shapes_are_served_alike_by_python_and_c(tmp_path):
    dispatch = tuitune.open_run(shared("shapes/vision-A100-seen.csv.gz")).dispatch(4)
    with gzip.open(shared("shapes/vision-A100-unseen.csv.gz"), "rt") as file:
        rows = [
            {key[9:]: int(v) if v.isdigit() else v for key, v in row.items() if "." in key}
            for row in csv.DictReader(file)
        ]
    shapes = list({tuple(row.values()): row for row in rows}.values())
    chosen = python_choices(dispatch.export("python"), shapes)
    assert set(chosen) == {0, 1, 2, 3}
    assert c_choices(tmp_path, dispatch.export("c"), shapes) == chosen
    assert 0.94 < dispatch.expected_share < dispatch.measured_share
