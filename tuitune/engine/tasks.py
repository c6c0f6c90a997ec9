"""Helpers for asyncio tasks, which make sure that no task's error is lost."""

import asyncio
import signal
from collections.abc import Callable, Coroutine, Iterable
from typing import Any


class Tasks:
    def __init__(self, on_error: Callable[[BaseException], None]) -> None:
        self._on_error = on_error
        self._tasks: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._done)
        return task

    def adopt(self, ending: list[asyncio.Task[None]]) -> None:
        """Takes over tasks that were cancelled elsewhere, so that `close` waits for them too."""
        for task in ending:
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._on_error(error)


async def all_of(work: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Runs the coroutines concurrently. If one fails, or this call is cancelled, all of them are cancelled."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        await asyncio.gather(*tasks)
    finally:
        await cancel_all(tasks)


async def cancel_all(tasks: Iterable[asyncio.Task[None]]) -> None:
    """Cancels the tasks, and returns once they have ended."""
    if running := [task for task in tasks if not task.done()]:
        for task in running:
            # A second cancellation would interrupt the task's clean-up.
            task.cancelling() or task.cancel()
        await asyncio.wait(running)


async def is_set_within(event: asyncio.Event, limit_s: float) -> bool:
    # Not asyncio.timeout, which works by cancelling the task. `cancel_all` would take that for a real cancellation,
    # send none itself, and wait for ever.
    waiting = asyncio.create_task(event.wait())
    try:
        await asyncio.wait([waiting], timeout=limit_s)
    finally:
        waiting.cancel()
    return event.is_set()


def on_ending_signal(act: Callable[[], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, SIGHUP must stay ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, act)
