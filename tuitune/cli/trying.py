"""`check` and `repro`: one candidate, outside any run."""

import statistics
import tempfile
from pathlib import Path

from tuitune.cli.exits import Exit
from tuitune.cli.output import say
from tuitune.engine import study_link
from tuitune.engine.proposer import choose_search
from tuitune.engine.trial import Trial, try_candidate
from tuitune.model.candidate import FAILED, Status
from tuitune.model.errors import InputError, StudyError
from tuitune.model.text import count_of, format_duration, format_point, format_time
from tuitune.store.run_directory import RunDirectory, RunSettings
from tuitune.store.snapshot import read_table
from tuitune.study.document import load_study
from tuitune.study.plan import Plan
from tuitune.study.space import Size, Space

MAX_WORKLOADS_SHOWN = 8


def check_study(path: Path) -> Exit:
    plan = Plan(load_study(path))
    say(f"{plan.label}: a valid {plan.study.backend} study, with {count_of(len(plan.parameters), 'parameter')}.")
    for space in plan.spaces[:MAX_WORKLOADS_SHOWN]:
        _describe_space(space)
    position = next((index for index in range(len(plan.spaces)) if plan.baseline_for(index)), 0)
    space, baseline = plan.spaces[position], plan.baseline_for(position)
    params = baseline or next(iter(space))
    say(f"\n{'The baseline' if baseline else 'With no baseline, the first candidate'}: {format_point(params)}")
    with tempfile.TemporaryDirectory(prefix="tuitune-check-") as folder:
        trial = try_candidate(plan, 0, params, space.workload, Path(folder))
    last = trial.measured or trial.built
    say(f"{last.trace}\n{_outcome(trial)}" if last.status in FAILED and last.trace != last.summary else _outcome(trial))
    if last.status is Status.OK:
        _estimate(plan, trial)
    return Exit.FAILED if last.status in FAILED else Exit.OK


def _in_words(size: Size) -> str:
    return f"{size.points:,}" if size.exact else f"about {size.points:.2g}"


def _describe_space(space: Space) -> None:
    whole = Space(space.parameters, [], space.workload, space.recorded).size
    where = f"{format_point(space.workload)}: " if space.workload else ""
    say(f"\n{where}{_in_words(space.size)} candidates" + (f" of {_in_words(whole)} points" * bool(space.constraints)))
    for constraint in space.constraints:
        if (left := space.size_under([constraint])) is None:
            continue
        say(f"  {constraint.text}: by itself removes {_in_words(Size(whole.points - left.points, left.exact))}")


def _estimate(plan: Plan, trial: Trial) -> None:
    try:
        choice = choose_search(plan, RunSettings())
    except StudyError as error:
        say(f"\nAs it stands, `run` refuses it: {error}")
        return
    count = sum(min(space.size.points, choice.budget or space.size.points) for space in plan.spaces)
    sweep_s = count * (trial.build_s / trial.compile_jobs + trial.measure_s / trial.devices)
    if choice.time_limit_s and choice.time_limit_s < sweep_s:
        say(f"\nThe {choice.strategy} search will use its time limit of {format_duration(choice.time_limit_s)}.")
    else:
        finals = ", and then the finals" if plan.study.select.finalists else ""
        planned = f"{count_of(count, 'candidate')} ({choice.strategy})"
        say(f"\nAt that pace, {planned} take about {format_duration(sweep_s)}{finals}.")


def _outcome(trial: Trial) -> str:
    last = trial.measured or trial.built
    if last.status is not Status.OK:
        return f"{last.status}: {last.summary}"
    parts = [format_time(statistics.median(last.samples_s))] if last.samples_s else []
    parts += [
        "checked" if last.checked else "unchecked",
        format_point({**trial.built.metrics, **last.metrics}),
    ]
    parts += [f"built in {format_time(trial.build_s)}"] if trial.build_s else []
    return f"ok: {', '.join(filter(None, parts))}"


def reproduce(path: Path, written_id: str) -> Exit:
    run = RunDirectory.open(path)
    table, _ = read_table(run)
    if not (digits := written_id.removeprefix("#")).isdecimal() or (row := int(digits[:20])) >= table.size:
        raise InputError(f"{path} has no candidate '{written_id}'. Its ids go from 0 to {table.size - 1}.")
    plan = study_link.load_plan(run, run.read_settings())
    params, workload = table.params_of(row), table.workloads[table.workload[row]]
    say(f"#{row}: {format_point({**workload, **params})}")
    # Kept, since the commands below need it.
    folder = Path(tempfile.mkdtemp(prefix="tuitune-repro-"))
    trial = try_candidate(plan, row, params, workload, folder, table.facts.timeouts_s.get(row))
    for result, log in ((trial.built, "compile.log"), (trial.measured, "finals.log")):
        if result is not None:
            say("".join(f"\n$ {command}" for command in result.commands))
            output = trial.directory / log
            say(result.trace or (output.read_text(errors="replace") if output.exists() else ""))
    say(f"{_outcome(trial)}\n\nIts files are in {trial.directory}, and its study is in {plan.directory}.")
    if command := trial.foreground_command:
        say("To run it with no supervisor and no timeout:")
        for tool in ("", "gdb -ex run --args ", "perf record -g -- "):
            say(f"  {trial.environment} {tool}{command}".replace("   ", "  ", 1))
    return Exit.FAILED if (trial.measured or trial.built).status in FAILED else Exit.OK
