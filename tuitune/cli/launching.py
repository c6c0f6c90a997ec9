"""From a command's options to a runner, and to whoever watches it."""

import math
import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import click

from tuitune.cli import options
from tuitune.cli.exits import Exit
from tuitune.cli.headless import follow, run_in_foreground
from tuitune.cli.output import remark, say
from tuitune.engine import launch
from tuitune.engine.guidance import check_priors
from tuitune.engine.revision import retired_rows
from tuitune.engine.study_link import COPY_FOLDER
from tuitune.examples import copy_example, example_folder
from tuitune.model import commands
from tuitune.model.errors import InputError
from tuitune.model.text import count_of
from tuitune.store.run_directory import ListedPoint, RunDirectory, RunSettings, is_run
from tuitune.store.snapshot import read_table
from tuitune.study.document import load_study
from tuitune.study.plan import Plan
from tuitune.view import filters


@dataclass
class NewRun:
    """The options of `run` and `demo`."""

    out: Path | None
    headless: bool
    detach: bool
    compile_jobs: int | None
    strategy: str | None
    budget: int | None
    seed: int | None
    priors: tuple[Path, ...]
    from_path: Path | None
    filter_text: str | None
    top: int | None
    time_column: str | None
    compile_only: bool
    cluster: str | None

    def of_study(self, study: Path) -> Exit:
        mode = options.mode_of(self.headless, self.detach)
        plan = Plan(load_study(study))
        return attend(launch.create_run(plan, self._settings(), self.out), mode, plan)

    def of_demo(self) -> Exit:
        mode, settings = options.mode_of(self.headless, self.detach), self._settings()
        has_compiler = shutil.which(shlex.split(os.environ.get("CC") or "cc")[0]) is not None
        example = "demo" if has_compiler else "python"
        plan = Plan(load_study(example_folder(example)))
        launch.check_ready(plan, settings)
        check_priors(settings.priors, plan)
        run = RunDirectory.claim(self.out, "demo")
        copy_example(example, run.path / COPY_FOLDER)
        plan = Plan(load_study(run.path / COPY_FOLDER))
        launch.begin(run, plan, settings)
        words = f"The demo's files are in {run.path / COPY_FOLDER}, to be edited."
        if not has_compiler:
            words = f"No C compiler was found, so the demo tunes a NumPy kernel. {words}"
        remark(words)
        return attend(run, mode, plan, words)

    def _settings(self) -> RunSettings:
        if self.from_path is None and (self.filter_text is not None or self.top):
            raise click.UsageError("--filter and --top choose among the results of --from, which is missing")
        if self.from_path and self.strategy:
            raise click.UsageError("--from names the candidates, so there is no --strategy to choose")
        return RunSettings(
            compile_jobs=self.compile_jobs,
            strategy=self.strategy,
            budget=self.budget,
            seed=self.seed,
            priors=[str(prior.absolute()) for prior in self.priors],
            points=self._points(self.from_path) if self.from_path else None,
            compile_only=self.compile_only,
            cluster=self.cluster,
        )

    def _points(self, path: Path) -> list[ListedPoint]:
        from tuitune.formats.reader import ReadOptions
        from tuitune.view.discovery import open_source
        from tuitune.view.leaders import leaders

        table = open_source(path, ReadOptions(self.time_column)).table
        matches = filters.select(table, self.filter_text)
        if not (rows := leaders(table, matches, self.top) if self.top else matches.tolist()):
            raise InputError(f"{path} has no {'sound ' if self.top else ''}candidate that --from could take")
        return [ListedPoint(table.params_of(row), table.workloads[table.workload[row]]) for row in rows]


def attend(run: RunDirectory, mode: options.Mode, plan: Plan | None = None, greeting: str = "") -> Exit:
    if mode == "headless":
        return run_in_foreground(run, plan)
    launch.start_detached(run)
    return _watch(run, mode, greeting)


def _watch(run: RunDirectory, mode: options.Mode, greeting: str = "") -> Exit:
    if mode == "detach":
        say(str(run.path))
        remark(f"Running in the background. Watch it with: tuitune {shlex.quote(str(run.path))}")
        return Exit.OK
    from tuitune.cli.dashboard import open_dashboard

    return open_dashboard([run.path], None, greeting, judge=True)


def rerun_rows(path: Path, filter_text: str, timeout_s: float | None, mode: options.Mode) -> Exit:
    if timeout_s is not None and math.isnan(timeout_s):
        raise click.UsageError("--timeout must be a number of seconds")
    if path.exists() and not is_run(path):
        raise InputError(
            f"{path} is not a tuitune run, so it is read-only. To measure rows of another tool's results again, "
            f"use: tuitune run STUDY --from {shlex.quote(str(path))} --filter EXPR"
        )
    run = RunDirectory.open(path)
    table, _ = read_table(run)
    rows = filters.select(table, filter_text)
    rows = rows[~retired_rows(table)[rows]].tolist()
    remark(f"Re-running {count_of(len(rows), 'candidate')}." if rows else f"No candidate matches '{filter_text}'.")
    command = commands.Rerun(rows, timeout_s)
    if mode != "headless":
        launch.steer(run, command)
        return _watch(run, mode)
    launch.prepare_to_measure(run)
    run.inbox.put(command)
    try:
        return run_in_foreground(run)
    except launch.AlreadyRunningError:
        return follow(run)
