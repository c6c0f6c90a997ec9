"""`check`: validates a study and tries one candidate of it, without making a run."""

import math
import statistics
from pathlib import Path

from tuitune.analysis.needless_builds import how_to_build_once
from tuitune.cli.check_builds import names_not_built_in, try_aside
from tuitune.cli.exits import Exit
from tuitune.cli.output import say
from tuitune.engine.finals.rounds import budget_s
from tuitune.engine.sweep.proposer import choose_search
from tuitune.engine.trial import Trial
from tuitune.model.candidate import FAILED, Status
from tuitune.model.errors import StudyError
from tuitune.model.text import count_of, format_duration, format_metric, format_point, format_time
from tuitune.search.grid import Grid
from tuitune.store.run_directory import RunSettings, require_utf8
from tuitune.study.document import load_study
from tuitune.study.plan import Plan
from tuitune.study.space.points import Size, Space

MAX_WORKLOADS_TRIED = 4


def check_study(path: Path, changes: tuple[str, ...]) -> Exit:
    plan = Plan(load_study(path, changes))
    require_utf8(plan.directory)
    counts = f"{count_of(len(plan.parameters), 'parameter')} and {count_of(len(plan.spaces), 'workload')}"
    say(f"{plan.label}: a valid {plan.study.backend} study, with {counts}.")
    # The workloads to try are spread over the list, which usually goes from small to large.
    tried_count = min(len(plan.spaces), MAX_WORKLOADS_TRIED)
    indices = [step * (len(plan.spaces) - 1) // max(tried_count - 1, 1) for step in range(tried_count)]
    sound = {}
    for index in indices:
        _describe_space(plan.spaces[index])
        trial = _try_workload(plan, index)
        result = trial.measured or trial.built
        if result.status in FAILED:
            say("", *(f"$ {command}" for command in result.commands), result.trace.removeprefix(result.summary).strip())
            return Exit.FAILED
        if result.status is Status.OK:
            sound[index] = trial
    if others := len(plan.spaces) - tried_count:
        say(f"\nNot tried: {count_of(others, 'more workload')}.")
    if not plan.recording and any(trial.measured and not trial.measured.checked for trial in sound.values()):
        remedy = "reference() or check() in a harness" if plan.backend.takes_harness else '"correct" in the result'
        say(f"\nNothing checks the outputs, so a wrong candidate could win. That takes {remedy}.")
    if sound and (names := names_not_built_in(plan, list(sound.values()))):
        say(f"\nAnother value of {', '.join(names)} built the same binary. {how_to_build_once(names, plan.without)}")
    if sound:
        say("", _estimate(plan, sound))
    return Exit.OK


def _in_words(size: Size) -> str:
    return f"{size.points:,}" if size.exact else f"about {size.points:.2g}"


def _describe_space(space: Space) -> None:
    whole = Space(space.parameters, [], space.workload, space.given, space.conditionals).size
    where = f"{format_point(space.workload)}: " if space.workload else ""
    out_of = f" of {_in_words(whole)} points" if space.constraints else ""
    say(f"\n{where}{_in_words(space.size)} candidate{'s' * (space.size.points != 1)}{out_of}")
    for constraint in space.constraints:
        if (left := space.size_under([constraint])) is None:
            say(f"  {constraint.text}: cannot be counted by itself, since it needs the others to guard it")
        else:
            say(f"  {constraint.text}: by itself removes {_in_words(Size(whole.points - left.points, left.exact))}")


def _try_workload(plan: Plan, index: int) -> Trial:
    space, baseline = plan.spaces[index], plan.baseline_for(index)
    params = baseline or Grid(space, 0).ask()
    assert params is not None, "a plan's spaces are not empty"
    say(f"  {'The baseline' if baseline else 'With no baseline, the first candidate'}: {format_point(params)}")
    trial = try_aside(plan, params, space.workload)
    say(f"  {outcome_in_words(trial)}")
    return trial


def outcome_in_words(trial: Trial) -> str:
    result = trial.measured or trial.built
    if result.status is not Status.OK:
        return f"{result.status}: {result.summary}"
    parts = [format_time(statistics.median(result.samples_s))] if result.samples_s else []
    metrics = {name: format_metric(name, value) for name, value in (trial.built.metrics | result.metrics).items()}
    parts += ["checked" if result.checked else "unchecked", format_point(metrics)]
    parts += [f"built in {format_time(trial.build_s)}"] if trial.build_s else []
    return f"ok: {', '.join(filter(None, parts))}"


def _share_that_builds(plan: Plan) -> float:
    """The fraction of candidates that need their own build. It is rough, since it ignores the constraints."""
    kept = {repr([value for key, value in each.items() if key not in plan.without]) for each in plan.workloads}
    sharing = math.prod(len(values) for name, values in plan.parameters.items() if name in plan.without)
    return len(kept) / len(plan.workloads) / sharing


def _estimate(plan: Plan, trials: dict[int, Trial]) -> str:
    try:
        choice = choose_search(plan, RunSettings())
    except StudyError as error:
        return f"As it stands, `run` refuses it: {error}"
    share = _share_that_builds(plan)
    pace_s = {
        index: share * each.build_s / each.compile_jobs + each.measure_s / each.devices
        for index, each in trials.items()
    }
    usual_s = statistics.mean(pace_s.values())
    counts = [min(space.size.points, choice.budget or space.size.points) for space in plan.spaces]
    sweep_s = sum(count * pace_s.get(index, usual_s) for index, count in enumerate(counts))
    if choice.time_limit_s and choice.time_limit_s < sweep_s:
        return f"The {choice.strategy} search will use its time limit of {format_duration(choice.time_limit_s)}."
    planned = f"{count_of(sum(counts), 'candidate')} ({choice.strategy})"
    words = f"At that pace, a sweep of {planned} takes about {format_duration(max(sweep_s, 1))}."
    if not (select := plan.study.select).finalists:
        return words
    each_s = budget_s(select, sweep_s / len(counts))
    return f"{words} The finals may take {format_duration(max(each_s * len(counts), 1))} more."
