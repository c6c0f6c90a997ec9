"""An explanation in words. It states what was measured, and names no cause."""

import itertools
import math

from rich.cells import set_cell_size

from tuitune.analysis.best_change import spread_of
from tuitune.analysis.explanation import Explanation, HotLoop, RemarksAt
from tuitune.analysis.progress import why_unfinished
from tuitune.model.candidate import Status, Value
from tuitune.model.profile import Remark, RemarkKind
from tuitune.model.table import Table
from tuitune.model.text import count_of, format_metric, format_value, one_line
from tuitune.report.wording import at_most, objective_in_words

MAX_MOVED = 4
MAX_PARAMS = 8
MAX_FOLLOWERS = 3
MAX_REMARKS = 8
MAX_LOOP_LINES = 24
MAX_PROSE_WIDTH = 110
# In standard deviations of the samples.
NOISE_LIMIT = 2.0
# Two values that differ by more than this share are not called close, however noisy they are.
CLOSE = 0.2
NO_CAUSE = "These differences were measured. Which of them accounts for the result was not."


def summary_sentences(table: Table, found: Explanation) -> list[str]:
    """Returns the explanation's summary, as a list of short paragraphs."""
    first, second = found.rows
    differing = [f"{name} ({_value(one)} against {_value(other)})" for name, one, other in found.params]
    lead = _outcome(table, found)
    lines = [f"{lead} They differ in {_listed(differing, MAX_PARAMS)}." if differing else lead]
    if found.moved:
        moved = [_moved(*each) for each in found.moved[:MAX_MOVED]]
        lines.append(f"The metrics that moved most, #{first} against #{second}: {'; '.join(moved)}.")
    if found.alike:
        lines.append(f"They are alike in {_listed(found.alike, MAX_PARAMS)}.")
    for row, other, side in ((first, second, 0), (second, first, 1)):
        only = [
            each.first
            for each in found.remarks
            if _is_vectorised(each.sides[side]) and not _is_vectorised(each.sides[1 - side])
        ]
        if places := [f"{each.file}:{each.line}" for each in only]:
            lines.append(f"The compiler vectorised {_listed(places, MAX_MOVED)} for #{row}, and not for #{other}.")
    lines += [_loop_in_words(row, hot) for row, hot in zip(found.rows, found.loops, strict=True) if hot]
    if found.moved or found.remarks or any(found.loops):
        lines.append(NO_CAUSE)
    elif not found.alike:
        lines.append("They have no profile metric in common.")
    return [one_line(line) for line in lines]


def followers_in_words(objective: str, followers: list[tuple[str, float, int]]) -> str:
    named = [f"{name} ({correlation:+.2f}, {rows:,} rows)" for name, correlation, rows in followers[:MAX_FOLLOWERS]]
    return f"By rank correlation, {objective} goes most closely with {_listed(named, MAX_FOLLOWERS)}."


def remark_lines(found: Explanation) -> list[str]:
    # A loop that was vectorised for only one of the candidates matters most.
    ordered = sorted(found.remarks, key=lambda each: _is_vectorised(each.sides[0]) == _is_vectorised(each.sides[1]))
    lines = [line for each in ordered[:MAX_REMARKS] for line in _remarks_at(each, found.rows)]
    return lines + [f"and {count_of(len(ordered) - MAX_REMARKS, 'more line')}"] * (len(ordered) > MAX_REMARKS)


def loop_lines(found: Explanation, width: int) -> list[str]:
    """The two hot loops side by side, under a line of headings."""
    if not any(found.loops):
        return []
    columns = []
    for row, hot in zip(found.rows, found.loops, strict=True):
        shown = list(hot.loop.instructions[:MAX_LOOP_LINES]) if hot else []
        more = (
            [f"… {hot.loop.instruction_count - len(shown):,} more"]
            if hot and hot.loop.instruction_count > len(shown)
            else []
        )
        columns.append([f"#{row}: {hot.loop.place if hot else 'no loop was found'}", *shown, *more])
    half = max(min(width // 2 - 1, max(map(len, columns[0])) + 2), 10)
    pairs = itertools.zip_longest(*columns, fillvalue="")
    return [f"{_fitted(one, half)}  {_fitted(other, max(width - half - 2, 10))}".rstrip() for one, other in pairs]


def _fitted(text: str, width: int) -> str:
    text = one_line(text)
    return set_cell_size(text if len(text) <= width else text[: width - 1] + "…", width)


def _value(value: Value | None) -> str:
    return "none" if value is None else format_value(value)


def _listed(items: list[str], most: int) -> str:
    if len(items) > most:
        return ", ".join(at_most(most, items))
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _moved(name: str, one: float, other: float) -> str:
    factor = f" ({one / other:.3g}×)" if one > 0 and other > 0 else ""
    return f"{name} {format_metric(name, one)} against {format_metric(name, other)}{factor}"


def _outcome(table: Table, found: Explanation) -> str:
    (first, second), verdict, objective = found.rows, found.verdict, table.ranked_by
    one, other = (f"#{row}{' (the baseline)' * bool(table.baseline[row])}" for row in found.rows)
    for name, row in ((one, first), (other, second)):
        if table.status_of(row) is not Status.OK or table.stale[row]:
            return f"{name} is {'stale' if table.stale[row] else table.status_of(row)}, so the two do not rank."
    values = table.objective()[first], table.objective()[second]
    if verdict is None or not table.ranked()[list(found.rows)].all():
        return f"{one} and {other} {'are of different workloads, so they ' * (verdict is None)}do not rank together."
    if table.key[first] and table.key[first] == table.key[second] and objective.name == "time_s":
        return f"{one} and {other} are the same binary."
    if verdict.rounds and {first, second} <= {verdict.best, *verdict.tied}:
        return f"{one} and {other} tied in the finals."
    if verdict.rounds and second == verdict.best and table.baseline[first]:
        first, second, one, other, values = second, first, other, one, values[::-1]
    if verdict.rounds and verdict.speedup and verdict.value and first == verdict.best and table.baseline[second]:
        low, high = verdict.speedup_interval or (0, 0)
        how = f"over {count_of(verdict.rounds, 'round')} of finals{f' ({low:.2f}–{high:.2f})' * (low != high)}"
        figure = objective_in_words(table, verdict.value)
        return f"{one}, at {figure}, is {_factor(table, verdict.speedup)} {other}, {how}."
    figures = " against ".join(objective_in_words(table, value) for value in values)
    noise = max(table.facts.about.margin, NOISE_LIMIT * spread_of(table, table, first, second))
    caveats = f" The run {unfinished}." if (unfinished := why_unfinished(table)) else ""
    if table.devices[first] != table.devices[second]:
        caveats += " They were measured on different devices."
    if verdict.rounds and verdict.best in found.rows:
        caveats += f" The finals measured more carefully, and chose #{verdict.best}."
    # As a share of the smaller value, so that it is the same in either order and has no upper limit.
    gap = abs(objective.change(*sorted(values, key=abs)))
    if gap <= noise:
        why = "close" if gap <= CLOSE else "noisy"
        return f"{one} and {other} are too {why} to tell apart by one measurement each: {figures}.{caveats}"
    if objective.loss(values[0]) > objective.loss(values[1]):
        one, other, values = other, one, values[::-1]
        figures = " against ".join(objective_in_words(table, value) for value in values)
    factor = objective.speedup(*values) if min(values) > 0 else math.nan
    return f"{one} is {_factor(table, factor)} {other}, by one measurement each: {figures}.{caveats}"


def _factor(table: Table, factor: float) -> str:
    if math.isnan(factor):
        return "better than"
    return f"{factor:.2f}× as {'fast' if table.ranked_by.name == 'time_s' else 'good'} as"


def _is_vectorised(remarks: list[Remark]) -> bool:
    return any(remark.kind is RemarkKind.VECTORISED for remark in remarks)


def _remarks_at(at: RemarksAt, rows: tuple[int, int]) -> list[str]:
    lines = [f"{at.first.file}:{at.first.line}  {at.first.source}"]
    for row, remarks in zip(rows, at.sides, strict=True):
        said = [
            each.text
            if each.kind is not RemarkKind.NOT_VECTORISED
            else f"not vectorised{': ' * bool(each.text)}{each.text}"
            for each in remarks
        ]
        # gcc ends some remarks with a C statement, whose semicolon would double the separator.
        said = [text.removesuffix(";") for text in said]
        lines.append(f"  #{row}: {'; '.join(at_most(3, said)) or 'no remark'}")
    return list(map(one_line, lines))


def _loop_in_words(row: int, hot: HotLoop) -> str:
    loop = hot.loop
    if hot.share is None:
        which = f"#{row}'s deepest loop, at {loop.place}, was not sampled. It has"
    else:
        which = f"#{row} spends {hot.share:.0%} of its time in the loop at {loop.place}, which has"
    kind = f"on vectors of up to {loop.vector_bits} bits" if loop.vector_bits else "on scalars"
    stack = f", {loop.stack_count:,} of them to the stack" if loop.stack_count else ""
    return (
        f"{which} {count_of(loop.instruction_count, 'instruction')}: {loop.arithmetic_count:,} of arithmetic {kind}, "
        f"into {count_of(loop.result_count, 'register')}, and {loop.memory_count:,} with an access to memory{stack}."
    )
