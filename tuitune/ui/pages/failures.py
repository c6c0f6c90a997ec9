"""The failures, grouped by cause, each with a typical trace and a rule where one fits."""

import json
import time
from collections.abc import Awaitable, Callable
from types import MappingProxyType

import numpy as np

from tuitune.analysis.failures import FailureGroup, failure_groups
from tuitune.analysis.progress import has_swept
from tuitune.analysis.rules import NoRule, Rule, seek_rule
from tuitune.model.sanitizers import headline_in
from tuitune.model.text import count_of
from tuitune.query.paced import Paced
from tuitune.query.selection import Selection
from tuitune.report.candidate_text import failure_report
from tuitune.report.wording import gist, ids_in_words, no_failure_in_words, stale_in_words
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.page import ListPage
from tuitune.ui.widgets.clipboard import Clipboard
from tuitune.ui.widgets.lines import Line, left_aligned, piece, wrapped
from tuitune.ui.widgets.messages import Messages
from tuitune.ui.widgets.traces import cause_lines, sanitizers_line

# The time that one redraw may spend on finding rules for the groups that the cursor is not on.
RULE_BUDGET_S = 0.02
WIDE = 120
_NO_RULE = {
    NoRule.TOO_FEW_ROWS: "There are too few rows{} to tell a rule from chance.",
    NoRule.NONE_FITS: "No short rule tells these from the sound candidates{}.",
}


def _status_of(group: FailureGroup) -> str:
    return ", ".join(filter(None, [group.status, stale_in_words(group)]))


def _quoted(rule: Rule) -> str:
    """Returns the constraint as a quoted string, for `study.toml`."""
    return json.dumps(rule.constraint, ensure_ascii=False)


class FailuresPage(ListPage):
    footer = (
        Action.OPEN,
        Action.EDIT,
        Action.RERUN,
        Action.COPY,
        Action.SANITIZE,
        Action.COPY_PART,
        Action.NEXT_VIEW,
        Action.FILTER,
        Action.RERUN_LONGER,
    )
    footer_words = MappingProxyType({Action.OPEN: "filter", Action.COPY: "report", Action.COPY_PART: "constraint"})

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
        self._rules: dict[str, Paced[Rule | NoRule]] = {}
        self._by_filter: dict[str, FailureGroup] = {}
        self._has_swept = Paced(lambda: has_swept(selection.table))
        self._on: str | None = None

    @property
    def _is_provisional(self) -> bool:
        return not self._has_swept.get(self.selection.table.version, self.selection.choices)

    @property
    def groups(self) -> list[FailureGroup]:
        return self._groups.get(self.selection.table.version, self.selection.choices)

    @property
    def group(self) -> FailureGroup | None:
        groups = self.groups
        # The cursor stays on its cause while the counts change the order.
        place = next((index for index, group in enumerate(groups) if group.filter == self._on), self.index)
        self.index = max(min(place, len(groups) - 1), 0)
        # A group disappears while it is re-run. Remember it, so that the cursor returns to it if it fails again.
        if self._on is None or not self.selection.table.column("forced").any():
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

    def _rule_of(self, group: FailureGroup) -> Rule | NoRule:
        key, selection = group.filter, self.selection
        self._by_filter[key] = group
        if key not in self._rules:
            self._rules[key] = Paced(lambda: seek_rule(selection.table, self._by_filter[key].rows))
        return self._rules[key].get(selection.table.version, selection.choices)

    def draw(self, width: int, height: int) -> list[Line]:
        palette, groups = self.palette, self.groups
        if (chosen := self.group) is None:
            is_filtered = self.selection.filter_text or self.selection.workload is not None
            words = "No failure matches the filter." if is_filtered else no_failure_in_words(self.selection.table)
            return [[], *wrapped(words, width, palette.dim, 2)]
        rule_width = width // 4 if width >= WIDE else 0
        status_width = max(15, *(len(_status_of(group)) + 2 for group in groups if group.stale), 0)
        cause_width = width - 10 - status_width - rule_width
        rule_title = "provisional rule" if self._is_provisional else "rule"
        title = f"   count  {'status':<{status_width}}{'cause':<{max(cause_width, 5)}}{rule_title * bool(rule_width)}"
        lines = [[piece(title, palette.dim)]]
        until = time.monotonic() + RULE_BUDGET_S
        for index in self.window(len(groups), max(height // 2 - 1, 3), 1):
            group = groups[index]
            line = [
                piece(f"{len(group.rows):>8,}  ", palette.bold),
                piece(_status_of(group).ljust(status_width), palette.failed),
            ]
            line.append(piece(left_aligned(piece(gist(group.summary)).text, max(cause_width - 1, 0)) + " "))
            if rule_width and (group.filter in self._rules or time.monotonic() < until):
                line.append(piece(rule.text if isinstance(rule := self._rule_of(group), Rule) else "", palette.accent))
            lines.append(self.item(index, line, width))
        lines += [[], *self._about(chosen, width)]
        if error := self.selection.table.errors[chosen.example]:
            age = "from before the edit" * bool(self.selection.table.stale[chosen.example])
            lines.append(self.divider(f"typical trace · #{chosen.example} · {error.stage}", width, age))
            lines += sanitizers_line(headline_in(error.trace), palette)
            lines += cause_lines(error, palette, width, max(height - len(lines), 1))
        return lines

    def _about(self, group: FailureGroup, width: int) -> list[Line]:
        palette, size = self.palette, len(group.rows)
        lines = [self.divider(f"{count_of(size, 'candidate')}: {ids_in_words(group.rows, max(width // 13, 1))}", width)]
        if isinstance(rule := self._rule_of(group), NoRule):
            return [*lines, *wrapped(_NO_RULE[rule].format(" so far" * self._is_provisional), width, palette.dim)]
        lines += wrapped(self._in_words(rule), width, palette.heading)
        sound = count_of(rule.excluded, "sound candidate") if rule.excluded else "no sound candidate"
        lines += wrapped(f"It covers {rule.covered:,} of these {size:,}, and {sound}.", width)
        return lines + wrapped(f"As a constraint: {rule.constraint}", width)

    def _in_words(self, rule: Rule) -> str:
        return f"{'Provisional rule' if self._is_provisional else 'Rule'}: {rule.text}"

    def handlers(self) -> Handlers:
        return super().handlers() | {
            Action.OPEN: self._show_group,
            Action.COPY: self._copy_report,
            Action.COPY_PART: self._copy_constraint,
        }

    async def _show_group(self) -> None:
        if group := self.group:
            await self._show_in_table(group.filter)

    def _copy_report(self) -> None:
        if group := self.group:
            notes = [f"With this cause: {ids_in_words(np.sort(group.rows))}"] * (len(group.rows) > 1)
            if isinstance(rule := self._rule_of(group), Rule):
                notes += [self._in_words(rule), f"As a constraint: {_quoted(rule)}"]
            self._clipboard.copy(failure_report(self.selection.source, group.example, notes=notes), "the report")

    def _copy_constraint(self) -> None:
        if (group := self.group) and isinstance(rule := self._rule_of(group), Rule):
            self._clipboard.copy(_quoted(rule), f"the {'provisional ' * self._is_provisional}constraint")
        else:
            self._messages.say("There is no rule to copy.")
