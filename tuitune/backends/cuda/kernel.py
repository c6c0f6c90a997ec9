"""A cubin on the GPU, bound to copies of the harness's arguments that have guard bytes (fences) around them."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tuitune.backends import Arguments, CandidateError, Kernel, UnavailableError
from tuitune.backends.cuda.device import STREAM, Gpu
from tuitune.backends.cuda.extended import extended_config, tensor_map
from tuitune.backends.cuda.launch import Launch
from tuitune.backends.packed import refuse_containers
from tuitune.workers.child.channel import board
from tuitune.workers.child.measuring.layout import lay_out

# The guard on each side of an array. The GPU maps memory in 2 MB pages, so a small overrun does not fault.
FENCE_BYTES = 1 << 16
_CANARY = 0xA5
# The alignment of the driver's allocations.
_ALIGNMENT_BYTES = 256


def arrays_in(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yields each array in an argument, with its name. An array inside a tuple is named as in `inputs[0]`."""
    if isinstance(value, np.ndarray):
        yield name, value
    elif isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from arrays_in(f"{name}[{index}]", item)


class CudaKernel(Kernel):
    uses_arguments = True

    def __init__(self, gpu: Gpu, cubin: Path, launch: Launch, arguments: Arguments) -> None:
        super().__init__(self._run)
        board.command(f"{launch.function}<<<{launch.grid}, {launch.block}>>>({', '.join(arguments)}) in {cubin}")
        self._gpu = gpu
        with contextlib.ExitStack() as self._held:
            self._bind(self._load(cubin, launch), launch, arguments)
            self.upload()
            self._held = self._held.pop_all()

    def upload(self) -> None:
        for _, array, pointer in self._buffers:
            self._gpu.call("cuMemcpyHtoD", pointer, array.ctypes.data, array.nbytes)

    def download(self) -> None:
        for name, array, pointer in self._buffers:
            self._check_fence(pointer - FENCE_BYTES, f"before the start of '{name}'")
            self._check_fence(pointer + array.nbytes, f"past the end of '{name}'")
            self._gpu.call("cuMemcpyDtoH", array.ctypes.data, pointer, array.nbytes)

    def time(self, calls: int) -> float:
        return self._gpu.time(self._commands, calls)

    def close(self) -> None:
        self._held.close()

    def _run(self) -> None:
        for command in self._commands:
            command()
        self._gpu.call("cuStreamSynchronize", STREAM)

    def _load(self, cubin: Path, launch: Launch) -> Any:
        gpu, keys = self._gpu, self._gpu.cuda.CUfunction_attribute
        try:
            module = gpu.call("cuModuleLoadData", cubin.read_bytes())
        except CandidateError as error:
            if "NO_BINARY_FOR_GPU" not in str(error):
                raise
            raise UnavailableError(
                f"the kernel was built for {launch.arch}, which this GPU cannot run. "
                f"Set '{gpu.extra}.arch' to \"{gpu.arch}\"."
            ) from None
        self._held.callback(gpu.call, "cuModuleUnload", module)
        function = gpu.call("cuModuleGetFunction", module, launch.function.encode())
        most_threads = gpu.call("cuFuncGetAttribute", keys.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function)
        if (threads := math.prod(launch.block)) > most_threads:
            raise CandidateError(
                f"Too many threads: {threads:,} in a block, "
                f"and the kernel's registers or its __launch_bounds__ allow {most_threads:,}"
            )
        # A kernel must ask for more than 48 KB, its static part included.
        if size_bytes := launch.dynamic_shared_bytes:
            gpu.call("cuFuncSetAttribute", function, keys.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, size_bytes)
        return function

    def _bind(self, function: Any, launch: Launch, arguments: Arguments) -> None:
        if launch.arguments is None:
            refuse_containers(arguments, "a GPU kernel")
        # Whole stretches of memory are copied, so that views keep their strides, alignment and overlap.
        arrays = dict(pair for name, value in arguments.items() for pair in arrays_in(name, value))
        stretches, views = lay_out(list(arrays.values()))
        names = {view.stretch: name for name, view in reversed(list(zip(arrays, views)))}
        # Holding the arrays keeps their host memory alive.
        self._arrays = arrays
        self._buffers = [
            (names[index], stretch.memory(), self._allocate(stretch.size_bytes, stretch.address % _ALIGNMENT_BYTES))
            for index, stretch in enumerate(stretches)
        ]
        self._pointers = {name: self._buffers[view.stretch][2] + view.offset_bytes for name, view in zip(arrays, views)}
        if launch.arguments is None:
            self._values = self._in_order(function, arguments)
        else:
            self._values = [self._described(each) for each in launch.arguments]
        self._addresses = np.array([value.ctypes.data for value in self._values], np.uint64)
        gpu, addresses = self._gpu, self._addresses.ctypes.data
        if (config := extended_config(gpu, function, launch)) is not None:
            launching = functools.partial(gpu.call, "cuLaunchKernelEx", config, function, addresses, 0)
        else:
            shape = (*launch.grid, *launch.block, launch.dynamic_shared_bytes)
            launching = functools.partial(gpu.call, "cuLaunchKernel", function, *shape, STREAM, addresses, 0)
        self._commands: list[Callable[[], None]] = [*map(self._filling, launch.fills), launching]

    def _filling(self, fill: dict[str, Any]) -> Callable[[], None]:
        item = bytes.fromhex(fill["bytes"])
        operands = self._place_of(fill), int.from_bytes(item, "little"), fill["count"], STREAM
        return functools.partial(self._gpu.call, f"cuMemsetD{8 * len(item)}Async", *operands)

    def _place_of(self, described: dict[str, Any]) -> int:
        offset_bytes: int = described.get("offset_bytes", 0)
        return self._pointers[described["array"]] + offset_bytes

    def _allocate(self, size_bytes: int, offset_bytes: int = 0) -> int:
        whole_bytes = offset_bytes + size_bytes + 2 * FENCE_BYTES
        pointer = int(self._gpu.call("cuMemAlloc", whole_bytes))
        self._held.callback(self._gpu.call, "cuMemFree", pointer)
        self._gpu.call("cuMemsetD8", pointer, _CANARY, whole_bytes)
        return pointer + FENCE_BYTES + offset_bytes

    def _check_fence(self, pointer: int, place: str) -> None:
        fence = np.empty(FENCE_BYTES, np.uint8)
        self._gpu.call("cuMemcpyDtoH", fence.ctypes.data, pointer, FENCE_BYTES)
        if touched := int(np.count_nonzero(fence != _CANARY)):
            raise CandidateError(f"Wrote out of bounds, {place} ({touched:,} bytes or more)")

    def _described(self, described: dict[str, Any]) -> Any:
        if "tensor_map" in described:
            return tensor_map(self._gpu, self._place_of(described), described["tensor_map"])
        if "array" in described:
            return np.array(self._place_of(described), np.uint64)
        if "bytes" in described:
            # Padded, since the driver reads as many bytes as the kernel declares.
            return np.frombuffer(bytes.fromhex(described["bytes"]).ljust(8, b"\0"), np.uint8)
        return np.array(self._allocate(size) if (size := described["scratch_bytes"]) else 0, np.uint64)

    def _in_order(self, function: Any, arguments: Arguments) -> list[Any]:
        """The arguments' values, checked for size, since the driver copies as many bytes as the kernel declares."""
        answers = (self._gpu.cuda.cuFuncGetParamInfo(function, index) for index in itertools.count())
        sizes = [answer[2] for answer in itertools.takewhile(lambda answer: not answer[0], answers)]
        if len(sizes) != len(arguments):
            raise CandidateError(f"The kernel takes {len(sizes)} arguments, and the harness gives {len(arguments)}")
        values = []
        for (name, given), size in zip(arguments.items(), sizes):
            if isinstance(given, np.ndarray):
                value = self._described({"array": name})
            elif type(given) in (int, bool, float) and size in (2, 4, 8):
                value = np.array(given, f"{'f' if isinstance(given, float) else 'i'}{size}")
            elif type(given) is complex and size in (8, 16):
                value = np.array(given, f"c{size}")
            else:
                value = np.array(given if given is not None else 0)
            if value.nbytes != size:
                raise CandidateError(f"The argument '{name}' has {value.nbytes} bytes, and the kernel takes {size}")
            values.append(value)
        return values
