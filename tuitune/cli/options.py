"""Options that several commands share."""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

if TYPE_CHECKING:
    from tuitune.formats.reader import ReadOptions

Mode = Literal["dashboard", "headless", "detach"]
Decorator = Callable[[Any], Any]


def number(kind: type[int] | type[float], least: float, most: float) -> Callable[[str], float]:
    """A converter for a number within limits. Click's own range types accept NaN, and print the limits in the help."""

    def convert(written: str) -> float:
        try:
            if least <= (value := kind(written)) <= most:
                return value
        except ValueError:
            pass
        what = "a whole number" if kind is int else "a number"
        raise click.BadParameter(f"{written!r} is not {what} from {least:,} to {most:,}.")

    return convert


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _complete_strategy(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    from tuitune.model import plugins

    return [name for name in plugins.registered("strategies") if name.startswith(start)]


def complete_example(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    from tuitune.examples import example_names

    return [name for name in example_names() if name.startswith(start)]


class _NamedPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        # An unset shell variable gives an empty path, which pathlib would treat as the current folder.
        if value == "":
            self.fail("the path is empty.", param, ctx)
        return super().convert(value, param, ctx)


PATH = _NamedPath(path_type=Path, readable=False)
COUNT = number(int, 1, 10**15)
# The same as in `study/schema.py`, which is too slow to import for --help.
MAX_COMPILE_JOBS = 1024
MAX_LISTED_PATHS = 10


def one_path(metavar: str) -> Decorator:
    """The argument `path`. A glob such as tuitune-runs/gemm-* may give several, which gets a message of its own."""

    def only_one(ctx: click.Context, param: click.Parameter, paths: tuple[Path, ...]) -> Path | None:
        if len(paths) > 1:
            listed = "".join(f"\n  {path}" for path in paths[-MAX_LISTED_PATHS:])
            raise click.UsageError(f"this command takes one run, and was given {len(paths)}. Name one of them:{listed}")
        return next(iter(paths), None)

    return click.argument("path", metavar=metavar, nargs=-1, required=True, type=PATH, callback=only_one)


_column_options = together(
    click.option("--time-column", metavar="NAME", help="A table's time column, as NAME or NAME:UNIT."),
    click.option("--objective", metavar="NAME[:max|:min]", help="What ranks another tool's results."),
    click.option("--workload-column", multiple=True, metavar="NAME", help="A column that is part of the problem."),
    click.option("--column", multiple=True, metavar="NAME=ROLE", help="What a column is, such as unroll=parameter."),
)


def reading(command: Callable[..., Any]) -> Any:
    """The options that say how to read another tool's results. The command gets them as one `reading`."""

    @functools.wraps(command)
    def with_reading(**given: Any) -> Any:
        said = [given.pop(name) for name in ("time_column", "objective", "workload_column", "column")]
        return command(reading=read_options(*said), **given)

    return _column_options(with_reading)


def mode(command: Callable[..., Any]) -> Any:
    """The options --headless and --detach. The command gets them as one `mode`."""

    @functools.wraps(command)
    def with_mode(headless: bool, detach: bool, **given: Any) -> Any:
        refuse_both("--headless", headless, "--detach", detach)
        chosen = "detach" if detach else "headless" if headless or not has_terminal() else "dashboard"
        return command(mode=chosen, **given)

    return together(
        click.option("--headless", is_flag=True, help="Run in the foreground, without the dashboard."),
        click.option("--detach", is_flag=True, help="Run in the background, and print the run's folder."),
    )(with_mode)


def refuse_both(first: str, has_first: object, second: str, has_second: object) -> None:
    if has_first and has_second:
        raise click.UsageError(f"{first} and {second} exclude each other")


def output_format(names: list[str], help: str, default: str | None = None) -> Decorator:
    return click.option(
        "--format", "format_name", type=click.Choice(names, case_sensitive=False), default=default, help=help
    )


def read_options(
    time_column: str | None, objective: str | None, workload_columns: tuple[str, ...], columns: tuple[str, ...]
) -> "ReadOptions":
    from tuitune.formats.reader import ReadOptions
    from tuitune.model.imported import roles_of

    if odd := [each for each in columns if "=" not in each[1:]]:
        raise click.UsageError(f"--column takes NAME=ROLE, as in unroll=parameter, and not {odd[0]!r}")
    return ReadOptions(
        time_column, objective, workload_columns, roles_of(dict(each.rsplit("=", 1) for each in columns))
    )


READING_FLAGS = ("--time-column", "--objective", "--workload-column", "--column")
rerun_command = click.option(
    "--rerun-command",
    metavar="COMMAND",
    help="Re-runs a row of another tool's results. {name}, {dir} and each parameter are placeholders.",
)
filter_text = click.option("--filter", "filter_text", metavar="EXPR", help="Only the candidates that match.")
workload = click.option(
    "--workload", multiple=True, metavar="KEY=VALUE", help="Which one, of several. Once for each key."
)
budget = click.option("--budget", type=COUNT, metavar="N", help="Candidates for each workload.")
trusted_network = click.option(
    "--trusted-network", is_flag=True, help="Allow a cluster without TLS: anyone on its network can run code as you."
)
cluster = together(
    click.option("--cluster", metavar="ADDRESS", help="Run on the workers of this Dask scheduler."), trusted_network
)
changes = click.option(
    "--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a key of the study. Repeatable."
)
new_run = together(
    click.option("--out", type=PATH, metavar="DIR", help="The run's folder. [default: a new one in ./tuitune-runs]"),
    mode,
    changes,
    click.option("--compile-jobs", type=number(int, 1, MAX_COMPILE_JOBS), metavar="N", help="Compiles at a time."),
    click.option("--strategy", metavar="NAME", shell_complete=_complete_strategy, help="grid, random or model."),
    budget,
    click.option("--seed", type=number(int, 0, 2**63 - 1), metavar="N", help="Repeats a search."),
    click.option("--prior", "priors", type=PATH, multiple=True, help="Results that guide the search."),
    click.option("--from", "from_path", type=PATH, help="Take the candidates from these results."),
    click.option("--filter", "filter_text", metavar="EXPR", help="With --from: only those that match."),
    click.option("--top", type=COUNT, metavar="N", help="With --from: only the best N of each workload."),
    _column_options,
    click.option("--compile-only", is_flag=True, help="Fill the cache; `resume` measures later."),
    cluster,
)


def example(*lines: str) -> str:
    return f"Example{'s' * (len(lines) > 1)}:\n\n\b\n" + "\n".join(f"  {line}" for line in lines)


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
