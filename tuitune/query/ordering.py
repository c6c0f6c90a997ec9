"""Sorts rows, quickly enough that a million take a frame or two."""

import numpy as np

from tuitune.model.candidate import ACTIVE, FAILED, STATUSES, Status
from tuitune.model.columns import Rows
from tuitune.model.table import Table
from tuitune.query.fields import Field

# Rows with no value come after the others: failures first, and those that have not started last.
_STATUS_ORDER = [Status.OK, *sorted(FAILED), *sorted(ACTIVE), Status.CANCELLED, Status.SKIPPED, Status.QUEUED]
_STATUS_RANKS = np.array([_STATUS_ORDER.index(status) for status in STATUSES], np.float64)


def ordered(table: Table, rows: Rows, field: Field, descending: bool, by_workload: bool, first: list[int]) -> Rows:
    """Sorts `rows`, which must be in id order, by `field`. Ties keep that order. The rows in `first` go first."""
    everything = len(rows) == table.size
    status = table.column("status") if everything else table.status[rows]
    keys = _STATUS_RANKS[status] if field.kind == "status" else field.sort_keys()
    keys = (keys if everything or field.kind == "status" else keys[rows]).astype(np.float64)
    if descending:
        np.negative(keys, out=keys)
    missing = np.isnan(keys) | (table.stale[rows] if by_workload else False)
    keys[missing] = 1e300 * (1 + _STATUS_RANKS[status[missing]])
    for rank, (row, place) in enumerate(zip(first, np.searchsorted(rows, first), strict=True)):
        if place < len(rows) and rows[place] == row:
            keys[place] = -1e300 * (len(first) - rank)
    # Sorting plain integers is several times quicker than a stable argsort. A float's bits sort like the float once a
    # negative one's bits are flipped, and its lowest bits are replaced by the row number.
    bits = keys.view(np.int64)
    bits ^= (bits >> 63) & np.iinfo(np.int64).max
    row_mask = (1 << max(table.size, 1).bit_length()) - 1
    bits &= ~row_mask
    bits |= rows
    bits.sort()
    bits &= row_mask
    if by_workload and len(table.workloads) > 1:
        # numpy's stable sort is quickest for integers of at most 16 bits.
        workloads = table.workload[bits].astype(np.min_scalar_type(len(table.workloads)))
        return bits[np.argsort(workloads, kind="stable")]
    return bits
