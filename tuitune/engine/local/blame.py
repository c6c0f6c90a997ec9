"""Whose fault a wrong answer is, when other candidates had run in the same process before it."""

from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace

from tuitune.model.candidate import Status
from tuitune.store.hashing import hash_of
from tuitune.workers.jobs import Job, Result

# How many of a process's last jobs are replayed.
MAX_PREDECESSORS = 16
# A race that is lost one time in two gets through these once in 500 times.
ROUNDS = 3


class Bench(Protocol):
    async def run_alone(self, job: Job, logged: bool) -> Result:
        """In a process where nothing has run."""

    async def run_next(self, job: Job) -> Result:
        """In the last job's process, if that is still there."""

    def had_company(self) -> bool:
        """Whether the last job found its process used."""


class UnreportedWrongs:
    """Wrong answers that no result has told of: given in a replay, or by a job that was cancelled while on trial."""

    def __init__(self) -> None:
        self._wrong: dict[str, Result] = {}

    def add(self, job: Job, wrong: Result) -> None:
        self._wrong[_identity(job)] = wrong

    def discard(self, job: Job) -> None:
        self._wrong.pop(_identity(job), None)

    def overrule(self, job: Job, result: Result) -> Result:
        """The earlier wrong answer, in place of a right one from the same files."""
        wrong = self._wrong.get(_identity(job)) if self._wrong and result.status is Status.OK else None
        return _right_on_another_try(wrong) if wrong and _same_files(wrong, result) else result


async def judge(
    job: Job, wrong: Result, predecessors: Sequence[Job], bench: Bench, unreported: UnreportedWrongs
) -> Result:
    """The wrong result stands, unless the job is right without the others and wrong after them, time after time."""

    def ended(result: Result, status: Status) -> bool:
        return result.status is status and _same_files(wrong, result)

    # What its own earlier calls left behind is its own fault.
    others = [each for each in predecessors if each.params != job.params]

    async def is_wrong_after_others() -> bool:
        for place, other in enumerate(others):
            replayed = await (bench.run_next(other) if place else bench.run_alone(other, logged=False))
            if replayed.status is Status.WRONG:
                unreported.add(other, replayed)
                return False
        return ended(await bench.run_next(job), Status.WRONG) and bench.had_company()

    if not ended(await bench.run_alone(job, logged=False), Status.OK):
        return wrong
    for done in range(1, ROUNDS + 1):
        # One that reads memory which it never set is wrong after any job, its own included.
        if not (others and ended(await bench.run_next(job), Status.OK) and await is_wrong_after_others()):
            break
        if not ended(right := await bench.run_alone(job, logged=done == ROUNDS), Status.OK):
            break
        if done == ROUNDS:
            return right
    return _right_on_another_try(wrong)


def _right_on_another_try(wrong: Result) -> Result:
    return replace(wrong, summary=f"Wrong once, though right on another try: {wrong.summary}")


def _same_files(first: Result, second: Result) -> bool:
    """After an edit it is another candidate, and shows nothing of this one."""
    return all(first.read.get(name, digest) == digest for name, digest in second.read.items())


def _identity(job: Job) -> str:
    recipe = job.recipe
    return hash_of(job.params, job.workload, job.bundle, recipe.options, recipe.check_keys, recipe.benchmark.env)
