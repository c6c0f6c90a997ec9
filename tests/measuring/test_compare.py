"""What passes for equal."""

import dataclasses
import decimal

import numpy as np
import pytest

from tuitune.backends import WrongError
from tuitune.workers.child.checking.compare import compare
from tuitune.workers.child.checking.outputs import tree_of
from tuitune.workers.child.checking.tolerance import Tolerance, Tolerances

RNG = np.random.default_rng(0)
VALUES = 1 + RNG.random(20_000)
LOOSE = Tolerances(Tolerance(0.01, 2))


@dataclasses.dataclass
class Peak:
    value: np.ndarray
    place: int


def check(got, wanted, tolerances=Tolerances()):  # noqa: B008
    return compare({"return": tree_of(got)}, {"return": tree_of(wanted)}, tolerances, arrays=())


@pytest.mark.parametrize(
    "wrap",
    [
        lambda value, place: (value, place),
        lambda value, place: [value[0], place],
        lambda value, place: [(each, place) for each in value[:20]],
        lambda value, place: {"value": value, 7: [np.array([place])]},
        lambda value, place: Peak(value, place),
        lambda value, place: np.rec.fromarrays([value, np.full(value.size, place)]),
        lambda value, place: np.array([value, place], object),
    ],
)
def test_a_container_is_checked_item_by_item_and_its_indices_exactly(wrap):
    wanted = wrap(VALUES, 50_000)
    check(wrap(VALUES * 1.001, 50_000), wanted, LOOSE)
    for wrong in (wrap(VALUES + 3, 50_000), wrap(VALUES, 50_001), wrap(VALUES, np.float32(50_001))):
        with pytest.raises(WrongError, match="values differ"):
            check(wrong, wanted, LOOSE)


@pytest.mark.parametrize(
    ("got", "wanted", "said"),
    [
        ([1.0], [1.0, 2.0], "has 1 values, and should have 2"),
        ({"a": 1}, {"a": 1, "b": 2}, "'return.b' is missing"),
        ({"a": 1}, [1], "named parts"),
        (None, [1], "returned nothing"),
        (iter(VALUES), VALUES, "shape"),
        ([1e6, 1e6, 1e-3], [1e6, 1e6, 1.1e-3], r"return\[2\]"),
        ([VALUES * 1e12, VALUES * 1e12, VALUES], [VALUES * 1e12, VALUES * 1e12, VALUES + 1], r"return\[2\]"),
        (np.ma.array([1, 2], mask=[0, 1]), np.ma.array([1, 0], mask=[1, 1]), "differ"),
        (2**70, 2**70 + 1, "differ"),
        (np.int64(2**62), 2**62 + 1, "differ"),
        ("one", 1.0, "differ"),
        (np.int32(50_001), np.float32(50_000), "differ"),
    ],
)
def test_what_differs_is_said(got, wanted, said):
    with pytest.raises(WrongError, match=said):
        check(got, wanted)


@pytest.mark.parametrize(
    ("got", "wanted"),
    [
        (list(VALUES), VALUES),
        (VALUES[:3], list(VALUES[:3])),
        ([VALUES, VALUES], np.stack([VALUES, VALUES])),
        ([2.5], 2.5),
        ([], np.zeros(0)),
        ([{1, 2}, "a", None, decimal.Decimal(1)], ({2, 1}, "a", None, 1)),
        (np.array([np.nan, np.inf]), np.array([np.nan, np.inf])),
        (np.array(["NaT"], "M8[s]"), np.array(["NaT"], "M8[s]")),
    ],
)
def test_equal_values_in_another_form_pass(got, wanted):
    assert all(each.least_rtol <= 1e-9 for each in check(got, wanted))


def test_an_output_can_have_a_tolerance_of_its_own():
    wanted = VALUES, np.arange(9), VALUES
    tolerances = Tolerances(Tolerance(1e-3), {"return": (0.1, None), "return[1]": (None, 1), "return[2]": (1e-6, None)})
    check((VALUES * 1.05, np.arange(9) + 1, VALUES), wanted, tolerances)
    for wrong in ((VALUES, np.arange(9) + 2, VALUES), (VALUES, np.arange(9), VALUES * 1.0001)):
        with pytest.raises(WrongError):
            check(wrong, wanted, tolerances)


def test_where_all_outputs_are_integers_atol_is_for_them_and_rtol_is_not():
    check(np.arange(9) + 1, np.arange(9), Tolerances(Tolerance(atol=1)))
    with pytest.raises(WrongError) as raised:
        check(1001, 1000, Tolerances(Tolerance(rtol=0.01)))
    assert "'check.outputs'" in raised.value.trace


@pytest.mark.parametrize("shown", [1, 50, 9000])
@pytest.mark.parametrize(
    "mask",
    [-1e9, -1e4, np.finfo(np.float32).min, VALUES - 1e9, np.resize([-1e9, -2e9, -1e9], VALUES.size)],
    ids=["1e9", "1e4", "least", "added", "twice"],
)
def test_a_mask_does_not_loosen_the_values_beside_it(mask, shown):
    is_shown = np.isin(np.arange(VALUES.size), RNG.choice(VALUES.size, shown, replace=False))
    wanted = np.where(is_shown, VALUES, mask)
    check(wanted.astype(np.float32), wanted)
    with pytest.raises(WrongError):
        check(np.where(is_shown, VALUES * 1.01, mask).astype(np.float32), wanted)


def test_sums_that_cancel_still_pass():
    for scale in (1e-6, 1, 1e6):
        for size in (8, 64, 300):
            left, right = (scale * RNG.standard_normal((size, size), np.float32) for _ in range(2))
            assert check(left @ right, left.astype(float) @ right)
    ones_and_noise = np.where(np.arange(100) < 70, 1, RNG.standard_normal(100) * 1e-16)
    assert check(ones_and_noise + 1e-15, ones_and_noise)


def test_a_narrow_type_tells_how_much_of_its_tolerance_it_used():
    (rounded,), (exact,) = check(VALUES.astype(np.float16), VALUES), check(np.ones(3, np.float16), np.ones(3))
    assert (rounded.rtol, rounded.least_rtol, exact.rtol, exact.least_rtol) == (5e-3, 5e-3, 5e-3, 1e-9)
