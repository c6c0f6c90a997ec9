"""Everything about a run and its candidates, one candidate a line."""

from typing import TextIO

import msgspec

from tuitune.formats.exports import SamplesOf
from tuitune.model.columns import Rows
from tuitune.model.conclusions import current_verdicts
from tuitune.model.table import Table

SCHEMA = 1


def write(table: Table, rows: Rows, out: TextIO, samples_of: SamplesOf) -> None:
    facts, about = table.facts, table.facts.about
    run = {
        "name": about.name,
        "source": about.source,
        "state": facts.state,
        "runner_pid": facts.runner_pid if facts.is_live else None,
        "backend": about.backend or None,
        "objective": about.objective,
        "direction": about.direction,
        "environment": facts.environment,
        "notices": list(facts.notices.values()),
    }
    out.write(f'{{"schema": {SCHEMA},\n "run": {_spaced(run)},\n "verdicts": {_spaced(current_verdicts(table))},\n')
    out.write(' "candidates": [')
    for place, row in enumerate(rows.tolist()):
        out.write(f"{',' if place else ''}\n  {_spaced(table.candidate(row))}")
    out.write("\n ]}\n")


def _spaced(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
