"""The commands around a run: starting a study, trying one candidate, and the cache."""

import shlex
from pathlib import Path

import click

from tuitune.cli import options
from tuitune.cli.exits import Exit
from tuitune.cli.output import say


@click.command(epilog=options.example("tuitune init c matmul"))
@click.argument("backend")
@click.argument("directory", metavar="[DIR]", type=options.PATH, default=".")
def init(backend: str, directory: Path) -> Exit:
    """Write a study that is ready to run.

    BACKEND is c, command, python, or any other of the bundled examples.
    """
    from tuitune.examples import copy_example, note_of

    names = copy_example(backend, directory)
    say(f"Wrote {', '.join(names)} in {directory}.")
    if note := note_of(backend):
        say(note)
    say(f"Tune it with: tuitune run {shlex.quote(str(directory / 'study.toml'))}")
    return Exit.OK


@click.command(epilog=options.example("tuitune check matmul/study.toml"))
@click.argument("study", type=options.PATH)
def check(study: Path) -> Exit:
    """Validate a study, count its space and try its baseline."""
    from tuitune.cli.trying import check_study

    return check_study(study)


@click.command(epilog=options.example("tuitune repro RUN 7"))
@click.argument("path", metavar="RUN", type=options.PATH)
@click.argument("candidate", metavar="ID")
def repro(path: Path, candidate: str) -> Exit:
    """Run one candidate in the foreground, and print the commands for gdb or a profiler."""
    from tuitune.cli.trying import reproduce

    return reproduce(path, candidate)


@click.command(epilog=options.example("tuitune cache --clear"))
@click.option("--clear", is_flag=True, help="Remove every entry.")
def cache(clear: bool) -> Exit:
    """Show or clear the compile cache."""
    from tuitune.model.text import count_of
    from tuitune.store.cache import LIMIT_VARIABLE, CompileCache

    store = CompileCache()
    usage = store.usage()
    held = f"{count_of(usage.entries, 'build')}, {usage.size_bytes / 2**20:,.1f} MB"
    if clear:
        store.clear()
        say(f"Removed {held} from {store.root}.")
    else:
        say(f"{store.root}: {held} of at most {store.limit_bytes / 2**20:,.0f} MB ({LIMIT_VARIABLE}).")
    return Exit.OK


COMMANDS = (init, check, repro, cache)
