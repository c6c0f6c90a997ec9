"""How far a value may be from the one that is expected."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tuitune.workers.child.checking.pieces import pieces, widened

# A few roundings of the type, or for the wide types what a long sum in another order loses.
DEFAULT_RTOL = (
    ("float64", 1e-9),
    ("complex128", 1e-9),
    ("float128", 1e-9),
    ("complex256", 1e-9),
    ("float32", 1e-4),
    ("complex64", 1e-4),
    ("float16", 5e-3),
    ("bfloat16", 3e-2),
    ("float8_e5", 0.26),
    ("float8", 0.13),
    ("float", 0.5),
)
_SAMPLED_SIZES = 4096
_MAX_SIZES = 1 << 22
# A mask or a sentinel is at least this large, as -999 and -1e9 are. The rounding errors of smaller values are not data.
_LEAST_MASK = 512
# Between values and a mask that varies, as when it is multiplied into them.
_LEAST_GAP = 1e5


class Tolerance(NamedTuple):
    """None is the default."""

    rtol: float | None = None
    atol: float | None = None


class Tolerances(NamedTuple):
    """A study's."""

    of_floats: Tolerance = Tolerance()
    # For a part of an output too, such as `return[1]`: each as its `rtol` and `atol`.
    by_output: Mapping[str, Sequence[float | None]] = {}

    def own(self, path: str) -> Tolerance:
        """What is set for it by name, or else for the nearest output that it is a part of."""
        names = [name for name in self.by_output if path == name or path.startswith((f"{name}[", f"{name}."))]
        return Tolerance(*self.by_output[max(names, key=len)]) if names else Tolerance()


def default_rtol(type_name: str) -> float:
    return next((rtol for prefix, rtol in DEFAULT_RTOL if type_name.startswith(prefix)), 0.0)


def typical_size(expected: Any) -> float:
    """Of the expected values. A sum that cancels to nearly nothing still carries the rounding of terms so large.

    It is their median, so that a few huge values do not excuse the rest, and leaves out a mask, however many it covers.
    """
    sizes = _sizes_of(expected)
    if not sizes.size:
        return 0.0
    some = _sorted_sample(sizes)
    while (lower := _under_a_mask(sizes, some)) is not None:
        sizes, some = lower, _sorted_sample(lower)
    return _median(some)


def _sizes_of(expected: Any) -> Any:
    """Those that are finite and not zero, thinned out evenly if they are very many."""
    kept, count, seen, step = [], 0, 0, 1
    with np.errstate(all="ignore"):
        for piece in pieces(expected):
            sizes = np.abs(widened(piece))
            sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
            kept.append(sizes[-seen % step :: step].copy() if step > 1 else sizes)
            count, seen = count + kept[-1].size, seen + sizes.size
            if count > _MAX_SIZES:
                # By an odd factor, which does not keep to one column of a matrix.
                kept, step = [np.concatenate(kept)[::3].copy()], 3 * step
                count = kept[0].size
    return np.concatenate(kept) if kept else np.empty(0)


def _sorted_sample(sizes: Any) -> Any:
    # An odd step, which does not keep to one column of a matrix.
    return np.sort(sizes[:: sizes.size // _SAMPLED_SIZES | 1])


def _median(ordered: Any) -> float:
    """Not np.median, which would import numpy.ma anew in each fork."""
    return float(ordered[(ordered.size - 1) // 2])


def _under_a_mask(sizes: Any, some: Any) -> Any:
    """The smaller sizes, if the median is that of a fill value and not of data."""
    median = _median(some)
    first, last = np.searchsorted(some, (0.99 * median, 1.01 * min(median, 1e308)), side="right")
    is_plateau = last - first >= max(2, some.size / 4)
    if is_plateau:
        lower = sizes[sizes < median / 16]
    elif median >= _LEAST_MASK:
        lower = sizes[sizes < median / _LEAST_GAP]
        # Among very many values, a few are small by chance, and then more are nearly as small.
        if lower.size < 3 or np.count_nonzero(sizes < median / 1e3) > 2 * lower.size:
            return None
    else:
        return None
    if not lower.size:
        return None
    # Ones beside rounding errors, as in the product of a matrix and its inverse, are no mask.
    share = _median(_sorted_sample(lower)) / median
    if median < _LEAST_MASK:
        return lower if share > 1e3 * np.finfo(sizes.dtype).eps else None
    return lower if is_plateau or share > 1e-13 else None
