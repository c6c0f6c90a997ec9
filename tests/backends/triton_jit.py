"""Runs a program under Triton's own autotuner and JIT, for an H100 that is not there, and with nothing of tuitune's.

python triton_jit.py OUT SCRIPT|MODULE writes each trial's kernel, binary and grid to OUT, and launches none.
"""

import hashlib
import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

trials = set()
usual = triton.JITFunction.run


def compile_only(kernel, *args, grid, warmup, **kwargs):
    compiled = usual(kernel, *args, grid=grid, warmup=True, **kwargs)
    sizes = grid({**dict(zip(kernel.arg_names, args, strict=False)), **kwargs}) if callable(grid) else grid
    digest = hashlib.sha256(compiled.asm["cubin"]).hexdigest()
    trials.add((kernel.__name__, digest, (sizes[0] * compiled.metadata.num_ctas, *sizes[1:], 1, 1)[:3]))


def try_once(call, quantiles):
    try:
        call()
    except (triton.CompilationError, RuntimeError):
        return [2.0] * 3
    return [1.0] * 3


triton.JITFunction.run = compile_only
triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_active_torch_device=lambda: torch.device("cpu"),
        get_benchmarker=lambda: try_once,
    )
)
out, program = sys.argv[1:]
sys.path.insert(0, str(Path.cwd()))
if program.endswith(".py"):
    runpy.run_path(str(Path(program).absolute()), run_name="__main__")
else:
    runpy.run_module(program, run_name="__main__")
Path(out).write_text(json.dumps(list(trials)))
