"""Ranks rows that repeat a configuration by their median, and leaves them unranked if any of them failed."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tuitune.formats.batch import Batch, failed_mask
from tuitune.model.candidate import STATUS_CODE, Status
from tuitune.model.columns import Floats, Mask, Rows, grown
from tuitune.model.events import Noticed
from tuitune.model.fold import apply_event
from tuitune.model.notices import NoticeKind
from tuitune.model.table import Table
from tuitune.model.text import count_of

Keys = NDArray[np.uint64]
# With fewer changed rows than this, only their own configurations' medians are recomputed.
_FEW_ROWS = 1000


class Medians(NamedTuple):
    objective: str
    # The value that each row ranks by, or NaN if it is unranked. Empty if every row ranks by its own value.
    values: Floats
    are_moved: bool
    # How many successful rows are unranked because a repeat failed.
    barred: int


class Repeats:
    """Computes the medians on the reading thread, since sorting a million rows would delay a key press."""

    def __init__(self) -> None:
        self._keys: Keys = np.zeros(0, np.uint64)
        self._values: Floats = np.zeros(0)
        self._has_failed: Mask = np.zeros(0, np.bool_)
        self._medians: Floats = np.zeros(0)
        self._changed: list[Keys] = []
        self._size = 0
        self._objective = ""

    def add(self, batch: Batch, objective: str) -> None:
        rows, columns, self._objective = batch.rows, batch.columns, objective
        self._changed.append(self._keys[rows[rows < self._size]])
        self._size = max(self._size, int(rows.max()) + 1)
        if self._size > len(self._keys):
            capacity = self._size * 3 // 2
            self._keys, self._has_failed = grown(self._keys, capacity, 0), grown(self._has_failed, capacity, False)
            self._values, self._medians = grown(self._values, capacity, np.nan), grown(self._medians, capacity, np.nan)
        counts = np.ones(len(rows), np.bool_) if columns.stale is None else ~columns.stale
        values = columns.time_s if objective == "time_s" else columns.metrics.get(objective, np.nan)
        is_sound = counts & (columns.status_codes == STATUS_CODE[Status.OK]) & np.isfinite(values)
        self._values[rows] = np.where(is_sound, values, np.nan)
        self._has_failed[rows] = counts & failed_mask(columns)
        self._keys[rows] = keys = _keys_of(batch)
        self._changed.append(keys)

    def news(self) -> Medians | None:
        """Returns the new medians, or None if no row has changed."""
        if not self._changed:
            return None
        changed, self._changed = np.concatenate(self._changed), []
        keys, values = self._keys[: self._size], self._values[: self._size]
        rows = np.flatnonzero(np.isin(keys, changed)) if len(changed) < _FEW_ROWS else np.arange(self._size)
        self._medians[rows] = _medians(keys[rows], values[rows], self._has_failed[rows])
        medians, is_sound = self._medians[: self._size], np.isfinite(values)
        barred = int(np.count_nonzero(is_sound & np.isnan(medians)))
        moved = int(np.count_nonzero(is_sound & (medians != values))) - barred
        return Medians(self._objective, medians.copy() if moved or barred else np.zeros(0), bool(moved), barred)


def show_medians(table: Table, medians: Medians) -> None:
    table.medians = {medians.objective: medians.values} if len(medians.values) else {}
    are_moved = "Rows that repeat a configuration rank by their median." if medians.are_moved else ""
    barred = f"Not ranked, because another repeat of the configuration failed: {count_of(medians.barred, 'row')}."
    apply_event(table, Noticed("repeats", are_moved, NoticeKind.EXPLANATION))
    apply_event(table, Noticed("failed repeats", barred if medians.barred else "", NoticeKind.EXPLANATION))
    table.version += 1


def _keys_of(batch: Batch) -> Keys:
    """Returns a hash of each row's workload and parameters. A row with no parameters is identified by its name."""
    columns = batch.columns
    keys = np.zeros(len(batch.rows), np.uint64)
    for name, (values, codes) in columns.params.items():
        keys += _hashes(name, values)[codes]
    if (is_bare := keys == 0).any():
        if columns.names is not None:
            keys[is_bare] = _hashes("", columns.names[0])[columns.names[1][is_bare]]
        if columns.params or not batch.is_table:
            keys = np.where(keys == 0, _mixed(batch.rows.astype(np.uint64) + np.uint64(1)), keys)
    return _mixed(keys) + batch.plain["workload"].astype(np.uint64)


def _hashes(column: str, values: Sequence[Hashable]) -> Keys:
    """Hashes each value, and appends 0 for rows with none. It hashes the repr, since hash(-1) == hash(-2).

    True and 1 would collide too.
    """
    hashes = np.array([hash((column, repr(value))) for value in values] + [0], np.int64)
    return _mixed(hashes.view(np.uint64))


def _mixed(keys: Keys) -> Keys:
    """Scrambles the bits of the keys, so that their sums do not collide. 0 stays 0."""
    keys = (keys ^ (keys >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return keys ^ (keys >> np.uint64(29))


def _medians(keys: Keys, values: Floats, has_failed: Mask) -> Floats:
    order: Rows = np.lexsort((values, keys))
    keys, values = keys[order], values[order]
    starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    # NaN sorts last, so each group starts with its successful rows.
    counts = np.add.reduceat(np.isfinite(values).astype(np.intp), starts)
    lower, upper = values[starts + np.maximum(counts - 1, 0) // 2], values[starts + counts // 2]
    middles = np.where(np.logical_or.reduceat(has_failed[order], starts), np.nan, lower + (upper - lower) / 2)
    medians = np.empty(len(order))
    medians[order] = np.where(np.isfinite(values), np.repeat(middles, np.diff(starts, append=len(order))), np.nan)
    return medians
