"""The actions that change a run. Each goes through the controller, off the screen's thread."""

import itertools
import math
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from tuitune.model import commands
from tuitune.model.candidate import UNDER_WAY
from tuitune.model.errors import InputError
from tuitune.model.text import count_of, format_value
from tuitune.query.points import read_point
from tuitune.query.selection import Selection
from tuitune.report.wording import ids_in_words
from tuitune.sources.journal_source import JournalSource
from tuitune.ui.controller import Controller
from tuitune.ui.pages.chooser import Choice, ChooserPage
from tuitune.ui.widgets.prompt import Question

if TYPE_CHECKING:
    from tuitune.ui.app import Dashboard

# Re-running or cancelling more candidates than this asks first.
MANY = 50
MAX_STUDIES = 200


class Steering:
    """For the open run, which must be tuitune's own."""

    def __init__(self, dashboard: "Dashboard", controller: Controller, selection: Selection) -> None:
        self._dashboard = dashboard
        self._controller = controller
        self._selection = selection
        self._path = selection.source.path

    def _is_ours(self) -> bool:
        if not (ours := isinstance(self._selection.source, JournalSource)):
            shown = self._selection.filter_text or "failed" * self._selection.failed_only
            which = f"--filter {shlex.quote(shown)}" if shown else "--top 10"
            self._dashboard.say(
                "Another tool's results are read-only. To measure rows again with a study: "
                f"tuitune run STUDY --from {shlex.quote(str(self._path))} {which}"
            )
        return ours

    def _is_live(self) -> bool:
        if not self._is_ours():
            return False
        if not (live := self._selection.table.facts.is_live):
            self._dashboard.say(f"The run is {self._selection.table.facts.state}.")
        return live

    def _send(self, command: commands.Command, words: str) -> None:
        self._dashboard.in_background(lambda: self._controller.send(self._path, command), words)

    def _for_rows(self, rows: list[int], verb: str, act: Callable[[], None]) -> None:
        if not rows:
            self._dashboard.say(f"There is nothing to {verb.lower()} here.")
        elif len(rows) > MANY:
            self._dashboard.confirm(f"{verb} {count_of(len(rows), 'candidate')}?", act)
        else:
            act()

    def _rerun(self, rows: list[int], timeout_s: float | None = None) -> None:
        def send() -> None:
            self._selection.keep_in_view(rows)
            self._selection.marks.clear()
            self._send(commands.Rerun(rows, timeout_s), f"Re-running {ids_in_words(rows)}.")

        self._for_rows(rows, "Re-run", send)

    def do_rerun(self) -> None:
        if self._is_ours():
            self._rerun(self._dashboard.page.chosen_rows())

    def do_rerun_all(self) -> None:
        if self._is_ours():
            self._rerun(self._selection.matching_now().tolist())

    def do_rerun_longer(self) -> None:
        def submit(text: str) -> None:
            try:
                timeout_s = float(text.strip().removesuffix("s"))
            except ValueError:
                timeout_s = math.nan
            if not 0 < timeout_s <= 1e9:
                raise InputError("Type a number of seconds above 0.")
            self._rerun(rows, timeout_s)

        if self._is_ours():
            rows = self._dashboard.page.chosen_rows()
            self._dashboard.ask(Question("timeout in seconds", submit, hint=f"For {ids_in_words(rows) or 'no row'}."))

    def do_try_point(self) -> None:
        table, row = self._selection.table, self._selection.cursor
        if not self._is_ours() or row is None:
            return
        start, workload = table.params_of(row), int(table.workload[row])

        def submit(text: str) -> None:
            self._send(commands.Try(workload, start | read_point(table, text)), "Trying it.")

        text = " ".join(f"{name}={shlex.quote(format_value(value))}" for name, value in start.items())
        self._dashboard.ask(Question("try", submit, text, hint="Any values, in the space or outside it."))

    def do_cancel(self) -> None:
        if self._is_live():
            rows = [
                row for row in self._dashboard.page.chosen_rows() if self._selection.table.status_of(row) in UNDER_WAY
            ]
            self._for_rows(
                rows, "Cancel", lambda: self._send(commands.Cancel(rows), f"Cancelled {ids_in_words(rows)}.")
            )

    def do_pause(self) -> None:
        if not self._is_live():
            return
        if self._selection.table.facts.state == "paused":
            self._send(commands.Resume(), "Going on.")
        else:
            self._send(commands.Pause(), "Paused: the jobs in hand end, and no others start.")

    def do_more_slots(self) -> None:
        self._resize(1)

    def do_fewer_slots(self) -> None:
        self._resize(-1)

    def _resize(self, by: int) -> None:
        if self._is_live():
            self._send(commands.Resize(by), f"One compile slot {'more' if by > 0 else 'fewer'}.")

    def do_stop(self) -> None:
        if self._is_live():
            self._dashboard.confirm(
                "Stop the run? It can be resumed.", lambda: self._send(commands.Stop(), "Stopping.")
            )

    def do_resume(self) -> None:
        if not self._is_ours():
            return
        if self._selection.table.facts.is_live:
            self._send(commands.Resume(), "The run is going on.")
        else:
            self._dashboard.in_background(lambda: self._controller.resume(self._path), "Resuming.")


async def choose_study(dashboard: "Dashboard", controller: Controller) -> None:
    folders = dict.fromkeys([Path(), *(path for path in dashboard.feed.paths if path.is_dir())])
    patterns = ("study.toml", "*/study.toml", "*/*/study.toml")
    found = (path for folder in folders for pattern in patterns for path in folder.glob(pattern))
    # A run's copy of its study is not one to start from.
    studies = {
        str(path) for path in itertools.islice(found, MAX_STUDIES) if not (path.parent.parent / "events.jsonl").exists()
    }
    if not studies:
        dashboard.say("There is no study.toml in this folder, or up to two below it. `tuitune init` writes one.")
        return

    def start(study: str) -> None:
        dashboard.in_background(
            lambda: controller.start(Path(study)), f"Starting {study}.", dashboard.navigator.await_run
        )

    await dashboard.navigator.push(
        ChooserPage(dashboard, "Start a run from", [Choice(study) for study in sorted(studies)], start)
    )
