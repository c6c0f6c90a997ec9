"""The list of all runs under the watched paths, newest first. The last week's troubled runs are shown above it."""

import functools
import math
from collections.abc import Awaitable, Callable
from types import MappingProxyType

from tuitune.analysis.history.run_history import ListedRun
from tuitune.model.text import count_of, format_point
from tuitune.query.selection import Sort
from tuitune.report.wording import counts_in_words, state_in_words, verdict_in_brief
from tuitune.sources.source import Source
from tuitune.sources.watched_runs import WatchedRuns
from tuitune.ui.config.keys import Action, Handler, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.page import ListPage
from tuitune.ui.pages.runs.rows import RunRows, explanation, names_of, trouble_lines
from tuitune.ui.pages.runs.selection import FILTER_HINT, SORT_KEYS, RunSelection, most_telling
from tuitune.ui.widgets.clicks import ClickTarget, SortBy
from tuitune.ui.widgets.lines import Line, fitted, piece, scroll_marks, wrapped
from tuitune.ui.widgets.messages import Messages
from tuitune.ui.widgets.prompt import Question

MAX_NOTICES = 3
MIN_HEIGHT_FOR_PANE = 13
# The pause between two batches of comparisons, in which keys are handled.
REST_S = 0.02
_HOW_TO_START = [
    ("tuitune demo", "tune a bundled kernel"),
    ("tuitune init c DIR", "write a study to start from"),
    ("tuitune run DIR", "tune it"),
    ("tuitune PATH", "open another tuner's results"),
]


class RunsPage(ListPage):
    footer = (
        Action.OPEN,
        Action.COMPARE,
        Action.FILTER,
        Action.FAILED,
        Action.SORT,
        Action.RESUME,
        Action.RERUN,
        Action.RERUN_ALL,
        Action.MARK,
        Action.NEW_RUN,
        Action.THEME,
    )
    footer_words = MappingProxyType({Action.OPEN: "open"})
    of_run = False

    def __init__(
        self,
        settings: Settings,
        runs: WatchedRuns,
        messages: Messages,
        open_run: Callable[[Source], Awaitable[None]],
        compare: Callable[[Source, Source], Awaitable[None]],
    ) -> None:
        """`compare` takes the old run and the new one."""
        super().__init__(settings)
        self.selection = RunSelection()
        self._runs, self._messages, self._open_run, self._compare = runs, messages, open_run, compare
        self._shown_runs: list[Source] = []
        self._leading: list[ListedRun] = []
        self._names: dict[Source, str] = {}
        # The run that the user put the cursor on. The cursor stays on it while other runs appear or disappear.
        self._on: Source | None = None
        # Whether the cursor is among the runs that need a look, and not in the list under them.
        self._leads = False
        self._will_redraw = False

    # The cursor

    @property
    def source(self) -> Source | None:
        if self._leads and self._on in self._leading_sources:
            return self._on
        shown, self._leads = self._shown_runs, False
        self.index = shown.index(self._on) if self._on in shown else max(min(self.index, len(shown) - 1), 0)
        return shown[self.index] if shown else None

    @property
    def _leading_sources(self) -> list[Source]:
        return [run.source for run in self._leading]

    def move(self, by: int) -> None:
        if (source := self.source) is None:
            return
        above = self._leading_sources
        place = above.index(source) - len(above) if self._leads else self.index
        # A jump upwards stops at the top of the list. Only a single step enters the "needs a look" section.
        first = -len(above) if place <= 0 and (by == -1 or self._leads) else 0
        self._put_cursor(max(min(place + by, len(self._shown_runs) - 1), first))

    def _put_cursor(self, place: int) -> None:
        """Moves the cursor. A negative `place` is in the "needs a look" section, counted from its end."""
        self._leads, self.index = place < 0, max(place, 0)
        self._on = (self._leading_sources if self._leads else self._shown_runs)[place]

    def click_line(self, y: int) -> bool:
        if 1 <= y <= len(self._leading):
            self._put_cursor(y - 1 - len(self._leading))
        elif super().click_line(y):
            self._put_cursor(self.index)
        else:
            return False
        return True

    def chosen_runs(self) -> list[Source]:
        """Returns the marked runs, or else the run under the cursor."""
        self.move(0)
        marked = [source for source in self.selection.history.newest_first if source in self.selection.marks]
        return marked or list(filter(None, [self.source]))

    def matching_runs(self) -> list[Source]:
        self.selection.update(self._runs.sources, budget_s=math.inf)
        return list(filter(self.selection.matches, self.selection.history.newest_first))

    # Drawing

    def draw(self, width: int, height: int) -> list[Line]:
        selection, sources = self.selection, self._runs.sources
        selection.update(sources)
        if self._names.keys() != set(sources):
            self._names = names_of(sources)
        lines = self._needing_a_look(width, height)
        self._shown_runs = selection.shown()
        notices, source = self._notices(), self.source
        if source is None:
            body = self._when_empty(width)
        else:
            pane_height = min(height // 5, 12) if height >= MIN_HEIGHT_FOR_PANE else 0
            room = height - len(lines) - 1 - len(notices) - pane_height
            body = self._list(width, room, len(lines) + 2)
            body += [[]] * (room - len(body)) + notices + self._pane(selection.listed(source), width)[:pane_height]
        if selection.is_behind and not self._will_redraw:
            self._will_redraw = True
            self.set_timer(REST_S, self._catch_up)
        return [*lines, self._title(width), *body]

    def _catch_up(self) -> None:
        self._will_redraw = False
        self.redraw()

    def _mark(self, source: Source) -> Line:
        return [piece("◆ " if source in self.selection.marks else "  ", self.palette.accent)]

    def _needing_a_look(self, width: int, height: int) -> list[Line]:
        selection, palette = self.selection, self.palette
        troubled = [] if selection.is_narrowed or selection.sort.name != "age" else selection.troubled()
        self._leading = most_telling(troubled, height // 3)
        if not self._leading:
            return []
        more = len(troubled) - len(self._leading)
        lines = [self.divider("needs a look", width, f"and {more:,} more below" if more else "")]
        for run, line in zip(self._leading, trouble_lines(self._leading, self._names, palette, width), strict=True):
            line = fitted([*self._mark(run.source), *line], width - 1)
            lines.append(palette.under_cursor(line) if self._leads and run.source is self._on else line)
        return lines

    def _title(self, width: int) -> Line:
        runs, selection, count = self._runs, self.selection, len(self._names)
        title = count_of(count, "recent run" if runs.are_recent else "run")
        title += "" if runs.are_recent else f" in {', '.join(map(str, runs.paths))}"
        narrowed = " ".join(filter(None, [selection.filter_text, "failed" * selection.failed_only]))
        notes = [f"{narrowed} · {len(self._shown_runs):,} of {count:,}"] * bool(narrowed)
        notes += [f"{len(selection.marks):,} marked"] * bool(selection.marks)
        notes += ["comparing…"] * selection.is_behind if runs.scanned else ["looking…"]
        return self.divider(title, width, " · ".join(notes))

    def _list(self, width: int, height: int, first_y: int) -> list[Line]:
        shown, palette = self._shown_runs, self.palette
        window = self.window(len(shown), height - 1, first_y)
        runs = [self.selection.listed(shown[index]) for index in window]
        rows = RunRows(runs, self._names, palette, width - 1)
        lines = [rows.heading(self.selection.sort)]
        marks = scroll_marks(window.start, len(window), len(shown), palette.rule)
        for index, run, mark in zip(window, runs, marks, strict=True):
            line = [*self._mark(run.source), *rows.row(run)]
            lines.append([*(fitted(line, width - 1) if self._leads else self.item(index, line, width - 1)), mark])
        return lines

    def _notices(self) -> list[Line]:
        texts = [f" ! {text}" for text in self._runs.notices.values()]
        if len(texts) > MAX_NOTICES:
            texts[MAX_NOTICES:] = [f"   and {len(texts) - MAX_NOTICES:,} more that cannot be read"]
        return [[piece(text, self.palette.warning)] for text in texts]

    def _pane(self, run: ListedRun, width: int) -> list[Line]:
        table, palette, verdicts = run.source.table, self.palette, run.state.verdicts
        against = f"against {run.previous.path.name}" if run.previous else ""
        lines = [self.divider(f"{table.facts.about.name} · {state_in_words(table)}", width, against)]
        if run.state.error:
            lines += wrapped(run.state.error, width, palette.failed)
        elif (said := explanation(run, palette))[0].text:
            lines.append([piece(" "), *said])
        lines.append([piece(f" {counts_in_words(table)} · {run.source.path}", palette.dim)])
        for verdict in verdicts[: self.size.height]:
            where = f"{format_point(verdict.workload)}: " if verdict.workload else ""
            best = "" if verdict.best is None else f"  {format_point(table.params_of(verdict.best))}"
            lines.append(
                [piece(f" {where}", palette.dim), piece(verdict_in_brief(table, verdict)), piece(best, palette.dim)]
            )
        return lines

    def _when_empty(self, width: int) -> list[Line]:
        palette, runs = self.palette, self._runs
        if self._names:
            key = self.settings.keymap.label(Action.BACK)
            return [[], [piece(f"  No run matches. Press {key} to see them all.", palette.dim)]]
        if not runs.scanned:
            return []
        lines: list[Line] = [[], [piece("  No runs here yet. Any that appears will show by itself.")], []]
        lines += [
            [piece(f"    {command:<22}", palette.accent), piece(words, palette.dim)] for command, words in _HOW_TO_START
        ]
        notices = (line for text in runs.notices.values() for line in wrapped(f"! {text}", width, palette.warning, 2))
        return [*lines, [], *notices]

    # Actions

    def handlers(self) -> Handlers:
        return super().handlers() | {
            Action.OPEN: self._open_chosen,
            Action.MARK: self._toggle_mark,
            Action.COMPARE: self._compare_chosen,
            Action.FILTER: self._ask_filter,
            Action.FAILED: self._toggle_failed,
            Action.SORT: self._sort_by_next,
            Action.REVERSE: lambda: self._sort_by(self.selection.sort.name),
            Action.BACK: self.selection.widen,
        }

    def text_to_copy(self) -> tuple[str, str] | None:
        paths = [source.absolute_path for source in self.chosen_runs()]
        return ("\n".join(paths), "the paths" if paths[1:] else "the path") if paths else None

    def commands(self) -> dict[str, Handler]:
        return {f"Sort by {name}": functools.partial(self._sort_by, name) for name in SORT_KEYS}

    def take_click(self, target: ClickTarget) -> None:
        if isinstance(target, SortBy):
            self._sort_by(target.column)

    async def _open_chosen(self) -> None:
        self.move(0)
        if source := self.source:
            await self._open_run(source)

    def _toggle_mark(self) -> None:
        if source := self.source:
            self.selection.marks ^= {source}
            self.move(1)

    async def _compare_chosen(self) -> None:
        history, key = self.selection.history, self.settings.keymap.label(Action.MARK)
        if not (chosen := self.chosen_runs()):
            return
        if len(chosen) == 1 and self.source is not chosen[0]:
            chosen = [source for source in history.newest_first if source in (chosen[0], self.source)]
        if len(chosen) == 1 and (previous := history.previous_of(chosen[0])):
            chosen.append(previous)
        if len(chosen) == 2:
            await self._compare(chosen[1], chosen[0])
        elif len(chosen) == 1:
            self._messages.say(f"No earlier run here is known to be of the same study. Mark two runs with {key}.")
        else:
            self._messages.say(f"Only two runs can be compared, and {len(chosen):,} are marked.")

    def _ask_filter(self) -> None:
        before, preferences = self.selection.filter_text, self.settings.preferences

        def apply(text: str) -> None:
            self.selection.set_filter(text)
            self.index = 0

        def submit(text: str) -> None:
            apply(text)
            preferences.remember_filter(text.strip())

        start = f"{before} " if before else ""
        self._messages.ask(
            Question("/", submit, start, apply, lambda: apply(before), history=preferences.filters, hint=FILTER_HINT)
        )

    def _toggle_failed(self) -> None:
        self.selection.set_failed_only(not self.selection.failed_only)
        self.index = 0

    def _sort_by_next(self) -> None:
        names = list(SORT_KEYS)
        self._sort_by(names[(names.index(self.selection.sort.name) + 1) % len(names)])

    def _sort_by(self, name: str) -> None:
        sort = self.selection.sort
        self.selection.sort = Sort(name, name == sort.name and not sort.descending)
        self._on, self._leads, self.index = None, False, 0
        self._messages.say(f"Sorted by {name}{', reversed' * self.selection.sort.descending}.")
