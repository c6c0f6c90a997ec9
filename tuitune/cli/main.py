"""The `tuitune` command. Each command imports what it needs when it runs, so that all start quickly."""

import gc
import io
import os
import sys
from pathlib import Path

import click

from tuitune.cli import inspecting, options, preparing, running, schema, worker
from tuitune.cli.exits import Exit
from tuitune.model.errors import InputError, TuituneError, suggest
from tuitune.model.text import many_lines

YOUNG_OBJECTS_PER_COLLECTION = 20_000


class _DashboardByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own_flags = ("--help", "-h", "--version")
        if not ctx.resilient_parsing and (not args or (args[0] not in self.commands and args[0] not in own_flags)):
            args = ["watch", *args]
        return super().parse_args(ctx, args)


@click.group(
    cls=_DashboardByDefault,
    subcommand_metavar="[PATH]... | COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Examples:\n\n\b\n  tuitune demo\n  tuitune init c matmul && tuitune run matmul\n  tuitune tuitune-runs",
)
@click.version_option(package_name="tuitune")
def cli() -> None:
    """Tune kernels, and watch it happen.

    With no command, opens the dashboard on runs, folders of runs or other tuners' results (by default
    ./tuitune-runs).
    """


@cli.command(epilog=options.example("tuitune watch ~/sweeps results.csv"))
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=options.PATH)
@options.time_column
def watch(paths: tuple[Path, ...], time_column: str | None) -> Exit:
    """Open the dashboard, as `tuitune PATH...` does."""
    for path in paths:
        if not path.exists():
            hint = suggest(str(path), cli.commands) if str(path).isalpha() else ""
            raise InputError(f"{path}: no such file, folder or command. {hint}")
    if not options.has_terminal():
        return inspecting.show_runs(paths, None, time_column)
    from tuitune.cli.dashboard import open_dashboard

    return open_dashboard(paths, time_column)


for _module in (running, inspecting, preparing, schema, worker):
    for _command in _module.COMMANDS:
        cli.add_command(_command)


def main() -> None:
    # By default, collecting takes a tenth of the start, which makes nearly no garbage.
    gc.set_threshold(YOUNG_OBJECTS_PER_COLLECTION)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        status = cli.main(prog_name="tuitune", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        status = Exit.BAD_INPUT
    except (click.Abort, KeyboardInterrupt):
        status = Exit.INTERRUPTED
    except BrokenPipeError:
        # The reader has what it wanted. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = Exit.OK
    except TuituneError as error:
        click.echo(f"tuitune: {many_lines(str(error).strip())}", err=True)
        status = Exit.BAD_INPUT if isinstance(error, InputError) else Exit.FAILED
    except OSError as error:
        click.echo(many_lines(f"tuitune: {error.filename or 'error'}: {error.strerror or error}"), err=True)
        status = Exit.FAILED
    # Nor is there any need to collect on the way out.
    gc.freeze()
    sys.exit(status)
