"""The captured program's messages to `tuitune capture`. Each is one line, so a crash loses no earlier one."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union


@dataclass
class Captured:
    kernel: str
    study_dir: str
    # The values of the autotuner's `key`, and the type of each tensor.
    key: dict[str, Any]
    types: dict[str, str]
    # All configurations, from the decorator or made by pruning, and the indices of those that pruning kept.
    configs: list[dict[str, Any]]
    kept: list[int]
    # What the kernel gets for a parameter that a configuration leaves out.
    defaults: dict[str, Any]
    # Whether the autotuner restores arguments between its trials.
    restores: bool
    # The compiler's environment variables, and the architecture that we reported if there was no GPU to ask.
    variables: dict[str, str]
    assumed_arch: str
    sources: list[str]
    import_folders: list[str]
    # Its entry in the index of `Recorded`, without the workload.
    call: dict[str, Any]


@dataclass
class Refused:
    kernel: str
    why: str


@dataclass
class Unfinished:
    """A kernel that did not run to its end, so the program continued with made-up results."""

    kernel: str
    why: str


@dataclass
class Started:
    has_gpu: bool


@dataclass
class Lacking:
    """The Python interpreter lacks a package that capturing needs."""

    why: str


Note = Union[Captured, Refused, Unfinished, Started, Lacking]
_KINDS = {kind.__name__: kind for kind in (Captured, Refused, Unfinished, Started, Lacking)}


def append_note(path: Path, note: Note) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps([type(note).__name__, dataclasses.asdict(note)]) + "\n")


def read_notes(path: Path) -> list[Note]:
    # Text after the last newline is an incomplete note.
    lines = path.read_text(encoding="utf-8").split("\n")[:-1]
    return [_KINDS[kind](**fields) for kind, fields in map(json.loads, lines)]
