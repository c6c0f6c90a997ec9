import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tables import sweep_events, table_of
from tuitune.analysis.failures import failure_groups
from tuitune.model.errors import FilterError
from tuitune.query import filters
from tuitune.query.completion import completions


def outcome(TILE, ORDER):
    if TILE == 64:
        return f'kernel.c:9: out of "Shared Memory" in {ORDER}'
    return {"time_s": TILE * 1e-4, "metrics": {"GFLOP/s": 100 / TILE, "ORDER": 1}}


TABLE = table_of(sweep_events({"TILE": [8, 15, 64], "ORDER": ["ijk", "i kj"]}, outcome, {"N": 192}))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("", [0, 1, 2, 3, 4, 5]),
        ("FAILED", [4, 5]),
        ("!failed TILE>=15", [2, 3]),
        ("status:timeout,run_error", [4, 5]),
        ("status!=ok", [4, 5]),
        ("tile >= 15 param.ORDER=IJK", [2, 4]),
        ('param.ORDER="i kj" TILE=8,64', [1, 5]),
        ("metric.ORDER=1", [0, 1, 2, 3]),
        ("time<1.5ms", [0, 1]),
        ("time<=1500us time_s>0.001", [2, 3]),
        ("GFLOP/s>10", [0, 1]),
        ('!"shared memory"', [0, 1, 2, 3]),
        ("before ijk", [4]),
        ("kernel.c:9", [4, 5]),
        ("N=192 #3", [3]),
        ("stale", []),
        ("time < 1.5 ms", [0, 1]),
        ("TILE>8 AND TILE<64", [2, 3]),
        ("“shared memory”", [4, 5]),
        ("#1,#2,5", [1, 2, 5]),
        ("id=" + ",".join(map(str, range(4, 900))), [4, 5]),
        ("stage:benchmark", [4, 5]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_filters(text, rows):
    assert filters.select(TABLE, text).tolist() == rows


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("TILES>3", "Did you mean 'TILE'"),
        ("staus:ok", "Did you mean 'status'"),
        ("status:rong", "Did you mean 'wrong'"),
        ("TILE>", "a value is missing"),
        ("time<fast", "such as 1.5ms"),
        ('"shared', "not closed"),
        ("ORDER=ijk", "param.ORDER or metric.ORDER"),
        ("status>ok", "needs a name with numbers"),
        ("x" * 5000, "at most 4,000 characters"),
        ("x " * 33, "at most 32 terms"),
        ("error:" + "x," * 17, "at most 16 values"),
        ("TILE=8 or TILE=64", "List values"),
        ("TILE=>8", "no such comparison"),
        ("TILE=big", "'big' is not a number"),
        ("time<nan", "not a number"),
        ("param.ORDER>3", "needs a name with numbers"),
        ("TILE>1,024", "without commas"),
        ("8<TILE<64", "one name and then its value"),
        ("TILE*N>4096", "one name and then its value"),
        (">5", "a name must come before"),
        ("stage:compil", "Did you mean 'compile'"),
        ("y" * 3000 + "=1", r"^y{39}…: unknown name 'y{39}…'. Choose from"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes(text, words):
    with pytest.raises(FilterError, match=words):
        filters.check(TABLE, text)


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(
    st.lists(st.sampled_from([*"!\"' ,:<>=#\\8", "TILE", "time", "ms", "status", "failed", "is", "nan"])).map("".join)
)
def test_any_text_is_a_filter_or_a_message_and_its_terms_are_joined_by_and(text):
    completions(TABLE, text)
    with contextlib.suppress(FilterError):
        mask = filters.matching(TABLE, text)
        assert (filters.matching(TABLE, f"!failed {text}") <= mask).all() or text.lstrip()[0] in "<>=!"


def test_a_group_of_failures_has_a_filter_that_means_just_it():
    groups = failure_groups(TABLE)
    assert [filters.select(TABLE, group.filter).tolist() for group in groups] == [[4], [5]]


def test_completion():
    assert completions(TABLE, "failed ti") == ["failed time", "failed TILE"]
    assert completions(TABLE, "status:ok,w") == ["status:ok,wrong"]
    assert completions(TABLE, "TILE>=") == ["TILE>=8", "TILE>=15", "TILE>=64"]
