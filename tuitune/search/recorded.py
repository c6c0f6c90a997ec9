"""Any run that tuitune reads, for a prior or a replay."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tuitune.formats.files import describe_problem
from tuitune.formats.load import find_runs, require_one_run, table_of
from tuitune.formats.reader import Reader, ReadOptions
from tuitune.model.candidate import Params, Value, Workload
from tuitune.model.columns import MISSING
from tuitune.model.conclusions import rows_by_workload
from tuitune.model.errors import InputError
from tuitune.model.table import Table
from tuitune.search.prior import concluded
from tuitune.store import snapshot
from tuitune.store.journal import read_result
from tuitune.store.run_directory import RunDirectory, is_run
from tuitune.study.recording import Recording
from tuitune.study.space.points import Space
from tuitune.workers.child.backend import Backend

# The value of a parameter in a row that has none, as in a conditional space.
UNSET = ""


def read_results(path: Path, time_column: str | None = None) -> tuple[Table, RunDirectory | None]:
    """The one run at a path, and its folder if it is tuitune's. Raises InputError."""
    runs, problems = find_runs([path], ReadOptions(time_column), is_run)
    require_one_run(path, [run.path for run in runs], problems)
    if isinstance(runs[0], Reader):
        return table_of(runs[0]), None
    try:
        return snapshot.read_table(run := RunDirectory(runs[0].path))[0], run
    except OSError as error:
        raise InputError(describe_problem(path, error)) from error


def read_recording(backend: Backend) -> Recording:
    """For a back end whose options are `results` and `time_column`."""
    path = backend.study_dir / backend.options.results
    table, run = read_results(path, backend.options.time_column)
    kept = concluded(table)
    if not kept.any() or not table.params:
        raise InputError(f"{path} has no {'results' if table.params else 'parameters'} to replay")
    parameters: dict[str, Sequence[Value]] = {}
    positions = np.zeros((table.size, len(table.params)), np.int64)
    for index, (name, column) in enumerate(table.params.items()):
        codes = column.codes[: table.size]
        used = sorted(np.unique(codes[kept]).tolist(), key=column.ranks().__getitem__)
        values = [UNSET if code == MISSING else column.values[code] for code in used]
        places = {value: place for place, value in enumerate(dict.fromkeys(values))}
        by_code = np.zeros(len(column.values) + 1, np.int64)
        by_code[used] = [places[value] for value in values]
        parameters[name], positions[:, index] = list(places), by_code[codes]
    groups = [
        (workload, rows[kept[rows]])
        for workload, rows in zip(table.workloads, rows_by_workload(table), strict=True)
        if kept[rows].any()
    ]
    workloads, whole = [workload for workload, _ in groups], Space(parameters, [], {})
    # Of a point that was recorded twice, the later result counts.
    row_at = [dict(zip(map(bytes, positions[rows]), rows.tolist(), strict=True)) for _, rows in groups]

    def result_of(workload: Workload, params: Params) -> dict[str, Any]:
        point = bytes(np.array(whole.positions_of(params) or [], np.int64))
        row = row_at[workloads.index(workload)].get(point) if workload in workloads else None
        return {} if row is None else _result(table, row, run)

    about = table.facts.about
    rows = [positions[rows] for _, rows in groups]
    metric_names = list(dict.fromkeys([*table.metrics, about.objective]))
    return Recording(parameters, workloads, rows, about.objective, about.direction, metric_names, result_of)


def _result(table: Table, row: int, run: RunDirectory | None) -> dict[str, Any]:
    candidate = table.candidate(row)
    samples_s = read_result(run.journal, int(table.offset[row])).samples_s if run else []
    return {
        "status": str(candidate.status),
        "samples_s": samples_s or ([] if candidate.time_s is None else [candidate.time_s]),
        "metrics": candidate.metrics,
        "checked": candidate.checked,
        "error": candidate.error or {},
    }
