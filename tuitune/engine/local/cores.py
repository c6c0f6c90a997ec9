"""Choosing the cores for timing and the cores for compiling."""

import contextlib
import functools
import math
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tuitune.engine.slots.devices import cores_of
from tuitune.model.errors import InputError
from tuitune.study.schema import Isolation

# With fewer than this left for compilers, a reserved core costs more than pausing them does.
MIN_COMPILE_CORES_TO_RESERVE = 4


@dataclass(frozen=True)
class CorePlan:
    # Each device's cores: none for an accelerator.
    devices: dict[str, list[int]]
    usable: list[int]
    # Where the runner's own threads are while a core is timing.
    untimed: list[int]
    pauses: bool
    # Where the compilers are, and the runner at other times.
    compile_cores: list[int]
    compile_jobs: int
    # What a threaded kernel gets in place of the default core. Empty if the devices were named, or there is no other.
    for_threads: list[int]
    pauses_for_threads: bool

    @property
    def isolation(self) -> str:
        return "pause" if self.pauses else "none" if self.compile_cores == self.usable else "reserve"


@functools.cache
def usable_cores() -> list[int]:
    """The cores that this process had at its start, before it moved itself off the timing cores."""
    return sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else list(range(os.cpu_count() or 1))


def plan_cores(
    devices: Sequence[str] | None, isolation: Isolation, usable: list[int], limit: float | None = None
) -> CorePlan:
    """No `devices` means the last usable core, which serves the fewest interrupts. `limit` is the cgroup's."""
    by_device = {device: list(cores_of(device)) for device in ([f"cpu{usable[-1]}"] if devices is None else devices)}
    timed = [core for cores in by_device.values() for core in cores]
    for device, cores in by_device.items():
        if not set(cores) <= set(usable):
            allowed = ", ".join(f"cpu{core}" for core in usable[:16]) + (", …" if len(usable) > 16 else "")
            raise InputError(f"the device '{device}' is not among the cores that this process may use: {allowed}")
        if any(timed.count(core) > 1 for core in cores):
            raise InputError(f"the device '{device}' shares a core with another device")
    shared = {sibling for core in timed for sibling in _siblings(core)}
    untimed = [core for core in usable if core not in shared]
    # Rounded down: a cgroup over its quota is throttled as a whole, including the kernel being timed.
    allowance = len(usable) if limit is None else min(len(usable), max(math.floor(limit), 1))
    spare = min(len(untimed), allowance - len(timed))
    reserves = spare >= {"auto": MIN_COMPILE_CORES_TO_RESERVE, "reserve": 1}.get(isolation, math.inf)
    return CorePlan(
        devices=by_device,
        usable=usable,
        untimed=untimed or [core for core in usable if core not in timed] or usable,
        pauses=bool(timed) and not reserves and isolation != "none",
        compile_cores=untimed if reserves else usable,
        compile_jobs=spare if reserves else allowance,
        for_threads=usable[-allowance:] if devices is None and allowance > 1 and sys.platform == "linux" else [],
        pauses_for_threads=isolation != "none",
    )


def _siblings(core: int) -> list[int]:
    """The hardware threads of one physical core, which share its caches and its units."""
    try:
        listed = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list").read_text()
    except OSError:
        return [core]
    return [core, *(each for part in listed.strip().split(",") for each in cores_of(f"cpu{part}"))]


def cgroup_cpu_limit(root: Path = Path("/")) -> float | None:
    """In cores: the tightest quota on this process's cgroup or one above it, in either cgroup version."""
    limits = []
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            for mount, inside in _cgroup_mounts(root, controllers, Path(group)):
                for level in (inside, *inside.parents):
                    with contextlib.suppress(OSError, ValueError):
                        quota, period = map(int, " ".join((mount / level / name).read_text() for name in names).split())
                        limits += [quota / period] if quota > 0 else []
    return min(limits, default=None)


def _cgroup_mounts(root: Path, controllers: str, group: Path) -> list[tuple[Path, Path]]:
    """Where the hierarchy may be mounted, and the group's path from there. A container sees only a part of it."""
    # The kernel may say `cpuacct,cpu` of what is mounted as `cpu,cpuacct`.
    usual = {controllers, "cpu", "cpu,cpuacct"} if controllers else {""}
    mounts = [(root / "sys/fs/cgroup" / name, group.relative_to("/")) for name in usual]
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/mountinfo").read_text(errors="replace").splitlines():
            _, _, _, top, mount, *_, kind, _, options = line.split(" ")
            is_ours = kind == "cgroup" and "cpu" in options.split(",") if controllers else kind == "cgroup2"
            if is_ours and group.is_relative_to(top):
                mounts.append((root / mount.lstrip("/"), group.relative_to(top)))
    return mounts


def move_own_threads(cores: list[int]) -> None:
    if sys.platform == "linux":
        for thread in os.listdir("/proc/self/task"):  # noqa: PTH208
            with contextlib.suppress(OSError):
                os.sched_setaffinity(int(thread), cores)
