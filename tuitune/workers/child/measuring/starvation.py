"""How long a threaded kernel's threads waited for cores that other work held."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from tuitune.workers.child.measuring import threads
from tuitune.workers.child.messages import STARVED_METRIC

# Below this, it is the threads' waking up, and the noise that any kernel suffers.
MIN_STARVED_SHARE = 0.1


@contextlib.contextmanager
def noting_starvation(metrics: dict[str, float]) -> Iterator[None]:
    """Adds the share of the time to `metrics`, if it is notable."""
    if not threads.has_others() or (cores := len(os.sched_getaffinity(0))) == 1:
        yield
        return
    before_s, others_cpu_s = _waits_s(), threads.others_cpu_s()
    cpu_s, started = time.process_time(), time.monotonic()
    yield
    wall_s, cpu_s = time.monotonic() - started, time.process_time() - cpu_s
    if threads.others_have_worked(others_cpu_s):
        waited_s = sum(wait_s - before_s.get(task, 0.0) for task, wait_s in _waits_s().items())
        if (share := starved_share(waited_s, cpu_s, wall_s, cores)) >= MIN_STARVED_SHARE:
            metrics[STARVED_METRIC] = round(share, 3)


def starved_share(waited_s: float, cpu_s: float, wall_s: float, cores: int) -> float:
    """With more threads than cores they wait for each other, which is the kernel's own doing, and uses the cores."""
    return min(waited_s, cores * wall_s - cpu_s, wall_s) / wall_s


def _waits_s() -> dict[str, float]:
    """For each thread, how long it has been ready to run without a core."""
    waits_s = {}
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError, IndexError):
            waits_s[task.name] = int((task / "schedstat").read_bytes().split()[1]) / 1e9
    return waits_s
