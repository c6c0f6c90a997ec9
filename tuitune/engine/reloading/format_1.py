"""Resuming a run of format 1, whose results do not record their inputs."""

import os
import re

import numpy as np

from tuitune.engine.inputs.revision import LIMITS, Revision, chosen_options
from tuitune.engine.inputs.tracker import InputTracker, is_source, saved_since, without_provenance
from tuitune.engine.recorder import Recorder
from tuitune.model.candidate import FAILED, UNDER_WAY, Status
from tuitune.model.events import Queued
from tuitune.model.notices import Topic
from tuitune.store import format_1
from tuitune.store.hashing import hash_of, hash_source

_NAMED = re.compile(r"\{study_dir\}/+(\.*\w[^\s;&|<>()]*|\.\./[^\s;&|<>()]+)")
_REDIRECTION = re.compile(r">\s*\S+")
_WITHDRAWN_TOPICS = Topic("edited"), Topic("finalized before")


def judge_old_results(recorder: Recorder, inputs: InputTracker, revision: Revision) -> None:
    """Decides which format 1 results still count.

    It is called before a revision is recorded. Results that an external command timed are kept, and those from
    tuitune's old timer become stale.
    """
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
        _follow_named_files(recorder, inputs, revision)
    again = np.zeros(table.size, np.bool_)
    if today.settings.get(LIMITS, today.settings.get(format_1.LIMITS)) != revision.settings[LIMITS]:
        again |= table.having(FAILED - {Status.WRONG})
    if plan.needs_time and table.facts.about.objective != plan.study.select.objective:
        again |= table.having([Status.OK]) & np.isnan(table.column("time_s"))
    if rows := np.flatnonzero(again & without_provenance(table) & ~table.having(UNDER_WAY)).tolist():
        recorder.record(Queued(rows, forced=True))


def _follow_named_files(recorder: Recorder, inputs: InputTracker, revision: Revision) -> None:
    """Starts tracking the scripts that the commands name. Format 1 tracked them only if `inputs` listed them."""
    directory, known = revision.plan.directory, revision.recipe.files
    commands = " ".join(value for value in revision.recipe.options.values() if isinstance(value, str))
    patterns = [re.sub(r"\{\w+\}|\*+", "*", name) for name in _NAMED.findall(_REDIRECTION.sub("", commands))]
    found = {os.path.relpath(path, directory) for pattern in patterns for path in directory.glob(pattern)}
    names = sorted(name for name in found if name not in known and is_source(name, directory))
    inputs.outdate_unknown(saved_since(recorder.found_as_of, names, directory, recorder.run))
    inputs.change({name: hash_source(str(directory / name)) for name in names})


def _old_digest(revision: Revision) -> str:
    study, recipe = revision.plan.study, revision.recipe
    # Format 1 had no `cache`, and its `reset` was false unless it was set.
    sampling = {key: recipe.sampling[key] for key in ("warmup", "iterations", "sample_time_s")}
    sampling["reset"] = study.benchmark.reset is True
    how = (study.backend, sampling, recipe.rtol, recipe.atol, recipe.device_env, recipe.harness)
    lanes = [(lane.python, lane.env) for lane in (study.compile, study.benchmark)]
    return hash_of(how, lanes, chosen_options(revision.plan.backend.options))
