"""Finding which candidate caused a wrong answer, when several have run in one process."""

from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace

from tuitune.model.candidate import Status
from tuitune.store.hashing import hash_of
from tuitune.workers.jobs import Job, Result

# How many of a process's last jobs are replayed.
MAX_PREDECESSORS = 16
# A kernel with a race that fails half the time passes this many rounds once in 500 tries.
ROUNDS = 3


class Bench(Protocol):
    async def run_alone(self, job: Job, logged: bool) -> Result:
        """Runs the job in a new process."""

    async def run_next(self, job: Job) -> Result:
        """Runs the job in the last job's process, if that is still alive."""

    def had_company(self) -> bool:
        """Whether other jobs had run in the last job's process."""


class UnreportedWrongs:
    """Wrong answers that are in no result yet: from a replay, or from a job cancelled during `judge`."""

    def __init__(self) -> None:
        self._wrong: dict[str, Result] = {}

    def add(self, job: Job, wrong: Result) -> None:
        self._wrong[_identity(job)] = wrong

    def discard(self, job: Job) -> None:
        self._wrong.pop(_identity(job), None)

    def overrule(self, job: Job, result: Result) -> Result:
        """Returns an earlier wrong answer in place of `result`, if both came from the same files."""
        wrong = self._wrong.get(_identity(job)) if self._wrong and result.status is Status.OK else None
        return _right_on_another_try(wrong) if wrong and _same_files(wrong, result) else result


async def judge(
    job: Job, wrong: Result, predecessors: Sequence[Job], bench: Bench, unreported: UnreportedWrongs
) -> Result:
    """The wrong result stands, unless the job is right without the others and wrong after them, time after time."""

    def ended(result: Result, status: Status) -> bool:
        return result.status is status and _same_files(wrong, result)

    # State that the same candidate left behind is its own fault.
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
        # A kernel that reads uninitialised memory is wrong after any job, including its own.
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
    """Whether both results read the same files. After an edit, one says nothing about the other."""
    return all(first.read.get(name, digest) == digest for name, digest in second.read.items())


def _identity(job: Job) -> str:
    recipe = job.recipe
    return hash_of(job.params, job.workload, job.bundle, recipe.options, recipe.check_keys, recipe.benchmark.env)
