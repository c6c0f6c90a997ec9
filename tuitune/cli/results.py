"""`show` and `export`."""

from collections.abc import Sequence
from pathlib import Path

from tuitune.analysis import leaders
from tuitune.cli.exits import Exit
from tuitune.cli.output import command_for, remark, say, standard_output
from tuitune.formats.reader import ReadOptions
from tuitune.model.errors import InputError
from tuitune.model.table import Table
from tuitune.query import filters
from tuitune.report import summary
from tuitune.report.exporting import FORMATS, write_export
from tuitune.report.protected_files import is_own_export
from tuitune.report.run_list import run_list_lines
from tuitune.report.saving import save_export
from tuitune.sources.journal_source import JournalSource
from tuitune.sources.opening import open_source, open_sources
from tuitune.sources.own_objective import require_objective
from tuitune.store.recent_runs import runs_from_elsewhere
from tuitune.store.run_directory import DEFAULT_RUNS_FOLDER

DEFAULT_ROWS = 10
RECENT_RUNS = "There are no runs in ./tuitune-runs. These are your recent ones:"
NO_RUNS = "No runs here yet. Make one with `tuitune demo`, or with `tuitune init c DIR` and `tuitune run DIR`."


def show_runs(
    paths: Sequence[Path], filter_text: str | None, reading: ReadOptions, pareto: tuple[str, str] | None
) -> Exit:
    recent = [] if paths else runs_from_elsewhere()
    if not (paths or recent or any(DEFAULT_RUNS_FOLDER.glob("*"))):
        say(NO_RUNS)
        return Exit.OK
    paths = paths or recent or [DEFAULT_RUNS_FOLDER]
    sources, notices = open_sources(paths, reading)
    if not sources:
        if paths[0].suffix == ".toml" or (paths[0] / "study.toml").exists():
            raise InputError(f"{paths[0]} is a study, not its results. Tune it with: {command_for(paths[0], 'run')}")
        # Opening the first path by itself raises the error that says why it has no results.
        sources = [open_source(paths[0], reading)]
    for notice in notices:
        remark(f"warning: {notice}")
    if len(sources) == 1 and not recent:
        if isinstance(own := sources[0], JournalSource) and reading.objective:
            require_objective(own.run, own.table.facts.about, reading.objective)
        _show_table(sources[0].table, filter_text, pareto)
    elif filter_text is not None or pareto:
        listed = "\n".join(run_list_lines(sources))
        raise InputError(f"--filter and --pareto are for one run. Name one of these:\n{listed}")
    else:
        say(*[RECENT_RUNS] * bool(recent), *run_list_lines(sources))
    return Exit.OK


def _show_table(table: Table, filter_text: str | None, pareto: tuple[str, str] | None) -> None:
    rows = filters.select(table, filter_text)
    metrics = [leaders.metric_with_direction(table, name) for name in pareto or ()]
    say(*summary.summary_lines(table, rows), *(f"\nwarning: {text}" for text in table.facts.warnings))
    if metrics:
        heading = f"Pareto front of {' and '.join(f'{direction} {field.label}' for field, direction in metrics)}"
        rows = leaders.front_of(table, rows, *metrics)
    elif filter_text is not None:
        heading, rows = f"{len(rows):,} of {table.size:,} match", summary.best_first(table, rows)
    else:
        count = max(DEFAULT_ROWS // max(len(table.workloads), 1), 1)
        heading, rows = "Best", rows[leaders.leaders(table, rows, count)]
        if len(rows) > DEFAULT_ROWS:
            heading = f"Best of the first {DEFAULT_ROWS} workloads. --filter is:best lists all."
            rows = rows[:DEFAULT_ROWS]
    if len(rows) or filter_text is not None:
        say("", heading, *summary.row_lines(table, rows, [field for field, _ in metrics]))


def export_run(
    path: Path, format_name: str | None, filter_text: str | None, output: Path, reading: ReadOptions
) -> Exit:
    fitting = [name for name, suffix in FORMATS.items() if output.name.lower().endswith(suffix)]
    format_name = format_name or max(fitting, key=lambda name: len(FORMATS[name]), default="json")
    source = open_source(path, reading, other_than=output if is_own_export(output) else None)
    rows = filters.select(source.table, filter_text)
    if str(output) == "-":
        with standard_output() as out:
            write_export(source.table, rows, format_name, out, source.samples_of)
    else:
        save_export(source, rows, format_name, output)
    return Exit.OK
