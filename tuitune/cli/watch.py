"""`watch`: open the dashboard, or print a summary if there is no terminal."""

from collections.abc import Collection, Sequence
from pathlib import Path

from tuitune.cli import options
from tuitune.cli.exits import Exit
from tuitune.cli.output import command_for
from tuitune.formats.reader import ReadOptions
from tuitune.model.errors import InputError, suggest


def watch_paths(
    paths: Sequence[Path], reading: ReadOptions, rerun_command: str | None, command_names: Collection[str]
) -> Exit:
    """A mistyped command arrives here as a path, so the error suggests one of `command_names`."""
    for path in paths:
        if not path.exists():
            hint = suggest(str(path), command_names) if str(path).isalpha() else ""
            raise InputError(f"{path}: no such file, folder or command. {hint}")
        if path.suffix == ".toml":
            raise InputError(f"{path} is a study, not its results. Tune it with: {command_for(path, 'run')}")
    if not options.has_terminal():
        from tuitune.cli.results import show_runs

        return show_runs(paths, None, reading, None)
    from tuitune.cli.dashboard import open_dashboard

    return open_dashboard(paths, reading, rerun_command=rerun_command or "")
