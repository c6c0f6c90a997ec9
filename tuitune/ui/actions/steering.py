"""The actions that change a run. Each goes through the controller, off the screen's thread."""

import math
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from tuitune.model import commands
from tuitune.model.candidate import UNDER_WAY, Status
from tuitune.model.errors import InputError
from tuitune.model.sanitizers import require_sanitizers
from tuitune.model.text import count_of, format_value
from tuitune.query.points import read_point
from tuitune.query.selection import Selection
from tuitune.report.wording import ids_in_words
from tuitune.sources.journal_source import JournalSource
from tuitune.ui.actions.background import Background
from tuitune.ui.actions.controller import Controller
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.widgets.messages import Messages
from tuitune.ui.widgets.prompt import Question

# Re-running or cancelling more candidates than this asks first.
MANY = 50


def seconds_in(text: str) -> float:
    try:
        seconds = float(text.strip().removesuffix("s"))
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 1e9:
        raise InputError("Type a number of seconds above 0.")
    return seconds


@dataclass(frozen=True)
class SteeringActions:
    """The actions that steer the open run. On another tool's results, each only says that they are read-only."""

    selection: Selection
    # The candidates that an action applies to, on the page that is shown.
    chosen_rows: Callable[[], list[int]]
    controller: Controller
    background: Background
    messages: Messages

    def handlers(self) -> Handlers:
        return {
            Action.RERUN: self._rerun_chosen,
            Action.RERUN_ALL: self._rerun_all,
            Action.RERUN_LONGER: self._rerun_with_timeout,
            Action.SANITIZE: self._sanitize,
            Action.TRY_POINT: self._try_point,
            Action.CANCEL: self._cancel,
            Action.PAUSE: self._toggle_pause,
            Action.MORE_SLOTS: lambda: self._resize(1),
            Action.FEWER_SLOTS: lambda: self._resize(-1),
            Action.STOP: self._stop,
            Action.RESUME: self._resume,
        }

    def _is_ours(self) -> bool:
        if not (ours := isinstance(self.selection.source, JournalSource)):
            shown = self.selection.filter_text or "failed" * self.selection.failed_only
            which = f"--filter {shlex.quote(shown)}" if shown else "--top 10"
            self.messages.say(
                "Another tool's results are read-only. To measure rows again with a study: "
                f"tuitune run STUDY --from {shlex.quote(str(self.selection.source.path))} {which}"
            )
        return ours

    def _is_live(self) -> bool:
        if not self._is_ours():
            return False
        if not (live := self.selection.table.facts.is_live):
            self.messages.say(f"The run is {self.selection.table.facts.state}.")
        return live

    def _send(self, command: commands.Command, words: str) -> None:
        self.background.run(lambda: self.controller.send(self.selection.source.path, command), words)

    def _for_rows(self, rows: list[int], verb: str, act: Callable[[], None]) -> None:
        if not rows:
            self.messages.say(f"There is nothing to {verb.lower()} here.")
        elif len(rows) > MANY:
            self.messages.confirm(f"{verb} {count_of(len(rows), 'candidate')}?", act)
        else:
            act()

    def _rerun(self, rows: list[int], timeout_s: float | None = None, sanitize: bool = False) -> None:
        def send() -> None:
            self.selection.keep_in_view(rows)
            self.selection.marks.clear()
            words = f"Re-running {ids_in_words(rows)}{' under the sanitizers' * sanitize}."
            self._send(commands.Rerun(rows, timeout_s, only=True, sanitize=sanitize), words)

        self._for_rows(rows, "Re-run", send)

    def _rerun_chosen(self) -> None:
        if self._is_ours():
            self._rerun(self.chosen_rows())

    def _rerun_all(self) -> None:
        if self._is_ours():
            self._rerun(self.selection.matching_now().tolist())

    def _rerun_with_timeout(self) -> None:
        def submit(text: str) -> None:
            self._rerun(rows, seconds_in(text))

        if self._is_ours():
            rows = self.chosen_rows()
            self.messages.ask(Question("timeout in seconds", submit, hint=f"For {ids_in_words(rows) or 'no row'}."))

    def _sanitize(self) -> None:
        if self._is_ours():
            require_sanitizers(self.selection.table.facts.about.backend)
            self._rerun(self.chosen_rows(), sanitize=True)

    def _try_point(self) -> None:
        table, row = self.selection.table, self.selection.cursor
        if not self._is_ours() or row is None:
            return
        start, workload = table.params_of(row), int(table.workload[row])

        def submit(text: str) -> None:
            self._send(commands.Try(workload, start | read_point(table, text)), "Trying it.")

        text = " ".join(f"{name}={shlex.quote(format_value(value))}" for name, value in start.items())
        self.messages.ask(Question("try", submit, text, hint="Any values, in the space or outside it."))

    def _cancel(self) -> None:
        if self._is_live():
            rows = [row for row in self.chosen_rows() if self.selection.table.status_of(row) in UNDER_WAY]
            self._for_rows(
                rows, "Cancel", lambda: self._send(commands.Cancel(rows), f"Cancelled {ids_in_words(rows)}.")
            )

    def _toggle_pause(self) -> None:
        if not self._is_live():
            return
        if self.selection.table.facts.state == "paused":
            self._send(commands.Resume(), "Going on.")
        else:
            self._send(commands.Pause(), "Paused: the jobs in hand end, and no others start.")

    def _resize(self, by: int) -> None:
        if self._is_live():
            self._send(commands.Resize(by), f"One compile slot {'more' if by > 0 else 'fewer'}.")

    def _stop(self) -> None:
        if self._is_live():
            self.messages.confirm("Stop the run? It can be resumed.", lambda: self._send(commands.Stop(), "Stopping."))

    def _resume(self) -> None:
        if not self._is_ours():
            return
        selection, count = self.selection, self.selection.rest_count
        words = f"Measuring the rest: {count_of(count, 'candidate')}." if count else "Resuming."
        if not selection.table.facts.is_live:
            self.background.run(lambda: self.controller.resume(selection.source.path), words)
            return
        self._send(commands.Resume(), "The run is going on.")
        # Queued rows may be waiting too, if the runner was started only for others.
        if count or selection.unseen_edits or selection.table.having([Status.QUEUED]).any():
            self._send(commands.Rerun([]), words if count else "The run is going on.")
