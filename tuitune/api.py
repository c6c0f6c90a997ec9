"""The Python API. Its names are also those of the `tuitune` package."""

import asyncio
import html
import io
import math
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import msgspec

from tuitune.analysis import comparison, leaders
from tuitune.analysis.best_change import BestChange
from tuitune.analysis.comparison import Change, Comparison
from tuitune.analysis.dispatch.compromise import Compromise, compromise
from tuitune.analysis.progress import why_unfinished
from tuitune.engine import launch
from tuitune.engine.called import create_run_of
from tuitune.formats.reader import ReadOptions
from tuitune.model import commands, conclusions
from tuitune.model.candidate import Candidate, Params, RunState, Status, workload_key
from tuitune.model.errors import FilterError, InputError, RunError, StudyError, TuituneError
from tuitune.model.imported import Role, roles_of
from tuitune.model.text import format_point, one_line
from tuitune.model.verdict import Verdict
from tuitune.query import filters
from tuitune.query.fields import fields_of
from tuitune.report.dispatch.dispatch import Dispatch, dispatch_of
from tuitune.report.exporting import write_export
from tuitune.report.live_progress import LiveProgress
from tuitune.report.summary import summary_lines
from tuitune.sources.opening import open_source
from tuitune.sources.source import Source
from tuitune.store.run_directory import RunDirectory, RunSettings
from tuitune.study.document import as_document, as_plain, load_study, study_from_dict
from tuitune.study.plan import Plan
from tuitune.study.schema import (
    MAX_COMPILE_JOBS,
    Benchmark,
    Check,
    Compile,
    Profile,
    Range,
    Roofline,
    Search,
    Select,
    Study,
    Tolerance,
)

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "Benchmark",
    "BestChange",
    "Candidate",
    "Change",
    "Check",
    "Comparison",
    "Compile",
    "Compromise",
    "Dispatch",
    "FilterError",
    "InputError",
    "Profile",
    "Range",
    "Roofline",
    "Run",
    "RunError",
    "Search",
    "Select",
    "Status",
    "Study",
    "StudyError",
    "Tolerance",
    "TuituneError",
    "Verdict",
    "compare",
    "load_study",
    "open_run",
    "run",
    "run_async",
    "start",
    "study_from_dict",
    "tune",
]

_POLL_S = 0.05
_PROGRESS_POLL_S = 0.2


class RunOptions(TypedDict, total=False):
    strategy: str | None
    budget: int | None
    seed: int | None
    priors: Sequence[str | Path] | Path
    compile_jobs: int | None
    compile_only: bool
    cluster: str | None
    trusted_network: bool


class Run:
    """A run of tuitune's or of another tool's, as it was when last read."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.path = source.path

    def __repr__(self) -> str:
        return f"<Run {self.name!r}, {self.state}, {len(self._source.table):,} candidates, at {self.path}>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """What a notebook shows."""
        text = "\n".join(summary_lines(self._source.table))
        return {"text/plain": text, "text/html": f"<pre>{html.escape(text)}</pre>"}

    @property
    def name(self) -> str:
        return self._source.table.facts.about.name

    @property
    def state(self) -> RunState:
        return self._source.table.facts.state

    @property
    def environment(self) -> dict[str, str]:
        return dict(self._source.table.facts.environment)

    @property
    def warnings(self) -> list[str]:
        return self._source.table.facts.warnings

    def refresh(self) -> "Run":
        self._source.refresh()
        return self

    def verdicts(self) -> list[Verdict]:
        """One for each workload."""
        return conclusions.current_verdicts(self._source.table)

    def best(self, /, **workload: object) -> Params:
        """The chosen parameters. Raises RunError where `tuitune best` would print none."""
        table = self.refresh()._source.table
        if unranked := table.facts.about.unranked:
            raise RunError(f"{self.path} has no best. {unranked}")
        if unfinished := why_unfinished(table):
            raise RunError(f"{self.path} has no best, since the run {unfinished}")
        wanted = workload_key(msgspec.to_builtins(workload, enc_hook=as_plain))
        if len(found := [each for each in self.verdicts() if wanted <= workload_key(each.workload)]) != 1:
            example = "".join(f", such as {format_point(each.workload)}" for each in (found or self.verdicts())[:1])
            matching = f"{len(found):,} workloads" if found else "no workload"
            raise InputError(
                f"{self.path} has {matching}{' like that' * bool(workload)}. Name one by its keys{example}."
            )
        if (row := found[0].best) is None:
            raise RunError("\n".join([f"{self.path} has no best.", *summary_lines(table)[1:]]))
        return table.params_of(row)

    def candidate(self, id: int) -> Candidate:
        if not 0 <= id < len(self._source.table):
            raise InputError(f"{self.path} has no candidate {id}")
        return self._source.table.candidate(id)

    def candidates(self, filter: str = "") -> list[Candidate]:
        return [self.candidate(row) for row in filters.select(self._source.table, filter).tolist()]

    def samples(self, id: int) -> list[float]:
        """The seconds of each sample of a candidate's latest attempt."""
        return self._source.samples_of(self.candidate(id).id)

    def pareto(self, first: str, second: str, filter: str = "") -> list[Candidate]:
        """Each workload's Pareto front. A metric is `NAME`, `min:NAME` or `max:NAME`."""
        table = self._source.table
        metrics = [leaders.metric_with_direction(table, name) for name in (first, second)]
        return [
            self.candidate(row) for row in leaders.front_of(table, filters.select(table, filter), *metrics).tolist()
        ]

    def compromise(self) -> Compromise | None:
        """The one configuration that loses least over all workloads."""
        return compromise(self._source.table)

    def dispatch(self, keep: int, weight: str | None = None, filter: str = "", *, so_far: bool = False) -> Dispatch:
        """At most `keep` configurations, and a rule that chooses among them. The options are `tuitune dispatch`'s."""
        _require_integer("keep", keep, 1)
        return dispatch_of(self._source.table, keep, weight, filter, so_far=so_far, with_curve=True)

    def to_frame(self, filter: str = "") -> "pd.DataFrame":
        """A row a candidate, indexed by id."""
        import numpy as np
        import pandas as pd

        table = self._source.table
        rows = filters.select(table, filter)
        summaries = np.array([*(error.summary for error in table.errors.values), None], object)
        columns = {"status": np.array([str(status) for status in Status], object)[table.status[rows]]}
        for name, field in fields_of(table).items():
            if name not in ("id", "status", "workload"):
                values = field.values()[rows]
                by_code = None if field.coded is None else np.fromiter([*field.coded.values, None], object)
                columns["time_s" if name == "time" else name] = values if by_code is None else by_code[values]
        columns |= {name: table.column(name)[rows] for name in ("stale", "cached", "checked", "baseline")}
        columns["error"] = summaries[table.errors.codes[rows]]
        frame = pd.DataFrame(columns, index=pd.Index(rows, name="id")).infer_objects()
        for name, field in fields_of(table).items():
            # pandas would make floats of integers where a row has none.
            known = field.coded.values if field.coded and name in frame and frame[name].hasnans else []
            if known and all(type(value) is int and abs(value) < 2**63 for value in known):
                frame[name] = pd.Series(columns[name], frame.index, "Int64")
        duplicate_of = pd.Series(table.duplicate_of[rows], frame.index, "Int64")
        return frame.assign(duplicate_of=duplicate_of.mask(duplicate_of < 0))

    def export(self, format: str = "json", filter: str = "") -> str:
        table, out = self._source.table, io.StringIO()
        write_export(table, filters.select(table, filter), format, out, self._source.samples_of)
        return out.getvalue()

    def stop(self) -> "Run":
        """Returns once the runner has gone."""
        launch.stop(RunDirectory.open(self.path))
        return self.refresh()

    def rerun(self, filter: str = "failed", timeout_s: float | None = None, only: bool = False) -> "Run":
        """Returns at once. `wait` waits for the new attempts. With `only`, other rows stay stale after an edit."""
        if timeout_s is not None and not 0 < timeout_s < math.inf:
            raise InputError(f"timeout_s must be a number of seconds above 0, not {timeout_s!r}")
        rows = filters.select(self.refresh()._source.table, filter).tolist()
        launch.steer(RunDirectory.open(self.path), commands.Rerun(rows, timeout_s, bool(only)))
        return self.refresh()

    def resume(
        self,
        budget: int | None = None,
        study: str | Path | None = None,
        cluster: str | None = None,
        *,
        trusted_network: bool = False,
        fill: int | None = None,
    ) -> "Run":
        """Returns at once, as `rerun` does."""
        directory = RunDirectory.open(self.path)
        _require_integer("budget", budget, 1)
        _require_integer("fill", fill, 1)
        launch.prepare_to_resume(
            directory,
            budget=budget,
            fill=fill,
            study=Path(study) if study else None,
            cluster=cluster,
            trusted_network=trusted_network,
        )
        launch.start_detached(directory)
        return self.refresh()

    def wait(self) -> "Run":
        """Until the runner has gone. Raises RunError if the run itself failed."""
        while self._is_at_work():
            time.sleep(_POLL_S)
        return self._ended()

    async def wait_async(self) -> "Run":
        while self._is_at_work():
            await asyncio.sleep(_POLL_S)
        return await asyncio.to_thread(self._ended)

    def _is_at_work(self) -> bool:
        return launch.is_at_work(RunDirectory(self.path))

    def _ended(self) -> "Run":
        if error := self.refresh()._source.table.facts.error:
            raise RunError(error)
        return self


def open_run(
    path: str | Path,
    time_column: str | None = None,
    *,
    objective: str | None = None,
    workload_columns: Sequence[str] = (),
    columns: Mapping[str, Role] | None = None,
) -> Run:
    """Opens one run, tuitune's or another tool's. The options are those of `tuitune show`."""
    named = (workload_columns,) if isinstance(workload_columns, str) else tuple(workload_columns)
    return Run(open_source(Path(path), ReadOptions(time_column, objective, named, roles_of(columns or {}))))


def start(
    study: Study | str | Path,
    out: str | Path | None = None,
    *,
    strategy: str | None = None,
    budget: int | None = None,
    seed: int | None = None,
    priors: Sequence[str | Path] | Path = (),
    compile_jobs: int | None = None,
    compile_only: bool = False,
    cluster: str | None = None,
    trusted_network: bool = False,
) -> Run:
    """Starts a run in a process of its own, and returns at once. The options are those of `tuitune run`."""
    settings = _settings(strategy, budget, seed, priors, compile_jobs, compile_only, cluster, trusted_network)
    directory = launch.create_run(Plan(_checked(study)), settings, None if out is None else Path(out))
    launch.start_detached(directory)
    return open_run(directory.path.absolute())


def _settings(
    strategy: str | None = None,
    budget: int | None = None,
    seed: int | None = None,
    priors: Sequence[str | Path] | Path = (),
    compile_jobs: int | None = None,
    compile_only: bool = False,
    cluster: str | None = None,
    trusted_network: bool = False,
) -> RunSettings:
    _require_integer("budget", budget, 1)
    _require_integer("compile_jobs", compile_jobs, 1, MAX_COMPILE_JOBS)
    _require_integer("seed", seed, 0)
    if isinstance(priors, str | Path):
        priors = [priors]
    settings = RunSettings(strategy=strategy, budget=budget, seed=seed, compile_jobs=compile_jobs)
    settings.cluster, settings.trusted_network = cluster, bool(trusted_network)
    settings.priors, settings.compile_only = [str(Path(prior).absolute()) for prior in priors], compile_only
    return settings


def tune(
    function: Callable[..., Any],
    arguments: Mapping[str, Any] | Callable[..., Mapping[str, Any]],
    space: Mapping[str, Any] | None = None,
    reference: Callable[..., Any] | None = None,
    check: Callable[..., Any] | Check | Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    **study_keys: Any,
) -> Run:
    """Tunes any callable, which gets the arguments and the parameters as keywords. It returns the finished run."""
    settings = _settings(**{key: study_keys.pop(key) for key in RunOptions.__optional_keys__ & study_keys.keys()})
    given = {"space": space, "reference": reference, "check": check, **study_keys}
    directory = create_run_of(function, arguments, given, settings, None if out is None else Path(out))
    launch.start_detached(directory)
    started, progress = open_run(directory.path.absolute()), LiveProgress()
    try:
        while started._is_at_work():
            progress.show(started.refresh()._source.table)
            time.sleep(_PROGRESS_POLL_S)
    except KeyboardInterrupt:
        started.stop()
        raise
    finally:
        table = started.refresh()._source.table
        closer = f"Look closer with: tuitune {shlex.quote(str(directory.path))}"
        progress.end([*summary_lines(table), "", *(f"warning: {one_line(each)}" for each in started.warnings), closer])
    return started._ended()


def run(study: Study | str | Path, out: str | Path | None = None, **options: Unpack[RunOptions]) -> Run:
    """`start`, and then waits for the end. It needs no event loop, so it works in a notebook too."""
    started = start(study, out, **options)
    try:
        return started.wait()
    except KeyboardInterrupt:
        started.stop()
        raise


async def run_async(study: Study | str | Path, out: str | Path | None = None, **options: Unpack[RunOptions]) -> Run:
    """As `run`. Cancelling it stops the run, which can be resumed."""
    starting = asyncio.ensure_future(asyncio.to_thread(start, study, out, **options))
    try:
        return await (await asyncio.shield(starting)).wait_async()
    except asyncio.CancelledError:
        await asyncio.to_thread((await starting).stop)
        raise


def compare(old: Run | str | Path, new: Run | str | Path) -> Comparison:
    runs = [each if isinstance(each, Run) else open_run(each) for each in (old, new)]
    return comparison.compare(runs[0]._source.table, runs[1]._source.table)


def _require_integer(name: str, value: object, least: int, most: int = 2**63 - 1) -> None:
    if value is not None and (type(value) is not int or not least <= value <= most):
        raise InputError(f"{name} must be an integer from {least} to {most:,}, not {value!r}")


def _checked(study: Study | str | Path) -> Study:
    if not isinstance(study, Study):
        return load_study(study)
    checked = study_from_dict(as_document(study), study.directory)
    # One that was loaded and then changed is no longer its file's.
    if study.file and Path(study.file).is_file() and as_document(load_study(study.file)) == as_document(checked):
        return load_study(study.file)
    return checked
