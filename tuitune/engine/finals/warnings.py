"""Warnings about a run's result."""

import numpy as np

from tuitune.engine.recorder import Recorder
from tuitune.model import notices, samples
from tuitune.model.candidate import Status
from tuitune.model.conclusions import rows_by_workload, verdicts
from tuitune.model.text import format_time

# A call from Python costs a few hundred nanoseconds by itself.
TOO_SHORT_S = 2e-6
WARN_AT_OUTLIER_SHARE = 0.15
MIN_SAMPLES_FOR_OUTLIERS = 10


def warn_about_results(recorder: Recorder) -> None:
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
        if best.time_s is not None and best.time_s < TOO_SHORT_S:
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
    for topic, text in warnings.items():
        recorder.notice(topic, text)
