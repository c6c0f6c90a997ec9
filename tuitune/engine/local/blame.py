"""Whose fault a wrong answer is, when other candidates had run in the same process before it."""

from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace

from tuitune.model.candidate import Status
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


async def judge(job: Job, wrong: Result, predecessors: Sequence[Job], bench: Bench) -> Result:
    """The wrong result stands, unless the job is right without the others and wrong after them, time after time."""

    def ended(result: Result, status: Status) -> bool:
        # After an edit it is another candidate, and shows nothing of this one.
        same_files = all(wrong.read.get(name, digest) == digest for name, digest in result.read.items())
        return result.status is status and same_files

    # What its own earlier calls left behind is its own fault.
    others = [each for each in predecessors if each.params != job.params]

    async def is_wrong_after_others() -> bool:
        for place, other in enumerate(others):
            replayed = await (bench.run_next(other) if place else bench.run_alone(other, logged=False))
            if replayed.status is Status.WRONG:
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
    return replace(wrong, summary=f"Wrong once, though right on another try: {wrong.summary}")
