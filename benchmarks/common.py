"""What several of the benchmarks share."""

import os
import select
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pexpect
import psutil

SHARED = Path(__file__).parents[2] / "shared"
TUITUNE = [str(Path(sys.executable).with_name("tuitune"))]


@contextmanager
def scratch():
    """A folder that also holds the cache and the dashboard's settings."""
    with tempfile.TemporaryDirectory(prefix="tuitune-benchmark-") as folder:
        for variable in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"):
            os.environ[variable] = f"{folder}/{variable.lower()}"
        before = psutil.cpu_times()
        yield Path(folder)
        after = psutil.cpu_times()
        # On a virtual machine, more than a few percent makes wall times meaningless.
        stolen = (getattr(after, "steal", 0) - getattr(before, "steal", 0)) / (sum(after) - sum(before))
        print(f"(the hypervisor took {stolen:.0%} of the CPU time meanwhile)")


def timed(command, **options):
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True, **options)
    return time.perf_counter() - started


def median_with_interval(values):
    """The median, and its 95% interval by the bootstrap."""
    medians = np.median(np.random.default_rng(0).choice(values, (2000, len(values))), axis=1)
    return float(np.median(values)), *np.percentile(medians, [2.5, 97.5])


class Pty:
    """A program in a real pseudo-terminal. Its output is searched as it comes, with no emulator to slow it."""

    def __init__(self, command, size=(160, 48)):
        self.started = time.perf_counter()
        env = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self.child = pexpect.spawn(command[0], list(map(str, command[1:])), dimensions=size[::-1], env=env)
        self._tail = b""

    def send(self, keys):
        self._tail = b""
        os.write(self.child.child_fd, keys.encode())
        return time.perf_counter()

    def wait_for(self, text, timeout_s=600):
        """The moment at which it was printed."""
        deadline = time.perf_counter() + timeout_s
        while text.encode() not in self._tail:
            if time.perf_counter() > deadline:
                raise TimeoutError(text)
            self._read(0.5)
        return time.perf_counter()

    def idle(self, seconds):
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            self._read(left)

    def drain_in_background(self):
        def drain():
            # Reading fails once the program has gone.
            with suppress(OSError):
                self.idle(1e6)

        threading.Thread(target=drain, daemon=True).start()

    def peak_mb(self):
        return int(Path(f"/proc/{self.child.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    def close(self):
        self.child.close(force=True)

    def _read(self, timeout_s):
        if select.select([self.child.child_fd], [], [], timeout_s)[0]:
            self._tail = self._tail[-(1 << 17) :] + os.read(self.child.child_fd, 1 << 16)
