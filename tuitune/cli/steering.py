"""`resume`, `rerun` and `stop`."""

import contextlib
import functools
from pathlib import Path

from tuitune.cli.attending import attend, judge_run, watch
from tuitune.cli.exits import Exit
from tuitune.cli.lookup import own_run_at
from tuitune.cli.options import Mode
from tuitune.cli.output import command_for, remark, say
from tuitune.engine import launch
from tuitune.engine.serving import AlreadyRunningError
from tuitune.model import commands
from tuitune.model.conclusions import retired_rows
from tuitune.model.text import count_of
from tuitune.study.changes import key_of


def resume_run(
    path: Path,
    mode: Mode,
    budget: int | None,
    fill: int | None,
    study: Path | None,
    cluster: str | None,
    trusted_network: bool,
    changes: tuple[str, ...],
) -> Exit:
    run = own_run_at(path)
    plan = launch.prepare_to_resume(
        run, budget=budget, fill=fill, study=study, cluster=cluster, trusted_network=trusted_network, changes=changes
    )
    if keys := dict.fromkeys(map(key_of, run.read_settings().changes)):
        remark(f"From --set, whatever the study's file says: {', '.join(keys)}.")
    return attend(run, mode, plan)


def rerun_rows(path: Path, mode: Mode, filter_text: str, timeout_s: float | None, only: bool, sanitize: bool) -> Exit:
    from tuitune.cli.conclusion import conclude_rerun, conclude_sanitized
    from tuitune.model.sanitizers import require_sanitizers
    from tuitune.query import filters
    from tuitune.sources.opening import read_table

    run = own_run_at(path)
    table = read_table(run.path)
    if sanitize:
        require_sanitizers(table.facts.about.backend)
    matches = filters.select(table, filter_text)
    rows = matches[~retired_rows(table)[matches]]
    if only and not len(rows):
        say(f"No candidate matches '{filter_text}', so nothing was run.")
        return Exit.OK
    command = commands.Rerun(rows.tolist(), timeout_s, only, sanitize)
    judge = functools.partial(conclude_rerun, rows, table.offset[rows]) if only else judge_run
    if sanitize:
        judge = functools.partial(conclude_sanitized, rows, judge)
    if mode == "headless":
        launch.prepare_to_measure(run)
        run.send(command)
    else:
        launch.steer(run, command)
    rest = "" if only else " Rows that are stale after an edit, or unfinished, are measured too."
    asked = f"Re-running {count_of(len(rows), 'candidate')}." if len(rows) else f"No candidate matches '{filter_text}'."
    remark(asked + rest)
    if mode == "headless":
        # If a runner is already at work, it takes the command from the inbox, and we only watch.
        with contextlib.suppress(AlreadyRunningError):
            return attend(run, mode, only=only, judge=judge)
    return watch(run, mode, judge=judge)


def stop_run(path: Path) -> Exit:
    stopped = launch.stop(own_run_at(path), remark)
    say(f"Stopped. Go on with: {command_for(path, 'resume')}" if stopped else f"{path} is not running.")
    return Exit.OK
