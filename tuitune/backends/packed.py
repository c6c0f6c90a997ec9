"""Rejects arguments whose memory layout a runtime cannot keep. A repacked copy would time a different problem."""

from __future__ import annotations

import numpy as np

from tuitune.backends import Arguments, UnavailableError
from tuitune.workers.child.checking.containers import parts_of
from tuitune.workers.child.measuring.layout import bounds


def refuse_containers(arguments: Arguments, runtime: str) -> None:
    for name, value in arguments.items():
        if not isinstance(value, np.ndarray) and any(isinstance(part, np.ndarray) for part in parts_of(value, set())):
            raise UnavailableError(
                f"the argument '{name}' is a {type(value).__name__} of arrays, which {runtime} cannot be given. "
                "Make each array an argument of its own."
            )


def refuse_strides(arguments: Arguments, runtime: str) -> None:
    refuse_containers(arguments, runtime)
    for name, value in arguments.items():
        if isinstance(value, np.ndarray) and not value.flags.c_contiguous:
            raise UnavailableError(
                f"the argument '{name}' has the strides {value.strides}, and {runtime} takes only contiguous arrays "
                "in C order. Make it with np.ascontiguousarray()."
            )


def refuse_overlaps(arguments: Arguments, runtime: str) -> None:
    """Rejects contiguous arrays that overlap in memory. One array under two names is allowed."""
    arrays = {id(value): (*bounds(value), name) for name, value in arguments.items() if isinstance(value, np.ndarray)}
    spans = sorted(span for span in arrays.values() if span[0] < span[1])
    for (_, end, first), (start, _, second) in zip(spans, spans[1:]):
        if start < end:
            raise UnavailableError(
                f"the arguments '{first}' and '{second}' overlap in memory, and {runtime} would get a copy of each. "
                "Make one of them with .copy(), or pass one array and an offset."
            )
