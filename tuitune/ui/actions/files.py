"""The actions that open a file in the user's editor or pager."""

import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tuitune.analysis.error_location import failing_place, use_of_missing_symbol
from tuitune.analysis.moved_lines import line_after_edit
from tuitune.model.errors import InputError
from tuitune.model.sanitizers import can_sanitize, headline_in
from tuitune.query.selection import Selection
from tuitune.sources.journal_source import JournalSource
from tuitune.store.hashing import hash_source
from tuitune.ui.actions.controller import Controller
from tuitune.ui.config.keymap import Keymap
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.pages.chooser import Choice, Chooser
from tuitune.ui.widgets.messages import Messages

# Most editors and pagers take vi's +LINE. VS Code and the editors that are made from it take --goto FILE:LINE.
_TAKES_GOTO = re.compile(
    r"(?:code|(?:vs)?codium|vscode|openvscode|cursor|windsurf|positron|trae|kiro|antigravity)"
    r"(?:-(?:insiders|oss|server|next|exploration))?"
)
_TAKES_SUFFIX = re.compile(r"subl|sublime_text|hx|helix|zed|zeditor")
_TAKES_LINE_OPTION = re.compile(r"clion|idea|pycharm|rustrover|kate|mate")


def _place_for(program: str, path: str, line: int) -> list[str]:
    name = re.sub(r"\.(?:exe|cmd|sh|appimage)$", "", program.lower())
    if _TAKES_GOTO.fullmatch(name):
        return ["--goto", f"{path}:{line}"]
    if _TAKES_SUFFIX.fullmatch(name):
        return [f"{path}:{line}"]
    if line == 1:
        return [path]
    return ["--line", str(line), path] if _TAKES_LINE_OPTION.fullmatch(name) else [f"+{line}", path]


def _line_today(versions: dict[str, Path], study_dir: Path, path: Path, line: int) -> int:
    """Maps a failure's line to the current file, in which an edit may have moved it.

    `versions` are copies of the files as they were when the candidate failed.
    """
    then = next((version for name, version in versions.items() if (study_dir / name).resolve() == path), None)
    return line_after_edit(then.read_bytes(), path.read_bytes(), line) if then and then.is_file() else line


@dataclass(frozen=True)
class FileActions:
    selection: Selection
    # Returns the candidate that the current page is about. If it returns None, the table's cursor is used.
    row_in_hand: Callable[[], int | None]
    controller: Controller
    keymap: Keymap
    messages: Messages
    chooser: Chooser
    # Lends the terminal to another program, until that ends.
    run_program: Callable[[list[str]], None]

    def handlers(self) -> Handlers:
        return {Action.EDIT: self._edit_source, Action.FILES: self._view_files}

    def _row(self) -> int | None:
        return self.selection.cursor if (row := self.row_in_hand()) is None else row

    async def _edit_source(self) -> None:
        selection, row = self.selection, self._row()
        if not isinstance(selection.source, JournalSource):
            await self._view_files()
            return
        files = self.controller.study_files(selection.source.path)
        error = None if row is None else selection.table.errors[row]
        folders = list(dict.fromkeys(path.parent for path in files[::-1]))
        read = [(files[-1].parent / name).resolve() for name in selection.table.facts.provenance.editable_files()]
        if error and (place := failing_place(error, folders, read)):
            assert row is not None
            self._edit(place[0], _line_today(selection.source.versions_of(row), files[-1].parent, *place))
        elif error and (place := use_of_missing_symbol(error, self._sources(files))):
            self._edit(*place)
        else:
            is_untried = error is not None and error.stage != "compile" and not headline_in(error.trace)
            if is_untried and can_sanitize(selection.table.facts.about.backend):
                key = self.keymap.label(Action.SANITIZE)
                self.messages.say(f"This failure names no line. {key} looks for one under the sanitizers.")
            await self._choose_file("Edit", files, lambda path: self._edit(path, 1))

    def _sources(self, study_files: list[Path]) -> list[Path]:
        """Returns the study's non-Python sources and the headers that the builds read, without `study.toml`."""
        *named, study = study_files
        read = (study.parent / name for name in self.selection.table.facts.provenance.own_files())
        return [path for path in dict.fromkeys([*named, *read]) if path != study and path.suffix != ".py"]

    def _edit(self, path: Path, line: int) -> None:
        before = hash_source(str(path))
        self._open(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi", path, line)
        if hash_source(str(path)) != before:
            one, shown = map(self.keymap.label, (Action.RERUN, Action.RERUN_ALL))
            self.messages.say(f"{path.name} changed: {one} re-runs what is chosen here, {shown} all that are shown.")

    async def _view_files(self) -> None:
        row = self._row()
        files = [] if row is None else self.selection.source.details(row).files
        error = None if row is None else self.selection.table.errors[row]

        def page(path: Path) -> None:
            cause = error.summary[:60].encode() if error else b"\0"
            with path.open("rb") as file:
                before, found, _ = file.read(1 << 22).partition(cause)
            self._open(os.environ.get("PAGER") or "less", path, before.count(b"\n") + 1 if found else 1)

        if files:
            await self._choose_file(f"#{row}'s files", files, page)
        else:
            self.messages.say("This candidate has no files.")

    async def _choose_file(self, title: str, files: list[Path], use: Callable[[Path], None]) -> None:
        by_name = {os.path.relpath(path): path for path in files}
        await self.chooser.offer(title, [Choice(name) for name in by_name], lambda name: use(by_name[name]))

    def _open(self, program: str, path: Path, line: int) -> None:
        try:
            words = shlex.split(program)
            self.run_program([*words, *_place_for(Path(words[0]).name, str(path.absolute()), line)])
        except (OSError, ValueError, IndexError) as error:
            raise InputError(f"'{program}' cannot be started: {error}. Set $EDITOR and $PAGER.") from None
