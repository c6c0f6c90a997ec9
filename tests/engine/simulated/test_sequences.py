"""The engine under random sequences of what a user can do, and under faults that those must expose."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.engine.simulated import virtual_time
from tests.engine.simulated.sequences import User
from tests.engine.simulated.world import Pool, Slot
from tuitune.engine.finals.binaries import Binaries
from tuitune.engine.runner import Runner
from tuitune.engine.slots.lanes import Lane, Urgency
from tuitune.engine.sweep.results import Results
from tuitune.engine.sweep.scope import Scope
from tuitune.model.candidate import Purpose, Status
from tuitune.workers.jobs import Result, Task

SEQUENCES = 500
BATCHES = 5


@pytest.fixture
def folder(tmp_path):
    """In memory where there is such a folder, which spares each sequence the disk's waits."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else tmp_path) as made:
        yield Path(made)


def play(folder, seeds):
    async def one(seed):
        await User(folder / str(seed), seed).go()

    for seed in seeds:
        try:
            virtual_time.run(one(seed))
        except BaseException as error:
            error.add_note(f"With the seed {seed}")
            raise
        shutil.rmtree(folder / str(seed))


@pytest.mark.parametrize("batch", range(BATCHES))
def test_no_order_of_edits_and_commands_breaks_an_invariant(folder, batch):
    play(folder, range(batch, SEQUENCES, BATCHES))


def results_are_dated_by_the_last_reload(patch):
    """An edit that is undone before the next look then goes unnoticed."""
    run = Lane.run

    async def without_proof(self, job, *arguments):
        result, slot = await run(self, job, *arguments)
        result.read = {name: job.recipe.files.get(name, digest) for name, digest in result.read.items()}
        return result, slot

    patch.setattr(Lane, "run", without_proof)


def finalize_builds_the_source_as_it_now_is(patch):
    async def build_again(self, rows, purpose):
        for row in rows if purpose is Purpose.FINALIZE else ():
            job = self._jobs.describe(Task.BUILD, row, self._jobs.binary_of(row), purpose)
            await self._jobs._compile.run(job, Urgency.ASKED)
        return True

    patch.setattr(Binaries, "are_there", build_again)


def an_earlier_best_is_not_finalized_again(patch):
    finalize, done = Pool.finalize, set()

    async def once(self, job):
        key = self._world.seed, job.id, job.bundle, self._world.versions["bench"]
        result = Result(status=Status.OK) if key in done else await finalize(self, job)
        done.add(key)
        return result

    patch.setattr(Pool, "finalize", once)


def the_study_is_read_again_only_for_a_command(patch):
    async def only_files(self):
        async with self._reloading:
            is_outdated = self._present.is_outdated(self._scope)
            if reload := await self._reloader.if_files_changed(self._present.revision, is_outdated):
                self._commit(reload)
            return reload is not None

    patch.setattr(Runner, "_take_edits", only_files)


def a_wrong_answer_is_forgotten(patch):
    patch.setattr(Results, "_wrong_before", lambda *_, **__: None)


def another_toolchain_changes_nothing(patch):
    run = Slot.run

    async def unnamed(self, job):
        return replace(await run(self, job), toolchain="")

    patch.setattr(Slot, "run", unnamed)


def a_rerun_during_the_finals_is_dropped(patch):
    add_work = Runner._add_work

    async def only_in_the_sweep(self, add, only):
        if self._work is None or self._present.is_sweeping:
            await add_work(self, add, only)

    patch.setattr(Runner, "_add_work", only_in_the_sweep)


def a_rerun_of_some_rows_takes_up_the_sweep_too(patch):
    init = Runner.__init__
    patch.setattr(Runner, "__init__", lambda *arguments: init(*arguments[:-1], Scope.SWEEP))


@pytest.mark.parametrize(
    ("fault", "first_seed", "invariant"),
    [
        (results_are_dated_by_the_last_reload, 457, "stale row ranks|two versions"),
        (finalize_builds_the_source_as_it_now_is, 0, "what was finalized"),
        (an_earlier_best_is_not_finalized_again, 154, "what was finalized last is not the best"),
        (the_study_is_read_again_only_for_a_command, 11, "stale row ranks|has no row"),
        (a_wrong_answer_is_forgotten, 28, "the best was once wrong"),
        (another_toolchain_changes_nothing, 55, "stale row ranks|two versions"),
        (a_rerun_during_the_finals_is_dropped, 6, "a re-run was lost"),
        (a_rerun_of_some_rows_takes_up_the_sweep_too, 48, "a row that was not asked for was tried"),
    ],
)
def test_the_sequences_expose_a_fault_that_is_put_back(folder, monkeypatch, fault, first_seed, invariant):
    """`first_seed` only saves time: it is the one that exposed the fault when this was last run."""
    fault(monkeypatch)
    for seed in [*range(first_seed, SEQUENCES), *range(first_seed)]:
        try:
            play(folder, [seed])
        except AssertionError as error:
            # A fault can break another invariant first.
            if re.search(invariant, str(error)):
                return
    pytest.fail("no sequence exposed it")
