"""`best`: a verdict's parameters, as a build takes them."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tuitune.cli.exits import Exit
from tuitune.cli.output import command_for, remark, standard_output
from tuitune.formats.reader import ReadOptions
from tuitune.model.candidate import FAILED, Params
from tuitune.model.conclusions import compromise, current_verdicts
from tuitune.model.errors import InputError
from tuitune.model.table import Table
from tuitune.model.text import format_point, format_value, one_line
from tuitune.model.verdict import IN_DOUBT, Verdict
from tuitune.report.wording import compromise_in_words, dispute_in_words, unchecked_in_words, verdict_in_brief
from tuitune.sources.opening import read_table
from tuitune.study.shell import as_word

MAX_WORKLOADS_LISTED = 20


def print_best(
    path: Path, format_name: str, workload: Sequence[str], across_workloads: bool, reading: ReadOptions
) -> Exit:
    """Stdout gets the parameters or nothing, and stderr what they rest on."""
    table = read_table(path, reading)
    if error := table.facts.error:
        remark(f"tuitune: {path} has no best, since its run failed: {error}")
        return Exit.FAILED
    verdicts = current_verdicts(table)
    if not across_workloads and verdicts:
        verdicts = [_verdict_for(path, verdicts, workload)]
    shared = compromise(table) if len(verdicts) > 1 else None
    lacking = [verdict for verdict in verdicts if verdict.best is None]
    if lacking or not verdicts or (len(verdicts) > 1 and not shared):
        why = _in_brief(table, lacking[0]) if lacking else "no configuration is sound on every workload"
        remark(f"tuitune: {path} has no best ({why}). See why with: {command_for(path, 'show')}")
        if lacking and lacking[0].kind == "disputed":
            remark(dispute_in_words(table, lacking[0]))
        if unranked := table.facts.about.unranked:
            remark(one_line(unranked))
        return Exit.INCOMPLETE if any(each.kind in IN_DOUBT for each in lacking) else Exit.FAILED
    if shared:
        row, grounds = shared.ids[0], ". ".join(compromise_in_words(table, shared))
    else:
        assert verdicts[0].best is not None
        row, grounds = verdicts[0].best, _in_brief(table, verdicts[0])
    text = _formatted(table.params_of(row), format_name, f"{table.facts.about.name}: {grounds}")
    remark(grounds)
    for doubt in _doubts(table, row, verdicts[0]):
        remark(f"warning: {doubt}")
    with standard_output() as out:
        print(text, file=out)
    return Exit.OK


def _verdict_for(path: Path, verdicts: list[Verdict], wanted: Sequence[str]) -> Verdict:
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


def _in_brief(table: Table, verdict: Verdict) -> str:
    return ": ".join(filter(None, [format_point(verdict.workload), verdict_in_brief(table, verdict)]))


def _doubts(table: Table, row: int, verdict: Verdict) -> list[str]:
    doubts = []
    if table.facts.state != "finished":
        doubts.append(f"The run is {table.facts.state_name}, so this is only the best so far.")
    if table.facts.about.source == "tuitune" and not table.checked[row]:
        doubts.append(unchecked_in_words(verdict.held_against))
    failed_alike = table.having(FAILED)
    for column in table.params.values():
        failed_alike &= column.codes[: table.size] == column.codes[row]
    for other in np.flatnonzero(failed_alike)[:MAX_WORKLOADS_LISTED].tolist():
        where = format_point(table.workloads[table.workload[other]])
        doubts.append(f"These parameters fail as #{other} ({table.status_of(other)}){' on ' * bool(where)}{where}.")
    return doubts


def _formatted(params: Params, format_name: str, comment: str) -> str:
    if format_name == "json":
        return json.dumps(params)
    words = {name: as_word(value) for name, value in params.items()}
    for name, word in words.items():
        # Another tool's results can hold any text, and a line that ends in a backslash takes in the next.
        if not (name.isascii() and name.isidentifier() and word.isprintable()) or word.rstrip().endswith("\\"):
            raise InputError(f"{format_point({name: word})} cannot be a C definition. Use --format json.")
    if format_name == "flags":
        return shlex.join(f"-D{name}={word}" for name, word in words.items())
    heading = f"/* Chosen by tuitune. {one_line(comment).replace('*/', '* /')} */"
    return "\n".join([heading, *(f"#define {name} {word}" for name, word in words.items())])
