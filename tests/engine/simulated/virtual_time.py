"""An event loop whose time moves only when all its tasks wait, so that a test takes none."""

import asyncio
import functools
import selectors

# Work that the engine hands to a thread takes this long, during which other things can happen.
THREAD_S = 0.004


class _Selector(selectors.DefaultSelector):
    now_s = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and none for a timer"
        self.now_s += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._virtual = _Selector()
        super().__init__(self._virtual)

    def time(self):
        return self._virtual.now_s

    def suspend(self, seconds):
        """As after SIGSTOP: the time is later, and nothing has run meanwhile."""
        self._virtual.now_s += seconds

    def run_in_executor(self, executor, function, *arguments):
        async def in_a_moment():
            await asyncio.sleep(THREAD_S / 2)
            result = function(*arguments)
            await asyncio.sleep(THREAD_S / 2)
            return result

        return self.create_task(in_a_moment())


def run(coroutine):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(coroutine)


def in_virtual_time(test):
    """Makes an async test a plain one, which pytest-asyncio then leaves alone."""

    @functools.wraps(test)
    def plain(**fixtures):
        run(test(**fixtures))

    return plain
