"""The lines above every view of a run: its state, its progress, its lanes, and the views' tabs."""

from rich.segment import Segment

from tuitune.analysis.progress import progress_of
from tuitune.model.candidate import ACTIVE, FAILED, Lane, Status
from tuitune.model.notices import STALE, NoticeKind
from tuitune.model.table import Table
from tuitune.model.text import format_duration
from tuitune.query.selection import Selection
from tuitune.report.overview import overview_in_brief
from tuitune.report.wording import state_in_words, verdict_in_brief
from tuitune.ui.config.keymap import Keymap
from tuitune.ui.config.keys import Action
from tuitune.ui.config.themes import Palette
from tuitune.ui.widgets.clicks import SetFilter, clickable
from tuitune.ui.widgets.lines import Line, apart, fitted, piece, width_of
from tuitune.ui.widgets.mending_line import mending_line
from tuitune.ui.widgets.tabs import View, tab_line

_COUNTS = (
    ("✓", "ok", {Status.OK}),
    ("✗", "failed", FAILED),
    ("●", "active", ACTIVE),
    ("○", "queued", {Status.QUEUED}),
    ("–", "skipped", {Status.SKIPPED, Status.CANCELLED}),
)


def header_lines(
    selection: Selection, view: View, problem: str, keymap: Keymap, palette: Palette, width: int
) -> list[Line]:
    """`problem` is why the run's files cannot be read at present."""
    facts = selection.table.facts
    lines = [_title(selection, palette, width), _progress(selection, palette, width)]
    if facts.is_live and facts.slots:
        lines.append(_lanes(selection.table, palette, width))
    if mending := mending_line(selection, keymap, palette, width):
        lines.append(mending)
    # While rows are stale, a warning is about results that no longer count. The verdict view still shows it.
    hidden = NoticeKind.WARNING if STALE.name in facts.notices else None
    said = [notice for notice in facts.notices.values() if notice.topic != STALE.name and notice.kind is not hidden]
    if problem:
        lines.append([piece(f" ✗ Not up to date: {problem}", palette.failed)])
    elif facts.error:
        lines.append([piece(f" ✗ The run failed: {facts.error}", palette.failed)])
    elif said:
        # Show the latest notice of the most urgent kind.
        notice = min(reversed(said), key=lambda each: list(NoticeKind).index(each.kind))
        style = clickable(palette.warning, Action.VIEW_VERDICT)
        more = [piece(f" +{len(said) - 1} more ", style)] if len(said) > 1 else []
        lines.append(apart([piece(f" ! {notice.text}", style)], more, width))
    return [*lines, tab_line(selection, view, palette, width)]


def _title(selection: Selection, palette: Palette, width: int) -> Line:
    table, workload = selection.table, selection.workload
    verdicts = [verdict for index, verdict in selection.verdicts.items() if workload in (None, index)]
    about = table.facts.about
    left = [
        piece(f" {about.name or selection.source.path.name}", palette.heading),
        piece(f" · {about.backend or about.source} · ", palette.dim),
        piece(state_in_words(table), palette.of_run_state(table.facts.state)),
    ]
    if len(verdicts) > 1:
        words = overview_in_brief(table, verdicts)
    elif verdicts and (verdicts[0].kind != "none" or not table.facts.is_live):
        words = [verdict_in_brief(table, verdicts[0], detail) for detail in (2, 1, 0)]
    else:
        words = [""]
    text = next((each for each in words if width_of(left) + len(each) + 3 <= width), words[-1])
    return apart(left, [piece(f"{text} ", clickable(palette.bold, Action.VIEW_VERDICT))], width)


def _progress(selection: Selection, palette: Palette, width: int) -> Line:
    table, loaded = selection.table, selection.source.progress
    ended, total = progress_of(table)
    counts = table.counts()
    figure = f"{ended:,}" + ("" if total is None else f"/{total:,}")
    right = [piece(f" {figure if loaded >= 1 else f'loading {loaded:.0%}'}  ", palette.text)]
    for symbol, word, statuses in _COUNTS:
        word = "compiled" if table.facts.compiled and statuses is ACTIVE else word
        if (count := sum(counts[status] for status in statuses)) or word in ("ok", "failed"):
            style = palette.of_status(next(iter(statuses))) if count else palette.dim
            term = "failed" if word == "failed" else f"status:{','.join(sorted(statuses))}"
            right.append(
                piece(f" {symbol} {count:,}{f' {word}' if width >= 110 else ''} ", clickable(style, SetFilter(term)))
            )
    if stale := int(table.column("stale").sum()):
        right.append(piece(f" {stale:,} stale ", clickable(palette.warning, SetFilter("stale"))))
    limit_s = table.facts.about.time_limit_s
    share = ended / total if total else table.facts.elapsed_s(table.now()) / limit_s if limit_s else 0.0
    room = max(width - width_of(right) - 2, 0)
    done = round(min(share if loaded >= 1 else loaded, 1.0) * room)
    return [
        Segment(" "),
        Segment("━" * done, palette.accent),
        Segment("─" * (room - done), palette.rule),
        Segment(" "),
        *right,
    ]


def _lanes(table: Table, palette: Palette, width: int) -> Line:
    counts = table.counts()
    if not any(slot.lane == "compile" for slot in table.facts.slots):
        return _lane(table, "benchmark", counts[Status.QUEUED], palette, width)
    right = _lane(table, "benchmark", counts[Status.COMPILED], palette, width // 2)
    left = _lane(table, "compile", counts[Status.QUEUED], palette, width - width_of(right) - 2)
    return [
        *fitted(left, max(width_of(left), min(width // 2, width - width_of(right) - 2))),
        Segment(" │", palette.rule),
        *right,
    ]


def _lane(table: Table, lane: Lane, queued: int, palette: Palette, width: int) -> Line:
    slots = [slot for slot in table.facts.slots if slot.lane == lane]
    line, tail = (
        [piece(f" {lane}", clickable(palette.dim, Action.VIEW_LANES))],
        piece(f"  {queued:,} queued", palette.dim),
    )
    for index, slot in enumerate(slots):
        name = f" {slot.name}" if lane == "benchmark" else ""
        if job := table.facts.jobs.get(slot.name):
            age_s = max(table.now() - job.at, 0.0)
            age = f"{age_s:.1f}s" if age_s < 10 else format_duration(age_s)
            cell = piece(f"{name} ● #{job.id} {age}".ljust(len(name) + 11), palette.active)
        else:
            cell = piece(f"{name} ○ idle".ljust(len(name) + 11), palette.dim)
        if width_of([*line, cell, tail]) + 4 * (index + 1 < len(slots)) > width:
            line.append(piece(f" +{len(slots) - index}", palette.dim))
            break
        line.append(cell)
    return [*line, tail]
