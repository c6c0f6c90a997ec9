"""Running `select.finalize` for each workload's best."""

from tuitune.engine.local.cores import usable_cores
from tuitune.engine.slots.lanes import Urgency
from tuitune.engine.sweep.dispatcher import Dispatcher
from tuitune.model.candidate import Failure, Purpose, Status
from tuitune.model.conclusions import verdicts
from tuitune.model.events import Finalized
from tuitune.store.hashing import hash_of
from tuitune.study.shell import PATH_PLACEHOLDERS, CommandTemplate
from tuitune.workers.finalize import run_finalize
from tuitune.workers.jobs import Task


async def finalize(dispatcher: Dispatcher) -> None:
    """Runs `select.finalize` for each `best` that it has not been run for, here on the runner's host."""
    recorder, revision, table = dispatcher.recorder, dispatcher.revision, dispatcher.recorder.table
    problem = superseded = ""
    for verdict in verdicts(table):
        if (command := revision.plan.study.select.finalize) is None or (row := verdict.best) is None:
            continue
        # An edit can leave the same row the best with another binary, which is a new best.
        key = hash_of(command, int(table.key[row]) or (revision.fingerprint.settings, revision.fingerprint.files))
        if (done := table.facts.finalized.get(row)) and done.key == key and done.error is None:
            last = [each for each in table.facts.finalized if table.workload[each] == table.workload[row]][-1]
            if last != row:
                superseded = f"#{row} is the best again, and is not finalized twice. The last to be was #{last}."
            continue
        job = revision.job(Task.SHELL, row, purpose=Purpose.FINALIZE)
        if (result := await dispatcher.build(row, Urgency.ASKED, Purpose.FINALIZE)).status is Status.OK:
            directory = recorder.run.candidates.resolve() / job.folder
            paths = directory / job.recipe.artifact_name, job.recipe.study_dir, table.devices[row] or ""
            values = {**job.workload, **job.params, **dict(zip(PATH_PLACEHOLDERS, paths, strict=True))}
            filled = CommandTemplate(command, values, "'select.finalize' =").expand(values)
            result = await run_finalize(filled, job, directory, usable_cores())
        error = None if result.status is Status.OK else Failure("finalize", result.summary, result.trace)
        recorder.record(Finalized(row, key, error))
        if error:
            problem = f"finalize failed for #{row}: {error.summary}. Mend it, and resume the run."
    recorder.notice("finalize", problem)
    recorder.notice("finalized before", superseded)
