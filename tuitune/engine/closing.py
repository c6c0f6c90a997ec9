"""What follows the finals: warnings about the result, and `finalize`."""

import numpy as np

from tuitune.engine.cores import usable_cores
from tuitune.engine.dispatcher import Dispatcher
from tuitune.engine.lanes import Urgency
from tuitune.engine.ledger import Ledger
from tuitune.model import samples
from tuitune.model.candidate import Failure, Status
from tuitune.model.conclusions import rows_by_workload, verdicts
from tuitune.model.events import Finalized
from tuitune.model.text import format_time
from tuitune.store.hashing import hash_of
from tuitune.study.shell import PATH_PLACEHOLDERS, CommandTemplate
from tuitune.workers.finalize import run_finalize

# A call from Python costs a few hundred nanoseconds by itself.
TOO_SHORT_S = 2e-6
WARN_AT_OUTLIER_SHARE = 0.15
MIN_SAMPLES_FOR_OUTLIERS = 10


def warn_about_results(ledger: Ledger) -> None:
    table = ledger.table
    warnings = dict.fromkeys(("same binary", "too short", "outliers", "objective", "stale"), "")
    for rows in rows_by_workload(table):
        keys = table.key[rows][table.key[rows] != 0]
        if len(keys) > 1 and keys.min() == keys.max():
            warnings["same binary"] = (
                "Every candidate built the same binary: the parameters are not reaching the compiler. "
                "Check their names against the source, and that it does not define them itself."
            )
    if table.having([Status.OK]).any() and not np.isfinite(table.objective()).any():
        reported = ", ".join(name for name in table.metrics if name not in samples.STATISTIC_NAMES) or "none"
        warnings["objective"] = (
            f"No candidate reported {table.facts.about.objective}. Set 'select.objective'; the metrics are: {reported}."
        )
    for verdict in verdicts(table):
        if verdict.best is None or not (samples_s := (best := ledger.result_of(verdict.best)).samples_s):
            continue
        if best.time_s is not None and best.time_s < TOO_SHORT_S:
            warnings["too short"] = (
                f"#{best.id} takes {format_time(best.time_s)}, which is too short to time well: much of it is the "
                "call itself. Use a larger workload, or loop inside the kernel."
            )
        if (
            len(samples_s) >= MIN_SAMPLES_FOR_OUTLIERS
            and (share := samples.outlier_share(samples_s)) > WARN_AT_OUTLIER_SHARE
        ):
            warnings["outliers"] = (
                f"{share:.0%} of #{best.id}'s samples are outliers, over {samples.OUTLIER_FACTOR} times the median. "
                "Stop other work on its device, or raise 'benchmark.warmup'."
            )
    for topic, text in warnings.items():
        ledger.notice(topic, text)


async def finalize(dispatcher: Dispatcher) -> None:
    """Runs `select.finalize` for each `best` that it has not been run for, here on the runner's host."""
    ledger, revision, table = dispatcher.ledger, dispatcher.revision, dispatcher.ledger.table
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
        job = revision.job("shell", row, purpose="finalize")
        if (result := await dispatcher.build(row, Urgency.ASKED, "finalize")).status is Status.OK:
            directory = ledger.run.candidates.resolve() / job.folder
            paths = directory / job.recipe.artifact_name, job.recipe.study_dir, table.devices[row] or ""
            values = {**job.workload, **job.params, **dict(zip(PATH_PLACEHOLDERS, paths, strict=True))}
            filled = CommandTemplate(command, values, "'select.finalize' =").expand(values)
            result = await run_finalize(filled, job, directory, usable_cores())
        error = None if result.status is Status.OK else Failure("finalize", result.summary, result.trace)
        ledger.record(Finalized(row, key, error))
        if error:
            problem = f"finalize failed for #{row}: {error.summary}. Mend it, and resume the run."
    ledger.notice("finalize", problem)
    ledger.notice("finalized before", superseded)
