"""Loading and calling a module in the IREE runtime."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tuitune.backends import Arguments, CandidateError, Kernel, UnavailableError
from tuitune.backends.packed import refuse_overlaps, refuse_strides
from tuitune.backends.sdk import require
from tuitune.workers.child.channel import board
from tuitune.workers.child.user_code import summarise

# The runtime takes these as arguments, but cannot return them to NumPy.
_NARROW_FLOATS = {
    "BFLOAT_16": "bfloat16",
    "FLOAT_8_E4M3_FN": "float8_e4m3fn",
    "FLOAT_8_E4M3_FNUZ": "float8_e4m3fnuz",
    "FLOAT_8_E5M2": "float8_e5m2",
    "FLOAT_8_E5M2_FNUZ": "float8_e5m2fnuz",
    "FLOAT_8_E8M0_FNU": "float8_e8m0fnu",
}


class Runtime:
    def __init__(self, driver: str, flags: Sequence[str], *, forks: bool) -> None:
        self._iree = iree = require("iree.runtime", "iree")
        self._driver = driver
        self.facts = {"iree runtime": require("iree._runtime_libs.version", "iree").VERSION, "driver": driver}
        if sys.platform == "linux" and not any("task_topology" in flag for flag in flags):
            # Left to itself, `local-task` spreads over the machine, and not over the device's cores.
            flags = [*flags, f"--task_topology_cpu_ids={','.join(map(str, sorted(os.sched_getaffinity(0))))}"]
        try:
            iree.flags.parse_flags(*flags)
            if driver.partition("://")[0] not in (known := iree.query_available_drivers()):
                raise ValueError(f"this runtime has the drivers {', '.join(known)}")
            # A device's threads do not survive a fork, so each fork makes its own.
            if not forks:
                iree.get_device(driver)
        except Exception as error:
            raise UnavailableError(
                f"IREE cannot open the device '{driver}' ({summarise(error)}). Use --compile-only to build without it."
            ) from error

    def load(self, path: Path, name: str, arguments: Arguments) -> Kernel:
        refuse_strides(arguments, "IREE")
        refuse_overlaps(arguments, "IREE")
        iree = self._iree
        device, instance = iree.get_device(self._driver), iree.VmInstance()
        module = iree.VmModule.copy_buffer(instance, path.read_bytes())
        exported = [each for each in module.function_names if not each.startswith("__") and "$" not in each]
        if (name not in module.function_names) if name else len(exported) != 1:
            raise CandidateError(f"Set 'iree.function' to one of the module's: {', '.join(exported)}")
        name = name or exported[0]
        board.command(f"{name}({', '.join(arguments)}) in {path}, on {self._driver}")
        context = iree.VmContext(instance, [iree.create_hal_module(instance, device), module])
        return _Function(iree, device, context, module.lookup_function(name), arguments)


class _Function(Kernel):
    uses_arguments = True

    def __init__(self, iree: Any, device: Any, context: Any, function: Any, arguments: Arguments) -> None:
        self._iree, self._device, self._arguments = iree, device, arguments
        self.upload()
        invoke, new_list = context.invoke, iree.VmVariantList

        # This bypasses the runtime's own wrapper, which converts each argument and result on every call.
        def run() -> Any:
            invoke(function, self._inputs, results := new_list(1))
            return results

        super().__init__(lambda: self._fetch(run), timed=run)

    def upload(self) -> None:
        iree = self._iree
        self._inputs = iree.VmVariantList(len(self._arguments))
        # Keyed by id(), so that one array under two names gets one buffer.
        self._views: dict[int, tuple[Any, Any]] = {}
        for name, value in self._arguments.items():
            if isinstance(value, np.ndarray):
                if id(value) not in self._views:
                    self._views[id(value)] = value, self._to_device(name, value)
                self._inputs.push_ref(self._views[id(value)][1].ref)
            elif isinstance(value, (int, np.integer, np.bool_)):
                self._inputs.push_int(int(value))
            elif isinstance(value, (complex, np.complexfloating, np.void)) or not hasattr(value, "__float__"):
                raise UnavailableError(f"the argument '{name}' is a {type(value).__name__}, which IREE cannot be given")
            else:
                self._inputs.push_float(float(value))

    def download(self) -> None:
        for array, view in self._views.values():
            np.copyto(array, self._to_host(view))

    def _fetch(self, run: Any) -> Any:
        try:
            results = run()
        except ValueError as error:
            # In IREE's message, the cause comes after a source location and before a stack trace.
            _, invalid, cause = str(error).partition("INVALID_ARGUMENT; ")
            if not invalid:
                raise
            raise CandidateError(
                f"The harness's arguments do not fit the function: {cause.splitlines()[0].rstrip('; ')}",
                trace=str(error),
            ) from None
        values = [results.get_variant(index) for index in range(len(results))]
        values = [
            self._to_host(value.deref(self._iree.HalBufferView)) if isinstance(value, self._iree.VmRef) else value
            for value in values
        ]
        return tuple(values) if len(values) > 1 else next(iter(values), None)

    def _to_device(self, name: str, array: Any) -> Any:
        iree = self._iree
        if (element_type := iree.dtypes.map_dtype_to_hal_element_type(array.dtype)) is None:
            raise UnavailableError(f"the argument '{name}' is of {array.dtype}, which IREE does not have")
        buffer = self._device.allocator.allocate_buffer_copy(
            memory_type=iree.MemoryType.DEVICE_LOCAL,
            allowed_usage=iree.BufferUsage.DEFAULT,
            device=self._device,
            buffer=array.ravel().view(np.uint8),
        )
        return iree.HalBufferView(buffer, array.shape, element_type)

    def _to_host(self, view: Any) -> Any:
        types = self._iree.HalElementType
        narrow = [name for key, name in _NARROW_FLOATS.items() if int(view.element_type) == int(getattr(types, key))]
        if narrow:
            view = self._iree.HalBufferView(
                view.get_buffer(), view.shape, types.UINT_16 if narrow[0] == "bfloat16" else types.UINT_8
            )
        array = self._iree.DeviceArray(self._device, view).to_host().copy()
        return array.view(narrow[0]) if narrow else array
