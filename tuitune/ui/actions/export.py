"""The action that exports the rows that the filter shows."""

import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from tuitune.model.columns import Rows
from tuitune.model.errors import InputError
from tuitune.model.text import count_of
from tuitune.query.selection import Selection
from tuitune.sources.watched_runs import WatchedRuns
from tuitune.ui.actions.background import Background
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.pages.chooser import Choice, Chooser
from tuitune.ui.widgets.messages import Messages
from tuitune.ui.widgets.prompt import Question

# So few are written in no time, and a path that does not work can then be corrected at the prompt.
AT_ONCE_ROWS = 500


@dataclass(frozen=True)
class ExportActions:
    """The exporters are imported on first use, so that they do not delay the first rows."""

    selection: Selection
    messages: Messages
    chooser: Chooser
    runs: WatchedRuns
    background: Background

    def handlers(self) -> Handlers:
        return {Action.EXPORT: self._choose_format}

    async def _choose_format(self) -> None:
        from tuitune.report.exporting import FORMATS

        rows = self.selection.matching_now()
        await self.chooser.offer(
            f"Export {count_of(len(rows), 'candidate')} as",
            [Choice(name, suffix) for name, suffix in FORMATS.items()],
            lambda name: self._ask_where(rows, name, FORMATS[name]),
        )

    def _ask_where(self, rows: Rows, format_name: str, suffix: str) -> None:
        from tuitune.report.protected_files import require_replaceable

        def submit(text: str) -> None:
            if not text.strip():
                raise InputError("Type a file's name.")
            # Unlike pathlib's, these do not raise for an unknown user or a name that is too long.
            if os.path.isfile(path := Path(os.path.expanduser(text.strip()))):  # noqa: PTH111, PTH113
                require_replaceable(path, self.selection.source)
                self.messages.confirm(f"Replace {path}?", lambda: self._save(rows, format_name, path))
            else:
                self._save(rows, format_name, path)

        stem = re.sub(r"[^\w.-]+", "-", self.selection.table.facts.about.name)[:40].strip(".-") or "run"
        self.messages.ask(Question("export to", submit, f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}{suffix}"))

    def _save(self, rows: Rows, format_name: str, path: Path) -> None:
        from tuitune.report.saving import save_export

        source, what = self.selection.source, f"{count_of(len(rows), 'candidate')} to {path}"
        if len(rows) <= AT_ONCE_ROWS:
            save_export(source, rows, format_name, path)
            self.messages.say(f"Wrote {what}.")
            return
        # At once, since the rows were chosen from the table as it now is.
        let_go = self.runs.hold_still()

        def save() -> None:
            try:
                save_export(source, rows, format_name, path, self.runs.give_way_to_keys)
            finally:
                let_go()

        self.background.run(save, f"Writing {what}…", lambda _: self.messages.say(f"Wrote {what}."))
