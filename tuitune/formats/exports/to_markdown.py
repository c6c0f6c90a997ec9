"""The verdicts and a table, for a pull request or a report."""

import re
from collections.abc import Iterable
from functools import partial
from typing import TextIO

from tuitune.formats.exports import SamplesOf
from tuitune.formats.exports.columns import Cells, cell_rows, coded_cells, lookup, named_cells, number_cells
from tuitune.model.candidate import STATUSES
from tuitune.model.columns import Rows
from tuitune.model.conclusions import current_verdicts
from tuitune.model.table import Table
from tuitune.model.text import format_metric, format_point, format_time, format_value
from tuitune.model.verdict import Verdict

# An underscore between letters or digits is no emphasis, so names such as TILE_I stay readable.
_MARKUP = re.compile(r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def write(table: Table, rows: Rows, out: TextIO, samples_of: SamplesOf) -> None:
    out.write(f"## {_literal(table.facts.about.name)}\n\n")
    out.writelines(f"- {_conclusion(table, verdict)}\n" for verdict in current_verdicts(table))
    out.writelines(f"- Note: {_literal(notice)}\n" for notice in table.facts.warnings)
    reserved = {"id", "status", "time", "error"}
    inputs, metrics = named_cells(table, reserved.__contains__, _literal, lambda name: partial(format_metric, name))
    statuses = lookup(STATUSES, table.status, str)
    columns: dict[str, Cells] = {
        "id": lambda chunk: list(map(str, chunk.tolist())),
        "status": lambda chunk: [
            f"{status} (stale)" if stale else status
            for status, stale in zip(statuses(chunk), table.stale[chunk], strict=True)
        ],
        **inputs,
        "time": number_cells(table.time_s, format_time),
        **metrics,
        "error": coded_cells(table.errors, lambda error: _literal(error.summary)),
    }
    out.write("\n" + _line(map(_literal, columns)))
    out.write(_line("---:" if name in ("id", "time") or name in metrics else "---" for name in columns))
    out.writelines(map(_line, cell_rows(list(columns.values()), rows)))


def _literal(value: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", format_value(value)).translate(_ENTITIES)


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def _conclusion(table: Table, verdict: Verdict) -> str:
    parts = [f"**{verdict.kind}**"]
    if verdict.workload:
        parts[0] += f" for {_literal(format_point(verdict.workload))}"
    if verdict.best is not None and verdict.value is not None:
        value = format_metric(table.facts.about.objective, verdict.value)
        parts.append(f"best is id {verdict.best} ({_literal(format_point(table.params_of(verdict.best)))}) at {value}")
    if verdict.speedup is not None:
        parts.append(f"{verdict.speedup:.2f}× baseline")
    if verdict.tied:
        parts.append(f"tied with {', '.join(map(str, verdict.tied))}")
    if verdict.undecided:
        parts.append(f"undecided against {', '.join(map(str, verdict.undecided))}")
    if verdict.unresolved:
        parts.append(f"{len(verdict.unresolved):,} unresolved")
    return "; ".join(parts)
