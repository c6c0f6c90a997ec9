"""Comparing an output with what it should be."""

from __future__ import annotations

from typing import Any

import numpy as np

from tuitune.workers.child.backend import WrongError

# A few roundings of the type, or for the wide types what a long sum in another order loses.
DEFAULT_RTOL = (
    ("float64", 1e-9),
    ("complex128", 1e-9),
    ("float128", 1e-9),
    ("float32", 1e-4),
    ("complex64", 1e-4),
    ("float16", 5e-3),
    ("bfloat16", 3e-2),
    ("float8_e5", 0.26),
    ("float8", 0.13),
    ("float", 0.5),
)
_LISTED_DIFFERENCES = 8


def default_rtol(dtype: np.dtype[Any]) -> float:
    return next((rtol for prefix, rtol in DEFAULT_RTOL if dtype.name.startswith(prefix)), 0.0)


def compare(name: str, actual: Any, expected: Any, rtol: float | None, atol: float | None) -> None:
    """Raises WrongError unless each value is within `atol + rtol * |expected|`."""
    if actual is None and expected is not None:
        raise WrongError(f"'{name}' is missing: the kernel returned nothing")
    if isinstance(actual, tuple):
        if not isinstance(expected, (tuple, list)) or len(actual) != len(expected):
            raise WrongError(f"'{name}' has {len(actual)} values, which is not the number expected")
        for index, item in enumerate(actual):
            compare(f"{name}[{index}]", item, expected[index], rtol, atol)
        return
    got, wanted = np.asarray(actual), np.asarray(expected)
    if got.shape != wanted.shape and not got.size == wanted.size == 1:
        raise WrongError(f"'{name}' has the shape {got.shape}, and should have {wanted.shape}")
    wanted = wanted.reshape(got.shape)
    if rtol is None:
        rtol = max(default_rtol(got.dtype), default_rtol(wanted.dtype))
    if got.dtype.kind in "OSU" or wanted.dtype.kind in "OSU" or not (rtol or atol):
        differs = np.asarray((got != wanted) & ((got == got) | (wanted == wanted)))
    else:
        got, wanted = _widened(got), _widened(wanted)
        differs = _beyond_tolerance(got, wanted, rtol, atol)
    if differs.any():
        raise _describe(name, got, wanted, differs)


def _widened(array: Any) -> Any:
    """In a type that numpy can compute with, where a difference neither wraps nor overflows."""
    if array.dtype.kind in "fc" and array.dtype.itemsize >= 4:
        return array
    return array.astype(np.float64 if array.dtype.kind in "iu" else np.float32)


def _beyond_tolerance(got: Any, wanted: Any, rtol: float, atol: float | None) -> Any:
    with np.errstate(all="ignore"):
        size = np.abs(wanted)
        finite = np.isfinite(size)
        if atol is None:
            # A sum that cancels to nearly nothing still carries its terms' rounding. The median,
            # so that a few huge values do not excuse the rest.
            sizes = size[finite & (size > 0)]
            # Not np.median, which would import numpy.ma anew in each fork.
            some = np.sort(sizes[:: max(sizes.size // 4096, 1)])
            atol = rtol * float(some[(some.size - 1) // 2]) if some.size else 0.0
        close = finite & (np.abs(got - wanted) <= atol + rtol * size)
    if close.all():
        return ~close
    return np.asarray(~(close | (got == wanted) | (np.isnan(got) & np.isnan(wanted))))


def _describe(name: str, got: Any, wanted: Any, differs: Any) -> WrongError:
    places = np.flatnonzero(differs)
    got_there, wanted_there = got.reshape(-1)[places], wanted.reshape(-1)[places]
    order = np.arange(len(places))
    if got.dtype.kind not in "OSU" and wanted.dtype.kind not in "OSU":
        with np.errstate(all="ignore"):
            gaps = np.abs(_widened(got_there) - _widened(wanted_there))
        order = np.argsort(-np.nan_to_num(gaps, nan=np.inf), kind="stable")

    def line(rank: int) -> str:
        index = ", ".join(str(axis) for axis in np.unravel_index(places[rank], got.shape)) if got.ndim else ""
        found, due = (
            f"{value:.6g}".replace("nan", "NaN") if isinstance(value, np.inexact) else str(value)
            for value in (got_there[rank], wanted_there[rank])
        )
        return f"{name}{f'[{index}]' if index else ''} is {found}, expected {due}"

    return WrongError(
        f"{len(places):,} of {differs.size:,} values differ; worst: {line(order[0])}",
        trace="The largest differences:\n" + "\n".join(f"  {line(rank)}" for rank in order[:_LISTED_DIFFERENCES]),
    )
