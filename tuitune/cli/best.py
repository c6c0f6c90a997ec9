"""`best`: prints the chosen parameters in a form that a build can use."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from tuitune.analysis.cautions import cautions_of
from tuitune.analysis.dispatch.compromise import compromise
from tuitune.analysis.progress import is_damaged, why_unfinished
from tuitune.backends.flags import definitions_for, fill_flags
from tuitune.cli.exits import Exit
from tuitune.cli.lookup import verdict_for
from tuitune.cli.output import command_for, remark, standard_output
from tuitune.engine.inputs.edited import edit_warnings
from tuitune.formats.reader import ReadOptions
from tuitune.model.conclusions import current_verdicts
from tuitune.model.errors import InputError
from tuitune.model.table import Table
from tuitune.model.text import format_point, one_line
from tuitune.model.verdict import IN_DOUBT, Verdict
from tuitune.report.best import doubts_about, why_no_best
from tuitune.report.triton_configs import as_triton_config, as_triton_configs, is_triton_run
from tuitune.report.wording import compromise_in_words, dispute_in_words, verdict_in_brief
from tuitune.sources.opening import open_source
from tuitune.study.shell import as_word


def print_best(
    path: Path,
    format_name: str | None,
    workload: Sequence[str],
    across_workloads: bool,
    so_far: bool,
    reading: ReadOptions,
) -> Exit:
    """Prints the parameters, or nothing, on stdout. The verdict and any warnings go to stderr."""
    table = (source := open_source(path, reading, keep_originals=False)).table
    if refusal := why_no_best(path, table, so_far=so_far):
        advice = "" if table.facts.about.unranked else f" {how_to_finish(path, table, 'its leader')}"
        remark(f"tuitune: {refusal}{advice}")
        return Exit.INCOMPLETE
    unfinished = why_unfinished(table)
    format_name = format_name or ("triton" if is_triton_run(table.facts.about) else "flags")
    verdicts = current_verdicts(table)
    # Triton's autotuner takes a list and chooses from it for each key, so list each workload's best.
    lists_each = format_name == "triton" and len(verdicts) > 1 and not (workload or across_workloads)
    if verdicts and not (across_workloads or lists_each):
        verdicts = [verdict_for(path, verdicts, workload)]
    shares = len(verdicts) > 1 and not lists_each
    shared = compromise(table) if shares else None
    lacking = [verdict for verdict in verdicts if verdict.best is None]
    if lacking or not verdicts or (shares and not shared):
        why = _in_brief(table, lacking[0]) if lacking else "no configuration is sound on every workload"
        remark(f"tuitune: {path} has no best ({why}). See why with: {command_for(path, 'show')}")
        if lacking and lacking[0].kind == "disputed":
            remark(dispute_in_words(table, lacking[0]))
        return Exit.INCOMPLETE if unfinished or any(each.kind in IN_DOUBT for each in lacking) else Exit.FAILED
    doubts = [f"The run {unfinished}, so this is only the best so far."] * bool(unfinished)
    doubts += edit_warnings(source) + cautions_of(table)
    if shared:
        rows, grounds = shared.ids, ". ".join(compromise_in_words(table, shared))
        doubts += doubts_about(table, rows, verdicts[0])
    else:
        rows = [verdict.best for verdict in verdicts if verdict.best is not None]
        grounds = "\n".join(_in_brief(table, verdict) for verdict in verdicts)
        for row, verdict in zip(rows, verdicts, strict=True):
            doubts += doubts_about(table, [row], verdict)
    if lists_each:
        workloads = [format_point(verdict.workload) for verdict in verdicts]
        text = as_triton_configs(list(map(table.params_of, rows)), table.facts.about, workloads)
    elif format_name == "triton":
        text = as_triton_config(table.params_of(rows[0]), table.facts.about)
    elif format_name == "json":
        text = json.dumps(table.params_of(rows[0]))
    else:
        comments = [f"Chosen by tuitune. {table.facts.about.name}: {grounds}", *doubts]
        text = _formatted(table, rows, format_name, comments)
    remark(grounds)
    for doubt in dict.fromkeys(doubts):
        remark(f"warning: {doubt}")
    with standard_output() as out:
        print(text, file=out)
    return Exit.OK


def _in_brief(table: Table, verdict: Verdict) -> str:
    return ": ".join(filter(None, [format_point(verdict.workload), verdict_in_brief(table, verdict)]))


def how_to_finish(path: Path, table: Table, answer: str) -> str:
    anyway = f"--so-far prints {answer} anyway."
    if table.facts.is_live or table.facts.about.source != "tuitune":
        return anyway
    if is_damaged(table):
        return f"Run the study again. {anyway}"
    return f"{anyway} Finish it with: {command_for(path, 'resume')}"


def _flags_of(table: Table, rows: list[int]) -> list[str]:
    values = ({**table.workloads[table.workload[row]], **table.params_of(row)} for row in rows)
    first, *others = (fill_flags(table.facts.about.flags, each) for each in values)
    if any(each != first for each in others):
        raise InputError("the flags of that configuration differ between the workloads. Choose one with --workload.")
    return first


def _formatted(table: Table, rows: list[int], format_name: str, comments: list[str]) -> str:
    """The configuration that `rows` share, as compiler flags or as a header."""
    about, params = table.facts.about, table.params_of(rows[0])
    if at_run_time := {name: params.pop(name) for name in about.without if name in params}:
        remark(passed := f"At run time, it takes {format_point(at_run_time)}.")
        comments = [*comments, passed]
    defined, flags = definitions_for(about.flags, params), _flags_of(table, rows)
    words = {name: as_word(value) for name, value in defined.items()}
    for name, word in words.items():
        # Another tool's results can hold any text, and C joins a line that ends in a backslash to the next.
        if not (name.isascii() and name.isidentifier() and word.isprintable()) or word.rstrip().endswith("\\"):
            raise InputError(f"{format_point({name: word})} cannot be a C definition. Use --format json.")
    if format_name == "flags":
        return shlex.join([*(f"-D{name}={word}" for name, word in words.items()), *flags])
    if flags:
        remark(needed := f"It also needs the flags: {shlex.join(flags)}")
        comments = [*comments, needed]
    heading = [f"/* {one_line(comment).replace('*/', '* /').replace('/*', '/ *')} */" for comment in comments]
    return "\n".join([*heading, *(f"#define {name} {word}" for name, word in words.items())])
