"""A stand-in Triton driver that reports a GPU architecture, so that Triton's JIT compiles for it without a GPU."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from tuitune.backends.cuda.cubin import capability_of

WARP_THREADS = 32


class OfflineDriver:
    def __init__(self, arch: Callable[[], str]) -> None:
        """`arch` is called only when something depends on it."""
        self._arch = arch

    def activate(self) -> None:
        importlib.import_module("triton.runtime").driver.set_active(self)

    def get_current_target(self) -> Any:
        target_type = importlib.import_module("triton.backends.compiler").GPUTarget
        return target_type("cuda", capability_of(self._arch()), WARP_THREADS)

    def get_device_capability(self, device: int = 0) -> tuple[int, int]:
        return divmod(capability_of(self._arch()), 10)

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        return importlib.import_module("torch").device("cpu")

    def get_benchmarker(self) -> Any:
        return importlib.import_module("triton.testing").do_bench

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"Triton's driver has '{name}' only on a machine with a GPU")
