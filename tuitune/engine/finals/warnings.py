"""Warnings about a run's result."""

import functools
import itertools
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from tuitune.analysis.needless_builds import how_to_build_once, needless_names
from tuitune.analysis.space_hints import on_an_edge, without_effect
from tuitune.engine.recorder import Recorder
from tuitune.engine.sweep.drift import DRIFT_ADVICE
from tuitune.model import notices, samples
from tuitune.model.candidate import UNDER_WAY, Status, Value
from tuitune.model.conclusions import retired_rows, rows_by_workload, verdicts
from tuitune.model.table import Table
from tuitune.model.text import format_objective, format_point, format_time

WARN_AT_OUTLIER_SHARE = 0.15
MIN_SAMPLES_FOR_OUTLIERS = 10
MAX_EDGES_SAID = 6


def warn_about_results(recorder: Recorder, parameters: Mapping[str, Sequence[Value]]) -> None:
    table = recorder.table
    warnings = dict.fromkeys((notices.SAME_BINARY, notices.TOO_SHORT, notices.OUTLIERS, notices.OBJECTIVE), "")
    for rows in rows_by_workload(table):
        keys = table.key[rows][table.key[rows] != 0]
        if len(keys) > 1 and keys.min() == keys.max():
            warnings[notices.SAME_BINARY] = (
                "Every candidate built the same binary: the parameters are not reaching the compiler. "
                "Check their names against the source, and that it does not define them itself."
            )
    if table.having([Status.OK]).any() and not np.isfinite(table.objective()).any():
        reported = ", ".join(name for name in table.metrics if name not in samples.STATISTIC_NAMES) or "none"
        warnings[notices.OBJECTIVE] = (
            f"No candidate reported {table.facts.about.objective}. Set 'select.objective'; the metrics are: {reported}."
        )
    for verdict in verdicts(table):
        if verdict.best is None or not (samples_s := (best := recorder.result_of(verdict.best)).samples_s):
            continue
        if best.time_s is not None and best.too_short:
            warnings[notices.TOO_SHORT] = (
                f"#{best.id} takes {format_time(best.time_s)}, which is too short to time well: much of it is the "
                "call itself. Use a larger workload, or loop inside the kernel."
            )
        if (
            len(samples_s) >= MIN_SAMPLES_FOR_OUTLIERS
            and (share := samples.outlier_share(samples_s)) > WARN_AT_OUTLIER_SHARE
        ):
            warnings[notices.OUTLIERS] = (
                f"{share:.0%} of #{best.id}'s samples are outliers, over {samples.OUTLIER_FACTOR} times the median. "
                "Stop other work on its device, or raise 'benchmark.warmup'."
            )
    idle = without_effect(table)
    warnings[notices.NO_EFFECT] = "" if warnings[notices.SAME_BINARY] else _no_effect(idle)
    warnings[notices.BUILD_ONCE] = "" if warnings[notices.SAME_BINARY] else _build_once(recorder, idle)
    warnings[notices.EDGE], warnings[notices.FINALS_DRIFT] = _edges(table, parameters), _drift_in_finals(table)
    for topic, text in warnings.items():
        recorder.notice(topic, text)


def _build_once(recorder: Recorder, idle: list[str]) -> str:
    table, without = recorder.table, recorder.table.facts.about.without
    if not table.column("key").any():
        return ""

    @functools.cache
    def binary_of(row: int) -> Hashable:
        result = recorder.result_of(row)
        # Files that a build wrote outside its folder are not hashed, so such a build counts as unique.
        return row if result.built_outside else result.bundle

    ended = ~table.having({*UNDER_WAY, Status.CANCELLED}) & ~table.column("stale") & ~retired_rows(table)
    if not (names := needless_names(table, np.flatnonzero(ended), binary_of, [*idle, *without])):
        return ""
    return f"Every value of {', '.join(names)} built the same binaries. {how_to_build_once(names, without)}"


def _no_effect(names: list[str]) -> str:
    if not names:
        return ""
    return (
        f"{', '.join(names)} had no effect on any binary: every value built the same one. "
        "Check the name against the source, or take it out of the space."
    )


def _edges(table: Table, parameters: Mapping[str, Sequence[Value]]) -> str:
    found = (
        format_point({name: value}) + (f" for {format_point(verdict.workload)}" if len(table.workloads) > 1 else "")
        for verdict in verdicts(table)
        for name, value in on_an_edge(table, verdict, parameters).items()
    )
    if not (edges := list(itertools.islice(found, MAX_EDGES_SAID + 1))):
        return ""
    listed = ", ".join(edges[:MAX_EDGES_SAID]) + (", and more" if len(edges) > MAX_EDGES_SAID else "")
    return f"The best is on the edge of its range: {listed}. A value beyond it may be better still."


def _drift_in_finals(table: Table) -> str:
    facts = table.facts
    for workload, outcome in facts.outcomes.items():
        if outcome.drift and workload not in facts.reopened:
            before, after = (format_objective(facts.about.objective, value) for value in outcome.drift)
            where = f" of {format_point(table.workloads[workload])}" if len(table.workloads) > 1 else ""
            return (
                f"The finals{where} drifted: the leader went from {before} to {after}, and the others with it. "
                f"They are compared within rounds, but the best's own value is rough. {DRIFT_ADVICE}"
            )
    return ""
