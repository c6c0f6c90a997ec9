"""What the user has chosen to see of the list of runs: the filter, the order and the marks."""

import math
import operator
import re
import time
from collections.abc import Callable, Sequence
from typing import Any

from tuitune.analysis.history.run_history import ListedRun, RunHistory, Trouble
from tuitune.model.errors import FilterError
from tuitune.model.text import one_line
from tuitune.query import filters
from tuitune.query.selection import Sort
from tuitune.report.run_list import AGE_UNITS_S, backend_of, reason_for, remarks_on
from tuitune.sources.source import Source

# Runs this much older than the newest still count as the last week's. A nightly run is not always on time.
WEEK_S = 7.5 * 86400
# The time that one redraw may spend on comparing runs. Later redraws compare the rest.
BUDGET_S = 0.03
FILTER_HINT = "Words in a name or an error; backend:c, state:running, age<2d, failed>5"

_Test = Callable[[ListedRun], bool]
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}
_TEXTS: dict[str, Callable[[Source], str]] = {
    "backend": lambda source: backend_of(source.table),
    "state": lambda source: source.table.facts.state_name,
}
_TEXTS["status"] = _TEXTS["state"]


def _by_change(run: ListedRun) -> tuple[float, float]:
    worse_by = max((best.worse_by for best in run.change.worse), default=0.0) if run.change else 0.0
    return run.trouble or len(Trouble) + 1, -(run.change.failing or worse_by) if run.change else 0.0


# In the order that `s` cycles through them. Each key sorts the runs that the user most likely wants to the top.
SORT_KEYS: dict[str, Callable[[ListedRun], Any]] = {
    "age": lambda run: -run.source.dated_at,
    "back end": lambda run: backend_of(run.source.table),
    "failed": lambda run: -run.state.failed,
    "change": _by_change,
    "run": lambda run: str(run.source.path),
}


class RunSelection:
    def __init__(self) -> None:
        self.history = RunHistory()
        self.filter_text = ""
        self.failed_only = False
        self.sort = Sort("age")
        self.marks: set[Source] = set()
        # Whether some runs are still to be compared.
        self.is_behind = False
        self._tests: list[_Test] = []
        # Runs that were re-run stay in view until the filter changes, so that the user sees them pass.
        self._kept: set[Source] = set()
        self._until = 0.0

    @property
    def is_narrowed(self) -> bool:
        return bool(self.filter_text or self.failed_only)

    def update(self, sources: Sequence[Source], budget_s: float = BUDGET_S) -> None:
        self.history.update(sources)
        self.marks.intersection_update(sources)
        self.is_behind, self._until = False, time.monotonic() + budget_s

    def listed(self, source: Source) -> ListedRun:
        """Returns a run's entry.

        Once the time budget is spent, a run not yet compared is returned without its change.
        """
        history = self.history
        if time.monotonic() < self._until or history.is_worked_out(source):
            return history.listed(source)
        self.is_behind = True
        return ListedRun(history.state_of(source), history.previous_of(source))

    def set_filter(self, text: str) -> None:
        """Sets the filter. If the text is invalid, raises FilterError and keeps the previous filter."""
        self._tests = [_test_of(term) for term in filters.parse(text)]
        self.filter_text, self._kept = text.strip(), set()

    def set_failed_only(self, failed_only: bool) -> None:
        self.failed_only, self._kept = failed_only, set()

    def keep_in_view(self, sources: Sequence[Source]) -> None:
        self._kept.update(sources)

    def widen(self) -> None:
        """Clears the marks, or else the filters."""
        if self.marks:
            self.marks.clear()
        else:
            self.set_filter("")
            self.set_failed_only(False)

    def matches(self, source: Source) -> bool:
        tests = self._tests + [_has_failed] * self.failed_only
        return all(test(self.listed(source)) for test in tests)

    def shown(self) -> list[Source]:
        sources = self.history.newest_first
        if self.is_narrowed:
            sources = [source for source in sources if source in self._kept or self.matches(source)]
        if self.sort == Sort("age"):
            return sources
        key, needs_change = SORT_KEYS[self.sort.name], self.sort.name == "change"
        listed = self.listed if needs_change else lambda source: ListedRun(self.history.state_of(source))
        return sorted(sources, key=lambda source: key(listed(source)), reverse=self.sort.descending)

    def troubled(self) -> list[ListedRun]:
        """The last week's runs that need a look, the newest first."""
        sources = self.history.newest_first
        # Other tools' results are dated by their files, which a copy or a checkout renews.
        newest = next((source for source in sources if source.study_place), sources[0] if sources else None)
        since = min(newest.dated_at if newest else math.inf, time.time()) - WEEK_S
        recent = [source for source in sources if source.dated_at >= since]
        return [run for run in map(self.listed, recent) if run.trouble]


def most_telling(troubled: list[ListedRun], count: int) -> list[ListedRun]:
    """Picks `count` runs, keeping their order.

    It prefers one run of each kind of trouble, and picks a repeat of the same study's same error last.
    """
    seen: list[object] = []
    ranks = {}
    for run in troubled:
        alike = run.trouble, run.source.table.facts.about.name, run.state.error or run.state.causes[:1]
        ranks[run.source] = alike in seen, min(seen.count(run.trouble), 1), run.trouble is Trouble.INTERRUPTED
        seen += [run.trouble, alike]
    chosen = set(sorted(ranks, key=ranks.__getitem__)[:count])
    return [run for run in troubled if run.source in chosen]


def _has_failed(run: ListedRun) -> bool:
    return bool(run.state.failed or run.trouble)


def _test_of(term: filters.Term) -> _Test:
    try:
        test = _plain_test(term)
    except FilterError as error:
        raise FilterError(f"{one_line(term.text[:40])}: {error}") from None
    return lambda run: test(run) != term.negated


def _plain_test(term: filters.Term) -> _Test:
    name, values = term.name and term.name.lower(), [value.casefold() for value in term.values]
    if not values:
        raise FilterError("a value is missing")
    if name in (None, "error"):
        return lambda run: any(value in text.casefold() for text in _texts_of(run) for value in values)
    if name == "is" and values in (["failed"], ["stale"]):
        return _has_failed if values == ["failed"] else lambda run: bool(run.source.table.column("stale").any())
    if name in _TEXTS and term.operator in (":", "=", "!="):
        return lambda run: (_TEXTS[name](run.source).casefold() in values) != (term.operator == "!=")
    compare = _COMPARISONS.get(term.operator, operator.eq)
    if name == "failed":
        if not re.fullmatch(r"\d{1,12}", values[0]):
            raise FilterError("write a count, as in failed>5")
        return lambda run: bool(compare(run.state.failed, int(values[0])))
    if name == "age":
        written = re.fullmatch(rf"(\d+(?:\.\d+)?)([{''.join(AGE_UNITS_S)}])", values[0])
        if written is None or compare in (operator.eq, operator.ne):
            raise FilterError("write < or > and a time in m, h, d or w, as in age<2d")
        age_s = float(written[1]) * AGE_UNITS_S[written[2]]
        return lambda run: bool(compare(time.time() - run.source.dated_at, age_s))
    raise FilterError("the list of runs has backend:, state:, age and failed. Put other text in quotes.")


def _texts_of(run: ListedRun) -> list[str]:
    table = run.source.table
    texts = [run.source.path.name, table.facts.about.name, backend_of(table), table.facts.state_name, reason_for(run)]
    return [*texts, *(remark.text for remark in remarks_on(run)), *run.state.causes]
