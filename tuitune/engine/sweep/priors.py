"""What guides a workload's search besides its own results: `--prior`, and the study's other workloads."""

import asyncio
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tuitune.engine.inputs.revision import Revision
from tuitune.engine.recorder import Recorder
from tuitune.model import notices
from tuitune.model.errors import InputError
from tuitune.model.table import Table
from tuitune.model.text import one_line
from tuitune.search.prior import Prior, concluded, losses_of, prior_from, workload_distance
from tuitune.study.plan import Plan
from tuitune.study.space.points import Space

MAX_PRIORS = 8
# How many of the study's other workloads are searched for the most similar one.
MAX_OTHERS = 256
# A workload with fewer results than this is used as a prior only if no other has enough.
ENOUGH_RESULTS = 8


class Priors:
    def __init__(self, recorder: Recorder, revision: Revision, paths: list[str]) -> None:
        self._recorder = recorder
        self._revision = revision
        self._paths = paths
        self._places = {workload: place for place, workload in enumerate(revision.indices)}
        self._tables: list[Table] | None = None

    async def priors_for(self, workload: int, space: Space) -> list[Prior]:
        plan, tables = self._revision.plan, await self._read()
        priors = [await asyncio.to_thread(nearest_prior, table, plan, space) for table in tables]
        indices = self._revision.indices
        # Prefer the workloads just before this one: they already have results, and are often the most similar.
        end = max(self._places[workload], MAX_OTHERS)
        if others := [index for index in indices[end - MAX_OTHERS : end + 1] if index != workload]:
            # Not in a thread, since the dispatcher is writing this table.
            priors.append(nearest_prior(self._recorder.table, plan, space, others))
        return [prior for prior in priors if prior]

    async def _read(self) -> list[Table]:
        if self._tables is None:
            tables, problem = [], ""
            for path in self._paths:
                try:
                    tables.append(await asyncio.to_thread(read_prior, path, self._revision.plan))
                except InputError as error:
                    # The prior was valid when the run began. A run that has been moved since must still resume.
                    problem = f"The search goes on without a prior. {error}"
            self._tables = tables
            self._recorder.notice(notices.PRIOR, problem)
        return self._tables


def read_prior(path: str, plan: Plan) -> Table:
    """Reads the results of a `--prior`. Raises InputError if they cannot guide this study."""
    # Imported late, since the readers are slow to import and few runs have a prior.
    from tuitune.sources.opening import read_table

    try:
        table = read_table(Path(path))
    except InputError as error:
        raise InputError(f"--prior: {error}") from None
    if not (table.ranked() & concluded(table)).any():
        raise InputError(f"--prior: {path} has no valid result")
    if nearest_prior(table, plan, plan.spaces[0]) is None:
        theirs, ours = (one_line(", ".join(names)) or "none" for names in (table.params, plan.parameters))
        raise InputError(
            f"--prior: {path} tells no two of the study's points apart. It needs results that differ, at "
            f"different values of a parameter that both have. It has: {theirs}. The study has: {ours}."
        )
    return table


def check_priors(paths: list[str], plan: Plan) -> None:
    if len(paths) > MAX_PRIORS:
        raise InputError(f"--prior can be given at most {MAX_PRIORS} times")
    for path in paths:
        read_prior(path, plan)


def nearest_prior(table: Table, plan: Plan, space: Space, among: Iterable[int] | None = None) -> Prior | None:
    """Builds a prior from the workload in `table` that is most similar to the space's workload."""
    usable, workloads = concluded(table), table.column("workload")
    counts = np.bincount(workloads[usable], minlength=len(table.workloads))
    losses = losses_of(table, plan.objective)
    for index in sorted(
        (index for index in (range(len(counts)) if among is None else among) if counts[index]),
        key=lambda index: (
            counts[index] < ENOUGH_RESULTS,
            workload_distance(space.workload, table.workloads[index]),
            -counts[index],
        ),
    ):
        if prior := prior_from(table, np.flatnonzero(usable & (workloads == index)), losses, space):
            return prior
    return None
