"""Running `select.finalize` for each workload's best."""

from msgspec.structs import replace

from tuitune.engine.finals.binaries import Binaries
from tuitune.engine.jobs import Jobs
from tuitune.engine.recorder import Recorder
from tuitune.engine.slots.lanes import Lane
from tuitune.engine.slots.slot import Pool
from tuitune.model import notices
from tuitune.model.candidate import Failure, Purpose, Status
from tuitune.model.conclusions import verdicts
from tuitune.model.events import Finalized
from tuitune.model.table import Table
from tuitune.store.hashing import hash_of
from tuitune.study.shell import PATH_PLACEHOLDERS, CommandTemplate
from tuitune.workers.jobs import Task


async def finalize(
    command: str | None, recorder: Recorder, jobs: Jobs, binaries: Binaries, pool: Pool, lane: Lane
) -> bool:
    """Runs the command for each best, unless it has already run for it.

    Returns False if a best was skipped because its binary is lost.
    """
    table, problem, is_complete = recorder.table, "", True
    for verdict in verdicts(table):
        if command is None or (row := verdict.best) is None:
            continue
        key = _key(table, command, row)
        if table.facts.finalized.get(int(table.workload[row])) == Finalized(row, key):
            continue
        await lane.wait_while_paused()
        if not await binaries.are_there([row], Purpose.FINALIZE):
            is_complete = False
            continue
        job = jobs.describe(Task.SHELL, row, jobs.binary_of(row), Purpose.FINALIZE)
        artifact = recorder.run.candidates.resolve() / job.folder / job.recipe.artifact_name
        paths = dict(zip(PATH_PLACEHOLDERS, (artifact, job.recipe.study_dir, table.devices[row] or ""), strict=True))
        values = {**job.workload, **job.params, **paths}
        filled = CommandTemplate(command, values, "'select.finalize' =").expand(values)
        recorder.record(Finalized(row, ""))
        result = await pool.finalize(replace(job, command=filled))
        error = None if result.status is Status.OK else Failure("finalize", result.summary, result.trace)
        recorder.record(Finalized(row, key, error))
        if error:
            problem = f"finalize failed for #{row}: {error.summary}. Mend it, and resume the run."
    recorder.notice(notices.FINALIZE, problem)
    return is_complete


def _key(table: Table, command: str, row: int) -> str:
    """Identifies what `finalize` ran for. After an edit, the same row with a new binary or script is a new best."""
    binary = int(table.key[row])
    if (made_from := table.made_from[row]) is None:
        return hash_of(command, binary)
    return hash_of(command, binary or made_from.build, made_from.measure)
