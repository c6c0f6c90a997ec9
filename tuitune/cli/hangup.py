"""Exits when the terminal closes, even if SIGHUP is ignored or never sent."""

import os
import select
import threading

from tuitune.cli.exits import Exit


def end_with_terminal() -> None:
    threading.Thread(target=_await_hangup, args=[list(filter(os.isatty, range(3)))], name="hangup", daemon=True).start()


def _await_hangup(fds: list[int]) -> None:
    poller = select.poll()
    for fd in fds:
        # poll() reports a hang-up even with an empty event mask.
        poller.register(fd, 0)
    if any(events & select.POLLHUP for _, events in poller.poll()):
        # Exit at once, as on SIGHUP. Textual's normal exit would wait for a thread that can no longer write.
        os._exit(Exit.INTERRUPTED)
