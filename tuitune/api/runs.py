"""The `Run` object: reading a run's results from Python, and stopping, resuming or re-running it."""

import asyncio
import html
import io
import math
import time
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from tuitune.analysis import comparison, leaders
from tuitune.analysis.cautions import cautions_of
from tuitune.analysis.comparison import Comparison
from tuitune.analysis.dispatch.compromise import Compromise, compromise
from tuitune.api.frames import frame_of
from tuitune.api.options import require_integer
from tuitune.engine import launch
from tuitune.engine.inputs.edited import edit_warnings
from tuitune.formats.reader import ReadOptions
from tuitune.model import commands, conclusions
from tuitune.model.candidate import Candidate, Params, RunState, workload_key
from tuitune.model.errors import InputError, RunError
from tuitune.model.imported import Role, roles_of
from tuitune.model.text import format_point
from tuitune.model.verdict import Verdict
from tuitune.query import filters
from tuitune.report.best import why_no_best
from tuitune.report.dispatch.dispatch import Dispatch, dispatch_of
from tuitune.report.exporting import write_export
from tuitune.report.summary import summary_lines
from tuitune.sources.opening import open_source
from tuitune.sources.source import Source
from tuitune.store.run_directory import RunDirectory
from tuitune.study.document import as_plain

if TYPE_CHECKING:
    import pandas as pd

_POLL_S = 0.05


class Run:
    """A run made by tuitune or by another tool, as it was when it was last read."""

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
        """One verdict for each workload."""
        return conclusions.current_verdicts(self._source.table)

    def best(self, /, **workload: object) -> Params:
        """The chosen parameters. Raises RunError where `tuitune best` would print none.

        Issues a warning if the study was edited after the run.
        """
        table = self.refresh()._source.table
        if refusal := why_no_best(self.path, table):
            raise RunError(refusal)
        wanted = workload_key(msgspec.to_builtins(workload, enc_hook=as_plain))
        if len(found := [each for each in self.verdicts() if wanted <= workload_key(each.workload)]) != 1:
            example = "".join(f", such as {format_point(each.workload)}" for each in (found or self.verdicts())[:1])
            matching = f"{len(found):,} workloads" if found else "no workload"
            raise InputError(
                f"{self.path} has {matching}{' like that' * bool(workload)}. Name one by its keys{example}."
            )
        if (row := found[0].best) is None:
            raise RunError("\n".join([f"{self.path} has no best.", *summary_lines(table)[1:]]))
        for text in edit_warnings(self._source):
            warnings.warn(text, stacklevel=2)
        return table.params_of(row)

    def candidate(self, id: int) -> Candidate:
        if not 0 <= id < len(self._source.table):
            raise InputError(f"{self.path} has no candidate {id}")
        return self._source.table.candidate(id)

    def candidates(self, filter: str = "") -> list[Candidate]:
        return [self.candidate(row) for row in filters.select(self._source.table, filter).tolist()]

    def samples(self, id: int) -> list[float]:
        """The time of each sample of a candidate's latest attempt, in seconds."""
        return self._source.samples_of(self.candidate(id).id)

    def pareto(self, first: str, second: str, filter: str = "") -> list[Candidate]:
        """Each workload's Pareto front. A metric is `NAME`, `min:NAME` or `max:NAME`."""
        table = self._source.table
        metrics = [leaders.metric_with_direction(table, name) for name in (first, second)]
        return [
            self.candidate(row) for row in leaders.front_of(table, filters.select(table, filter), *metrics).tolist()
        ]

    def compromise(self) -> Compromise | None:
        """The single configuration whose worst slowdown over all workloads is smallest."""
        return compromise(self._source.table)

    def dispatch(self, keep: int, weight: str | None = None, filter: str = "", *, so_far: bool = False) -> Dispatch:
        """At most `keep` configurations, and a rule that chooses among them. The options are `tuitune dispatch`'s."""
        require_integer("keep", keep, 1)
        dispatch = dispatch_of(self._source.table, keep, weight, filter, so_far=so_far, with_curve=True)
        dispatch.warnings += edit_warnings(self._source) + cautions_of(self._source.table)
        return dispatch

    def to_frame(self, filter: str = "") -> "pd.DataFrame":
        """A pandas frame with one row for each candidate, indexed by id."""
        return frame_of(self._source.table, filters.select(self._source.table, filter))

    def export(self, format: str = "json", filter: str = "") -> str:
        table, out = self._source.table, io.StringIO()
        write_export(table, filters.select(table, filter), format, out, self._source.samples_of)
        return out.getvalue()

    def stop(self) -> "Run":
        """Stops the run, and returns once its runner has exited."""
        launch.stop(RunDirectory.open(self.path))
        return self.refresh()

    def rerun(self, filter: str = "failed", timeout_s: float | None = None, only: bool = False) -> "Run":
        """Starts to re-run the rows that match, and returns at once. Call `wait` to wait for the results.

        With `only`, the other rows that an edit made stale are not re-run.
        """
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
        """Starts to continue or extend the run, and returns at once. Call `wait` to wait for the results."""
        directory = RunDirectory.open(self.path)
        require_integer("budget", budget, 1)
        require_integer("fill", fill, 1)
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
        """Waits until the runner has exited. Raises RunError if the run itself failed."""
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


def compare(old: Run | str | Path, new: Run | str | Path) -> Comparison:
    runs = [each if isinstance(each, Run) else open_run(each) for each in (old, new)]
    return comparison.compare(runs[0]._source.table, runs[1]._source.table)
