"""Taking the terminal, lending it and giving it back. Every workaround for Textual is here."""

import asyncio
import codecs
import contextlib
import os
import re
import select
import signal
import subprocess
import sys
import termios
import time
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any

from textual._xterm_parser import XTermParser
from textual.app import App
from textual.drivers.linux_driver import LinuxDriver
from textual.filter import LineFilter, Monochrome, NoColor

_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
_KEYBOARD_SIGNALS = (signal.SIGINT, signal.SIGQUIT)
# A legacy mouse report. Its coordinates are raw bytes, two of which can decode as one character. Textual does not use
# these reports, so they are removed.
_OLD_MOUSE_REPORT = re.compile(rb"\x1b\[M...", re.DOTALL)
_NO_COLOR = (NoColor(),)
POLL_S = 0.1


class _Driver(LinuxDriver):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Undo Textual's handlers for these signals. They stop a process that no shell can continue, and set up the
        # terminal twice.
        handlers = {number: signal.getsignal(number) for number in (signal.SIGTSTP, signal.SIGCONT)}
        super().__init__(*args, **kwargs)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        # Textual draws on stderr, which the user may have sent to a file.
        self._file = sys.__stdout__
        self.has_terminal = False

    def start_application_mode(self) -> None:
        self.has_terminal = True
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def stop_application_mode(self) -> None:
        if self.has_terminal:
            super().stop_application_mode()
            self.has_terminal = False

    def disable_input(self) -> None:
        if self.has_terminal:
            super().disable_input()

    def write(self, data: str) -> None:
        if self.has_terminal:
            super().write(data)

    def run_input_thread(self) -> None:
        """Replaces Textual's input loop, which exits at invalid UTF-8 or at a sequence that crashes its parser."""
        parser, decoder = XTermParser(), codecs.getincrementaldecoder("utf-8")("replace")
        while not self.exit_event.is_set():
            text = ""
            if select.select([self.fileno], [], [], POLL_S)[0]:
                if not (typed := os.read(self.fileno, 4096)):
                    return
                text = decoder.decode(_OLD_MOUSE_REPORT.sub(b"", typed))
            try:
                for message in (*(parser.feed(text) if text else ()), *parser.tick()):
                    self.process_message(message)
            except (ValueError, ArithmeticError):
                parser = XTermParser()


class TerminalApp(App[None], inherit_bindings=False):
    """Leaves the terminal as it found it, whether it ends, is stopped or starts another program."""

    DEFAULT_CSS = "Input:nocolor > .input--cursor, Input:focus:nocolor > .input--cursor { text-style: reverse; }"

    def __init__(self) -> None:
        super().__init__(driver_class=_Driver)
        # By the convention, an empty NO_COLOR is one that is not set.
        self.no_color = bool(os.environ.get("NO_COLOR"))
        self._filters = [each for each in self._filters if not isinstance(each, Monochrome)]
        self._ending_signal = 0
        self._is_lent = False
        self._program: subprocess.Popen[bytes] | None = None

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Textual's own filter for NO_COLOR paints in greys, and fails on text that has no style."""
        return _NO_COLOR if self.no_color else super().get_line_filters()

    def run_until_quit(self) -> None:
        """Runs the app. If a signal ends it, raises SystemExit with the status that a shell gives for that signal."""
        handlers = dict.fromkeys(_ENDING_SIGNALS, self._end) | {signal.SIGTSTP: self._stop, signal.SIGCONT: self._go_on}
        # A signal that is already ignored, as under nohup, stays ignored.
        heeded = [number for number in handlers if signal.getsignal(number) != signal.SIG_IGN]
        before = {number: signal.signal(number, handlers[number]) for number in heeded}
        try:
            self._await_foreground()
            self.run()
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        if self._ending_signal:
            raise SystemExit(128 + self._ending_signal)

    def run_program(self, words: Sequence[str]) -> None:
        """Lends the terminal to an editor or a pager until it ends. Raises OSError if it cannot be started."""
        with self._lent(), subprocess.Popen(words) as self._program:
            self._program.wait()
            if isinstance(driver := self._driver, _Driver) and driver.attrs_before and self._program.returncode < 0:
                # The program was killed, so it could not restore the terminal's modes.
                with contextlib.suppress(termios.error):
                    termios.tcsetattr(driver.fileno, termios.TCSANOW, driver.attrs_before)

    def suspend_to_shell(self) -> None:
        """Stops the whole job, as the terminal would, so that a script that started us stops too."""
        if isinstance(self._driver, _Driver):
            with self._lent():
                os.killpg(os.getpgrp(), signal.SIGTSTP)

    @contextlib.contextmanager
    def _lent(self) -> Iterator[None]:
        if not isinstance(driver := self._driver, _Driver) or not driver.has_terminal:
            yield
            return
        self._is_lent = True
        driver.suspend_application_mode()
        on_stop = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        try:
            yield
        finally:
            self._await_foreground()
            signal.signal(signal.SIGTSTP, on_stop)
            if not self._ending_signal:
                driver.resume_application_mode()
                self.refresh(layout=True)
            self._is_lent = False

    def _await_foreground(self) -> None:
        """Stops the job for as long as it is in the background, as after `bg`."""
        with contextlib.suppress(OSError):
            while os.tcgetpgrp(0) != os.getpgrp():
                # `kill` continues a stopped job, whose signal may take a moment to reach this thread.
                time.sleep(POLL_S)
                if self._ending_signal:
                    return
                if os.tcgetpgrp(0) != os.getpgrp():
                    os.killpg(os.getpgrp(), signal.SIGTTOU)

    # Signal handlers. They interrupt the event loop anywhere, so they leave the work to it.

    def _end(self, number: int, frame: FrameType | None) -> None:
        if self._is_lent and number in _KEYBOARD_SIGNALS:
            # The key was meant for the editor or pager that has the terminal.
            return
        self._ending_signal = number
        if self._program is not None:
            # An editor then saves what it can, and puts the terminal back.
            self._program.send_signal(number)
        if (loop := _running_loop()) is None:
            raise SystemExit(128 + number)
        loop.call_soon_threadsafe(self.exit)

    def _stop(self, number: int, frame: FrameType | None) -> None:
        def stop() -> None:
            with self._lent():
                if self._is_lent:
                    signal.raise_signal(signal.SIGTSTP)

        if loop := _running_loop():
            loop.call_soon_threadsafe(self.call_later, stop)

    def _go_on(self, number: int, frame: FrameType | None) -> None:
        """Sets up the terminal again after SIGCONT.

        SIGSTOP cannot be caught, and the shell has used the screen since.
        """

        def take_again() -> None:
            with self._lent():
                pass

        if not (self._is_lent or self._ending_signal) and (loop := _running_loop()):
            loop.call_soon_threadsafe(self.call_later, take_again)


def _running_loop() -> asyncio.AbstractEventLoop | None:
    with contextlib.suppress(RuntimeError):
        return asyncio.get_running_loop()
    return None
