"""The commands that read results."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from tuitune.cli import options
from tuitune.cli.exits import Exit
from tuitune.cli.output import remark, say
from tuitune.model.errors import InputError

DEFAULT_ROWS = 10
NO_RUNS = "No runs here yet. Make one with `tuitune demo`, or with `tuitune init c DIR` and `tuitune run DIR`."


@click.command(epilog=options.example("tuitune show RUN --filter 'failed TILE>=32'"))
@click.argument("path", type=options.PATH)
@options.filter_text
@options.time_column
@click.option("--pareto", nargs=2, metavar="METRIC METRIC", help="List the front of two: NAME, min:NAME or max:NAME.")
def show(path: Path, filter_text: str | None, time_column: str | None, pareto: tuple[str, str] | None) -> Exit:
    """Print a run's verdicts, failures and best rows, or list a folder's runs."""
    return show_runs([path], filter_text, time_column, pareto)


def show_runs(
    paths: Sequence[Path],
    filter_text: str | None,
    time_column: str | None,
    pareto: tuple[str, str] | None = None,
) -> Exit:
    from tuitune.cli import report
    from tuitune.formats.reader import ReadOptions
    from tuitune.store.run_directory import DEFAULT_RUNS_FOLDER
    from tuitune.view import filters, leaders
    from tuitune.view.discovery import open_source, open_sources

    reading = ReadOptions(time_column)
    sources, notices = open_sources(paths or [DEFAULT_RUNS_FOLDER][: DEFAULT_RUNS_FOLDER.exists()], reading)
    if not sources and not paths:
        say(NO_RUNS)
        return Exit.OK
    # Opening it alone says why there is nothing.
    sources = sources or [open_source(paths[0], reading)]
    for notice in notices:
        remark(f"warning: {notice}")
    if len(sources) > 1:
        say("\n".join(report.run_list_lines(sources)))
        return Exit.OK
    table = sources[0].table
    rows = filters.select(table, filter_text)
    metrics = [leaders.metric_with_direction(table, name) for name in pareto or ()]
    say("\n".join(report.summary_lines(table, rows)))
    for text in table.facts.notices.values():
        say(f"\nwarning: {text}")
    if metrics:
        heading = f"Pareto front of {' and '.join(f'{direction} {field.label}' for field, direction in metrics)}"
        rows = leaders.front_of(table, rows, *metrics)
    elif filter_text is not None:
        heading, rows = f"{len(rows):,} of {table.size:,} match", report.best_first(table, rows)
    else:
        count = max(DEFAULT_ROWS // max(len(table.workloads), 1), 1)
        heading, rows = "Best", rows[leaders.leaders(table, rows, count)]
    if len(rows) or filter_text is not None:
        say("\n".join(["", heading, *report.row_lines(table, rows, [field for field, _ in metrics])]))
    return Exit.OK


@click.command(epilog=options.example("tuitune export RUN --format csv --filter '!failed' --output sound.csv"))
@click.argument("path", type=options.PATH)
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["json", "csv", "markdown", "t4", "hexagon"], case_sensitive=False),
    default="json",
    show_default=True,
)
@options.filter_text
@click.option("--output", type=options.PATH, metavar="FILE", help="[default: stdout]")
@options.time_column
def export(path: Path, format_name: str, filter_text: str | None, output: Path | None, time_column: str | None) -> Exit:
    """Write a run, tuitune's or another tool's, in one of five formats."""
    from tuitune.formats.exports import write_export
    from tuitune.formats.reader import ReadOptions
    from tuitune.view import filters
    from tuitune.view.discovery import open_source
    from tuitune.view.saving import save_export

    source = open_source(path, ReadOptions(time_column))
    rows = filters.select(source.table, filter_text)
    if output is None or str(output) == "-":
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        write_export(source.table, rows, format_name, sys.stdout, source.samples_of)
    else:
        save_export(source, rows, format_name, output)
    return Exit.OK


@click.command(epilog=options.example("tuitune compare runs/gcc-12 runs/gcc-14 --fail-over 10"))
@click.argument("old", type=options.PATH)
@click.argument("new", type=options.PATH)
@click.option(
    "--fail-over",
    type=click.FloatRange(0),
    metavar="PERCENT",
    help="Exit 1 on a new failure, or on a best that is worse by more than this and the noise.",
)
@options.time_column
def compare(old: Path, new: Path, fail_over: float | None, time_column: str | None) -> Exit:
    """Say what changed between two runs."""
    from tuitune.formats.reader import ReadOptions
    from tuitune.view import comparison
    from tuitune.view.comparison_text import describe_comparison
    from tuitune.view.discovery import open_source

    if fail_over != fail_over:
        raise InputError("--fail-over must be a number")
    tables = [open_source(path, ReadOptions(time_column)).table for path in (old, new)]
    result = comparison.compare(*tables)
    for heading, lines in describe_comparison(result, *tables):
        say("\n".join([heading, *(f"  {line}" for line in lines)]))
    if fail_over is not None and (reasons := result.regressions(fail_over)):
        say(f"\nRegression: {'; '.join(reasons)}.")
        return Exit.FAILED
    return Exit.OK


COMMANDS = (show, export, compare)
