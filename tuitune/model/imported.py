"""Another tool's results, as a reader hands them to a table. These are never written to a journal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from tuitune.model.candidate import Failure, Params, Status, Value, Workload
from tuitune.model.columns import Floats, Mask
from tuitune.model.errors import InputError
from tuitune.model.events import Decided, Described, Environment, Noticed, Probed, StateChanged

# What --column can say that a column is. In a `passed` column true means sound, and in a `failed` one it means not.
Role: TypeAlias = Literal["parameter", "metric", "name", "file", "error", "passed", "failed", "ignore"]


def roles_of(columns: Mapping[str, str]) -> tuple[tuple[str, Role], ...]:
    """Checks the roles that a user has given some columns."""
    known: dict[str, Role] = {role: role for role in get_args(Role)}
    for name, role in columns.items():
        if role.lower() not in known:
            raise InputError(f"the column '{name}' cannot have the role '{role}'. The roles are {', '.join(known)}.")
    return tuple((name, known[role.lower()]) for name, role in columns.items())


@dataclass(slots=True)
class Imported:
    """One candidate. A later one with the same `key` replaces it, so a row can change while it runs."""

    params: Params
    status: Status
    workload: Workload = field(default_factory=dict)
    time_s: float | None = None
    samples_s: list[float] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    error: Failure | None = None
    device: str | None = None
    checked: bool = False
    baseline: bool = False
    stale: bool = False
    key: str | None = None
    # What its own tool or script calls it.
    name: str | None = None
    # The `key` of the candidate that built the same binary.
    duplicate_of: str | None = None
    # The tool's own record, as text, and the candidate's files: both for the details screen.
    record: str = ""
    files: list[Path] = field(default_factory=list)
    # The folder that is this candidate's alone, which is `{dir}` in a re-run command.
    folder: Path | None = None


@dataclass(slots=True)
class ImportedColumns:
    """Many candidates at once. A coded column is its distinct values and a code a row, -1 for none."""

    status_codes: NDArray[np.int8]
    time_s: Floats
    params: dict[str, tuple[list[Value], NDArray[np.integer]]]
    metrics: dict[str, Floats] = field(default_factory=dict)
    errors: tuple[list[Failure], NDArray[np.integer]] | None = None
    devices: tuple[list[str], NDArray[np.integer]] | None = None
    names: tuple[list[str], NDArray[np.integer]] | None = None
    workloads: tuple[list[Workload], NDArray[np.integer]] | None = None
    # The tool's own record of each row, and a heading that they share.
    records: list[str] = field(default_factory=list)
    heading: str = ""
    # These are empty, or have what `Imported` has for each row.
    files: Sequence[Sequence[Path | str]] = ()
    folders: Sequence[Path | str | None] = ()
    keys: Sequence[str | None] = ()
    samples_s: Sequence[list[float]] = ()
    stale: Mask | None = None


@dataclass(slots=True)
class Restarted:
    """What follows replaces every row."""

    # If not, the same content is being read again, so that fewer rows are no sign of a half-written file.
    rewritten: bool = True


@dataclass(slots=True)
class Progressed:
    """Long work that has no row to show yet. Other files get their turn here."""


ReaderUpdate: TypeAlias = (
    Imported
    | ImportedColumns
    | Restarted
    | Progressed
    | Described
    | Environment
    | Noticed
    | StateChanged
    | Probed
    | Decided
)
