"""`run` and `demo`: from their options to a new run."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import click

from tuitune.cli import options
from tuitune.cli.attending import attend
from tuitune.cli.exits import Exit
from tuitune.cli.output import command_for, remark
from tuitune.engine import launch
from tuitune.engine.sweep.priors import check_priors
from tuitune.model.errors import InputError
from tuitune.store.run_directory import COPY_FOLDER, ListedPoint, RunDirectory, RunSettings, is_run
from tuitune.study.document import load_study
from tuitune.study.plan import Plan


@dataclass
class NewRun:
    """The options of `run` and `demo`."""

    out: Path | None
    mode: options.Mode
    changes: tuple[str, ...]
    compile_jobs: int | None
    strategy: str | None
    budget: int | None
    seed: int | None
    priors: tuple[Path, ...]
    from_path: Path | None
    filter_text: str | None
    top: int | None
    time_column: str | None
    objective: str | None
    workload_column: tuple[str, ...]
    column: tuple[str, ...]
    compile_only: bool
    cluster: str | None
    trusted_network: bool

    def of_study(self, study: Path) -> Exit:
        settings = self._settings()
        if is_run(study):
            raise InputError(f"{study} is a run, not a study. Go on with it by: {command_for(study, 'resume')}")
        plan = Plan(load_study(study, self.changes))
        return attend(launch.create_run(plan, settings, self.out), self.mode, plan)

    def of_demo(self) -> Exit:
        from tuitune.examples import copy_example, example_folder

        settings = self._settings()
        has_compiler = os.environ.get("CC") or shutil.which("cc")
        example = "demo" if has_compiler else "python"
        plan = Plan(load_study(example_folder(example), self.changes))
        launch.check_ready(plan, settings)
        check_priors(settings.priors, plan)
        run = RunDirectory.claim(self.out, "demo")
        with run.emptied_on_error():
            copy_example(example, run.path / COPY_FOLDER)
        plan = Plan(load_study(run.path / COPY_FOLDER, self.changes))
        launch.begin(run, plan, settings)
        words = f"The demo's files are in {run.path / COPY_FOLDER}, to be edited."
        if not has_compiler:
            words = f"No C compiler was found, so the demo tunes a NumPy kernel. {words}"
        remark(words)
        return attend(run, self.mode, plan, words)

    def _settings(self) -> RunSettings:
        names_columns = self.time_column or self.objective or self.workload_column or self.column
        if self.from_path is None and (self.filter_text is not None or self.top or names_columns):
            raise click.UsageError(
                "--filter, --top and the options that name columns are for the results of --from, which is missing"
            )
        if self.from_path and self.strategy:
            raise click.UsageError("--from names the candidates, so there is no --strategy to choose")
        return RunSettings(
            changes=list(self.changes),
            compile_jobs=self.compile_jobs,
            strategy=self.strategy,
            budget=self.budget,
            seed=self.seed,
            priors=[str(prior.absolute()) for prior in self.priors],
            points=self._points(self.from_path) if self.from_path else None,
            compile_only=self.compile_only,
            cluster=self.cluster,
            trusted_network=self.trusted_network,
        )

    def _points(self, path: Path) -> list[ListedPoint]:
        from tuitune.analysis.leaders import leaders
        from tuitune.query import filters
        from tuitune.sources.opening import read_table

        reading = options.read_options(self.time_column, self.objective, self.workload_column, self.column)
        table = read_table(path, reading)
        if self.top and table.facts.about.unranked:
            raise InputError(f"{path} has no best for --top to take. {table.facts.about.unranked}")
        matches = filters.select(table, self.filter_text)
        if not (rows := leaders(table, matches, self.top) if self.top else matches.tolist()):
            raise InputError(f"{path} has no {'sound ' if self.top else ''}candidate that --from could take")
        return [ListedPoint(table.params_of(row), table.workloads[table.workload[row]]) for row in rows]
