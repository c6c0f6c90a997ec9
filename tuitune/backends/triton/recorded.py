"""Reads the folder of a kernel's captured calls: its index and the arguments. It needs only numpy."""

from __future__ import annotations

import contextlib
import importlib
import json
import mmap
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tuitune.backends import Arguments, UnavailableError
from tuitune.model.errors import StudyError

CALLS_FOLDER, INDEX_NAME = "calls", "index.json"
# The arguments are the user's data.
PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700
# Raise it when the folder's files change, or a class or function that its pickles name.
FORMAT = 1
AGAIN = "Capture the program again, into a new folder."


def recorded_arguments(folder: Path, workload: Mapping[str, Any]) -> Arguments:
    """The tensors and the numbers that the program passed for a workload, by name."""
    return Recorded(Path(folder)).arguments(workload)


def write_privately(path: Path, *parts: Any) -> None:
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, PRIVATE_FILE)) as file:
        file.writelines(parts)


def map_file(path: Path) -> Any:
    """Maps the file copy-on-write, so that only the pages that are used are read."""
    try:
        with path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    except (OSError, ValueError) as error:
        raise UnavailableError(f"cannot read the captured tensor {path}: {error}") from None


class Recorded:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            index = json.loads((folder / INDEX_NAME).read_bytes())
            is_known = index["format"] == FORMAT
        except (OSError, ValueError, KeyError, TypeError):
            raise StudyError(f"'triton.captured': {folder} is no folder that `tuitune capture` wrote") from None
        if not is_known:
            raise StudyError(f"'triton.captured': {folder} is of another release of tuitune. {AGAIN}")
        # These two are paths from the study's folder.
        self.sources: list[str] = index["sources"]
        self.import_folders: list[str] = index["import_folders"]
        # What the program set for the parameters that a study may leave out.
        self.defaults: dict[str, Any] = index["defaults"]
        self.calls: list[dict[str, Any]] = index["calls"]

    def files(self, folder_name: str) -> list[str]:
        """The study's files, as paths from its folder. Tensors are left out, as too large for each run to copy."""
        own = [INDEX_NAME, *(call[key] for call in self.calls for key in ("launches", "site") if call[key])]
        return [*self.sources, *(f"{folder_name}/{name}" for name in own)]

    def call_for(self, workload: Mapping[str, Any]) -> dict[str, Any]:
        """The captured call for a workload. The workload may have extra keys of the study's own, such as a weight."""
        given = json.loads(json.dumps(workload))
        for call in self.calls:
            if all(key in given and given[key] == value for key, value in call["workload"].items()):
                return call
        raise UnavailableError(f"the program made no call with the workload {given}. Have it make one. {AGAIN}")

    def arguments(self, workload: Mapping[str, Any]) -> Arguments:
        call = self.call_for(workload)
        with contextlib.suppress(ImportError):
            # It teaches NumPy the names of bfloat16 and the fp8 types.
            importlib.import_module("ml_dtypes")
        memories = [np.frombuffer(map_file(self.folder / name), np.uint8) for name in call["memories"]]
        return {name: _value_of(described, memories) for name, described in call["arguments"].items()}

    def refuse_other_layouts(self, workload: Mapping[str, Any], arguments: Arguments) -> None:
        """Rejects arguments whose layout differs from the captured one, which the grid and the binary were made for."""
        for name, described in self.call_for(workload)["arguments"].items():
            if name not in arguments or not _fits(described, arguments[name]):
                raise UnavailableError(
                    f"the harness's '{name}' is not what the program passed. A harness may change what the arrays "
                    f"hold, but no number, shape, stride, alignment or type. For those: {AGAIN.lower()}"
                )


def _value_of(described: Any, memories: list[Any]) -> Any:
    if isinstance(described, list):
        return tuple(_value_of(item, memories) for item in described)
    if not isinstance(described, dict):
        return described
    try:
        dtype = np.dtype(described["dtype"])
    except TypeError:
        raise UnavailableError(f"NumPy has the type {described['dtype']} only with ml_dtypes. Install that.") from None
    memory = memories[described["memory"]]
    return np.ndarray(described["shape"], dtype, memory, described["offset_bytes"], described["strides_bytes"])


def _fits(described: Any, value: Any) -> bool:
    if isinstance(described, list):
        return isinstance(value, tuple) and len(value) == len(described) and all(map(_fits, described, value))
    if not isinstance(described, dict):
        return not isinstance(value, np.ndarray) and (value == described or repr(value) == repr(described))
    if not isinstance(value, np.ndarray) or [value.dtype.name, *value.shape] != [
        described["dtype"],
        *described["shape"],
    ]:
        return False
    steps = zip(value.shape, value.strides, described["strides_bytes"])
    is_laid_out = all(length == 1 or stride == recorded for length, stride, recorded in steps)
    return not value.size or (is_laid_out and value.ctypes.data % 16 == described["offset_bytes"] % 16)
