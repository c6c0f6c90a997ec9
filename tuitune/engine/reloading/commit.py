"""Recording a reload: the current inputs, the study's description, and the effect on each row.

This code never awaits, so no job can end in the middle of it. If the runner is killed partway, the next runner
completes the work.
"""

import numpy as np

from tuitune.backends.flags import tuned_flags
from tuitune.engine.inputs.revision import MEASURING_VERSION
from tuitune.engine.inputs.tracker import InputTracker
from tuitune.engine.recorder import Recorder
from tuitune.engine.reloading.format_1 import judge_old_results
from tuitune.engine.reloading.prepare import Reload
from tuitune.engine.reloading.study_keys import study_keys, value_orders
from tuitune.engine.sweep.results import Results
from tuitune.engine.sweep.scope import Scope
from tuitune.model import events, notices
from tuitune.model.candidate import ACTIVE, FAILED, UNDER_WAY, Status
from tuitune.model.conclusions import retired_rows


def commit(reload: Reload, recorder: Recorder, inputs: InputTracker, results: Results, scope: Scope) -> list[int]:
    """Records the reload. Returns the failed rows that got an earlier good result back because an edit was undone."""
    table, revision = recorder.table, reload.revision
    if in_hand := np.flatnonzero(table.having(ACTIVE)).tolist():
        recorder.record(events.Queued(in_hand))
    judge_old_results(recorder, inputs, revision)
    known = table.facts.provenance.files
    changed = {name: digest for name, digest in reload.files.items() if known.get(name) != digest}
    inputs.change(changed, revision.settings, revision.study_name)

    retired = retired_rows(table)
    for row in np.flatnonzero(~reload.in_space & (~retired | table.column("stale"))).tolist():
        results.retire(row)
    description = _describe(reload)
    if description.derived != table.facts.about.derived:
        results.derive_again(set(table.facts.about.derived))
    recorder.record(description)

    had_failed = table.having(FAILED)
    without_result = table.column("stale") | retired | (table.having(UNDER_WAY) & (table.column("offset") >= 0))
    results.restore(np.flatnonzero(reload.in_space & without_result & ~table.column("forced")).tolist())
    stale = table.column("stale") & (scope is Scope.EVERYTHING)
    outdated = reload.in_space & (stale | retired_rows(table)) & ~table.having(UNDER_WAY)
    if outdated.any():
        recorder.record(events.Queued(np.flatnonzero(outdated).tolist()))
    results.judge_silence()
    inputs.say_what_is_stale()
    _say_which_copies_differ(recorder, reload.edited_copies)
    mended: list[int] = np.flatnonzero(had_failed & table.having([Status.OK])).tolist()
    return mended


def _say_which_copies_differ(recorder: Recorder, names: list[str]) -> None:
    text = f"The run's copy of {', '.join(names[:5])} has an edit of yours. It is kept, but the original is in use."
    recorder.notice(notices.EDITED_COPY, text if names else "")


def _describe(reload: Reload) -> events.Described:
    revision, proposer = reload.revision, reload.proposer
    plan, study = revision.plan, revision.plan.study
    sizes = {index: space.size for index, space in zip(revision.indices, plan.spaces, strict=True)}
    indices = range(len(revision.workloads))
    keys = {key for workload in revision.workloads for key in workload}
    by_workload = [each.constraint.text for each in plan.spaces[0].conditionals if each.when.names & keys]
    return events.Described(
        name=plan.name,
        backend=study.backend,
        parameters=list(plan.parameters),
        workloads=revision.workloads,
        objective=study.select.objective,
        direction=plan.objective.direction,
        margin=study.select.margin,
        strict=study.select.strict,
        strategy=proposer.choice.strategy,
        constraints=[*study.constraints, *by_workload],
        planned=[proposer.planned(index) for index in indices],
        space_sizes=[min(sizes[index].points, 2**63 - 1) if index in sizes else 0 for index in indices],
        space_sizes_exact=all(size.exact and size.points < 2**63 for size in sizes.values()),
        time_limit_s=proposer.choice.time_limit_s,
        derived={name: expression.text for name, expression in plan.derived.expressions.items()},
        baseline=study.baseline,
        value_orders=value_orders(plan),
        flags=tuned_flags(plan.flags, plan.parameters),
        without=plan.without,
        run_time_parameters=plan.run_time_parameters,
        probes_devices=True,
        timer_version=0 if plan.backend.external else MEASURING_VERSION,
        study_keys=study_keys(plan),
    )
