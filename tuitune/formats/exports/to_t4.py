"""T4, the auto-tuning community's results format, version 1.0.0."""

from typing import Any, TextIO

from tuitune.formats.exports import SamplesOf
from tuitune.formats.exports.doubts import why_no_best
from tuitune.formats.exports.json_text import json_text
from tuitune.formats.values import MS_PER_S
from tuitune.model.candidate import Status
from tuitune.model.columns import Rows
from tuitune.model.conclusions import current_verdicts
from tuitune.model.table import Table

# T4's only status for a candidate that was never measured.
NOT_MEASURED = "constraints"
INVALIDITY = {
    Status.OK: "correct",
    Status.COMPILE_ERROR: "compile",
    Status.RUN_ERROR: "runtime",
    Status.TIMEOUT: "timeout",
    Status.WRONG: "correctness",
}


def write(table: Table, rows: Rows, out: TextIO, samples_of: SamplesOf) -> None:
    metadata = {
        "timeunit": "milliseconds",
        "direction": table.facts.about.direction,
        "state": table.facts.state,
        "unranked": why_no_best(table, current_verdicts(table)) or None,
    }
    out.write(f'{{"schema_version": "1.0.0", "metadata": {json_text(metadata)}, "results": [')
    for place, row in enumerate(rows.tolist()):
        out.write(f"{',' if place else ''}\n{json_text(_result(table, row, samples_of))}")
    out.write("\n]}\n")


def _result(table: Table, row: int, samples_of: SamplesOf) -> dict[str, Any]:
    candidate, objective = table.candidate(row), table.facts.about.objective
    is_ok = candidate.status is Status.OK
    measurements = [
        {"name": "metric.time" if name == "time" else name, "value": value, "unit": ""}
        for name, value in candidate.metrics.items()
    ]
    if candidate.time_s is not None:
        measurements.insert(0, {"name": "time", "value": candidate.time_s * MS_PER_S, "unit": "ms"})
    result = {
        "configuration": candidate.params,
        "times": {"runtimes": [sample * MS_PER_S for sample in samples_of(row)] if is_ok else []},
        "invalidity": INVALIDITY.get(candidate.status, NOT_MEASURED),
        "correctness": int(is_ok),
        "measurements": measurements,
        "objectives": ["time" if objective == "time_s" else objective],
    }
    # The schema allows extra keys. These hold the facts that it has no field for.
    if candidate.workload:
        result["workload"] = candidate.workload
    if candidate.status not in INVALIDITY:
        result["status"] = candidate.status
    if candidate.stale:
        result["stale"] = True
    if candidate.name is not None:
        result["name"] = candidate.name
    if candidate.error:
        result["error"] = candidate.error["summary"]
    return result
