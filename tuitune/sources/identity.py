"""Finding a row again after its file was rewritten, when its number may have changed."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from tuitune.model.candidate import Value, point_key
from tuitune.model.columns import MISSING, Coded, Mask
from tuitune.model.table import Table
from tuitune.sources.source import Source


class Identity(NamedTuple):
    """A row's name if it has one, and otherwise its parameters."""

    name: str | None
    params: tuple[tuple[str, Value], ...]
    # Empty if the name is unique, because a script may delete a candidate's other data while re-running it.
    workload: str


def identity_of(table: Table, row: int) -> Identity:
    workload = _workload_key(table, int(table.workload[row]))
    if (name := table.names[row]) is None:
        return Identity(None, point_key(table.params_of(row)), workload)
    may_be_shared = len(table.workloads) > 1 and len(table.names.values) < table.size
    return Identity(name, (), workload if may_be_shared else "")


def rows_of(table: Table, identity: Identity) -> list[int]:
    mask = _holding(table, table.names, identity.name)
    if identity.workload:
        indexes = [index for index in range(len(table.workloads)) if _workload_key(table, index) == identity.workload]
        mask &= np.isin(table.column("workload"), indexes)
    if identity.name is None:
        params = dict(identity.params)
        if not params.keys() <= table.params.keys():
            return []
        for key, column in table.params.items():
            mask &= _holding(table, column, params.get(key))
    rows: list[int] = np.flatnonzero(mask).tolist()
    return rows


class ChosenRows:
    """Rows that the user has chosen. They stay valid if their file is rewritten while a dialog is open."""

    def __init__(self, source: Source, rows: list[int]) -> None:
        self.source = source
        self._table, self._rows = source.table, rows

    @property
    def rows(self) -> list[int]:
        """The rows' current numbers, without the rows that no longer exist."""
        if (table := self.source.table) is not self._table:
            self._rows, self._table = renumbered(self._rows, self._table, table), table
        return self._rows


def renumbered(rows: Iterable[int], old: Table, new: Table) -> list[int]:
    """Maps row numbers in `old` to those in `new`, leaving out the rows that no longer exist."""
    return [found for row in rows for found in _moved(identity_of(old, row), row, new)]


def _moved(identity: Identity, row: int, table: Table) -> list[int]:
    return [row] if row < table.size and identity_of(table, row) == identity else rows_of(table, identity)[-1:]


def _workload_key(table: Table, index: int) -> str:
    return repr(sorted(table.workloads[index].items()))


def _holding(table: Table, column: Coded[Any], value: Value | None) -> Mask:
    code = MISSING if value is None else column.find(value)
    return np.zeros(table.size, np.bool_) if code is None else column.codes[: table.size] == code
