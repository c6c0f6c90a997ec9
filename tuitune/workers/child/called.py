"""In a worker: the function and the harness that were passed to `tuitune.tune`."""

from __future__ import annotations

import contextlib
import os
import pickle
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

FILE_NAME = "call.pickle"


class Place(NamedTuple):
    """The caller's, so that its relative paths and its imports work as they did there."""

    directory: str
    import_path: list[str]


def load(harness_path: str) -> dict[str, Any]:
    """The names that a harness would define, and `function`."""
    with Path(harness_path).with_name(FILE_NAME).open("rb") as file:
        place = Place(*pickle.load(file))
        sys.path[:] = dict.fromkeys([*place.import_path, *sys.path])
        with contextlib.suppress(OSError):
            os.chdir(place.directory)
        callables, fixed = pickle.load(file)
    given = callables.get("reference")

    def arguments(workload: dict[str, Any], rng: Any) -> Any:
        return fixed.copy_of_arguments() if fixed else {}

    def reference(arguments: dict[str, Any]) -> Any:
        expected = given(arguments)
        return expected if expected is None or isinstance(expected, Mapping) else {"return": expected}

    return {"arguments": arguments, **callables, **({"reference": reference} if given else {})}
