"""An NVIDIA GPU, through NVIDIA's bindings for the driver: its context, its errors and its clock."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tuitune.backends import CandidateError, UnavailableError
from tuitune.backends.sdk import require

STREAM = 0
# These errors leave the context usable. After any other, only a new process can use the GPU.
_REFUSALS = ("INVALID_VALUE", "OUT_OF_MEMORY", "LAUNCH_OUT_OF_RESOURCES", "NOT_FOUND", "NO_BINARY_FOR_GPU")
# Added to the driver's messages that do not say enough.
_HINTS = {
    "CUDA_ERROR_ASSERT": ". The log says which",
    "CUDA_ERROR_LAUNCH_FAILED": ", such as a trap or a bad access to shared memory",
}
# About 10 µs, which is more than the host needs to queue a launch or an event.
_HOLD_CYCLES_A_COMMAND = 20_000
# As PTX, which the driver builds for any GPU.
_HOLD_PTX = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry tuitune_hold(.param .u64 cycles) {
    .reg .u64 now, until;
    .reg .pred early;
    ld.param.u64 until, [cycles];
    mov.u64 now, %clock64;
    add.u64 until, until, now;
again:
    mov.u64 now, %clock64;
    setp.lt.u64 early, now, until;
    @early bra again;
    ret;
}
\0"""


class CudaError(Exception):
    """An error that may have corrupted the context. It is not a CandidateError, so that the worker is replaced."""


class Gpu:
    """The one GPU that CUDA_VISIBLE_DEVICES leaves to this worker."""

    def __init__(self, extra: str, name: str, *, flush_l2: bool) -> None:
        self.cuda = require("cuda.bindings.driver", extra)
        self.extra = extra
        try:
            self._open(flush_l2)
        except Exception as error:  # Without a driver, the bindings raise errors of their own.
            cause = str(error).strip().partition("\n")[0]
            raise UnavailableError(
                f"the NVIDIA GPU '{name}' cannot be used ({cause}). Use --compile-only to build without it."
            ) from error

    def _open(self, flush_l2: bool) -> None:
        self.call("cuInit", 0)
        device = self.call("cuDeviceGet", 0)
        self.call("cuCtxSetCurrent", self.call("cuDevicePrimaryCtxRetain", device))

        def attribute(name: str) -> int:
            key = getattr(self.cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return int(self.call("cuDeviceGetAttribute", key, device))

        self.arch = f"sm_{attribute('COMPUTE_CAPABILITY_MAJOR')}{attribute('COMPUTE_CAPABILITY_MINOR')}"
        model = self.call("cuDeviceGetName", 256, device).partition(b"\0")[0].decode()
        major, minor = divmod(self.call("cuDriverGetVersion") // 10, 100)
        self.facts = {"gpu": f"{model} ({self.arch})", "cuda driver": f"{major}.{minor}"}
        self._start, self._end = self.call("cuEventCreate", 0), self.call("cuEventCreate", 0)
        self._hold = self.call("cuModuleGetFunction", self.call("cuModuleLoadData", _HOLD_PTX), b"tuitune_hold")
        # Twice the cache, since its replacement is not strictly oldest first.
        self._flush_bytes = 2 * attribute("L2_CACHE_SIZE") if flush_l2 else 0
        self._flush = self.call("cuMemAlloc", self._flush_bytes) if flush_l2 else None

    def call(self, function: str, *arguments: Any) -> Any:
        status, *results = getattr(self.cuda, function)(*arguments)
        if status:
            meaning = self.cuda.cuGetErrorString(status)[1] or b"unknown error"
            summary = f"{status.name} in {function}: {meaning.decode()}{_HINTS.get(status.name, '')}"
            raise CandidateError(summary) if status.name.endswith(_REFUSALS) else CudaError(summary)
        return results[0] if results else None

    def time(self, commands: Sequence[Callable[[], None]], calls: int) -> float:
        """The total GPU time of `calls` calls, in seconds. Each call queues all of the commands."""
        if self._flush is None:
            return self._between_events([*commands] * calls)
        total_s = 0.0
        for _ in range(calls):
            self.call("cuMemsetD8Async", self._flush, 0, self._flush_bytes, STREAM)
            total_s += self._between_events(commands)
        return total_s

    def _between_events(self, commands: Sequence[Callable[[], None]]) -> float:
        self._hold_stream(commands=len(commands) + 2)
        self.call("cuEventRecord", self._start, STREAM)
        for command in commands:
            command()
        self.call("cuEventRecord", self._end, STREAM)
        self.call("cuEventSynchronize", self._end)
        return float(self.call("cuEventElapsedTime", self._start, self._end)) / 1e3

    def _hold_stream(self, commands: int) -> None:
        """Keeps the GPU busy while the host queues the commands. Otherwise the events would time the host.

        It spins for a fixed time. Waiting for a signal from the host would hang under a profiler, where launches block.
        """
        cycles = np.array(commands * _HOLD_CYCLES_A_COMMAND, np.uint64)
        addresses = np.array([cycles.ctypes.data], np.uint64)
        self.call("cuLaunchKernel", self._hold, 1, 1, 1, 1, 1, 1, 0, STREAM, addresses.ctypes.data, 0)
