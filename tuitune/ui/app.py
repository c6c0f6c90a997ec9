"""The dashboard: one screen, with a header, the page in hand and a footer. It routes keys to actions."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, TypeVar

from textual import events
from textual.app import App, ComposeResult

from tuitune.model.errors import TuituneError
from tuitune.model.text import one_line
from tuitune.query.paced import Paced
from tuitune.query.selection import Selection
from tuitune.ui.commands import ActionProvider
from tuitune.ui.controller import Controller
from tuitune.ui.feed import Feed
from tuitune.ui.lines import Line
from tuitune.ui.narrowing import Narrowing
from tuitune.ui.navigation import Navigator
from tuitune.ui.outside import Outside
from tuitune.ui.pages.page import Page
from tuitune.ui.settings import Settings
from tuitune.ui.steering import Steering, choose_study
from tuitune.ui.themes import Palette
from tuitune.ui.widgets.footer import key_line, message_lines, prompt_lines, useful_entries
from tuitune.ui.widgets.header import VIEWS, header_lines
from tuitune.ui.widgets.panel import Clicked, Panel
from tuitune.ui.widgets.prompt import Prompt, Question

T = TypeVar("T")


class Dashboard(App[None], inherit_bindings=False):
    CSS = """
    Screen { overflow: hidden; }
    #header, #footer { height: 1; }
    #pages { height: 1fr; }
    """
    COMMANDS: ClassVar[set[Any]] = {ActionProvider}
    AUTO_FOCUS = None
    ALLOW_SELECT = False

    def __init__(self, feed: Feed, controller: Controller, greeting: str = "") -> None:
        super().__init__()
        self.feed = feed
        self.settings = Settings(self)
        self.navigator = Navigator(self)
        self._controller = controller
        self._message = "\n".join(self.settings.problems) or greeting
        self._message_is_error = bool(self.settings.problems)
        self._on_yes: Callable[[], None] | None = None
        # One thread, so that commands reach the run in the order of their keys.
        self._errands = ThreadPoolExecutor(1)
        self._header = Panel(self._draw_header, lambda: self.palette, id="header")
        self._footer = Panel(self._draw_footer, lambda: self.palette, id="footer", on_bar=True)
        self._prompt = Prompt(self.repaint)

    def compose(self) -> ComposeResult:
        yield from (self._header, self.navigator.container, self._footer, self._prompt)

    async def on_mount(self) -> None:
        self.feed.drain()
        await self.navigator.follow_sources()
        self.run_worker(self.feed.follow(self.navigator.follow_sources))

    def on_unmount(self) -> None:
        self.feed.stop()
        self._errands.shutdown()

    @property
    def page(self) -> Page:
        return self.navigator.page

    @property
    def selection(self) -> Selection | None:
        return self.navigator.selection

    @property
    def palette(self) -> Palette:
        return self.settings.palette

    # Drawing

    def repaint(self) -> None:
        width = self.size.width
        for panel, draw in ((self._header, self._draw_header), (self._footer, self._draw_footer)):
            lines = draw(width, 0)
            panel.styles.height = len(lines)
            panel.show(lines)
        self.page.redraw()

    do_repaint = repaint

    def on_resize(self) -> None:
        self.call_after_refresh(self.repaint)

    def _draw_header(self, width: int, height: int) -> list[Line]:
        if not (self.selection and self.page.of_run):
            return []
        problem = self.feed.notices.get(self.selection.source.path, "")
        return header_lines(self.selection, self.navigator.view, problem, self.palette, width)

    def _draw_footer(self, width: int, height: int) -> list[Line]:
        palette, most = self.palette, max(self.size.height // 3, 1)
        if self._prompt.question:
            return prompt_lines(self._prompt, self._message, palette, width, most)
        lines = message_lines(self._message, palette.failed if self._message_is_error else palette.warning, width, most)
        entries = useful_entries(self.page.footer, self.selection if self.page.of_run else None)
        return lines if self._on_yes else [*lines, key_line(entries, self.settings.keymap, palette, width)]

    # What pages and actions ask of it

    def say(self, text: str, *, is_error: bool = False) -> None:
        """Until the next key."""
        if self._on_yes is None:
            self._message, self._message_is_error = text, is_error

    def ask(self, question: Question) -> None:
        self._prompt.ask(question)

    def confirm(self, question: str, on_yes: Callable[[], None]) -> None:
        self.say(f"{question} [y/n]")
        self._on_yes = on_yes

    def withdraw_questions(self) -> None:
        self._on_yes = None
        self._prompt.close()

    def copy(self, text: str, what: str) -> None:
        """By OSC 52, which reaches the user's own clipboard over ssh."""
        self.copy_to_clipboard(text)
        self.say(f"Copied {what}: {one_line(text[:200])}")

    def in_background(self, errand: Callable[[], T], words: str, then: Callable[[T], None] | None = None) -> None:
        async def await_it(running: "asyncio.Future[T]") -> None:
            try:
                result = await running
            except (TuituneError, OSError) as error:
                self.say(str(error), is_error=True)
            else:
                if then:
                    then(result)
            await self.navigator.follow_sources()

        self.say(words)
        self.run_worker(await_it(asyncio.shield(asyncio.wrap_future(self._errands.submit(errand)))))

    # Keys and clicks

    async def on_event(self, event: events.Event) -> None:
        """Keys are dealt with here, one after the other, so that typing ahead always means the same."""
        if isinstance(event, events.Key | events.Paste) and len(self.screen_stack) == 1 and not event.is_forwarded:
            self.feed.make_way()
            Paced.grant_respite()
            if isinstance(event, events.Paste):
                if self._prompt.question:
                    self._prompt.paste(event.text)
            elif not await self._take_key(event):
                await super().on_event(event)
        else:
            await super().on_event(event)

    async def _take_key(self, event: events.Key) -> bool:
        self.navigator.is_untouched = False
        on_yes, self._on_yes, self._message = self._on_yes, None, ""
        if on_yes is not None:
            await self._guarded(on_yes if event.key in ("y", "Y", "enter") else lambda: None)
        elif self._prompt.question:
            taken = self._prompt.take(event)
            if self._prompt.question is None or self._prompt.mistake or event.key == "tab":
                self.repaint()
            return taken
        else:
            await self.perform(self.settings.keymap.action_for(event.key, event.character) or "repaint")
        return True

    async def on_clicked(self, message: Clicked) -> None:
        if not self._prompt.question and not self._on_yes:
            self.navigator.is_untouched, self._message = False, ""
            await self.perform(message.action, *([] if message.argument is None else [message.argument]))

    def handler_of(self, action: str) -> Callable[..., Any] | None:
        owners: list[object] = [self.page, self, self.navigator, self.settings]
        if (selection := self.selection) and self.page.of_run:
            if action.removeprefix("view_") in VIEWS:
                return lambda: self.navigator.show_view(action.removeprefix("view_"))
            owners += [
                Narrowing(self, selection),
                *(each(self, self._controller, selection) for each in (Steering, Outside)),
            ]
        return next((getattr(owner, f"do_{action}") for owner in owners if hasattr(owner, f"do_{action}")), None)

    async def perform(self, action: str, *arguments: object) -> None:
        handler = self.handler_of(action)
        await self._guarded(lambda: handler and handler(*arguments))

    async def _guarded(self, act: Callable[[], object]) -> None:
        try:
            if inspect.isawaitable(pending := act()):
                await pending
        except (TuituneError, OSError) as error:
            self.say(str(error), is_error=True)
        self.repaint()

    # The dashboard's own actions

    async def do_new_run(self) -> None:
        await choose_study(self, self._controller)

    def do_palette(self) -> None:
        self.action_command_palette()

    def do_quit(self) -> None:
        self.exit()
