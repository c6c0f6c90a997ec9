"""The failures, grouped by cause, each with a typical trace and a rule where one fits."""

import json
import time
from collections.abc import Awaitable, Callable
from types import MappingProxyType

from tuitune.analysis.failures import FailureGroup, failure_groups
from tuitune.analysis.rules import Rule, find_rule
from tuitune.model.text import count_of
from tuitune.query.paced import Paced
from tuitune.query.selection import Selection
from tuitune.report.wording import gist, ids_in_words
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.page import ListPage
from tuitune.ui.widgets.clipboard import Clipboard
from tuitune.ui.widgets.lines import Line, left_aligned, piece, wrapped
from tuitune.ui.widgets.messages import Messages
from tuitune.ui.widgets.traces import cause_lines

# The time that one redraw may spend on finding rules for the groups that the cursor is not on.
RULE_BUDGET_S = 0.02
WIDE = 120


class FailuresPage(ListPage):
    footer = (Action.OPEN, Action.RERUN, Action.COPY, Action.EDIT, Action.NEXT_VIEW, Action.FILTER, Action.RERUN_LONGER)
    footer_words = MappingProxyType({Action.OPEN: "filter", Action.COPY: "constraint"})

    def __init__(
        self,
        settings: Settings,
        selection: Selection,
        messages: Messages,
        clipboard: Clipboard,
        show_in_table: Callable[[str], Awaitable[None]],
    ) -> None:
        """`show_in_table` takes a filter."""
        super().__init__(settings)
        self.selection = selection
        self._messages, self._clipboard, self._show_in_table = messages, clipboard, show_in_table
        self._groups = Paced(lambda: failure_groups(selection.table, selection.rows))
        self._rules: dict[str, Paced[Rule | None]] = {}
        self._by_filter: dict[str, FailureGroup] = {}
        self._on: str | None = None

    @property
    def groups(self) -> list[FailureGroup]:
        return self._groups.get(self.selection.table.version, self.selection.choices)

    @property
    def group(self) -> FailureGroup | None:
        groups = self.groups
        # The cursor stays on its cause while the counts change the order.
        place = next((index for index, group in enumerate(groups) if group.filter == self._on), self.index)
        self.index = max(min(place, len(groups) - 1), 0)
        self._on = groups[self.index].filter if groups else None
        return groups[self.index] if groups else None

    def move(self, by: int) -> None:
        super().move(by)
        self._on = None

    def click_line(self, y: int) -> bool:
        self._on = None
        return super().click_line(y)

    def chosen_rows(self) -> list[int]:
        if (group := self.group) is None:
            return []
        return [group.example, *group.rows[group.rows != group.example].tolist()]

    def _rule_of(self, group: FailureGroup) -> Rule | None:
        key, selection = group.filter, self.selection
        self._by_filter[key] = group
        if key not in self._rules:
            self._rules[key] = Paced(lambda: find_rule(selection.table, self._by_filter[key].rows))
        return self._rules[key].get(selection.table.version, selection.choices)

    def draw(self, width: int, height: int) -> list[Line]:
        palette, groups = self.palette, self.groups
        if (chosen := self.group) is None:
            return [
                [],
                [
                    piece(
                        "  No failure matches the filter." if self.selection.is_narrowed else "  Nothing has failed.",
                        palette.dim,
                    )
                ],
            ]
        rule_width = width // 4 if width >= WIDE else 0
        cause_width = width - 25 - rule_width
        lines = [
            [piece(f"   count  {'status':<15}{'cause':<{max(cause_width, 5)}}{'rule' * bool(rule_width)}", palette.dim)]
        ]
        until = time.monotonic() + RULE_BUDGET_S
        for index in self.window(len(groups), max(height // 2 - 1, 3), 1):
            group = groups[index]
            line = [piece(f"{len(group.rows):>8,}  ", palette.bold), piece(f"{group.status:<15}", palette.failed)]
            line.append(piece(left_aligned(piece(gist(group.summary)).text, max(cause_width - 1, 0)) + " "))
            if rule_width and (group.filter in self._rules or time.monotonic() < until):
                line.append(piece(rule.text if (rule := self._rule_of(group)) else "", palette.accent))
            lines.append(self.item(index, line, width))
        lines += [[], *self._about(chosen, width)]
        if error := self.selection.table.errors[chosen.example]:
            lines.append(self.divider(f"typical trace · #{chosen.example} · {error.stage}", width))
            lines += cause_lines(error, palette, width, max(height - len(lines), 1))
        return lines

    def _about(self, group: FailureGroup, width: int) -> list[Line]:
        palette, size = self.palette, len(group.rows)
        lines = [self.divider(f"{count_of(size, 'candidate')}: {ids_in_words(group.rows, max(width // 13, 1))}", width)]
        if (rule := self._rule_of(group)) is None:
            words = "Too few to find a rule." if size < 3 else "No short rule tells these from the sound candidates."
            return [*lines, [piece(f" {words}", palette.dim)]]
        lines += wrapped(f"Rule: {rule.text}", width, palette.heading)
        sound = count_of(rule.excluded, "sound candidate") if rule.excluded else "no sound candidate"
        lines += wrapped(f"It covers {rule.covered:,} of these {size:,}, and {sound}.", width)
        return lines + wrapped(f"As a constraint: {rule.constraint}", width)

    def handlers(self) -> Handlers:
        return super().handlers() | {Action.OPEN: self._show_group, Action.COPY: self._copy_constraint}

    async def _show_group(self) -> None:
        if group := self.group:
            await self._show_in_table(group.filter)

    def _copy_constraint(self) -> None:
        if (group := self.group) and (rule := self._rule_of(group)):
            self._clipboard.copy(json.dumps(rule.constraint, ensure_ascii=False), "the constraint")
        else:
            self._messages.say("There is no rule to copy.")
