"""Finding the run, the candidate or the workload that a command's arguments name."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from tuitune.cli.output import command_for
from tuitune.model.errors import InputError
from tuitune.model.table import Table
from tuitune.model.text import format_value
from tuitune.model.verdict import Verdict
from tuitune.store.run_directory import RunDirectory, is_run
from tuitune.study.shell import as_word

MAX_WORKLOADS_LISTED = 20


def own_run_at(path: Path) -> RunDirectory:
    """Opens a tuitune run. For a study, a folder of runs or another tool's results, the error says what to do."""
    if path.exists() and not is_run(path):
        if path.suffix == ".toml" or (path / "study.toml").exists():
            raise InputError(f"{path} is a study, not a tuitune run. Tune it with: {command_for(path, 'run')}")
        if inside := [each for each in path.glob("*") if is_run(each)]:
            latest = max(inside, key=lambda each: RunDirectory(each).journal.stat().st_mtime)
            raise InputError(f"{path} is a folder of runs. Name one of them; the latest is {latest}")
        raise InputError(
            f"{path} is not a tuitune run, so it is read-only. To re-run its rows with a command of yours, use: "
            f"{command_for(path, 'rerun')} --rerun-command COMMAND\n"
            f"To measure them with a study: {command_for(path, 'run', 'STUDY', '--from')} --filter EXPR"
        )
    return RunDirectory.open(path)


def row_named(path: Path, table: Table, written_id: str) -> int:
    if not (digits := written_id.removeprefix("#")).isdecimal() or (row := int(digits[:20])) >= table.size:
        known = f"Its ids go from 0 to {table.size - 1}." if table.size else "It has none yet."
        raise InputError(f"{path} has no candidate '{written_id}'. {known}")
    return row


def verdict_for(path: Path, verdicts: list[Verdict], wanted: Sequence[str]) -> Verdict:
    """The verdict of the one workload that has every KEY=VALUE in `wanted`."""

    def spellings(verdict: Verdict) -> set[str]:
        pairs = verdict.workload.items()
        return {f"{key}={spell(value)}" for key, value in pairs for spell in (format_value, as_word)}

    matching = [verdict for verdict in verdicts if spellings(verdict).issuperset(wanted)]
    if len(matching) == 1:
        return matching[0]
    problem = f"{len(matching):,} workloads" if matching else "no workload"
    choices = [
        shlex.join(
            word for key, value in verdict.workload.items() for word in ("--workload", f"{key}={as_word(value)}")
        )
        for verdict in (matching or verdicts)[:MAX_WORKLOADS_LISTED]
    ]
    listed = "".join(f"\n  {choice}" for choice in [*filter(None, choices), "--across-workloads"])
    raise InputError(f"{path} has {problem}{' with ' * bool(wanted)}{' '.join(wanted)}. Choose with one of:{listed}")
