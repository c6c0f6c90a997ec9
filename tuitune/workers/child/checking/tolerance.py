"""How far a value may be from the one that is expected."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tuitune.workers.child.checking.pieces import pieces, widened

# A few rounding errors of each type. For the wide types, the error of a long sum that is added in another order.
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
# A mask or sentinel value is at least this large, as -999 and -1e9 are. If a smaller value fills the array,
# values as tiny as its rounding errors are not taken to be the data.
_LEAST_MASK = 512
# The least ratio between a mask and the data, for a mask whose value varies, as when it is multiplied into them.
_LEAST_GAP = 1e5


class Tolerance(NamedTuple):
    """None means the default."""

    rtol: float | None = None
    atol: float | None = None


class Tolerances(NamedTuple):
    """All the tolerances that a study sets."""

    of_floats: Tolerance = Tolerance()
    # `rtol` and `atol` by the name of an output, or of a part of one such as `return[1]`.
    by_output: Mapping[str, Sequence[float | None]] = {}

    def own(self, path: str) -> Tolerance:
        """Returns the tolerance that is set for this path, or else for the nearest output that contains it."""
        names = [name for name in self.by_output if path == name or path.startswith((f"{name}[", f"{name}."))]
        return Tolerance(*self.by_output[max(names, key=len)]) if names else Tolerance()


def default_rtol(type_name: str) -> float:
    return next((rtol for prefix, rtol in DEFAULT_RTOL if type_name.startswith(prefix)), 0.0)


def typical_size(expected: Any) -> float:
    """Returns the typical magnitude of the expected values, which scales the default `atol`.

    A sum that cancels to nearly zero still has the rounding error of terms of this size. It is the median, so that a
    few huge values do not loosen the test for the rest. Mask values are excluded, however many there are.
    """
    sizes = _sizes_of(expected)
    if not sizes.size:
        return 0.0
    some = _sorted_sample(sizes)
    while (lower := _under_a_mask(sizes, some)) is not None:
        sizes, some = lower, _sorted_sample(lower)
    return _median(some)


def _sizes_of(expected: Any) -> Any:
    """Returns the finite, non-zero magnitudes, evenly subsampled if there are very many."""
    kept, count, seen, step = [], 0, 0, 1
    with np.errstate(all="ignore"):
        for piece in pieces(expected):
            sizes = np.abs(widened(piece))
            sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
            kept.append(sizes[-seen % step :: step].copy() if step > 1 else sizes)
            count, seen = count + kept[-1].size, seen + sizes.size
            if count > _MAX_SIZES:
                # Subsample by an odd factor, so that the sample does not stay in one column of a matrix.
                kept, step = [np.concatenate(kept)[::3].copy()], 3 * step
                count = kept[0].size
    return np.concatenate(kept) if kept else np.empty(0)


def _sorted_sample(sizes: Any) -> Any:
    # The step is odd, so that the sample does not stay in one column of a matrix.
    return np.sort(sizes[:: sizes.size // _SAMPLED_SIZES | 1])


def _median(ordered: Any) -> float:
    """Avoids np.median, which would import numpy.ma again in each fork."""
    return float(ordered[(ordered.size - 1) // 2])


def _under_a_mask(sizes: Any, some: Any) -> Any:
    """If the median is a mask's fill value rather than data, returns the magnitudes far below it. Otherwise None."""
    median = _median(some)
    first, last = np.searchsorted(some, (0.99 * median, 1.01 * min(median, 1e308)), side="right")
    is_plateau = last - first >= max(2, some.size / 4)
    if is_plateau:
        lower = sizes[sizes < median / 16]
    elif median >= _LEAST_MASK:
        lower = sizes[sizes < median / _LEAST_GAP]
        # Among many values a few are tiny by chance. Then there is no gap: more values are almost as small.
        if lower.size < 3 or np.count_nonzero(sizes < median / 1e3) > 2 * lower.size:
            return None
    else:
        return None
    if not lower.size:
        return None
    # Ones among rounding errors, as in the product of a matrix and its inverse, are not a mask.
    share = _median(_sorted_sample(lower)) / median
    if median < _LEAST_MASK:
        return lower if share > 1e3 * np.finfo(sizes.dtype).eps else None
    return lower if is_plateau or share > 1e-13 else None
