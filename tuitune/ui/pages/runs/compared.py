"""Two runs side by side, with the new one's new failures grouped by cause."""

from collections.abc import Awaitable, Callable
from types import MappingProxyType

from tuitune.analysis.comparison import compare
from tuitune.analysis.failures import FailureGroup
from tuitune.analysis.history.run_change import RunChange, change_between
from tuitune.model.errors import InputError
from tuitune.model.text import format_point
from tuitune.query import filters
from tuitune.report.comparison_text import change_sections, describe_comparison
from tuitune.report.run_list import age_in_words, backend_of
from tuitune.report.shortening import shortened
from tuitune.report.wording import counts_in_words, gist
from tuitune.sources.source import Source
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.compare import SideBySide
from tuitune.ui.pages.runs.rows import names_of
from tuitune.ui.widgets.lines import Line, fitted, piece, wrapped


class RunsComparedPage(SideBySide):
    footer = (Action.OPEN, Action.BACK, Action.DOWN, Action.UP, Action.REVERSE, Action.FILTER, Action.COPY)
    footer_words = MappingProxyType({Action.OPEN: "open", Action.REVERSE: "swap", Action.FILTER: "search"})
    of_run = False
    label_width, note_width = 12, 0

    def __init__(
        self, settings: Settings, old: Source, new: Source, open_rows: Callable[[Source, str], Awaitable[None]]
    ) -> None:
        """`open_rows` takes a run and a filter."""
        super().__init__(settings)
        self._old, self._new, self._open_rows = old, new, open_rows
        self._groups: list[FailureGroup] = []
        # The group that the cursor is on, and the line of the first group.
        self._index = 0
        self._first_y = 0

    def inputs(self) -> tuple[int, object]:
        return self._old.table.version + self._new.table.version, self._new

    def build(self) -> list[Line]:
        sources, width = (self._old, self._new), self._width
        old, new = (source.table for source in sources)
        names = names_of(sources)
        short = shortened(names.values(), self.side_width - len("old: ") - 1)
        lines = [
            self.divider("two runs", width),
            self.pair("", f"old: {short[names[self._old]]}", f"new: {short[names[self._new]]}"),
            self.pair("age", *map(age_in_words, sources)),
            self.pair("back end", backend_of(old), backend_of(new)),
            self.pair("state", old.facts.state_name, new.facts.state_name),
            self.pair("candidates", counts_in_words(old), counts_in_words(new)),
        ]
        change = change_between(old, new)
        self._groups, self._first_y = change.new_failures, len(lines) + 1
        lines += self._new_failures(change)
        try:
            comparison = compare(old, new)
        except InputError as error:
            return [*lines, [], *wrapped(f"They cannot be compared: {error}.", width, self.palette.warning)]
        sections = describe_comparison(comparison, old, new)
        if self._groups:
            # The groups replace the list of newly failing candidates, which is the first section of changes.
            sections.remove(change_sections(comparison, old, new)[0])
        for heading, texts in filter(lambda section: section[1], sections):
            lines += [self.divider(heading, width), *(line for text in texts for line in wrapped(text, width))]
        empty = " · ".join(heading for heading, texts in sections if not texts)
        return [*lines, [], *wrapped(empty, width, self.palette.dim)]

    def _new_failures(self, change: RunChange) -> list[Line]:
        if not change.new_failures:
            return []
        palette, table = self.palette, self._new.table
        untried = f"{change.untried:,} not tried in the old run" * bool(change.untried)
        lines = [self.divider(f"Newly failing: {change.failing:,}", self._width, untried)]
        for group in change.new_failures:
            example = f"  such as {format_point(table.params_of(group.example))}"
            lines.append(
                [
                    piece(f"{len(group.rows):>6,}  ", palette.bold),
                    piece(f"{group.status:<14}", palette.failed),
                    piece(gist(group.summary)),
                    piece(example, palette.dim),
                ]
            )
        return lines

    def document(self, width: int) -> list[Line]:
        lines = list(super().document(width))
        self._index = max(min(self._index, len(self._groups) - 1), 0)
        if self._groups:
            y = self._first_y + self._index
            lines[y] = self.palette.under_cursor(fitted(lines[y], width))
        return lines

    def move(self, by: int) -> None:
        """The cursor goes through the groups, and past them the page scrolls."""
        y = self._first_y + self._index
        place = max(min(self._index + by, len(self._groups) - 1), 0)
        if place == self._index or (y < self.top and self.top + by > y):
            super().move(by)
            return
        left, self._index = self._index + by - place, place
        y = self._first_y + place
        self.top = max(min(self.top, y), y - self.size.height + 1) + left

    def click_line(self, y: int) -> bool:
        if inside := 0 <= y + self.top - self._first_y < len(self._groups):
            self._index = y + self.top - self._first_y
        return inside

    def handlers(self) -> Handlers:
        return super().handlers() | {Action.OPEN: self._open, Action.REVERSE: self._swap}

    def _swap(self) -> None:
        self._old, self._new = self._new, self._old

    async def _open(self) -> None:
        """Opens the rows of the cursor's group or, if there are no new failures, the whole new run."""
        await self._open_rows(self._new, self._filter_for(self._groups[self._index]) if self._groups else "")

    def _filter_for(self, group: FailureGroup) -> str:
        """Returns a filter for the group's cause.

        It excludes the rows that failed before, if their ids fit in a filter.
        """
        all_rows = set(filters.select(self._new.table, group.filter).tolist())
        if not (others := sorted(all_rows - set(group.rows.tolist()))):
            return group.filter
        exact = min(_ids(group.rows.tolist()), f"{group.filter} !{_ids(others)}", key=len)
        return exact if len(exact) <= filters.MAX_CHARS else group.filter


def _ids(rows: list[int]) -> str:
    return "#" + ",".join(map(str, rows))
