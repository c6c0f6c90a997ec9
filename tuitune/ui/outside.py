"""The actions that reach outside the dashboard: the editor, the pager and exports."""

import os
import re
import shlex
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import SuspendNotSupported

from tuitune.analysis.error_location import failing_place
from tuitune.model.errors import InputError
from tuitune.model.text import count_of
from tuitune.query.selection import Selection
from tuitune.sources.journal_source import JournalSource
from tuitune.store.hashing import hash_source
from tuitune.ui.controller import Controller
from tuitune.ui.pages.chooser import Choice, ChooserPage
from tuitune.ui.widgets.prompt import Question

if TYPE_CHECKING:
    from tuitune.ui.app import Dashboard


class Outside:
    def __init__(self, dashboard: "Dashboard", controller: Controller, selection: Selection) -> None:
        self._dashboard = dashboard
        self._controller = controller
        self._selection = selection

    async def do_edit(self) -> None:
        selection, row = self._selection, self._dashboard.page.row_in_hand()
        if not isinstance(selection.source, JournalSource):
            await self.do_files()
            return
        files = self._controller.study_files(selection.source.path)
        error = None if row is None else selection.table.errors[row]
        if error and (place := failing_place(error, list(dict.fromkeys(path.parent for path in files[::-1])))):
            self._edit(*place)
        else:
            await self._choose_file("Edit", files, lambda path: self._edit(path, 1))

    def _edit(self, path: Path, line: int) -> None:
        before = hash_source(str(path))
        self._open(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi", path, line)
        if hash_source(str(path)) != before:
            one, shown = map(self._dashboard.settings.keymap.label, ("rerun", "rerun_all"))
            self._dashboard.say(f"{path.name} changed: {one} re-runs this row, {shown} all that are shown.")

    async def do_files(self) -> None:
        row = self._dashboard.page.row_in_hand()
        files = [] if row is None else self._selection.source.details(row).files
        error = None if row is None else self._selection.table.errors[row]

        def page(path: Path) -> None:
            cause = error.summary[:60].encode() if error else b"\0"
            with path.open("rb") as file:
                before, found, _ = file.read(1 << 22).partition(cause)
            self._open(os.environ.get("PAGER") or "less", path, before.count(b"\n") + 1 if found else 1)

        if files:
            await self._choose_file(f"#{row}'s files", files, page)
        else:
            self._dashboard.say("This candidate has no files.")

    async def _choose_file(self, title: str, files: list[Path], use: Callable[[Path], None]) -> None:
        by_name = {os.path.relpath(path): path for path in files}
        choices = [Choice(name) for name in by_name]
        await self._dashboard.navigator.push(
            ChooserPage(self._dashboard, title, choices, lambda name: use(by_name[name]))
        )

    def _open(self, program: str, path: Path, line: int) -> None:
        try:
            words = shlex.split(program)
            name = Path(words[0]).name
            # Nearly all take vi's +LINE. These few want it after the file's name.
            suffixed = {"code": ["--goto"], "subl": [], "hx": [], "zed": []}.get(name)
            whole = str(path.absolute())
            place = (
                [*suffixed, f"{whole}:{line}"] if suffixed is not None else [f"+{line}", whole] if line > 1 else [whole]
            )
            failure = None
            with self._dashboard.suspend():
                # An error that left this block would leave the terminal suspended.
                try:
                    subprocess.run([*words, *place], check=False)
                except (OSError, KeyboardInterrupt) as error:
                    failure = error
        except (SuspendNotSupported, ValueError, IndexError) as error:
            failure = error  # type: ignore[assignment]
        if failure is not None and not isinstance(failure, KeyboardInterrupt):
            raise InputError(f"'{program}' cannot be started: {failure}. Set $EDITOR and $PAGER.")

    async def do_export(self) -> None:
        from tuitune.formats.exports import FORMATS
        from tuitune.report.saving import save_export

        dashboard, source, rows = self._dashboard, self._selection.source, self._selection.matching_now()

        def save(format_name: str, path: Path) -> None:
            save_export(source, rows, format_name, path)
            dashboard.say(f"Wrote {count_of(len(rows), 'candidate')} to {path}.")

        def ask_where(format_name: str) -> None:
            def submit(text: str) -> None:
                if not text.strip():
                    raise InputError("Type a file's name.")
                # Unlike pathlib's, these do not raise for an unknown user or a name that is too long.
                if os.path.isfile(path := Path(os.path.expanduser(text.strip()))):  # noqa: PTH111, PTH113
                    dashboard.confirm(f"Replace {path}?", lambda: save(format_name, path))
                else:
                    save(format_name, path)

            stem = re.sub(r"[^\w.-]+", "-", source.table.facts.about.name)[:40].strip(".-") or "run"
            dashboard.ask(
                Question("export to", submit, f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}{FORMATS[format_name]}")
            )

        choices = [Choice(name, suffix) for name, suffix in FORMATS.items()]
        await dashboard.navigator.push(
            ChooserPage(dashboard, f"Export {count_of(len(rows), 'candidate')} as", choices, ask_where)
        )
