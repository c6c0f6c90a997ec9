"""The user's word on the columns of a format that has its own roles."""

import pytest

from tests.formats.result_files import candidates, t4_result, write
from tuitune.formats.reader import ReadOptions
from tuitune.model.conclusions import verdicts
from tuitune.sources.opening import open_source, read_table

REPORT = {
    "context": {"num_cpus": 1},
    "benchmarks": [
        {"name": f"BM/size:{size}/tile:{tile}", "real_time": size * tile, "cpu_time": 9 - tile}
        | {"rate": tile, "bad": int(tile == 1)}
        for size in (8, 16)
        for tile in (1, 2)
    ],
}
TUNED = (("Tile", "parameter"),)


@pytest.mark.parametrize(
    ("options", "bests"),
    [
        ({}, [0, 1, 2, 3]),
        ({"roles": TUNED}, [0, 2]),
        ({"roles": TUNED, "objective": "real_time:max"}, [1, 3]),
        ({"roles": TUNED, "objective": "CPU_time"}, [1, 3]),
        ({"roles": TUNED, "objective": "rate:max"}, [1, 3]),
        ({"roles": (*TUNED, ("bad", "failed"))}, [1, 3]),
        ({"roles": (("size", "ignore"), ("tile", "metric"), ("rate", "parameter")), "objective": "tile:max"}, [1]),
        ({"roles": (("size", "parameter"), *TUNED), "workload_columns": ("rate",)}, [0, 1]),
    ],
    ids=str,
)
def test_options_choose_the_objective_and_the_roles(tmp_path, options, bests):
    table = read_table(write(tmp_path / "b.json", REPORT), ReadOptions(**options))
    assert [verdict.best for verdict in verdicts(table)] == bests


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objective": "rate"}, "Give --objective 'rate:max'"),
        ({"objective": "rates:max"}, "Did you mean 'rate'?"),
        ({"workload_columns": ("sise",)}, "Did you mean 'size'?"),
        ({"roles": (("tile", "file"),)}, "cannot apply"),
    ],
)
def test_an_option_that_cannot_apply_names_no_best(tmp_path, options, message):
    table = read_table(write(tmp_path / "b.json", REPORT), ReadOptions(**options))
    assert message in table.facts.about.unranked and not table.ranked().any()


def test_options_hold_through_a_rewrite_and_an_unused_one_is_named(tmp_path):
    options = ReadOptions("cpu_time", "rate:max", roles=TUNED)
    source = open_source(write(tmp_path / "b.json", {**REPORT, "benchmarks": REPORT["benchmarks"][3:]}), options)
    fresh = read_table(write(tmp_path / "b.json", REPORT), options)
    source.refresh()
    assert (candidates(source.table), verdicts(source.table)) == (candidates(fresh), verdicts(fresh))
    assert "--time-column does not apply" in fresh.facts.warnings[0]


@pytest.mark.parametrize("count", [3, 700])
def test_repeats_rank_by_their_median_whatever_name_the_objective_is_given(tmp_path, count):
    times_ms = [*enumerate(range(2, 2 + count)), (2, 1), (2, 50), (count - 1, 900)]
    results = [t4_result("correct", time_ms) | {"configuration": {"x": x}} for x, time_ms in times_ms]
    table = read_table(write(tmp_path / "t4.json", {"results": results}), ReadOptions(objective="time:min"))
    assert [verdict.best for verdict in verdicts(table)] == [0]
