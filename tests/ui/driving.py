"""The real dashboard, under Textual's pilot or in a real pseudo-terminal."""

import asyncio
import contextlib
import os
import re
import time

import pexpect
import pyte
from textual import events

from tests.support import TUITUNE
from tuitune.cli.dashboard import EngineController
from tuitune.formats.reader import ReadOptions
from tuitune.sources.watched_runs import WatchedRuns
from tuitune.ui.app import Dashboard
from tuitune.ui.config.remembered import with_remembered

PATIENCE_S = 90


class Viewer:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.press = pilot.press

    @property
    def text(self):
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    async def type(self, text):
        await self.press(*("space" if letter == " " else letter for letter in text))

    def paste(self, text):
        self.app.post_message(events.Paste(text))

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(0.02)

    async def sees(self, *words):
        await self.until(lambda: all(word in self.text for word in words))


@contextlib.asynccontextmanager
async def dashboard(*paths, size=(100, 30), **reading):
    app = Dashboard(WatchedRuns(paths, ReadOptions(**reading), with_remembered), EngineController())
    async with app.run_test(size=size) as pilot:
        viewer = Viewer(pilot)
        await viewer.until(lambda: app.runs.scanned and all(source.progress >= 1 for source in app.runs.sources))
        await viewer.until(lambda: app.selection or len(app.runs.sources) != 1)
        await pilot.pause()
        yield viewer


class Terminal:
    def __init__(self, *arguments, env=None, cwd=None, size=(100, 30), program=TUITUNE):
        self.screen = pyte.Screen(*size)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        self.child = pexpect.spawn(
            program[0],
            [*program[1:], *map(str, arguments)],
            dimensions=size[::-1],
            cwd=cwd,
            env={**os.environ, "TERM": "xterm-256color", "COLUMNS": "", "LINES": "", **(env or {})},
        )
        self.send = self.child.send

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline, self.text
            with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
                data = self.child.read_nonblocking(1 << 16, timeout=0.05)
                self.raw += data
                # pyte would print the tail of the kitty keyboard protocol's sequences.
                self._stream.feed(re.sub(rb"\x1b\[[<>=]\d*u", b"", data))

    def sees(self, *words):
        self.until(lambda: all(word in self.text for word in words))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.close(force=True)
