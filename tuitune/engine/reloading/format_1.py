"""Resuming a run of format 1, whose results do not say what they were made from."""

import numpy as np

from tuitune.engine.inputs.revision import LIMITS, Revision, chosen_options
from tuitune.engine.inputs.tracker import InputTracker, without_provenance
from tuitune.engine.recorder import Recorder
from tuitune.model.candidate import FAILED, Status
from tuitune.model.events import Queued
from tuitune.model.notices import Topic
from tuitune.store import format_1
from tuitune.store.hashing import hash_of

_WITHDRAWN_TOPICS = Topic("edited"), Topic("finalized before")


def judge_old_results(recorder: Recorder, inputs: InputTracker, revision: Revision) -> None:
    """Before a revision is recorded. A command's results count as they are, and those of our old timer are stale."""
    table, plan = recorder.table, revision.plan
    today = table.facts.provenance
    if (settings := today.settings.get(format_1.SETTINGS)) is not None:
        for topic in _WITHDRAWN_TOPICS:
            recorder.notice(topic)
        if not plan.backend.external:
            inputs.outdate_unknown(["tuitune's way of measuring"])
        elif settings != _old_digest(revision):
            inputs.outdate_unknown([revision.study_name])
        else:
            inputs.outdate_unknown([name for name in plan.files() if name not in today.files])
    again = np.zeros(table.size, np.bool_)
    if today.settings.get(LIMITS, today.settings.get(format_1.LIMITS)) != revision.settings[LIMITS]:
        again |= table.having(FAILED - {Status.WRONG})
    if plan.needs_time and table.facts.about.objective != plan.study.select.objective:
        again |= table.having([Status.OK]) & np.isnan(table.column("time_s"))
    if rows := np.flatnonzero(again & without_provenance(table)).tolist():
        recorder.record(Queued(rows, forced=True))


def _old_digest(revision: Revision) -> str:
    study, recipe = revision.plan.study, revision.recipe
    # Format 1 had no `cache`, and its `reset` was false unless it was set.
    sampling = {key: recipe.sampling[key] for key in ("warmup", "iterations", "sample_time_s")}
    sampling["reset"] = study.benchmark.reset is True
    how = (study.backend, sampling, recipe.rtol, recipe.atol, recipe.device_env, recipe.harness)
    lanes = [(lane.python, lane.env) for lane in (study.compile, study.benchmark)]
    return hash_of(how, lanes, chosen_options(revision.plan.backend.options))
