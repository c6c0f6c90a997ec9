"""`dispatch`: a few configurations and a rule that chooses among them."""

from pathlib import Path

from tuitune.analysis.cautions import cautions_of
from tuitune.analysis.dispatch.fitting import NoRuleError
from tuitune.analysis.progress import why_unfinished
from tuitune.cli.best import how_to_finish
from tuitune.cli.exits import Exit
from tuitune.cli.output import command_for, remark, standard_output
from tuitune.engine.inputs.edited import edit_warnings
from tuitune.formats.reader import ReadOptions
from tuitune.report.dispatch.dispatch import dispatch_of
from tuitune.sources.opening import open_source


def print_dispatch(
    path: Path,
    keep: int,
    format_name: str,
    weight: str | None,
    filter_text: str | None,
    prefix: str,
    so_far: bool,
    reading: ReadOptions,
) -> Exit:
    """Prints the rule, or nothing, on stdout. The evidence for it and any warnings go to stderr."""
    table = (source := open_source(path, reading, keep_originals=False)).table
    try:
        dispatch = dispatch_of(table, keep, weight, filter_text, so_far=so_far, with_curve=format_name == "text")
    except NoRuleError as refusal:
        remark(f"tuitune: {path} has no rule, since {refusal.reason}.")
        if refusal.needs_fill:
            remark(f"Measure them with: {command_for(path, 'resume')} --fill {keep}")
        elif why_unfinished(table) and not so_far and not table.facts.about.unranked:
            remark(how_to_finish(path, table, "the rule so far"))
        return Exit.INCOMPLETE if refusal.is_in_doubt or why_unfinished(table) else Exit.FAILED
    dispatch.warnings += edit_warnings(source) + cautions_of(table)
    text = dispatch.export(format_name, prefix)
    with standard_output() as out:
        out.write(text)
    if format_name != "text":
        remark(" ".join(dispatch.grounds))
    for doubt in dispatch.warnings:
        remark(f"warning: {doubt}")
    return Exit.OK
