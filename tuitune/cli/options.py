"""Options that several commands share."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])
Mode = Literal["dashboard", "headless", "detach"]

PATH = click.Path(path_type=Path, readable=False)
COUNT = click.IntRange(1, 10**15)
SECONDS = click.FloatRange(0, 1e9, min_open=True)

filter_text = click.option("--filter", "filter_text", metavar="EXPR", help="Only the candidates that match.")
time_column = click.option("--time-column", metavar="NAME", help="A table's time column, as NAME or NAME:UNIT.")
budget = click.option("--budget", type=COUNT, metavar="N", help="Candidates for each workload.")
cluster = click.option("--cluster", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


mode: Callable[[Any], Any] = together(
    click.option("--headless", is_flag=True, help="Run in the foreground, without the dashboard."),
    click.option("--detach", is_flag=True, help="Run in the background, and print the run's folder."),
)
new_run: Callable[[Any], Any] = together(
    click.option("--out", type=PATH, metavar="DIR", help="The run's folder. [default: a new one in ./tuitune-runs]"),
    mode,
    click.option("--compile-jobs", type=click.IntRange(1, 1024), metavar="N", help="Compiles at a time."),
    click.option("--strategy", metavar="NAME", help="grid, random or model."),
    budget,
    click.option("--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", help="Repeats a search."),
    click.option("--prior", "priors", type=PATH, multiple=True, help="Results that guide the search."),
    click.option("--from", "from_path", type=PATH, help="Take the candidates from these results."),
    filter_text,
    click.option("--top", type=COUNT, metavar="N", help="With --from: only the best N of each workload."),
    time_column,
    click.option("--compile-only", is_flag=True, help="Fill the cache; `resume` measures later."),
    cluster,
)


def example(*lines: str) -> str:
    return "Example:\n\n\b\n" + "\n".join(f"  {line}" for line in lines)


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def mode_of(headless: bool, detach: bool) -> Mode:
    if headless and detach:
        raise click.UsageError("--headless and --detach exclude each other")
    return "detach" if detach else "headless" if headless or not has_terminal() else "dashboard"
