"""Slow calls, kept off the screen's thread."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tuitune.model.errors import TuituneError
from tuitune.ui.widgets.messages import Messages

T = TypeVar("T")


class Background:
    def __init__(
        self, messages: Messages, spawn: Callable[[Awaitable[None]], object], after_each: Callable[[], Awaitable[None]]
    ) -> None:
        """`spawn` starts a task on the screen's event loop."""
        self._messages = messages
        self._spawn = spawn
        self._after_each = after_each
        # One thread, so that commands reach the run in the order of their keys.
        self._thread = ThreadPoolExecutor(1)

    def run(self, call: Callable[[], T], message: str, then: Callable[[T], None] | None = None) -> None:
        """Shows `message` at once, and the error if the call fails. `then` runs on the screen's thread."""

        async def finish(running: "asyncio.Future[T]") -> None:
            try:
                result = await running
            except (TuituneError, OSError) as error:
                self._messages.say(str(error), is_error=True)
            else:
                if then:
                    then(result)
            await self._after_each()

        self._messages.say(message)
        self._spawn(finish(asyncio.shield(asyncio.wrap_future(self._thread.submit(call)))))

    def close(self) -> None:
        """Waits for the calls that are left, so that quitting loses no command."""
        self._thread.shutdown()
