"""A run's table as a pandas frame. pandas is slow to import, so it is imported on first use."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tuitune.model.candidate import Status
from tuitune.model.columns import Rows
from tuitune.model.table import Table
from tuitune.query.fields import Field, fields_of

if TYPE_CHECKING:
    import pandas as pd

_FLAGS = ("stale", "cached", "checked", "baseline")


def frame_of(table: Table, rows: Rows) -> "pd.DataFrame":
    import pandas as pd

    columns: dict[str, Any] = {"status": np.array([str(status) for status in Status], object)[table.status[rows]]}
    for name, field in fields_of(table).items():
        if name not in ("id", "status", "workload"):
            values: Any = field.values()[rows]
            if field.coded is not None:
                values = np.fromiter([*field.coded.values, None], object)[values]
                # Left to itself, pandas turns integers into floats if a row has no value.
                values = pd.array(values, "Int64") if _are_integers_with_gaps(values) else values
            columns[_column_name(field)] = values
    columns |= {name: table.column(name)[rows] for name in _FLAGS}
    summaries = np.array([*(error.summary for error in table.errors.values), None], object)
    columns["error"] = summaries[table.errors.codes[rows]]
    duplicate_of = table.duplicate_of[rows].astype(np.int64)
    columns["duplicate_of"] = pd.arrays.IntegerArray(duplicate_of, mask=duplicate_of < 0)
    return pd.DataFrame(columns, index=pd.Index(rows, name="id")).infer_objects()


def _column_name(field: Field) -> str:
    if field.name in (*_FLAGS, "error", "duplicate_of"):
        # Another tool's results may use the name of one of the frame's own columns.
        return f"{field.kind}.{field.name}"
    return "time_s" if field.name == "time" else field.name


def _are_integers_with_gaps(values: Any) -> bool:
    present = [value for value in values if value is not None]
    return 0 < len(present) < len(values) and all(type(value) is int and abs(value) < 2**63 for value in present)
