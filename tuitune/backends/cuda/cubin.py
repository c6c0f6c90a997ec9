"""What the CUDA and Triton back ends share: the architecture, the launch and the figures that ptxas reports."""

from __future__ import annotations

import dataclasses
import json
import math
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tuitune.backends import Arguments, Backend, Built, Candidate, CandidateError, Kernel, UnavailableError, run_tool
from tuitune.backends.cuda.launch import Launch
from tuitune.backends.sdk import DEVICE_VARIABLES, first_visible
from tuitune.backends.template import evaluate
from tuitune.model.errors import StudyError
from tuitune.study.expressions import Expression

LAUNCH_NAME = "launch.json"
ARCH_OR_EMPTY = re.compile(r"(?:sm_\d{2,3}[af]?)?")
MAX_BLOCK_THREADS = 1024
MAX_GRID_Y_AND_Z = 65_535
FIGURES = {
    "registers": r"Used (\d+) registers",
    "shared_bytes": r"(\d+) bytes smem",
    "stack_bytes": r"(\d+) bytes stack frame",
    "spill_store_bytes": r"(\d+) bytes spill stores",
    "spill_load_bytes": r"(\d+) bytes spill loads",
}
# The most that one block can have, from the CUDA programming guide's table of compute capabilities.
_MAX_SHARED_KB = {70: 96, 75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 103: 227, 120: 99}


class CubinBackend(Backend):
    """Builds a cubin and a `Launch`. Its options have `arch` and `flush_l2`."""

    artifact_name = "kernel.cubin"
    device_env = DEVICE_VARIABLES["cuda"]
    extra = "cuda"
    # Trace only the builds: looking for the GPU reads many files that no build depends on.
    tracing = "builds"

    def __init__(self, options: Any, study_dir: Path) -> None:
        super().__init__(options, study_dir)
        self.default_devices = first_visible(self.device_env)

    def metric_names(self) -> Sequence[str]:
        return list(FIGURES)

    def check_arch(self) -> None:
        if not ARCH_OR_EMPTY.fullmatch(self.options.arch):
            raise StudyError(f"'{self.extra}.arch' cannot be '{self.options.arch}'. Write it as sm_90.")

    def find_arch(self) -> str:
        if self.options.arch:
            return str(self.options.arch)
        asking = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
        if shutil.which(asking[0]) and (first := re.match(r"(\d+)\.(\d)", run_tool(asking).stdout)):
            return f"sm_{first[1]}{first[2]}"
        raise UnavailableError(
            f"the machine that compiles has no NVIDIA GPU, so set '{self.extra}.arch' to the one to build for, "
            'such as "sm_80" for an A100 or "sm_90" for an H100.'
        )

    def finish(self, candidate: Candidate, launch: Launch, ptxas_log: str) -> Built:
        figures = {
            name: float(found[1]) if (found := re.search(pattern, ptxas_log)) else 0.0
            for name, pattern in FIGURES.items()
        }
        figures["shared_bytes"] += launch.dynamic_shared_bytes
        limit_bytes = _MAX_SHARED_KB.get(capability_of(launch.arch), math.inf) * 1024
        if figures["shared_bytes"] > limit_bytes:
            raise CandidateError(
                f"Too much shared memory: {figures['shared_bytes']:,.0f} bytes, "
                f"and a block on {launch.arch} can have {limit_bytes:,}",
                repeatable=True,
            )
        if (threads := math.prod(launch.block)) > MAX_BLOCK_THREADS:
            raise CandidateError(
                f"Too many threads: {threads:,} in a block, which can have {MAX_BLOCK_THREADS:,}", repeatable=True
            )
        check_grid(launch.grid)
        described = json.dumps(dataclasses.asdict(launch))
        (candidate.directory / LAUNCH_NAME).write_text(described)
        return Built(figures, described)

    def open(self, device: str) -> dict[str, str]:
        from tuitune.backends.cuda.device import Gpu

        self._gpu = Gpu(self.extra, device, flush_l2=self.options.flush_l2)
        return self._gpu.facts

    def load(self, candidate: Candidate, arguments: Arguments) -> Kernel:
        from tuitune.backends.cuda.kernel import CudaKernel

        return CudaKernel(self._gpu, candidate.artifact, self.launch_of(candidate), arguments)

    def launch_of(self, candidate: Candidate) -> Launch:
        return Launch(**json.loads((candidate.directory / LAUNCH_NAME).read_text()))


def check_grid(grid: list[int]) -> None:
    if max(grid[1:]) > MAX_GRID_Y_AND_Z:
        raise CandidateError(
            f"Too many blocks: the grid is {grid}, and only x can be over {MAX_GRID_Y_AND_Z:,}", repeatable=True
        )


def capability_of(arch: str) -> int:
    return int(re.sub(r"\D", "", arch))


def check_sizes(written: Sequence[int | str], names: Sequence[str], key: str) -> None:
    if not 1 <= len(written) <= 3:
        raise StudyError(f"'{key}' needs from one to three sizes, such as [\"cdiv(N, 256)\"]")
    for size in written:
        Expression(str(size), f"'{key}':").require_names(names)


def size_of(written: int | str, values: Mapping[str, Any], key: str, least: int = 1) -> int:
    size = evaluate(Expression(str(written), f"'{key}':"), values)
    if not isinstance(size, (int, float)) or not least <= size < 2**31 or size != int(size):
        raise CandidateError(
            f"'{key}': '{written}' is {size!r}, and must be a whole number from {least} to 2**31 - 1",
            repeatable=True,
        )
    return int(size)


def sizes_of(written: Sequence[int | str], values: Mapping[str, Any], key: str) -> list[int]:
    return [*(size_of(size, values, key) for size in written), 1, 1][:3]
