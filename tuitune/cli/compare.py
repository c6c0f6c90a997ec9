"""`compare`, and its gate for CI."""

from pathlib import Path

from tuitune.analysis.comparison import compare
from tuitune.cli.exits import Exit
from tuitune.cli.output import remark, say, standard_output
from tuitune.engine.inputs.edited import edit_warnings
from tuitune.formats.reader import ReadOptions
from tuitune.model.errors import InputError
from tuitune.report import gate as report
from tuitune.sources.journal_source import JournalSource
from tuitune.sources.opening import open_source

_EXITS = {"pass": Exit.OK, "regression": Exit.FAILED, "unknown": Exit.INCOMPLETE}


def compare_runs(
    old: Path, new: Path, percent: float | None, races: bool, format_name: str, reading: ReadOptions
) -> Exit:
    before, after = (open_source(path, reading, keep_originals=False) for path in (old, new))
    result = compare(before.table, after.table)
    if not result.bests and percent is None and not result.doubt:
        raise InputError("the runs have no workload in common, so there is nothing to compare")
    # The old run's study has usually been edited. If the new one's has, the gate says nothing about today's code.
    for warning in edit_warnings(after) if percent is not None else ():
        remark(f"warning: {new}: {warning}")
    if races:
        from tuitune.engine.rematch.race import race_bests

        race_bests(result, before, after, percent, remark)
    are_ours = isinstance(before, JournalSource) and isinstance(after, JournalSource)
    gate = None if percent is None else report.Gate.of(result, percent, are_ours)
    if format_name == "text":
        say(report.as_text(result, before.table, after.table, gate))
    else:
        write = report.as_json if format_name == "json" else report.as_markdown
        with standard_output() as out:
            print(write(result, before.table, after.table, gate), file=out)
        if gate:
            remark(f"{gate.word}: {gate.explanation}")
    if gate:
        return _EXITS[gate.result]
    return Exit.INCOMPLETE if races and (result.doubt or any(best.doubt for best in result.bests)) else Exit.OK
