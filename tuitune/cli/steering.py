"""`resume`, `rerun` and `stop`."""

import contextlib
from pathlib import Path

from tuitune.cli.attending import attend, watch
from tuitune.cli.exits import Exit
from tuitune.cli.options import Mode
from tuitune.cli.output import command_for, remark, say
from tuitune.engine import launch
from tuitune.engine.serving import AlreadyRunningError
from tuitune.model import commands
from tuitune.model.conclusions import retired_rows
from tuitune.model.errors import InputError
from tuitune.model.text import count_of
from tuitune.store.run_directory import RunDirectory, is_run


def open_run(path: Path) -> RunDirectory:
    """A run of our own. Whatever users name in its place gets a message that leads on."""
    if path.exists() and not is_run(path):
        if path.suffix == ".toml" or (path / "study.toml").exists():
            raise InputError(f"{path} is a study, not a tuitune run. Tune it with: {command_for(path, 'run')}")
        if inside := [each for each in path.glob("*") if is_run(each)]:
            latest = max(inside, key=lambda each: RunDirectory(each).journal.stat().st_mtime)
            raise InputError(f"{path} is a folder of runs. Name one of them; the latest is {latest}")
        raise InputError(
            f"{path} is not a tuitune run, so it is read-only. To measure rows of another tool's results again, "
            f"use: {command_for(path, 'run', 'STUDY', '--from')} --filter EXPR"
        )
    return RunDirectory.open(path)


def resume_run(path: Path, mode: Mode, budget: int | None, study: Path | None, cluster: str | None) -> Exit:
    run = open_run(path)
    return attend(run, mode, launch.prepare_to_resume(run, budget=budget, study=study, cluster=cluster))


def rerun_rows(path: Path, mode: Mode, filter_text: str, timeout_s: float | None) -> Exit:
    from tuitune.query import filters
    from tuitune.sources.opening import read_table

    run = open_run(path)
    table = read_table(run.path)
    matches = filters.select(table, filter_text)
    rows = matches[~retired_rows(table)[matches]].tolist()
    if mode == "headless":
        launch.prepare_to_measure(run)
        run.send(commands.Rerun(rows, timeout_s))
    else:
        launch.steer(run, commands.Rerun(rows, timeout_s))
    remark(f"Re-running {count_of(len(rows), 'candidate')}." if rows else f"No candidate matches '{filter_text}'.")
    if mode == "headless":
        # A runner that is already there takes the command from the inbox.
        with contextlib.suppress(AlreadyRunningError):
            return attend(run, mode)
    return watch(run, mode)


def stop_run(path: Path) -> Exit:
    stopped = launch.stop(open_run(path))
    say(f"Stopped. Go on with: {command_for(path, 'resume')}" if stopped else f"{path} is not running.")
    return Exit.OK
