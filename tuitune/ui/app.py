"""The dashboard: one screen, with a header, the page in hand and a footer. It routes keys to actions."""

import asyncio
import importlib
import inspect
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from textual import events
from textual.app import App, ComposeResult
from textual.containers import Container

from tuitune.model.errors import TuituneError
from tuitune.model.text import one_line
from tuitune.ui.commands import ActionProvider
from tuitune.ui.controller import Controller
from tuitune.ui.feed import Feed
from tuitune.ui.keys import load_keymap
from tuitune.ui.lines import Line, wrapped
from tuitune.ui.narrowing import Narrowing
from tuitune.ui.outside import Outside
from tuitune.ui.pages.chooser import Choice, ChooserPage
from tuitune.ui.pages.help import HelpPage
from tuitune.ui.pages.page import Page
from tuitune.ui.pages.runs import RunsPage
from tuitune.ui.preferences import Preferences, config_folder
from tuitune.ui.steering import Steering, choose_study
from tuitune.ui.themes import DEFAULT_THEME, Palette, load_themes
from tuitune.ui.widgets.footer import key_line, prompt_line
from tuitune.ui.widgets.header import VIEWS, header_lines
from tuitune.ui.widgets.panel import Clicked, Panel
from tuitune.ui.widgets.prompt import Prompt, Question
from tuitune.view.paced import Paced
from tuitune.view.selection import Selection
from tuitune.view.source import Source

T = TypeVar("T")
MAX_MESSAGE_LINES = 4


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
        self.selection: Selection | None = None
        self.view = VIEWS[0]
        self.preferences = Preferences.load()
        self.keymap, key_problems = load_keymap(config_folder() / "keys.toml")
        self._themes, theme_problems = load_themes(config_folder() / "themes")
        self._controller = controller
        self._selections: dict[Source, Selection] = {}
        self._message = " ".join([*key_problems, *theme_problems]) or greeting
        self._message_is_error = bool(key_problems or theme_problems)
        self._on_yes: Callable[[], None] | None = None
        # Until the user has done something, the dashboard shows the one run that there is, or else the list.
        self._is_untouched = True
        self._awaited_run: Path | None = None
        # One thread, so that commands reach the run in the order of their keys.
        self._errands = ThreadPoolExecutor(1)
        self._navigating = asyncio.Lock()
        self._use_theme(self.preferences.theme if self.preferences.theme in self._themes else DEFAULT_THEME)
        self._runs_page = RunsPage(self)
        self._views: dict[str, Page] = {}
        self._stack: list[Page] = [self._runs_page]
        self._header = Panel(self._draw_header, lambda: self.palette, id="header")
        self._footer = Panel(self._draw_footer, lambda: self.palette, id="footer", on_bar=True)
        self._pages = Container(self._runs_page, id="pages")
        self._prompt = Prompt(self.repaint)

    def compose(self) -> ComposeResult:
        yield from (self._header, self._pages, self._footer, self._prompt)

    async def on_mount(self) -> None:
        self.feed.drain()
        await self._follow_sources()
        self.run_worker(self.feed.follow(self._follow_sources))

    def on_unmount(self) -> None:
        self.feed.stop()
        self._errands.shutdown()

    # Drawing

    @property
    def page(self) -> Page:
        return self._stack[-1]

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
        return (
            header_lines(self.selection, self.view, self.palette, width) if self.selection and self.page.of_run else []
        )

    def _draw_footer(self, width: int, height: int) -> list[Line]:
        palette = self.palette
        if self._prompt.question:
            return [prompt_line(self._prompt, self._message, palette)]
        style = palette.failed if self._message_is_error else palette.warning
        lines = wrapped(self._message, width, style)[:MAX_MESSAGE_LINES] if self._message else []
        return lines if self._on_yes else [*lines, key_line(self.page.footer, self.keymap, palette, width)]

    def _use_theme(self, name: str) -> None:
        self.palette = Palette(self._themes[name], self.no_color)
        self.register_theme(theme := self._themes[name].for_textual())
        self.theme = theme.name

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
            await self._follow_sources()

        self.say(words)
        self.run_worker(await_it(asyncio.shield(asyncio.wrap_future(self._errands.submit(errand)))))

    def selection_of(self, source: Source) -> Selection:
        if source not in self._selections:
            self._selections[source] = Selection(source)
        return self._selections[source]

    def chosen_rows(self) -> list[int]:
        return self.page.chosen_rows()

    def await_run(self, path: Path) -> None:
        self._awaited_run = path.resolve()
        self.feed.add(path)

    # Pages

    async def push(self, page: Page) -> None:
        await self._show([*self._stack, page])

    async def pop(self) -> None:
        await self._show(self._stack[:-1] or self._stack)

    async def open_run(self, source: Source) -> None:
        self.selection, self._views = self.selection_of(source), {}
        await self._show_view(VIEWS[0])

    async def _show_view(self, name: str) -> None:
        if self.selection is not None:
            if name not in self._views:
                page_type = getattr(importlib.import_module(f"tuitune.ui.pages.{name}"), f"{name.title()}Page")
                self._views[name] = page_type(self, self.selection)
            self.view = name
            await self._show([self._runs_page, self._views[name]])

    async def _show(self, stack: list[Page]) -> None:
        with self.batch_update():
            if not stack[-1].is_attached:
                await self._pages.mount(stack[-1])
            self._stack = stack
            for page in list(self._pages.children):
                page.display = page is self.page
                if page not in (*stack, *self._views.values()):
                    page.remove()
            self.repaint()

    async def _follow_sources(self) -> None:
        async with self._navigating:
            sources, shown = self.feed.sources, self.selection.source if self.selection else None
            self._selections = {source: self._selections[source] for source in sources if source in self._selections}
            is_alone = len(sources) == 1 and (self.feed.scanned or sources[0].path in self.feed.paths)
            if awaited := next(
                (each for each in sources if self._awaited_run and each.path.resolve() == self._awaited_run), None
            ):
                self._awaited_run = None
                await self.open_run(awaited)
            elif self._is_untouched and is_alone and shown is not sources[0]:
                await self.open_run(sources[0])
            elif shown and (shown not in sources or (self._is_untouched and len(sources) > 1)):
                self.selection, self._views = None, {}
                await self._show([self._runs_page])
            self.repaint()

    # Keys and clicks

    async def on_event(self, event: events.Event) -> None:
        """Keys are dealt with here, one after the other, so that typing ahead always means the same."""
        if isinstance(event, events.Key | events.Paste) and len(self.screen_stack) == 1 and not event.is_forwarded:
            self.feed.key_pressed_at = time.monotonic()
            Paced.grant_respite()
            if isinstance(event, events.Paste):
                if self._prompt.question:
                    self._prompt.paste(event.text)
            elif not await self._take_key(event):
                await super().on_event(event)
        else:
            await super().on_event(event)

    async def _take_key(self, event: events.Key) -> bool:
        self._is_untouched = False
        on_yes, self._on_yes, self._message = self._on_yes, None, ""
        if on_yes is not None:
            await self._guarded(on_yes if event.key in ("y", "Y", "enter") else lambda: None)
        elif self._prompt.question:
            taken = self._prompt.take(event)
            if self._prompt.question is None or self._prompt.mistake or event.key == "tab":
                self.repaint()
            return taken
        else:
            await self.perform(self.keymap.action_for(event.key, event.character) or "repaint")
        return True

    async def on_clicked(self, message: Clicked) -> None:
        if not self._prompt.question and not self._on_yes:
            self._is_untouched, self._message = False, ""
            await self.perform(message.action, *([] if message.argument is None else [message.argument]))

    def handler_of(self, action: str) -> Callable[..., Any] | None:
        owners: list[object] = [self.page, self]
        if (selection := self.selection) and self.page.of_run:
            if action.removeprefix("view_") in VIEWS:
                return lambda: self._show_view(action.removeprefix("view_"))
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

    async def do_back(self) -> None:
        if self.page not in self._views.values():
            await self.pop()
        elif self.view != VIEWS[0]:
            await self._show_view(VIEWS[0])
        elif self.selection and not Narrowing(self, self.selection).widen() and len(self.feed.sources) > 1:
            await self.do_view_runs()

    async def do_view_runs(self) -> None:
        await self._show([self._runs_page])

    async def do_next_view(self, step: int = 1) -> None:
        if self.page.of_run:
            await self._show_view(VIEWS[(VIEWS.index(self.view) + step) % len(VIEWS)])

    async def do_previous_view(self) -> None:
        await self.do_next_view(-1)

    async def do_new_run(self) -> None:
        await choose_study(self, self._controller)

    async def do_help(self) -> None:
        await self.push(HelpPage(self))

    async def do_theme(self) -> None:
        def choose(name: str) -> None:
            self._use_theme(name)
            self.preferences.theme = name
            self.preferences.save()
            for panel in self.query(Panel):
                panel.refresh()

        self._themes, problems = load_themes(config_folder() / "themes")
        self.say(" ".join(problems), is_error=True)
        choices = [Choice(name) for name in self._themes]
        await self.push(ChooserPage(self, "Theme", choices, choose, lambda name: self.theme == f"tuitune-{name}"))

    def do_palette(self) -> None:
        self.action_command_palette()

    def do_quit(self) -> None:
        self.exit()
