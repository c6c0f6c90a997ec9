"""Creating the run for a call of `tuitune.tune`. The generated study is stored in the run's own folder."""

import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tuitune.engine import launch
from tuitune.engine.sweep.priors import check_priors
from tuitune.model.errors import InputError, StudyError
from tuitune.store.run_directory import COPY_FOLDER, RunDirectory, RunSettings
from tuitune.study import from_callables
from tuitune.study.document import load_study, study_from_dict
from tuitune.study.plan import Plan

# The harness functions that `tune` accepts. `check` and `profile` may instead be the study tables of those names.
_FUNCTIONS = ("reference", "check", "profile", "candidate_arguments")


def create_run_of(
    function: Callable[..., Any], arguments: Any, given: dict[str, Any], settings: RunSettings, out: Path | None
) -> RunDirectory:
    """Creates the run's folder.

    `given` holds the harness functions and the study keys. A mistake leaves no folder behind.
    """
    if "tuitune.workers.child.serve" in sys.modules:
        raise InputError("a module that the function needs calls tuitune.tune() when it is imported. Guard that call.")
    if not callable(function) or not (callable(arguments) or isinstance(arguments, Mapping)):
        raise StudyError("tune() takes a function, and then a dict of its arguments, or a function that makes one")
    callables = {"function": function} | {name: given.pop(name) for name in _FUNCTIONS if callable(given.get(name))}
    if given.get("reference") is not None:
        raise StudyError("'reference' must be a function of the arguments, as in: lambda arguments: expected")
    fixed = None if callable(arguments) else arguments
    callables |= {"arguments": arguments} if fixed is None else {}
    keys = from_callables.keys_of(function, given | _absolute_tables(given))
    with tempfile.TemporaryDirectory() as scratch:
        from_callables.write_study(folder := Path(scratch, COPY_FOLDER), {}, b"")
        plan = Plan(study_from_dict(keys, folder))
        launch.check_ready(plan, settings)
        check_priors(settings.priors, plan)
    if fixed is not None and len(plan.workloads) > 1:
        raise StudyError(
            "with a dict of arguments, every workload would time the same call. "
            "Pass a function that makes them: lambda workload, rng: {...}"
        )
    if fixed is None:
        from_callables.require_workload_and_rng(arguments, plan.workloads[0].keys())
    elif "candidate_arguments" not in callables:
        from_callables.require_keywords(function, fixed, list(plan.parameters))
    contents = from_callables.pickled(callables, fixed)
    run = RunDirectory.claim(out, plan.name)
    with run.emptied_on_error(), run.writing():
        from_callables.write_study(run.path / COPY_FOLDER, keys, contents)
        plan = Plan(load_study(run.path / COPY_FOLDER))
    launch.begin(run, plan, settings)
    return run


def _absolute_tables(given: dict[str, Any]) -> dict[str, str]:
    """Makes the paths of CSV files absolute, since they are relative to the caller's working directory."""
    files = {key: given[key] for key in ("workloads", "configs") if isinstance(given.get(key), str | Path)}
    return {key: str(Path(path).absolute()) for key, path in files.items()}
