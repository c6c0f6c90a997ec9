"""All the runs under the watched paths."""

import os
from collections.abc import Awaitable, Callable
from types import MappingProxyType

from tuitune.analysis.progress import progress_of
from tuitune.model.candidate import FAILED
from tuitune.model.text import count_of, format_point
from tuitune.query.selection import Selection
from tuitune.report.wording import counts_in_words, state_in_words, verdict_in_brief
from tuitune.sources.source import Source
from tuitune.sources.watched_runs import WatchedRuns
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.page import ListPage
from tuitune.ui.pages.stack import PageStack
from tuitune.ui.widgets.lines import Line, left_aligned, piece, right_aligned, scroll_marks, wrapped
from tuitune.ui.widgets.messages import Messages

MAX_NOTICES = 3
_HOW_TO_START = [
    ("tuitune demo", "tune a bundled kernel"),
    ("tuitune init c DIR", "write a study to start from"),
    ("tuitune run DIR", "tune it"),
    ("tuitune PATH", "open another tuner's results"),
]


class RunsPage(ListPage):
    footer = (Action.OPEN, Action.MARK, Action.COMPARE, Action.NEW_RUN, Action.THEME)
    footer_words = MappingProxyType({Action.OPEN: "open"})
    of_run = False

    def __init__(
        self,
        settings: Settings,
        runs: WatchedRuns,
        stack: PageStack,
        messages: Messages,
        selection_of: Callable[[Source], Selection],
        open_run: Callable[[Source], Awaitable[None]],
    ) -> None:
        super().__init__(settings)
        self._runs, self._stack, self._messages = runs, stack, messages
        self._selection_of, self._open_run = selection_of, open_run
        self._marks: list[Source] = []
        # The run that the cursor is on, which it stays with while others come and go.
        self._on: Source | None = None

    @property
    def sources(self) -> list[Source]:
        return sorted(self._runs.sources, key=lambda source: str(source.path))

    @property
    def source(self) -> Source | None:
        sources = self.sources
        self.index = sources.index(self._on) if self._on in sources else max(min(self.index, len(sources) - 1), 0)
        return sources[self.index] if sources else None

    def move(self, by: int) -> None:
        super().move(by)
        self._hold_cursor()

    def click_line(self, y: int) -> bool:
        inside = super().click_line(y)
        self._hold_cursor()
        return inside

    def _hold_cursor(self) -> None:
        self._on = None
        self._on = self.source

    def draw(self, width: int, height: int) -> list[Line]:
        palette, runs = self.palette, self._runs
        where = ", ".join(map(str, runs.paths))
        lines = [
            self.divider(f"{count_of(len(self.sources), 'run')} in {where}", width, "" if runs.scanned else "looking…")
        ]
        notices = [[piece(f" ! {text}", palette.warning)] for text in list(runs.notices.values())[:MAX_NOTICES]]
        if len(runs.notices) > MAX_NOTICES:
            notices.append(
                [piece(f"   and {len(runs.notices) - MAX_NOTICES:,} more that cannot be read", palette.warning)]
            )
        if (source := self.source) is None:
            return lines + self._when_empty(width)
        sources, names = self.sources, self._names()
        name_width = min(max(map(len, names)) + 2, max(width - 56, (width - 40) // 2, 18))
        lines.append(
            [piece(f"  {'run':<{name_width}}{'source':<13}{'state':<11}{'ended':>9}{'failed':>7}  best", palette.dim)]
        )
        pane_height = min(height // 4, 12) if height > 12 else 0
        window = self.window(len(sources), height - 2 - len(notices) - pane_height, 2)
        for index, mark in zip(
            window, scroll_marks(window.start, len(window), len(sources), palette.rule), strict=True
        ):
            lines.append(
                [*self.item(index, self._line(sources[index], names[index], name_width, width), width - 1), mark]
            )
        lines += [[]] * (height - len(lines) - len(notices) - pane_height) + notices
        return lines + (self._pane(source, width, pane_height) if pane_height else [])

    def _names(self) -> list[str]:
        paths = [str(source.path.absolute()) for source in self.sources]
        common = os.path.commonpath([os.path.dirname(path) for path in paths])  # noqa: PTH120
        return [piece(path.removeprefix(common).lstrip("/")).text for path in paths]

    def _line(self, source: Source, name: str, name_width: int, width: int) -> Line:
        table, palette = source.table, self.palette
        ended, total = progress_of(table)
        failed, state = int(table.having(FAILED).sum()), table.facts.state_name
        verdicts = list(self._selection_of(source).verdicts.values())
        best = (
            verdict_in_brief(table, verdicts[0], int(width > 110))
            if len(verdicts) == 1
            else count_of(len(verdicts), "workload")
        )
        state_style = {"running": palette.active, "finished": palette.dim}.get(state, palette.warning)
        return [
            piece(" ◆"[source in self._marks] + " ", palette.accent),
            piece(
                left_aligned(name if len(name) < name_width else f"…{name[2 - name_width :]}", name_width), palette.bold
            ),
            piece(left_aligned(piece(table.facts.about.source).text, 12) + " ", palette.dim),
            piece(f"{state if source.progress >= 1 else f'read {source.progress:.0%}':<11}", state_style),
            piece(right_aligned(f"{ended:,}" if total in (None, ended) else f"{ended}/{total}", 9)),
            piece(right_aligned(f"{failed:,}", 7), palette.failed if failed else palette.dim),
            piece(f"  {best.removeprefix('best ')}"),
        ]

    def _pane(self, source: Source, width: int, height: int) -> list[Line]:
        table, palette = source.table, self.palette
        lines = [
            self.divider(f"{table.facts.about.name} · {state_in_words(table)}", width),
            [piece(f" {counts_in_words(table)}", palette.dim)],
        ]
        verdicts = list(self._selection_of(source).verdicts.values())
        for verdict in verdicts[:height]:
            where = f"{format_point(verdict.workload)}: " if verdict.workload else ""
            lines.append([piece(f" {where}", palette.dim), piece(verdict_in_brief(table, verdict))])
            if verdict.best is not None and len(verdicts) * 2 <= height - 2:
                lines.append([piece(f"   {format_point(table.params_of(verdict.best))}", palette.dim)])
        return lines

    def _when_empty(self, width: int) -> list[Line]:
        palette, runs = self.palette, self._runs
        if not runs.scanned:
            return []
        lines: list[Line] = [[], [piece("  No runs here yet. Any that appears will show by itself.")], []]
        lines += [line for text in runs.notices.values() for line in wrapped(f"! {text}", width, palette.warning, 2)]
        lines += [[]] * bool(runs.notices)
        if runs.passed_over:
            lines.append([piece("  Passed over:")])
            lines += [*(line for text in runs.passed_over for line in wrapped(text, width, palette.dim, 4)), []]
        lines += [
            [piece(f"    {command:<22}", palette.accent), piece(words, palette.dim)] for command, words in _HOW_TO_START
        ]
        return lines

    def handlers(self) -> Handlers:
        return super().handlers() | {
            Action.OPEN: self._open_chosen,
            Action.MARK: self._toggle_mark,
            Action.COMPARE: self._compare_marked,
        }

    async def _open_chosen(self) -> None:
        if source := self.source:
            await self._open_run(source)

    def _toggle_mark(self) -> None:
        if source := self.source:
            self._marks = (
                [each for each in self._marks if each is not source]
                if source in self._marks
                else [*self._marks[-1:], source]
            )
            self.move(1)

    async def _compare_marked(self) -> None:
        from tuitune.ui.pages.compare import RunsComparedPage

        pair = [*self._marks, self.source][:2]
        if len(pair) == 2 and pair[0] and pair[1] and pair[0] is not pair[1]:
            await self._stack.push(RunsComparedPage(self.settings, pair[0], pair[1]))
        else:
            self._messages.say(
                f"Mark the old run and then the new one with {self.settings.keymap.label(Action.MARK)} first."
            )
