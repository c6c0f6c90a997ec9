"""The page that shows the role of each column in another tool's results, and lets the user change it."""

import shlex
from collections.abc import Awaitable, Callable
from pathlib import Path
from types import MappingProxyType

from rich.cells import cell_len

from tuitune.formats.column_choices import AUTOMATIC, ColumnChoice, choices_in, overruled, with_choices
from tuitune.model.table import Table
from tuitune.model.text import count_of
from tuitune.sources.imported_source import ImportedSource
from tuitune.sources.watched_runs import WatchedRuns
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.config.remembered import recall, remember
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.chooser import Choice, Chooser
from tuitune.ui.pages.page import ListPage
from tuitune.ui.pages.stack import PageStack
from tuitune.ui.widgets.lines import Line, chopped, left_aligned, piece, scroll_marks, wrapped

# The choices by their labels. Each has a role, a detail such as the unit, and a description.
_OFFERS = {
    "workload": ("workload", "", "Part of the problem. Each value is ranked apart"),
    "parameter": ("parameter", "", "Something that was tuned"),
    "metric": ("metric", "", "Something that was measured"),
    "objective, max": ("objective", "max", "What ranks the rows. Higher is better"),
    "objective, min": ("objective", "min", "What ranks the rows. Lower is better"),
    "time": ("time", "", "The time, in the unit that its name or its cells give"),
    **{f"time in {unit}": ("time", unit, "") for unit in ("s", "ms", "us", "ns")},
    "passed": ("passed", "", "True for a sound row"),
    "failed": ("failed", "", "True for a row that failed"),
    "error": ("error", "", "Why a row failed"),
    "name": ("name", "", "The row's own name, and {name} in a re-run command"),
    "file": ("file", "", "Names a log, or the candidate's folder"),
    "ignore": ("ignore", "", "Left out"),
    AUTOMATIC: (AUTOMATIC, "", "Takes your choice back"),
}
_ONLY_FOR_TABLES = ("time", "error", "file")
ROLE_WIDTH = 16


def flags_of(choices: list[ColumnChoice]) -> str:
    return shlex.join(word for choice in choices for word in choice.flag)


class RolesPage(ListPage):
    footer = (Action.BACK, Action.OPEN, Action.COPY, Action.CANCEL)
    footer_words = MappingProxyType(
        {Action.OPEN: "set the role", Action.COPY: "copy the flags", Action.CANCEL: "take back"}
    )
    of_run = False

    def __init__(
        self,
        settings: Settings,
        stack: PageStack,
        runs: WatchedRuns,
        path: Path,
        leave: Callable[[], Awaitable[None]],
    ) -> None:
        super().__init__(settings)
        self._stack, self._runs, self._path, self._leave = stack, runs, path, leave
        roles = list(self._columns.values())
        self.index = roles.index("unclear") if "unclear" in roles else 0
        # The columns in the order first seen. A reader may omit an ignored column, and the list must not shift.
        self._order: dict[str, None] = {}

    @property
    def _source(self) -> ImportedSource | None:
        found = (each for each in self._runs.sources if each.path == self._path)
        return source if isinstance(source := next(found, None), ImportedSource) else None

    @property
    def _choices(self) -> list[ColumnChoice]:
        return choices_in(self._runs.options_of(self._path))

    @property
    def _columns(self) -> dict[str, str]:
        """Maps each column to the role that it was read with."""
        source, refused = self._source, self._runs.refused_columns.get(self._path)
        columns = dict.fromkeys(refused, "") if refused else _roles_in(source.table) if source else {}
        others = [choice.column for choice in self._choices if not any(map(choice.is_about, columns))]
        return columns | dict.fromkeys(others, "")

    def _names(self) -> list[str]:
        columns = self._columns
        self._order |= dict.fromkeys(columns)
        return [name for name in self._order if name in columns]

    def draw(self, width: int, height: int) -> list[Line]:
        palette, columns, names, choices = self.palette, self._columns, self._names(), self._choices
        below = self._effect(width)[: max(height // 4, 1)]
        below += [self.divider("The same as flags, for show, best and export", width)]
        flags = chopped(flags_of(choices), width - 2)[: max(height // 5, 1)]
        below += [[piece(f" {part}", palette.accent)] for part in flags] if choices else [[piece(" None", palette.dim)]]
        lines = [self.divider(f"Columns of {self._path}", width)]
        window = self.window(len(names), height - 2 - len(below), 1)
        name_width = min(max((cell_len(piece(name).text) for name in names), default=0) + 2, width // 2)
        for index, mark in zip(window, scroll_marks(window.start, len(window), len(names), palette.rule), strict=True):
            name, role = names[index], columns[names[index]]
            own = [choice for choice in choices if choice.is_about(name)]
            style = palette.accent if own else {"unclear": palette.warning, "ignore": palette.dim}.get(role)
            line = [
                piece(" " + left_aligned(piece(name).text, name_width), palette.bold),
                piece(left_aligned(_in_words(own[-1]) if own else role, ROLE_WIDTH), style),
                piece(flags_of(own), palette.dim),
            ]
            lines.append([*self.item(index, line, width - 1), mark])
        return [*lines, [], *below]

    def _effect(self, width: int) -> list[Line]:
        source, palette = self._source, self.palette
        if problem := self._runs.notices.get(self._path):
            return wrapped(f"✗ {problem.removeprefix(f'{self._path}: ')}", width, palette.failed)
        if source is None or source.progress < 1 or choices_in(source.reader.options) != self._choices:
            return [[piece(" Reading…", palette.dim)]]
        if unranked := (table := source.table).facts.about.unranked:
            return wrapped(f"! {unranked}", width, palette.warning)
        counts = f"{count_of(table.size, 'row')} in {count_of(len(table.workloads), 'workload')}"
        return wrapped(f"✓ {counts}, ranked by {table.ranked_by}.", width, palette.ok)

    def handlers(self) -> Handlers:
        return super().handlers() | {
            Action.OPEN: self._offer_roles,
            Action.CANCEL: self._take_back,
            Action.BACK: self._leave,
            Action.ROLES: self._leave,
        }

    def text_to_copy(self) -> tuple[str, str]:
        return flags_of(self._choices), "the flags"

    def _column_in_hand(self) -> str | None:
        names = self._names()
        return names[min(self.index, len(names) - 1)] if names else None

    async def _offer_roles(self) -> None:
        if (column := self._column_in_hand()) is None:
            return
        is_table = (source := self._source) is None or source.reader.heeds_options
        offers = [
            Choice(name, each[2]) for name, each in _OFFERS.items() if is_table or each[0] not in _ONLY_FOR_TABLES
        ]
        await Chooser(self.settings, self._stack).offer(
            f"{column} is", offers, lambda name: self._choose(ColumnChoice(column, *_OFFERS[name][:2]))
        )

    def _take_back(self) -> None:
        if (column := self._column_in_hand()) is not None:
            self._choose(ColumnChoice(column, AUTOMATIC))

    def _choose(self, choice: ColumnChoice) -> None:
        options = self._runs.options_of(self._path)
        self._runs.read_again(self._path, with_choices(options, overruled(self._choices, [choice])))
        # Save only this choice. The command line's flags apply only until the dashboard exits.
        remember(self._path, columns=overruled(recall(self._path).columns, [choice]))


def _in_words(choice: ColumnChoice) -> str:
    return next((name for name, each in _OFFERS.items() if each[:2] == choice[1:]), f"{choice.role} {choice.detail}")


def _roles_in(table: Table) -> dict[str, str]:
    """Returns each column's role. A format with fixed roles records none, so they are inferred from the table."""
    about = table.facts.about
    if about.columns:
        return dict(about.columns)
    roles = {key: "workload" for workload in table.workloads for key in workload}
    roles |= dict.fromkeys(table.params, "parameter")
    return roles | {name: "objective" if name == about.objective else "metric" for name in table.metrics}
