"""Decides a row's status from its cells. A failure in any cell takes precedence over a time."""

import shlex
from collections.abc import Callable, Iterator

from tuitune.formats import values
from tuitune.formats.headers import Header
from tuitune.formats.spreadsheet import from_cell
from tuitune.formats.tables.flags import status_for
from tuitune.formats.tables.numbers import is_number
from tuitune.formats.tables.roles import Roles
from tuitune.formats.tables.statuses import is_blank, mentions_failure, states_failure, status_named, truth_of
from tuitune.model.candidate import FAILED, UNDER_WAY, Failure, Status
from tuitune.model.events import Noticed

Ending = tuple[Status, Failure | None]
MAX_UNKNOWN_WORDS = 5


class Endings:
    def __init__(self, header: Header) -> None:
        self._names = header.names
        self._unknown_words: set[str] = set()
        # By column name: the question for the user about a remark that may mean that its row failed.
        self.doubts: dict[str, str] = {}

    def notices(self) -> Iterator[Noticed]:
        if words := ", ".join(f"'{word}'" for word in sorted(self._unknown_words)):
            yield Noticed("statuses", f"These statuses are not known, and count as failures: {words}.")

    def of(self, roles: Roles, instead_of_value: str | None, cells: tuple[str, ...]) -> Ending:
        """Returns a row's status and failure. `cells` are its statuses, its error and its remarks."""
        texts = ["" if is_blank(cell) else from_cell(cell.strip()) for cell in cells]
        words, (error, *remarks) = texts[: len(roles.statuses)], texts[len(roles.statuses) :]
        said = {place: word for place, word in zip(roles.statuses, words, strict=True) if word}
        is_said_sound = any(place not in roles.flags for place in said)
        error = "" if truth_of(error) is False or (status_named(error) is Status.OK and not truth_of(error)) else error
        bad: list[tuple[Status, int]] = [
            (status, place) for place in said if (status := self._status(roles, place, said[place])) is not Status.OK
        ]
        unvouched = [place for place in roles.must_pass if place not in said and instead_of_value is None]
        bad += [(status_for(self._names[place]), place) for place in unvouched]
        stated = next(filter(states_failure, remarks), "")
        if bad:
            # A running status takes precedence over a false flag, because the row's checks have not run yet.
            status, place = min(bad, key=lambda one: one[0] not in UNDER_WAY and one[1] in roles.flags)
            reason = f"{self._names[place]}: {said.get(place, 'empty')}"
        elif error and (not is_said_sound or truth_of(error) or is_number(error) or mentions_failure(error)):
            status, reason = _failure_named(error, self._names[roles.error or 0]), error
        elif stated and not is_said_sound:
            status, reason = _failure_named(stated), stated
        elif instead_of_value is not None and not (said and is_blank(instead_of_value)):
            status = status_named(instead_of_value) or Status.RUN_ERROR
            status = Status.RUN_ERROR if status is Status.OK else status
            reason = "no time" if roles.objective in ("time_s", None) else f"no {roles.objective}"
            reason += "" if is_blank(instead_of_value) else f": {instead_of_value.strip()}"
        else:
            self._doubt(roles, remarks, states_failure if is_said_sound else mentions_failure)
            return Status.OK, None
        if truth_of(error) or is_number(error):
            error = reason if bad else f"{self._names[roles.error or 0]}: {error}"
        message = error or next(filter(None, remarks), "")
        if status not in FAILED and not (status is Status.SKIPPED and message):
            return status, None
        return status, values.failure(values.stage_of(status), message or reason)

    def _status(self, roles: Roles, place: int, word: str) -> Status:
        named, truth = status_named(word), truth_of(word)
        if (flag := roles.flags.get(place)) is None:
            named = named or (Status.OK if truth and not is_number(word) else None)
            if named is None and len(self._unknown_words) < MAX_UNKNOWN_WORDS:
                self._unknown_words.add(word[:40])
            return named or Status.RUN_ERROR
        if truth == (flag == "passed") or (truth is None and named is Status.OK):
            return Status.OK
        by_column = status_for(self._names[place])
        return named if truth is None and named not in (None, Status.RUN_ERROR) else by_column

    def _doubt(self, roles: Roles, remarks: list[str], is_telling: Callable[[str], bool]) -> None:
        for place, remark in zip(roles.remarks, remarks, strict=True):
            if remark and (name := self._names[place]) not in self.doubts and is_telling(remark):
                error, ignore = (shlex.quote(f"{name}={role}") for role in ("error", "ignore"))
                self.doubts[name] = (
                    f"'{remark[:60]}' in column '{name}' may say that its row failed. "
                    f"Give --column {error} if text there marks a failed row, or --column {ignore} if it does not."
                )


def _failure_named(text: str, column: str = "") -> Status:
    status = status_named(text)
    return status if status in FAILED and status is not Status.RUN_ERROR else status_for(column)
