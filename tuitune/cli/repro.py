"""`repro`: builds and runs one candidate of a run, without changing the run."""

import tempfile
from pathlib import Path

from tuitune.cli.check import outcome_in_words
from tuitune.cli.exits import Exit
from tuitune.cli.lookup import own_run_at, row_named
from tuitune.cli.output import remark, say
from tuitune.engine.inputs import location
from tuitune.engine.trial import try_candidate
from tuitune.model.candidate import FAILED
from tuitune.model.text import format_point
from tuitune.sources.opening import read_table

TOOLS = ("", "gdb -ex run --args", "perf record -g --")


def reproduce(path: Path, written_id: str) -> Exit:
    run = own_run_at(path)
    table = read_table(run.path)
    row = row_named(path, table, written_id)
    plan = location.load_plan(run, run.read_settings())
    params, workload = table.params_of(row), table.workloads[table.workload[row]]
    say(f"#{row}: {format_point({**workload, **params})}")
    # The folder is not deleted, since the commands that are printed below need it.
    folder = Path(tempfile.mkdtemp(prefix="tuitune-repro-"))
    trial = try_candidate(plan, row, params, workload, folder, remark, table.facts.timeouts_s.get(row))
    for result, log in ((trial.built, "compile.log"), (trial.measured, "finals.log")):
        if result is not None:
            output = trial.directory / log
            said = result.trace or (output.read_text(errors="replace") if output.exists() else "")
            if lines := [*(f"$ {command}" for command in result.commands), *said.strip().splitlines()]:
                say("", *lines)
    say("", outcome_in_words(trial), "", f"Its files are in {trial.directory}, and its study is in {plan.directory}.")
    if trial.foreground_command:
        say("To run it with no supervisor and no timeout:")
        say(*("  " + " ".join(filter(None, [trial.environment, tool, trial.foreground_command])) for tool in TOOLS))
    return Exit.FAILED if (trial.measured or trial.built).status in FAILED else Exit.OK
