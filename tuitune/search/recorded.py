"""Reading any supported results as the space and the recorded results of the `replay` back end."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tuitune.formats.reader import ReadOptions
from tuitune.model.candidate import Params, Value, Workload, workload_key
from tuitune.model.columns import MISSING
from tuitune.model.conclusions import rows_by_workload
from tuitune.model.errors import InputError
from tuitune.model.imported import roles_of
from tuitune.search.prior import concluded
from tuitune.sources.opening import open_source
from tuitune.sources.source import Source
from tuitune.study.recording import Recording
from tuitune.study.schema import Select
from tuitune.study.space.points import Space
from tuitune.workers.child.backend import Backend

# The value of a parameter in a row that has none, as in a conditional space.
UNSET = ""


def read_recording(backend: Backend, select: Select) -> Recording:
    """Reads the results that the back end names. It must have the options of the `replay` back end."""
    options, path = backend.options, backend.study_dir / backend.options.results
    reading = ReadOptions(options.time_column, None, tuple(options.workload_columns), roles_of(options.columns))
    source = open_source(path, reading, keep_originals=False)
    if (about := source.table.facts.about).unranked and (select.objective or select.direction):
        name = select.objective if select.objective in source.table.metrics else about.objective
        # Any direction will do for reading the rows, since the study's own direction ranks them.
        reading = replace(reading, objective=f"{name}:min")
        source = open_source(path, reading, keep_originals=False)
    table = source.table
    if unranked := table.facts.about.unranked:
        keys = "'select.objective', 'select.direction', 'replay.workload_columns' and 'replay.columns'"
        raise InputError(f"{path}: {unranked} In a study, the keys for this are {keys}.")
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
    row_at = {
        workload_key(workload): dict(zip(map(bytes, positions[rows]), rows.tolist(), strict=True))
        for workload, rows in groups
    }

    def result_of(workload: Workload, params: Params) -> dict[str, Any]:
        point = bytes(np.array(whole.positions_of(params) or [], np.int64))
        row = row_at.get(workload_key(workload), {}).get(point)
        return {} if row is None else _result(source, row)

    about = table.facts.about
    direction = None if reading.objective else about.direction
    points = {workload_key(workload): np.unique(positions[rows], axis=0) for workload, rows in groups}
    metric_names = list(dict.fromkeys([*table.metrics, about.objective]))
    return Recording(parameters, workloads, points, about.objective, direction, metric_names, result_of)


def _result(source: Source, row: int) -> dict[str, Any]:
    candidate = source.table.candidate(row)
    return {
        "status": str(candidate.status),
        "samples_s": source.samples_of(row) or ([] if candidate.time_s is None else [candidate.time_s]),
        "metrics": candidate.metrics,
        "checked": candidate.checked,
        "error": candidate.error or {},
    }
