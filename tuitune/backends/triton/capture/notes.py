"""What a program's process tells `tuitune capture`, a line at a time, so that a crash loses nothing earlier."""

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
    # The decorator's configurations and any that pruning made, as parameters, and the places of those that it left.
    configs: list[dict[str, Any]]
    kept: list[int]
    # What the kernel gets for a parameter that a configuration leaves out.
    defaults: dict[str, Any]
    # Whether the autotuner puts arguments back between its trials.
    restores: bool
    # The compiler's variables, and the architecture, if the program asked for it and there was no GPU to ask.
    variables: dict[str, str]
    assumed_arch: str
    sources: list[str]
    import_folders: list[str]
    # Its entry in the index of `Recorded`, but for the workload.
    call: dict[str, Any]


@dataclass
class Refused:
    kernel: str
    why: str


@dataclass
class Unfinished:
    """A kernel that the program went on without."""

    kernel: str
    why: str


@dataclass
class Started:
    has_gpu: bool


@dataclass
class Lacking:
    """The interpreter cannot capture at all."""

    why: str


Note = Union[Captured, Refused, Unfinished, Started, Lacking]
_KINDS = {kind.__name__: kind for kind in (Captured, Refused, Unfinished, Started, Lacking)}


def append_note(path: Path, note: Note) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps([type(note).__name__, dataclasses.asdict(note)]) + "\n")


def read_notes(path: Path) -> list[Note]:
    # What follows the last line's end was cut short.
    lines = path.read_text(encoding="utf-8").split("\n")[:-1]
    return [_KINDS[kind](**fields) for kind, fields in map(json.loads, lines)]
