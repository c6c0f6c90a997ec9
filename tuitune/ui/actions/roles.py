"""The action that sets the roles of another tool's columns, and the footer's line that suggests it."""

from dataclasses import dataclass
from pathlib import Path

from tuitune.formats.column_choices import choices_in
from tuitune.reruns.queue import RerunQueue
from tuitune.sources.imported_source import ImportedSource
from tuitune.sources.watched_runs import WatchedRuns
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.config.remembered import recall
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.chooser import Choice, Chooser
from tuitune.ui.pages.navigator import Navigator
from tuitune.ui.pages.roles import RolesPage, flags_of
from tuitune.ui.pages.runs.page import RunsPage
from tuitune.ui.pages.stack import PageStack
from tuitune.ui.widgets.footer import key_hint
from tuitune.ui.widgets.lines import Line, apart, piece
from tuitune.ui.widgets.messages import Messages


@dataclass(frozen=True)
class RolesActions:
    runs: WatchedRuns
    reruns: RerunQueue
    navigator: Navigator
    settings: Settings
    stack: PageStack
    messages: Messages

    def handlers(self) -> Handlers:
        is_offered = self.navigator.selection_on_screen or isinstance(self.stack.top, RunsPage)
        return {Action.ROLES: self._choose_run} if is_offered else {}

    def lines(self, width: int) -> list[Line]:
        """Returns the lines to show above the footer's keys."""
        palette, selection = self.settings.palette, self.navigator.selection_on_screen
        if selection and isinstance(source := selection.source, ImportedSource):
            if source.path in self.runs.refused_columns:
                words = piece(f" ! {self._why_refused(source.path)}", palette.warning)
            elif source.table.facts.about.unranked:
                words = piece(" ! No row can rank. The columns' roles may settle that.", palette.warning)
            elif own := self._own_flags(source.path):
                # `show`, `best` and `export` do not use the roles that were set here, so show the flags that they need.
                words = piece(f" Read here with {own}", palette.dim)
            else:
                return []
        elif isinstance(self.stack.top, RunsPage) and (refused := list(self.runs.refused_columns)):
            several = f"To read {len(refused):,} of the tables, say what their columns are."
            words = piece(f" ! {self._why_refused(refused[0]) if len(refused) == 1 else several}", palette.warning)
        else:
            return []
        return [apart([words], key_hint(Action.ROLES, "set roles", self.settings.keymap, palette), width)]

    def _own_flags(self, path: Path) -> str:
        given = choices_in(self.runs.options)
        return flags_of([choice for choice in choices_in(self.runs.options_of(path)) if choice not in given])

    def _why_refused(self, path: Path) -> str:
        if own := self._own_flags(path):
            return f"{path.name} is refused with what was set here: {own}"
        return f"To read {path.name}, say what its columns are."

    async def _choose_run(self) -> None:
        top, selection = self.stack.top, self.navigator.selection_on_screen
        source = selection.source if selection else top.source if isinstance(top, RunsPage) else None
        paths = [] if selection else list(self.runs.refused_columns)
        paths = list(dict.fromkeys(paths + ([source.path] if isinstance(source, ImportedSource) else [])))
        if not paths:
            self.messages.say("Only another tool's results have columns whose roles can be set.")
        elif self.reruns.is_busy:
            # A re-run finds its row by name or by parameters, and new roles could change those.
            self.messages.say("Let the re-run commands end first, or cancel them.")
        elif len(paths) == 1:
            await self._open(paths[0])
        else:
            by_name = {str(path): path for path in paths}
            chooser = Chooser(self.settings, self.stack)
            await chooser.offer("The columns of", list(map(Choice, by_name)), lambda name: self._open(by_name[name]))

    async def _open(self, path: Path) -> None:
        async def leave() -> None:
            await self.stack.pop()
            if was_refused and (found := [each for each in self.runs.sources if each.path == path]):
                await self.navigator.open_run(found[0])

        was_refused = all(source.path != path for source in self.runs.sources)
        self.reruns.recent.clear()
        await self.stack.push(RolesPage(self.settings, self.stack, self.runs, path, leave))
        # This raises an error, which is shown now, if the saved roles could not be read.
        recall(path)
