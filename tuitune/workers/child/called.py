"""In a worker: the function and the harness that were passed to `tuitune.tune`."""

from __future__ import annotations

import contextlib
import linecache
import os
import pickle
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tuitune.workers.child.checking.containers import is_tensor, parts_of
from tuitune.workers.child.measuring.harness import INPUT_SEED

FILE_NAME = "call.pickle"


class Caller(NamedTuple):
    # Bytecode runs only on the Python that made it.
    python_version: str
    # So that its relative paths and its imports work as they did there.
    directory: str
    import_path: list[str]
    # By file name, as they were: a notebook's cell is in no file, and a script may be edited.
    sources: dict[str, list[str]]


def load(harness_path: str) -> dict[str, Any]:
    """The names that a harness would define, and `function`."""
    with Path(harness_path).with_name(FILE_NAME).open("rb") as file:
        caller = Caller(*pickle.load(file))
        if caller.python_version.split(".")[:2] != sys.version.split(".")[:2]:
            raise RuntimeError(f"the function was stored by Python {caller.python_version.split()[0]}, and needs that")
        linecache.cache.update({name: (0, None, lines, name) for name, lines in caller.sources.items()})
        sys.path[:] = dict.fromkeys([*caller.import_path, *sys.path])
        with contextlib.suppress(OSError):
            os.chdir(caller.directory)
        callables, fixed = pickle.load(file)
    given = callables.get("reference")

    def arguments(workload: dict[str, Any], rng: Any) -> Any:
        made = fixed.copy_of_arguments() if fixed else {}
        if halvings := rng.bit_generator.seed_seq.entropy - INPUT_SEED:
            _scale(made, 0.5**halvings)
        return made

    def reference(arguments: dict[str, Any]) -> Any:
        expected = given(arguments)
        names_outputs = isinstance(expected, Mapping) and not expected.keys().isdisjoint({*arguments, "return"})
        return expected if expected is None or names_outputs else {"return": expected}

    return {"arguments": arguments, **callables, **({"reference": reference} if given else {})}


def _scale(arguments: dict[str, Any], factor: float) -> None:
    """Makes other inputs of fixed ones, so that a function that remembers its answer is found out.

    A power of two keeps order, sign and symmetry, and rounds nothing. Whole numbers may be indices or flags, and stay.
    """
    for part in parts_of(arguments, set()):
        if is_tensor(part) and part.is_floating_point() and str(part.layout) == "torch.strided":
            values, is_writable = part.detach(), 0 not in part.stride()
        elif isinstance(part, np.ndarray) and part.dtype.kind in "fc":
            values, is_writable = part, part.flags.writeable and 0 not in part.strides
        else:
            continue
        if is_writable and ((values != values.round()) & (values == values)).any():
            values *= factor
