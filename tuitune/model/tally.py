"""Counting the rows that re-runs fixed or broke, since the last time that a runner started with no stale rows."""

import enum
from dataclasses import dataclass

import numpy as np

from tuitune.model.candidate import FAILED, SILENT, STATUS_CODE, UNDER_WAY, Status
from tuitune.model.columns import Mask
from tuitune.model.table import Table
from tuitune.model.vote import OUTVOTED, failed_in_stage


class Before(enum.IntEnum):
    """The bits of `Table.before`, which describe a row's earlier results."""

    ANY = 1
    ONE_FAILED = 2
    LAST_FAILED = 4
    # An earlier result failed only in comparison with other rows, so it is not fixed until those are current too.
    FAILED_BY_COMPARISON = 8


def note_replaced(table: Table, rows: list[int]) -> None:
    """Updates `Table.before`. It is called just before these rows' results are replaced."""
    ids = np.array(rows, np.intp)
    status = table.status[ids]
    failed = np.isin(status, [STATUS_CODE[each] for each in FAILED])
    has_result = ~np.isin(status, [STATUS_CODE[each] for each in (*UNDER_WAY, Status.CANCELLED)])
    table.before[ids[has_result]] = table.before[ids[has_result]] & ~Before.LAST_FAILED | Before.ANY
    table.before[ids[failed]] |= Before.ONE_FAILED | Before.LAST_FAILED
    table.before[ids[failed_in_stage(table, ids, OUTVOTED, SILENT)]] |= Before.FAILED_BY_COMPARISON


def _having(table: Table, flag: Before) -> Mask:
    found: Mask = (table.column("before") & flag != 0) & ~table.column("stale")
    return found


def uncompared(table: Table) -> Mask:
    return _having(table, Before.FAILED_BY_COMPARISON) & table.having([Status.OK]) & table.column("stale").any()


def fixed(table: Table) -> Mask:
    return _having(table, Before.ONE_FAILED) & table.having([Status.OK]) & ~uncompared(table)


def still_failing(table: Table) -> Mask:
    return _having(table, Before.LAST_FAILED) & table.having(FAILED)


def newly_failing(table: Table) -> Mask:
    return _having(table, Before.ANY) & table.having(FAILED) & ~still_failing(table)


@dataclass(frozen=True)
class Tally:
    fixed: int
    still_failing: int
    newly_failing: int
    uncompared: int


def tally_of(table: Table) -> Tally | None:
    """Returns the counts, or None if no row has been run again."""
    if not _having(table, Before.ANY).any():
        return None
    masks = fixed, still_failing, newly_failing, uncompared
    return Tally(*(int(np.count_nonzero(mask(table))) for mask in masks))
