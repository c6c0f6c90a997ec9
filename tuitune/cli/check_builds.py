"""For `check`: finds the parameters and workload keys that make no difference to the binary."""

import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tuitune.cli.output import remark
from tuitune.engine.trial import Trial, try_candidate
from tuitune.model.candidate import Params, Status, Workload
from tuitune.study.plan import Plan
from tuitune.trees import remove_tree

# The time allowed for the extra builds. None is started if a single build takes this long.
TIME_S = 10


def try_aside(plan: Plan, params: Params, workload: Workload, *, measures: bool = True) -> Trial:
    folder = Path(tempfile.mkdtemp(prefix="tuitune-check-"))
    try:
        return try_candidate(plan, 0, params, workload, folder, remark, measures=measures)
    finally:
        remove_tree(folder)


def names_not_built_in(plan: Plan, trials: list[Trial]) -> list[str]:
    """The names for which another value builds the same binary as the first trial.

    Values that the trials already cover need no extra build.
    """
    first, found = trials[0], []
    if first.built.bundle is None or set(first.built.wrote) - set(first.built.appended):
        return []
    keys = [key for key in first.workload if any(each.workload[key] != first.workload[key] for each in trials)]
    if all((each.params, each.built.bundle) == (first.params, first.built.bundle) for each in trials):
        found = keys
    deadline = time.monotonic() + TIME_S - first.build_s
    for name, params, workload in _changes(plan, first):
        if name not in (*found, *plan.without) and time.monotonic() < deadline:
            built = try_aside(plan, params, workload, measures=False).built
            found += [name] * (built.status is Status.OK and built.bundle == first.built.bundle)
    return [name for name in found if name not in plan.without]


def _changes(plan: Plan, first: Trial) -> Iterator[tuple[str, Params, Workload]]:
    """Copies of the first trial with one value changed. Parameters that cannot act at run time are skipped."""
    for key, value in first.workload.items():
        if others := [each[key] for each in plan.workloads if each[key] != value]:
            yield key, first.params, first.workload | {key: others[-1]}
    options = {key: each for key, each in plan.study.options.items() if key not in plan.backend.build_options}
    at_run_time = f"{options} {plan.harness_text * plan.has_candidate_arguments}"
    for name, values in plan.parameters.items():
        other = values[0] if values[-1] == first.params[name] else values[-1]
        if other != first.params[name] and re.search(rf"\b{re.escape(name)}\b", at_run_time):
            yield name, first.params | {name: other}, first.workload
