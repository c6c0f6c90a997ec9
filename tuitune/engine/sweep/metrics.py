"""A result's metrics: those that were reported, the samples' statistics, and those that the study derives."""

import statistics
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from tuitune.engine.jobs import Done
from tuitune.model import notices, samples
from tuitune.model.candidate import BUILT_IN_NAMES, Status
from tuitune.model.events import Ended
from tuitune.model.table import Table
from tuitune.study.derived import DerivedMetrics
from tuitune.study.plan import TIME_NAMES
from tuitune.workers.jobs import Result


class Metrics:
    def __init__(
        self,
        table: Table,
        derived: DerivedMetrics,
        result_of: Callable[[int], Ended],
        notice_once: Callable[[notices.Topic, str], None],
    ) -> None:
        self._table = table
        self._derived = derived
        self._result_of = result_of
        self._notice_once = notice_once

    def complete(self, event: Ended) -> Ended:
        """Recomputes the metrics that we calculate ourselves: the samples' statistics and the derived metrics."""
        table = self._table
        known = {**table.workloads[table.workload[event.id]], **table.params_of(event.id)}
        # Drop reported metrics whose names are taken. A command may print its own parameters, for example.
        taken = {*known, *BUILT_IN_NAMES, *self._derived.expressions, *samples.STATISTIC_NAMES}
        event.metrics = {name: value for name, value in event.metrics.items() if name not in taken}
        if event.status is Status.OK:
            event.metrics |= samples.summary(event.samples_s)
            time = {} if event.time_s is None else {"time_s": event.time_s}
            derived, problems = self._derived.compute({**known, **event.metrics, **time})
            event.metrics |= derived
            for name, problem in problems.items():
                self._notice_once(notices.METRIC.about(name), problem)
        event.metrics = samples.credible_metrics(event.metrics)
        return event

    def objective_of(self, row: int, measured: Result) -> float | None:
        """Returns the objective for a repeated measurement of a row, or None if that gave no value for it."""
        if self._table.reported_time[row] and not measured.reported_time:
            # The program reported its own time before but not now, and the wall-clock time is not comparable.
            measured = replace(measured, samples_s=[])
        time_s = statistics.median(measured.samples_s) if measured.samples_s else None
        if (objective := self._table.facts.about.objective) == "time_s":
            return time_s
        metrics = {**self._metrics_of_build(row), **measured.metrics}
        event = Ended(id=row, status=Status.OK, time_s=time_s, samples_s=measured.samples_s, metrics=metrics)
        return self.complete(event).metrics.get(objective)

    async def with_profile(self, row: int, measured: Done, profile: Callable[[], Awaitable[Done]]) -> Done:
        """Adds a new profile's metrics to a repeated measurement, if the objective needs them.

        Like a time, they vary from one measurement to the next. If the profile fails, its failure is returned instead.
        """
        if measured.result.status is Status.OK and self._needs_profile(row, measured.result):
            if (profiled := await profile()).result.status is not Status.OK:
                return profiled
            measured.result.metrics |= profiled.result.metrics
        return measured

    def _needs_profile(self, row: int, measured: Result) -> bool:
        table = self._table
        known = {*TIME_NAMES, *table.params, *table.workloads[table.workload[row]], *measured.metrics}
        needed = self._derived.inputs_of(table.facts.about.objective) - known
        return measured.can_profile and bool(needed) and not needed <= set(self._result_of(row).built_metrics)

    def _metrics_of_build(self, row: int) -> dict[str, float]:
        """Returns the metrics that a repeated measurement need not report.

        If any other one were carried over from the sweep, the finals would take its repeats for an exact value.
        """
        result, metrics = self._result_of(row), self._table.metrics_of(row)
        if result.made_from is None:
            # A result of format 1 does not record which metrics its build gave.
            return metrics
        return {name: metrics[name] for name in result.built_metrics if name in metrics}
