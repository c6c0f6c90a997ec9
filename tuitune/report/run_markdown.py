"""A run for a pull request: a screenful of conclusions, and then its rows, folded away."""

from functools import partial
from typing import TextIO

from tuitune.analysis.failures import failure_groups
from tuitune.analysis.progress import why_unfinished
from tuitune.formats.exports import SamplesOf
from tuitune.formats.exports.columns import Cells, cell_rows, coded_cells, lookup, named_cells, number_cells
from tuitune.model.candidate import STATUSES
from tuitune.model.columns import Rows
from tuitune.model.conclusions import current_verdicts
from tuitune.model.table import Table
from tuitune.model.text import count_of, format_metric, format_point, format_time
from tuitune.model.verdict import Verdict
from tuitune.report.markdown import literal, section, table_line, table_of
from tuitune.report.overview import kinds_in_words
from tuitune.report.wording import at_most, counts_in_words, unchecked_in_words, verdict_in_brief, verdict_in_full

MAX_WORKLOADS = 10
MAX_ITEMS = 6
MAX_CAUSE_CHARS = 160
_MACHINE_FACTS = ("gpu", "cpu", "system", "compiler")


def write(table: Table, rows: Rows, out: TextIO, samples_of: SamplesOf) -> None:
    facts, verdicts = table.facts, current_verdicts(table)
    out.write(f"## {literal(facts.about.name)}\n\n")
    if unfinished := why_unfinished(table):
        out.write(f"**Not final:** the run {literal(unfinished)}.\n\n")
    out.write(_one_verdict(table, verdicts[0]) if len(verdicts) == 1 else _many_verdicts(table, verdicts))
    machine = [facts.environment[key] for key in _MACHINE_FACTS if key in facts.environment]
    out.write(f"**Machine:** {literal('; '.join(machine) or 'not recorded')}\n\n")
    out.write(section("Warnings", at_most(MAX_ITEMS, _warnings(table, verdicts))))
    causes = [
        f"{len(group.rows):,} × {group.status}: {group.summary[:MAX_CAUSE_CHARS]}"
        + (f" ({group.rule.in_words(len(group.rows))})" if group.rule else "")
        for group in failure_groups(table, rows, with_rules=MAX_ITEMS)
    ]
    out.write(section("Failures", at_most(MAX_ITEMS, causes)))
    listed = f"{len(rows):,} of " * (len(rows) < table.size) + count_of(table.size, "candidate")
    out.write(f"<details><summary>{listed}: {counts_in_words(table)}</summary>\n\n")
    _write_rows(table, rows, out)
    out.write("\n</details>\n")


def _one_verdict(table: Table, verdict: Verdict) -> str:
    first, *rest = verdict_in_full(table, verdict)
    return section(first, at_most(MAX_ITEMS, rest))


def _many_verdicts(table: Table, verdicts: list[Verdict]) -> str:
    tally = kinds_in_words(verdicts)
    # Workloads without a best come first, so that the limit never hides them.
    shown = sorted(verdicts, key=lambda verdict: verdict.best is not None)[:MAX_WORKLOADS]
    cells = [
        (
            format_point(verdict.workload),
            verdict_in_brief(table, verdict),
            "" if verdict.best is None else format_point(table.params_of(verdict.best)),
        )
        for verdict in shown
    ]
    more = f"And {len(verdicts) - len(shown):,} more.\n\n" * (len(verdicts) > len(shown))
    heading = f"**{count_of(len(verdicts), 'workload')}{': ' * bool(tally)}{tally}**\n\n"
    return heading + (table_of(["workload", "verdict", "best"], cells) if cells else "") + more


def _warnings(table: Table, verdicts: list[Verdict]) -> list[str]:
    source = table.facts.about.source
    unchecked = [
        unchecked_in_words(verdict.held_against, source)
        for verdict in verdicts
        if verdict.best is not None and not table.checked[verdict.best]
    ]
    said = verdict_in_full(table, verdicts[0]) if len(verdicts) == 1 else []
    return [text for text in dict.fromkeys([*unchecked, *table.facts.warnings]) if text not in said]


def _write_rows(table: Table, rows: Rows, out: TextIO) -> None:
    reserved = {"id", "status", "time", "error"}
    inputs, metrics = named_cells(table, reserved.__contains__, literal, lambda name: partial(format_metric, name))
    statuses = lookup(STATUSES, table.status, str)
    columns: dict[str, Cells] = {
        "id": lambda chunk: list(map(str, chunk.tolist())),
        "status": lambda chunk: [
            f"{status} (stale)" if stale else status
            for status, stale in zip(statuses(chunk), table.stale[chunk], strict=True)
        ],
        **({table.heading_of_names: coded_cells(table.names, literal)} if table.names.values else {}),
        **inputs,
        "time": number_cells(table.time_s, format_time),
        **metrics,
        "error": coded_cells(table.errors, lambda error: literal(error.summary)),
    }
    out.write(table_line(map(literal, columns)))
    out.write(table_line("---:" if name in ("id", "time") or name in metrics else "---" for name in columns))
    out.writelines(map(table_line, cell_rows(list(columns.values()), rows)))
