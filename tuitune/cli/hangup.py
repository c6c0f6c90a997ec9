"""Ending with the terminal, also where SIGHUP is ignored or never sent."""

import os
import select
import threading

from tuitune.cli.exits import Exit


def end_with_terminal() -> None:
    threading.Thread(target=_await_hangup, args=[list(filter(os.isatty, range(3)))], name="hangup", daemon=True).start()


def _await_hangup(fds: list[int]) -> None:
    poller = select.poll()
    for fd in fds:
        # A hang-up is reported unasked.
        poller.register(fd, 0)
    if any(events & select.POLLHUP for _, events in poller.poll()):
        # As SIGHUP would. Textual's own way out waits for a thread that can no longer write.
        os._exit(Exit.INTERRUPTED)
