"""Everything about a run and its candidates, one candidate a line."""

from typing import TextIO

from tuitune.formats.exports import SamplesOf
from tuitune.formats.exports.doubts import why_no_best
from tuitune.formats.exports.json_text import json_text
from tuitune.model.columns import Rows
from tuitune.model.conclusions import current_verdicts
from tuitune.model.method import method_of
from tuitune.model.table import Table

SCHEMA = 1


def write(table: Table, rows: Rows, out: TextIO, samples_of: SamplesOf) -> None:
    facts, about, verdicts = table.facts, table.facts.about, current_verdicts(table)
    run = {
        "name": about.name,
        "source": about.source,
        "state": facts.state,
        "runner_pid": facts.runner_pid if facts.is_live else None,
        "backend": about.backend or None,
        "objective": about.objective,
        "direction": about.direction,
        "unranked": why_no_best(table, verdicts) or None,
        "method": method_of(about),
        "finals": [
            {"best": outcome.best, "noise": outcome.noise, "drift": outcome.drift}
            for outcome in facts.outcomes.values()
        ],
        "environment": facts.environment,
        "notices": [*facts.warnings, *facts.hints.values()],
    }
    out.write(f'{{"schema": {SCHEMA},\n "run": {json_text(run)},\n "verdicts": {json_text(verdicts)},\n')
    out.write(' "candidates": [')
    for place, row in enumerate(rows.tolist()):
        out.write(f"{',' if place else ''}\n  {json_text(table.candidate(row))}")
    out.write("\n ]}\n")
