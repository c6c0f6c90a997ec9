"""Launching a cubin through NVIDIA's bindings for the driver, and timing it with events."""

from __future__ import annotations

import contextlib
import itertools
from pathlib import Path
from typing import Any

import numpy as np

from tuitune.backends.cuda_build import Launch
from tuitune.backends.sdk import require
from tuitune.workers.child.backend import Arguments, CandidateError, Kernel, UnavailableError
from tuitune.workers.child.channel import board

# These leave the context as it was. After any other, only a new process can use the GPU.
_REFUSALS = ("INVALID_VALUE", "OUT_OF_MEMORY", "LAUNCH_OUT_OF_RESOURCES", "NOT_FOUND", "NO_BINARY_FOR_GPU")
# A kernel must ask for more than this.
_DEFAULT_SHARED_BYTES = 48 * 1024
_STREAM = 0


class CudaError(Exception):
    """The context may be poisoned. This is no CandidateError, so that the worker is replaced."""


class Gpu:
    """The one GPU that CUDA_VISIBLE_DEVICES leaves to this worker."""

    def __init__(self, extra: str, name: str, *, flush_l2: bool) -> None:
        self.cuda = require("cuda.bindings.driver", extra)
        self._extra = extra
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

        self._arch = f"sm_{attribute('COMPUTE_CAPABILITY_MAJOR')}{attribute('COMPUTE_CAPABILITY_MINOR')}"
        model = self.call("cuDeviceGetName", 256, device).partition(b"\0")[0].decode()
        self.facts = {"gpu": f"{model} ({self._arch})", "cuda driver": str(self.call("cuDriverGetVersion"))}
        self._start, self._end = self.call("cuEventCreate", 0), self.call("cuEventCreate", 0)
        # Twice the cache, since its replacement is not strictly oldest first.
        self._flush_bytes = 2 * attribute("L2_CACHE_SIZE") if flush_l2 else 0
        self._flush = self.call("cuMemAlloc", self._flush_bytes) if flush_l2 else None

    def call(self, function: str, *arguments: Any) -> Any:
        status, *results = getattr(self.cuda, function)(*arguments)
        if status:
            self.fail(function, status)
        return results[0] if results else None

    def fail(self, function: str, status: Any) -> None:
        meaning = self.cuda.cuGetErrorString(status)[1] or b"unknown error"
        summary = f"{status.name} in {function}: {meaning.decode()}"
        raise CandidateError(summary) if status.name.endswith(_REFUSALS) else CudaError(summary)

    def time(self, launch: Any, calls: int) -> float:
        if self._flush is None:
            return self._between_events(launch, calls)
        total_s = 0.0
        for _ in range(calls):
            self.call("cuMemsetD8Async", self._flush, 0, self._flush_bytes, _STREAM)
            total_s += self._between_events(launch, 1)
        return total_s

    def _between_events(self, launch: Any, calls: int) -> float:
        self.call("cuEventRecord", self._start, _STREAM)
        for _ in range(calls):
            launch()
        self.call("cuEventRecord", self._end, _STREAM)
        self.call("cuEventSynchronize", self._end)
        return float(self.call("cuEventElapsedTime", self._start, self._end)) / 1e3

    def load(self, cubin: Path, launch: Launch, arguments: Arguments) -> Kernel:
        board.command(f"{launch.function}<<<{launch.grid}, {launch.block}>>>({', '.join(arguments)}) in {cubin}")
        with contextlib.ExitStack() as held:
            try:
                module = self.call("cuModuleLoadData", cubin.read_bytes())
            except CandidateError as error:
                if "NO_BINARY_FOR_GPU" not in str(error):
                    raise
                raise UnavailableError(
                    f"the kernel was built for {launch.arch}, and the GPU is {self._arch}. Set '{self._extra}.arch'."
                ) from None
            held.callback(self.call, "cuModuleUnload", module)
            kernel = _Launched(self, module, launch, arguments, held)
            kernel.held = held.pop_all()
        return kernel


class _Launched(Kernel):
    def __init__(self, gpu: Gpu, module: Any, launch: Launch, arguments: Arguments, held: contextlib.ExitStack) -> None:
        super().__init__(self._run)
        self._gpu, self.held = gpu, held
        function = gpu.call("cuModuleGetFunction", module, launch.function.encode())
        if launch.dynamic_shared_bytes > _DEFAULT_SHARED_BYTES:
            key = gpu.cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            gpu.call("cuFuncSetAttribute", function, key, launch.dynamic_shared_bytes)
        # By identity: one array under two names is one buffer.
        arrays = {id(value): value for value in arguments.values() if isinstance(value, np.ndarray)}
        self._buffers = {key: (array, self._allocate(array.nbytes)) for key, array in arrays.items()}
        if launch.arguments is None:
            self._values = self._in_order(function, arguments)
        else:
            self._values = [self._described(each, arguments) for each in launch.arguments]
        self._addresses = np.array([value.ctypes.data for value in self._values], np.uint64)
        shape = (*launch.grid, *launch.block, launch.dynamic_shared_bytes)
        self._launch_arguments = (function, *shape, _STREAM, self._addresses.ctypes.data, 0)
        self.upload()

    def upload(self) -> None:
        for array, pointer in self._buffers.values():
            self._gpu.call("cuMemcpyHtoD", pointer, array.ctypes.data, array.nbytes)

    def download(self) -> None:
        for array, pointer in self._buffers.values():
            self._gpu.call("cuMemcpyDtoH", array.ctypes.data, pointer, array.nbytes)

    def time(self, calls: int) -> float:
        return self._gpu.time(self._launch, calls)

    def close(self) -> None:
        self.held.close()

    def _launch(self) -> None:
        if status := self._gpu.cuda.cuLaunchKernel(*self._launch_arguments)[0]:
            self._gpu.fail("cuLaunchKernel", status)

    def _run(self) -> None:
        self._launch()
        self._gpu.call("cuStreamSynchronize", _STREAM)

    def _allocate(self, size_bytes: int) -> int:
        pointer = self._gpu.call("cuMemAlloc", max(size_bytes, 1))
        self.held.callback(self._gpu.call, "cuMemFree", pointer)
        return int(pointer)

    def _described(self, described: dict[str, Any], arguments: Arguments) -> Any:
        if "array" in described:
            return np.array(self._buffers[id(arguments[described["array"]])][1], np.uint64)
        if "bytes" in described:
            # Padded, since the driver reads as many bytes as the kernel declares.
            return np.frombuffer(bytes.fromhex(described["bytes"]).ljust(8, b"\0"), np.uint8)
        return np.array(self._allocate(size) if (size := described["scratch_bytes"]) else 0, np.uint64)

    def _in_order(self, function: Any, arguments: Arguments) -> list[Any]:
        """The driver copies as many bytes as the kernel declares, whatever it is given."""
        answers = (self._gpu.cuda.cuFuncGetParamInfo(function, index) for index in itertools.count())
        sizes = [answer[2] for answer in itertools.takewhile(lambda answer: not answer[0], answers)]
        if len(sizes) != len(arguments):
            raise CandidateError(f"The kernel takes {len(sizes)} arguments, and the harness gives {len(arguments)}")
        values = []
        for (name, given), size in zip(arguments.items(), sizes):
            if isinstance(given, np.ndarray):
                value = self._described({"array": name}, arguments)
            elif type(given) in (int, bool, float) and size in (2, 4, 8):
                value = np.array(given, f"{'f' if isinstance(given, float) else 'i'}{size}")
            else:
                value = np.array(given if given is not None else 0)
            if value.nbytes != size:
                raise CandidateError(f"The argument '{name}' has {value.nbytes} bytes, and the kernel takes {size}")
            values.append(value)
        return values
