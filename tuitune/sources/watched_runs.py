"""The runs that a viewer has open. What their watchers read is applied in short slices, so keys stay responsive."""

import asyncio
import contextlib
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from tuitune.formats.reader import ReadOptions
from tuitune.sources.source import Source
from tuitune.sources.watcher import Watcher

SLICE_S = 0.01
# After a key press, loading waits this long, so that the key's effect is painted first.
KEY_RESPITE_S = 0.04
# An export waits this much longer, since nothing on screen depends on it.
FURTHER_RESPITE_S = 0.08
# Loading waits at most this long, or a key that is held down would freeze the figures.
MAX_PUT_OFF_S = 0.2
REPAINT_EVERY_S = 0.1
# Repaints are rarer while a large file loads: they show little but its progress, and slow the loading.
REPAINT_LOADING_EVERY_S = 0.4
SMALL_ROWS = 1000
# While thousands of runs are being found, repaints take at most this share of the time, since each visits every run.
MAX_REPAINT_SHARE = 0.1
MAX_REPAINT_GAP_S = 1.0
# With no new events, repaints continue at this interval, to advance a live run's clocks and show deferred values.
TICK_S = 0.5
TICKS_AFTER_CHANGE = 12


class WatchedRuns:
    def __init__(
        self,
        paths: Sequence[Path],
        options: ReadOptions,
        adjust: Callable[[Path, ReadOptions], ReadOptions] = lambda path, options: options,
        *,
        are_recent: bool = False,
    ) -> None:
        """Starts reading at once, while the app is still starting. `adjust` gives one run's own options."""
        # Whether the paths are the user's recent runs, as opposed to paths that they named.
        self.are_recent = are_recent
        self.paths = list(paths)
        self._resume_at = 0.0
        self.options = options
        self._adjust = adjust
        self._own_options: dict[Path, ReadOptions] = {}
        self._wake: Callable[[], object] = lambda: None
        self._watchers: list[Watcher] = []
        self._holders: set[object] = set()
        # A cache: each watcher's sources when they were last merged, and the merged list.
        self._listed: tuple[list[list[Source]], list[Source]] = [], []
        self._watch(paths)

    @property
    def sources(self) -> list[Source]:
        if (listed := [each.sources for each in self._watchers]) != self._listed[0]:
            by_path = {source.absolute_path: source for sources in listed[::-1] for source in sources}
            self._listed = [list(each) for each in listed], list(by_path.values())
        return self._listed[1]

    @property
    def notices(self) -> dict[Path, str]:
        notices = {path: text for watcher in self._watchers for path, text in watcher.notices.items()}
        return {path: text for path, text in notices.items() if not self.are_recent or os.path.lexists(path)}

    @property
    def passed_over(self) -> list[str]:
        return [line for watcher in self._watchers for line in watcher.passed_over]

    @property
    def scanned(self) -> bool:
        return all(watcher.scanned for watcher in self._watchers)

    @property
    def refused_columns(self) -> dict[Path, list[str]]:
        return {path: names for watcher in self._watchers for path, names in watcher.refused_columns.items()}

    def options_of(self, path: Path) -> ReadOptions:
        return self._own_options.get(path) or self._own_options.setdefault(path, self._adjust(path, self.options))

    def read_again(self, path: Path, options: ReadOptions) -> None:
        self._own_options[path] = options
        for watcher in self._watchers:
            watcher.read_again(path)

    def add(self, path: Path) -> None:
        if not any(path.resolve().is_relative_to(root.resolve()) for root in self.paths):
            self.paths.append(path)
            self._watch([path])

    def stop(self) -> None:
        self._wake = lambda: None
        for watcher in self._watchers:
            watcher.stop()

    def yield_to_key(self) -> None:
        """Pauses the reading threads briefly, so that a key's response does not compete with them for the GIL."""
        self._resume_at = time.monotonic() + KEY_RESPITE_S
        for watcher in self._watchers:
            watcher.rests_until = self._resume_at

    def give_way_to_keys(self) -> None:
        """Sleeps briefly if a key was just pressed. A busy background thread should call this regularly."""
        if (rest_s := self._resume_at + FURTHER_RESPITE_S - time.monotonic()) > 0:
            time.sleep(rest_s)

    def hold_still(self) -> Callable[[], None]:
        """Freezes the tables so that another thread can read them. Returns the function that unfreezes them."""
        self._holders.add(holder := object())

        def let_go() -> None:
            self._holders.remove(holder)
            self._wake()

        return let_go

    def drain(self) -> bool:
        return not self._holders and any([watcher.drain(SLICE_S) for watcher in self._watchers])  # noqa: C419

    async def follow(self, changed: Callable[[], Awaitable[None]]) -> None:
        loop, woken = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(woken.set)

        self._wake, ticks_left = wake, TICKS_AFTER_CHANGE
        while True:
            woken.clear()
            put_off_until = time.monotonic() + MAX_PUT_OFF_S
            while (rest_s := min(self._resume_at, put_off_until) - time.monotonic()) > 0:
                await asyncio.sleep(rest_s)
            more = self.drain()
            started_s = time.thread_time()
            await changed()
            least_s = (time.thread_time() - started_s) / MAX_REPAINT_SHARE
            is_loading = any(source.progress < 1 and source.table.size > SMALL_ROWS for source in self.sources)
            repaint_at = time.monotonic() + (REPAINT_LOADING_EVERY_S if is_loading else REPAINT_EVERY_S)
            repaint_at += 0 if self.scanned else min(least_s, MAX_REPAINT_GAP_S)
            while (now := time.monotonic()) < repaint_at:
                if more and now > self._resume_at:
                    more = self.drain()
                    await asyncio.sleep(0.001)
                elif more:
                    await asyncio.sleep(0.005)
                else:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(woken.wait(), repaint_at - now)
                    more, ticks_left = woken.is_set(), TICKS_AFTER_CHANGE if woken.is_set() else ticks_left
                    woken.clear()
            if ticks_left < TICKS_AFTER_CHANGE and not more:
                is_live = any(source.table.facts.is_live for source in self.sources)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), TICK_S if is_live or ticks_left > 0 else None)
            ticks_left = TICKS_AFTER_CHANGE if woken.is_set() else ticks_left - 1

    def _watch(self, paths: Sequence[Path]) -> None:
        def wake() -> None:
            self._wake()

        self._watchers.append(Watcher(paths, self.options, wake, self.options_of))
        self._watchers[-1].start()
