"""The dashboard: a header, the page on top and a footer. It wires the parts together and routes keys to them."""

import functools
import inspect

from textual import events
from textual.app import ComposeResult

from tuitune.model.errors import TuituneError
from tuitune.query.paced import Paced
from tuitune.query.selection import Selection
from tuitune.reruns.queue import RerunQueue
from tuitune.sources.watched_runs import WatchedRuns
from tuitune.ui.actions.background import Background
from tuitune.ui.actions.command_palette import action_commands, command_palette
from tuitune.ui.actions.controller import Controller
from tuitune.ui.actions.edit_watch import watch_for_edits
from tuitune.ui.actions.export import ExportActions
from tuitune.ui.actions.files import FileActions
from tuitune.ui.actions.filtering import FilterActions
from tuitune.ui.actions.many_runs import ManyRunsActions
from tuitune.ui.actions.new_run import NewRunActions
from tuitune.ui.actions.profiling import ProfileActions
from tuitune.ui.actions.rerun_prompt import RerunPrompt
from tuitune.ui.actions.rerunning import Rerunning
from tuitune.ui.actions.roles import RolesActions
from tuitune.ui.actions.searching import SearchActions
from tuitune.ui.actions.steering import SteeringActions
from tuitune.ui.actions.theme import ThemeActions
from tuitune.ui.config.keys import Action, Handler, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.config.themes import Palette
from tuitune.ui.pages.chooser import Chooser
from tuitune.ui.pages.navigator import Navigator
from tuitune.ui.pages.page import DocumentPage
from tuitune.ui.pages.stack import PageStack
from tuitune.ui.terminal import TerminalApp
from tuitune.ui.widgets.clicks import SetFilter
from tuitune.ui.widgets.clipboard import Clipboard
from tuitune.ui.widgets.footer import applicable, key_line
from tuitune.ui.widgets.header import header_lines
from tuitune.ui.widgets.lines import Line
from tuitune.ui.widgets.messages import Messages
from tuitune.ui.widgets.panel import Clicked, Panel
from tuitune.ui.widgets.prompt import Prompt


class Dashboard(TerminalApp, inherit_bindings=False):
    CSS = """
    Screen { overflow: hidden; }
    #header, #footer { height: 1; }
    #pages { height: 1fr; }
    """
    AUTO_FOCUS = None
    ALLOW_SELECT = False

    def __init__(self, runs: WatchedRuns, controller: Controller, greeting: str = "", rerun_command: str = "") -> None:
        super().__init__()
        self.runs = runs
        self._controller = controller
        self._settings = Settings(self.no_color)
        self._header = Panel(self._draw_header, lambda: self.palette, id="header")
        self._footer = Panel(self._draw_footer, lambda: self.palette, id="footer", on_bar=True)
        self._prompt = Prompt(self._repaint)
        self._messages = Messages(self._prompt)
        self._pages = PageStack(self._repaint)
        self._chooser = Chooser(self._settings, self._pages)
        # Textual copies by OSC 52, which reaches the user's own clipboard over ssh.
        self._copier = Clipboard(self.copy_to_clipboard, self._messages)
        self._navigator = Navigator(runs, self._pages, self._settings, self._messages, self._copier)
        self._background = Background(self._messages, self.run_worker, self._show_changes)
        # A command to a run must not wait behind a long export.
        self._exporting = Background(self._messages, self.run_worker, self._show_changes)
        self._rerunning = Rerunning(
            RerunQueue(controller.open_shell_lane),
            RerunPrompt(rerun_command, self._messages),
            runs,
            self._settings,
            self._pages,
            self._messages,
            self.run_worker,
            self._repaint,
        )
        self._roles = RolesActions(
            runs, self._rerunning.queue, self._navigator, self._settings, self._pages, self._messages
        )
        self._apply_theme()
        self._messages.say("\n".join(self._settings.problems) or greeting, is_error=bool(self._settings.problems))

    def compose(self) -> ComposeResult:
        yield from (self._header, self._pages, self._footer, self._prompt)

    async def on_mount(self) -> None:
        self.runs.drain()
        await self._show_changes()
        self.run_worker(self.runs.follow(self._show_changes))
        self.run_worker(watch_for_edits(lambda: self._navigator.selection_on_screen, self._controller, self._repaint))

    def on_unmount(self) -> None:
        self.runs.stop()
        self._background.close()
        self._exporting.close()
        self._rerunning.queue.close()

    @property
    def selection(self) -> Selection | None:
        return self._navigator.selection

    @property
    def palette(self) -> Palette:
        return self._settings.palette

    # Drawing

    async def _show_changes(self) -> None:
        await self._navigator.follow_sources()
        self._rerunning.update()
        self._repaint()

    def _repaint(self) -> None:
        self._navigator.remember_view()
        width = self.size.width
        for panel, draw in ((self._header, self._draw_header), (self._footer, self._draw_footer)):
            lines = draw(width, 0)
            panel.styles.height = len(lines)
            panel.show(lines)
        self._pages.top.redraw()

    def on_resize(self) -> None:
        self.call_after_refresh(self._repaint)

    def _apply_theme(self) -> None:
        self.register_theme(theme := self._settings.theme.for_textual())
        self.theme = theme.name

    def _restyle(self) -> None:
        self._apply_theme()
        for panel in self.query(Panel):
            panel.refresh()

    def _draw_header(self, width: int, height: int) -> list[Line]:
        if not (selection := self._navigator.selection_on_screen):
            return []
        problem = self.runs.notices.get(selection.source.path, "")
        return header_lines(selection, self._navigator.view, problem, self._settings.keymap, self.palette, width)

    def _draw_footer(self, width: int, height: int) -> list[Line]:
        page, lines = self._pages.top, self._messages.lines(self.palette, width, max(self.size.height // 3, 1))
        if self._messages.awaits_answer:
            return lines
        actions = applicable(page.footer, page.for_any_run, self._navigator.selection_on_screen)
        lines = [*self._roles.lines(width), *self._rerunning.lines(width, self.size.height), *lines]
        return [*lines, key_line(actions, page.footer_words, self._settings.keymap, self.palette, width)]

    # Actions

    def handlers(self) -> Handlers:
        """What each action does at present. The page's own handlers override the others."""
        page, settings, controller = self._pages.top, self._settings, self._controller
        messages, chooser, background = self._messages, self._chooser, self._background
        handlers: Handlers = {Action.PALETTE: self.action_command_palette, Action.QUIT: self.exit}
        handlers[Action.SUSPEND] = self.suspend_to_shell
        handlers |= self._navigator.handlers()
        handlers |= ThemeActions(settings, messages, chooser, self._restyle).handlers()
        handlers |= NewRunActions(
            [] if self.runs.are_recent else self.runs.paths,
            controller,
            background,
            messages,
            chooser,
            self._navigator.await_run,
        ).handlers()
        if page is self._navigator.runs_page:
            handlers |= ManyRunsActions(self._navigator.runs_page, controller, background, messages).handlers()
        if selection := self._navigator.selection_on_screen:
            handlers |= FilterActions(selection, messages, settings.preferences).handlers()
            handlers |= SteeringActions(selection, page.chosen_rows, controller, background, messages).handlers()
            handlers |= self._profiling(selection).handlers()
            handlers |= ExportActions(selection, messages, chooser, self.runs, self._exporting).handlers()
            handlers |= FileActions(
                selection, page.row_in_hand, controller, settings.keymap, messages, chooser, self.run_program
            ).handlers()
        handlers |= self._rerunning.handlers(selection, self.exit) | self._roles.handlers()
        if isinstance(page, DocumentPage) and page.is_searchable:
            handlers |= SearchActions(page, messages).handlers()
        return handlers | {Action.COPY: self._copy} | page.handlers()

    def _copy(self) -> None:
        if found := self._pages.top.text_to_copy():
            self._copier.copy(*found)
        else:
            self._messages.say("There is nothing to copy here.")

    def _profiling(self, selection: Selection) -> ProfileActions:
        chosen_rows = self._pages.top.chosen_rows
        return ProfileActions(selection, chosen_rows, self._controller, self._background, self._messages, self._chooser)

    async def _perform(self, action: Action) -> None:
        await self._run_handler(self.handlers().get(action))

    async def _run_handler(self, handler: Handler | None) -> None:
        """Runs a handler, shows any error that is meant for the user, and repaints."""
        try:
            if handler and inspect.isawaitable(pending := handler()):
                await pending
        except (TuituneError, OSError) as error:
            self._messages.say(str(error), is_error=True)
        self._repaint()

    def action_command_palette(self) -> None:
        if len(self.screen_stack) == 1:
            listed = action_commands(self.handlers(), self._settings.keymap)
            # The handler is looked up when it is chosen: the run may be gone by then.
            commands: dict[str, Handler] = {
                words: functools.partial(self._perform, action) for words, action in listed.items()
            }
            self.push_screen(command_palette(commands | self._pages.top.commands(), self._run_handler))

    # Keys and clicks

    async def on_event(self, event: events.Event) -> None:
        """Handles each key completely before the next, so that keys typed ahead act as if typed slowly."""
        if isinstance(event, events.Key) and self._suspends(event):
            self.suspend_to_shell()
        elif isinstance(event, events.Key | events.Paste) and len(self.screen_stack) == 1 and not event.is_forwarded:
            self.runs.yield_to_key()
            Paced.grant_respite()
            if isinstance(event, events.Paste):
                if self._prompt.question:
                    self._prompt.paste(event.text)
            elif not await self._take_key(event):
                await super().on_event(event)
        else:
            await super().on_event(event)

    def _suspends(self, event: events.Key) -> bool:
        """Whether the key suspends the dashboard. As in any program, ctrl+z works even while a prompt is open."""
        action = self._settings.keymap.action_for(event.key, event.character)
        return action is Action.SUSPEND and not event.is_printable

    async def _take_key(self, event: events.Key) -> bool:
        """Handles a key. Returns False to leave it to Textual."""
        self._navigator.is_untouched = False
        action = self._settings.keymap.action_for(event.key, event.character)
        if on_yes := self._messages.dismiss():
            insists = on_yes == self.exit and action is Action.QUIT
            await self._run_handler(on_yes if insists or event.key in ("y", "Y", "enter") else None)
        elif self._prompt.question:
            taken = self._prompt.take(event)
            if self._prompt.question is None or self._prompt.mistake or event.key == "tab":
                self._repaint()
            return taken
        elif action:
            await self._perform(action)
        else:
            self._repaint()
        return True

    async def on_clicked(self, message: Clicked) -> None:
        if self._messages.awaits_answer:
            return
        self._navigator.is_untouched = False
        self._messages.dismiss()
        target = message.target
        if isinstance(target, Action):
            await self._perform(target)
        elif isinstance(target, SetFilter):
            await self._run_handler(lambda: self._navigator.show_in_table(target.text))
        else:
            await self._run_handler(lambda: self._pages.top.take_click(target))

    def on_page_moved(self) -> None:
        self._repaint()

    def on_page_needs_profiles(self) -> None:
        if selection := self._navigator.selection_on_screen:
            self._profiling(selection).deepen()

    async def on_page_double_clicked(self) -> None:
        await self._perform(Action.OPEN)
