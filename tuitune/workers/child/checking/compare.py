"""Comparing outputs with what they should be."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tuitune.workers.child.backend import WrongError
from tuitune.workers.child.checking.outputs import Leaf, Tree, leaves_of
from tuitune.workers.child.checking.pieces import Differences, differences, widened
from tuitune.workers.child.checking.tolerance import DEFAULT_RTOL, Tolerance, Tolerances, default_rtol, typical_size
from tuitune.workers.child.messages import Precision

# Beyond this many precisions, an output's remaining parts are merged into one entry.
_MAX_PRECISIONS = 32
# The tolerance for integer outputs whose reference was computed in floats.
_WHOLE_NUMBER_RTOL = 1e-12


class _Pair(NamedTuple):
    path: str
    # The path of the expected leaf that `wanted` came from. `wanted` may be only a part of that leaf.
    origin: str
    got: Leaf
    wanted: Leaf


def compare(
    outputs: Mapping[str, Tree], expected: Mapping[str, Tree], tolerances: Tolerances, arrays: Collection[str]
) -> list[Precision]:
    """Raises WrongError unless each value is within `atol + rtol * |expected|`.

    `arrays` names the outputs whose type the harness chose. For the others the kernel chose the type, and the result
    lists the tolerance that each got as a result.
    """
    precisions: dict[str, Precision] = {}
    # In a study with no floats, an `atol` can only be meant for the integers.
    has_floats = any(_is_float(leaf) for name in expected for leaf in leaves_of(outputs[name]))
    for name, wanted in expected.items():
        for pair in _pairs(name, name, outputs[name], wanted, name in arrays):
            own, general = tolerances.own(pair.path), tolerances.of_floats
            if _is_exact(pair, name in arrays):
                atol = general.atol if own.atol is None and not (has_floats or _is_float(pair.wanted)) else own.atol
                _compare_exact(pair, Tolerance(own.rtol, atol))
                continue
            rtol, atol = (general[index] if each is None else each for index, each in enumerate(own))
            by_type = max(default_rtol(pair.got.type_name), default_rtol(pair.wanted.type_name))
            _require(pair, _differences(pair, by_type if rtol is None else rtol, atol))
            if rtol is None and name not in arrays:
                key = pair.origin if pair.origin in precisions or len(precisions) < _MAX_PRECISIONS else name
                found = Precision(key, pair.got.type_name, by_type, _least_rtol(pair, by_type, atol))
                precisions[key] = _loosest(found, precisions.get(key, found))
    return list(precisions.values())


def compare_unnamed(
    outputs: Sequence[Mapping[str, Tree]], expected: Sequence[Mapping[str, Tree]], tolerances: Tolerances
) -> bool:
    """Compares two candidates' outputs, which are whatever each call returned or changed, for each set of inputs.

    A type narrower than the expected one does not loosen the tolerance. Raises WrongError on a difference, and
    otherwise returns whether no output's type is wider than the expected one.
    """
    is_no_wider = _compare_calls(outputs[0], expected[0], tolerances)
    try:
        for got, wanted in zip(outputs[1:], expected[1:]):
            _compare_calls(got, wanted, tolerances)
    except WrongError as error:
        raise WrongError(f"Agrees on one set of inputs, but not on another: {error}", trace=error.trace) from None
    return is_no_wider


def _compare_calls(outputs: Mapping[str, Tree], expected: Mapping[str, Tree], tolerances: Tolerances) -> bool:
    for name in sorted(outputs.keys() ^ expected.keys()):
        if name == "return":
            raise WrongError(f"It returned {'something' if name in outputs else 'nothing'}")
        advice = "if it may hold anything, list it in 'check.scratch'"
        raise WrongError(f"It {'changed' if name in outputs else 'did not change'} '{name}' ({advice})")
    compare(outputs, expected, tolerances, arrays=())
    is_no_wider = True
    for name, wanted in expected.items():
        for pair in _pairs(name, name, outputs[name], wanted, is_array=False):
            own, general = tolerances.own(pair.path), tolerances.of_floats
            got_rtol, wanted_rtol = default_rtol(pair.got.type_name), default_rtol(pair.wanted.type_name)
            if own.rtol is None and general.rtol is None and got_rtol and wanted_rtol:
                is_no_wider &= got_rtol >= wanted_rtol
                if got_rtol > wanted_rtol:
                    atol = general.atol if own.atol is None else own.atol
                    advice = f". It is {pair.got.type_name}, and needs 'check.rtol' to pass for {pair.wanted.type_name}"
                    _require(pair, _differences(pair, wanted_rtol, atol), advice)
    return is_no_wider


def _pairs(path: str, origin: str, got: Tree, wanted: Tree, is_array: bool) -> Iterator[_Pair]:
    if isinstance(got, Leaf) and got.is_nothing and not (isinstance(wanted, Leaf) and wanted.is_nothing):
        raise WrongError(f"'{path}' is missing: the kernel returned nothing")
    if is_array and isinstance(got, Leaf) and isinstance(wanted, list):
        wanted = _stacked(wanted)
    if isinstance(got, Leaf) and isinstance(wanted, Leaf):
        if got.values.shape != wanted.values.shape and not got.values.size == wanted.values.size == 1:
            raise WrongError(f"'{path}' has the shape {got.values.shape}, and should have {wanted.values.shape}")
        yield _Pair(path, origin, got, Leaf(wanted.values.reshape(got.values.shape), wanted.type_name))
    elif isinstance(got, dict) and isinstance(wanted, dict):
        for key in sorted(got.keys() ^ wanted.keys()):
            raise WrongError(f"'{_within(path, key)}' is {'not expected' if key in got else 'missing'}")
        for key, item in wanted.items():
            yield from _pairs(_within(path, key), _within(origin, key), got[key], item, is_array)
    elif isinstance(got, dict) or isinstance(wanted, dict):
        raise WrongError(f"'{path}' has {'' if isinstance(got, dict) else 'no '}named parts, unlike what is expected")
    else:
        items, due = _items(got), _items(wanted)
        if len(items) != len(due):
            raise WrongError(f"'{path}' has {len(items):,} values, and should have {len(due):,}")
        for index, (item, one_due) in enumerate(zip(items, due)):
            place = origin if isinstance(wanted, Leaf) else f"{origin}[{index}]"
            yield from _pairs(f"{path}[{index}]", place, item, one_due, is_array)


def _within(path: str, key: str) -> str:
    return f"{path}{key}" if key.startswith("[") else f"{path}.{key}"


def _items(tree: Leaf | list[Tree]) -> list[Tree]:
    if isinstance(tree, list):
        return tree
    return [Leaf(np.asarray(row), tree.type_name) for row in np.atleast_1d(tree.values)]


def _stacked(tree: Tree) -> Tree:
    """Turns nested lists of equally shaped leaves into one array. Any other tree is returned unchanged."""
    if not isinstance(tree, list):
        return tree
    leaves = [item for item in map(_stacked, tree) if isinstance(item, Leaf)]
    if len(leaves) != len(tree) or len({leaf.values.shape for leaf in leaves}) != 1:
        return tree
    return Leaf(np.stack([leaf.values for leaf in leaves]), max((leaf.type_name for leaf in leaves), key=default_rtol))


def _is_float(leaf: Leaf) -> bool:
    return leaf.values.dtype.kind in "fc"


def _is_exact(pair: _Pair, has_harness_type: bool) -> bool:
    """Whether the values must match exactly, as indices, counts and text must.

    A kernel cannot avoid that by returning floats.
    """
    got, wanted = pair.got.values, pair.wanted.values
    if got.dtype.kind not in "biufc" or wanted.dtype.kind not in "biufc":
        return True
    if has_harness_type:
        return not _is_float(pair.got)
    return not _is_float(pair.wanted) or (not _is_float(pair.got) and bool((wanted == np.round(wanted)).all()))


def _compare_exact(pair: _Pair, tolerance: Tolerance) -> None:
    got, wanted = pair.got.values, pair.wanted.values
    are_numbers = got.dtype.kind in "biufc" and wanted.dtype.kind in "biufc"
    if are_numbers and (any(tolerance) or _is_float(pair.wanted)):
        differs = _differences(pair, tolerance.rtol or _WHOLE_NUMBER_RTOL, tolerance.atol or 0.0)
    else:
        try:
            differs = differences(got, wanted, lambda one, other: (one != other) & ((one == one) | (other == other)))
        except (TypeError, ValueError):
            raise WrongError(f"'{pair.path}' is {pair.got.type_name}, and should be {pair.wanted.type_name}") from None
    advice = f"Whole numbers must be equal, unless 'check.outputs' gives '{pair.path}' a tolerance of its own."
    _require(pair, differs, note=advice if are_numbers else "")


def _least_rtol(pair: _Pair, passed: float, atol: float | None) -> float:
    """Returns the strictest default tolerance of any type that the values also meet."""
    floor = default_rtol(pair.wanted.type_name)
    for rtol in sorted({rtol for _, rtol in DEFAULT_RTOL if floor <= rtol < passed}, reverse=True):
        if _differences(pair, rtol, atol).total:
            break
        passed = rtol
    return passed


def _loosest(first: Precision, second: Precision) -> Precision:
    loosest = max(first, second, key=lambda each: each.rtol)
    return loosest._replace(least_rtol=max(first.least_rtol, second.least_rtol))


def _differences(pair: _Pair, rtol: float, atol: float | None) -> Differences:
    room = rtol * typical_size(pair.wanted.values) if atol is None else atol

    def differ(got: Any, wanted: Any) -> Any:
        got, wanted = widened(got), widened(wanted)
        size = np.abs(wanted)
        close = np.isfinite(size) & (np.abs(got - wanted) <= room + rtol * size)
        return () if close.all() else ~(close | (got == wanted) | (np.isnan(got) & np.isnan(wanted)))

    return differences(pair.got.values, pair.wanted.values, differ)


def _require(pair: _Pair, differs: Differences, advice: str = "", note: str = "") -> None:
    if not differs.total:
        return
    got, wanted = pair.got.values, pair.wanted.values

    def line(place: int) -> str:
        index = ", ".join(str(axis) for axis in np.unravel_index(place, got.shape)) if got.ndim else ""
        values = got.flat[place], wanted.flat[place]
        found, due = (_in_words(value, 6) for value in values)
        if found == due:
            found, due = (_in_words(value, 17) for value in values)
        return f"{pair.path}{f'[{index}]' if index else ''} is {found}, expected {due}"

    largest = "".join(f"\n  {line(place)}" for place in differs.worst)
    raise WrongError(
        f"{differs.total:,} of {got.size:,} values differ; worst: {line(differs.worst[0])}{advice}",
        trace=f"The largest differences:{largest}\n{note}".strip(),
    )


def _in_words(value: Any, digits: int) -> str:
    return f"{value:.{digits}g}".replace("nan", "NaN") if isinstance(value, np.inexact) else str(value)[:200]
