"""One worker process, as the runner supervises it."""

import asyncio
import contextlib
import math
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from tuitune.model.crash import Caught
from tuitune.workers.child import main
from tuitune.workers.child.channel import ALLOWANCE, ALLOWANCE_OFFSET, BOARD_BYTES
from tuitune.workers.child.messages import (
    Aftermath,
    Declared,
    Died,
    FromWorker,
    Hello,
    Order,
    Outcome,
    Ready,
    Setup,
    TimingEnded,
    TimingGranted,
    TimingWanted,
    ToWorker,
    encode,
)
from tuitune.workers.child.process_tree import Frozen, kill_session, signal_group
from tuitune.workers.log import JobLog
from tuitune.workers.notes import Notes
from tuitune.workers.replies import Answer, Garbled, OverMemory, Reply, TimedOut, checked_message

MAX_MESSAGE_BYTES = 1 << 23
TICK_S = 0.25
MEMORY_TICK_S = 0.05
# A longer gap between two looks at the clock means that the runner or the machine was suspended.
MAX_CREDIBLE_GAP_S = 2.0
# For a worker that has timed out to give its stack, after which it ends.
STACK_S = 1.0

TimingHook = Callable[[bool], None]


class _Board(msgspec.Struct):
    phase: str = ""
    has_junk: bool = False
    commands: list[str] = []


def worker_command(python: str | None, package: tuple[str, str]) -> list[str]:
    tuitune_init = Path(main.__file__).parents[2] / "__init__.py"
    # -u makes C's streams unbuffered too, so that a crash loses nothing that was printed.
    return [python or sys.executable, "-u", main.__file__, str(tuitune_init), *package]


class Worker:
    def __init__(
        self,
        python: str | None,
        env: dict[str, str],
        package: tuple[str, str],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`package` is the name and file of the top-level package that holds the back end."""
        self.pid: int | None = None
        self.alive = True
        self.started_ns = time.time_ns()
        self.dumps_stack = False
        # Called with each piece of the worker's output.
        self.on_output: Callable[[bytes], None] = lambda data: None
        self._caught: Caught | None = None
        self._clock = clock
        self._frozen: Frozen | None = None
        self._paused_other_groups = False
        self._paused_at: float | None = None
        self._paused_s = 0.0
        self._log = JobLog(None)
        self._received = bytearray()
        # None is a tick of the clock.
        self._messages: asyncio.Queue[FromWorker | Garbled | None] = asyncio.Queue()
        self._aftermath = Aftermath()
        self._notes: Notes | None = None
        self._loop = asyncio.get_running_loop()
        self._socket, their_socket = socket.socketpair()
        self._output_fd, their_output_fd = os.pipe()
        self._lifeline, their_lifeline = socket.socketpair()
        self._board = tempfile.TemporaryFile()  # noqa: SIM115
        self._board.truncate(BOARD_BYTES)
        fds = [their_socket.fileno(), self._board.fileno(), their_lifeline.fileno()]
        try:
            self._keeper = subprocess.Popen(
                [*worker_command(python, package), *map(str, fds)],
                # PYTHONOPTIMIZE would turn off the `assert` in a check.
                env={name: value for name, value in os.environ.items() if name != "PYTHONOPTIMIZE"} | env,
                stdin=subprocess.DEVNULL,
                stdout=their_output_fd,
                stderr=their_output_fd,
                pass_fds=fds,
                start_new_session=True,
            )
        finally:
            their_socket.close()
            os.close(their_output_fd)
            their_lifeline.close()
        self._socket.setblocking(False)
        self._lifeline.setblocking(False)
        os.set_blocking(self._output_fd, False)
        self._loop.add_reader(self._output_fd, self._read_output)
        self._loop.add_reader(self._socket, self._read_messages)

    async def request(
        self,
        message: Setup | Order,
        *,
        timeout_s: float,
        memory_mb: float | None = None,
        log_path: Path | None = None,
        on_timing: TimingHook | None = None,
    ) -> Reply:
        """Sends one message and waits for its answer. After any other outcome the worker is gone."""
        self._log = log = JobLog(log_path)
        self._aftermath, self._caught, self._paused_other_groups = Aftermath(), None, False
        try:
            await self._send(message)
            answer = await self._answer(timeout_s, memory_mb, on_timing)
            if isinstance(answer, TimedOut):
                await self._ask_for_stack()
            self._read_output()
            board = self._read_board()
            declared, file_uses = self._notes.read_on() if self._notes else (Declared(), [])
            if not isinstance(answer, Ready | Outcome) or self._aftermath.spoiled:
                await self.stop()
        except BaseException:
            await self.stop()
            raise
        finally:
            output, self._log = log.close(), JobLog(None)
        disturbed = self._paused_other_groups or answer == Died(None)
        shown = board.phase, board.has_junk, board.commands
        return Reply(answer, self._aftermath, declared, file_uses, output, *shown, disturbed, self._caught)

    def pause(self) -> None:
        if self._paused_at is None and self.alive:
            self._paused_at = self._clock()
            self._freeze()

    def resume(self) -> None:
        if self._paused_at is not None:
            self._paused_s += self._clock() - self._paused_at
            self._paused_at = None
        if self._frozen:
            self._frozen.thaw()
            self._frozen = None

    async def stop(self) -> None:
        """Returns when the worker and all that it started have ended."""
        if self.alive:
            self.alive = False
            with contextlib.suppress(OSError):
                self._lifeline.shutdown(socket.SHUT_WR)
            self._stopping = asyncio.ensure_future(self._wait_for_keepers())
        await asyncio.shield(self._stopping)

    async def _wait_for_keepers(self) -> None:
        delay_s = 0.0005
        # A keeper that a kernel stopped would never act.
        signal_group(self._keeper.pid, signal.SIGCONT)
        # The lifeline closes once both keepers have exited.
        await self._loop.sock_recv(self._lifeline, 1)
        while self._keeper.poll() is None:
            await asyncio.sleep(delay_s := min(delay_s * 1.5, 0.1))
        if self._keeper.returncode != 0:
            # If both keepers were killed, nobody else ends the worker.
            if self.pid:
                signal_group(self.pid, signal.SIGKILL)
            kill_session(self._keeper.pid)
        self.pid = self._frozen = None
        self._lifeline.close()
        self._loop.remove_reader(self._output_fd)
        self._loop.remove_reader(self._socket)
        os.close(self._output_fd)
        self._socket.close()
        self._board.close()
        if self._notes:
            self._notes.close()

    def _freeze(self) -> None:
        if self.pid:
            self._frozen = Frozen(self._keeper.pid, self.pid)
            self._paused_other_groups |= len(self._frozen.groups) > 1

    def _running_clock_s(self) -> float:
        return (self._clock() if self._paused_at is None else self._paused_at) - self._paused_s

    async def _send(self, message: ToWorker) -> None:
        # If the worker has died, its keeper says how.
        with contextlib.suppress(ConnectionError):
            await self._loop.sock_sendall(self._socket, encode(message))

    async def _answer(self, timeout_s: float, memory_mb: float | None, on_timing: TimingHook | None) -> Answer:
        used_s, left_s, looked_at = 0.0, timeout_s, self._running_clock_s()
        while True:
            tick_s = max(min(MEMORY_TICK_S if memory_mb else TICK_S, left_s), 0.005)
            tick = self._loop.call_later(tick_s, self._messages.put_nowait, None)
            try:
                message = await self._messages.get()
            finally:
                tick.cancel()
            match message:
                case None:
                    if self._paused_s and self._paused_at is None and self.pid:
                        # A process that was being forked during a pause can get the SIGSTOP but miss the SIGCONT.
                        signal_group(self.pid, signal.SIGCONT)
                    if memory_mb and self._memory_mb() > memory_mb:
                        return OverMemory(memory_mb)
                case TimingWanted() | TimingEnded():
                    if on_timing:
                        on_timing(isinstance(message, TimingWanted))
                    if isinstance(message, TimingWanted):
                        await self._send(TimingGranted())
                case Aftermath():
                    self._aftermath = message
                case Caught():
                    self._caught = message
                case Hello():
                    return Garbled()
                case _:
                    return message
            now = self._running_clock_s()
            used_s, looked_at = used_s + min(now - looked_at, MAX_CREDIBLE_GAP_S), now
            left_s = timeout_s - used_s + (self._allowance_s() if used_s >= timeout_s else 0.0)
            if left_s <= 0 and message is None and self._messages.empty():
                return TimedOut(timeout_s)

    async def _ask_for_stack(self) -> None:
        if self.pid and self.dumps_stack:
            with contextlib.suppress(OSError):
                os.kill(self.pid, signal.SIGUSR1)
            await self._answer(STACK_S, None, None)

    def _allowance_s(self) -> float:
        """The time taken by tuitune's own steps, which does not count against the timeout."""
        seconds: float = ALLOWANCE.unpack(os.pread(self._board.fileno(), ALLOWANCE.size, ALLOWANCE_OFFSET))[0]
        # A kernel's stray write can leave anything there.
        return seconds if 0 <= seconds < math.inf else 0.0

    def _memory_mb(self) -> float:
        """The largest of the worker and the sum of its descendants, since a fork shares the worker's pages."""
        # Imported late, since it would add 5% to the start of every run.
        import psutil

        sizes = []
        with contextlib.suppress(psutil.Error):
            worker = psutil.Process(self.pid or self._keeper.pid)
            for process in [worker, *worker.children(recursive=True)]:
                with contextlib.suppress(psutil.Error):
                    sizes.append(process.memory_info().rss)
        return max(sum(sizes[:1]), sum(sizes[1:])) / 2**20

    def _read_output(self) -> None:
        with contextlib.suppress(BlockingIOError):
            if data := os.read(self._output_fd, 1 << 20):
                self._log.add(data)
                self.on_output(data)
            else:
                self._loop.remove_reader(self._output_fd)

    def _read_messages(self) -> None:
        try:
            data = self._socket.recv(1 << 16)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        self._received += data
        if not data or len(self._received) > MAX_MESSAGE_BYTES:
            self._loop.remove_reader(self._socket)
            self._messages.put_nowait(Garbled() if data else Died(None))
        elif b"\n" in data:
            *lines, self._received = self._received.split(b"\n")
            for line in filter(None, lines):
                self._take(line)

    def _take(self, line: bytearray) -> None:
        message = checked_message(line)
        if isinstance(message, Hello) and self.pid is None:
            self.pid = message.pid
            # If the notes are gone, the worker has died, and its keeper reports how.
            with contextlib.suppress(FileNotFoundError):
                self._notes = Notes(message.notes_path)
            if self._paused_at is not None:
                self._freeze()
        else:
            self._messages.put_nowait(message)

    def _read_board(self) -> _Board:
        line = os.pread(self._board.fileno(), BOARD_BYTES, 0).partition(b"\n")[0]
        try:
            return msgspec.json.decode(line, type=_Board)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return _Board()
