"""tuitune's time for a Triton kernel, beside other timers'. It needs an NVIDIA GPU, Triton and PyTorch.

python benchmarks/gpu_timer.py
"""

import importlib
import statistics
import sys

import torch
import triton.testing
from common import scratch

import tuitune

KERNEL = """
import triton
import triton.language as tl

@triton.jit
def twice(out, given, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(given + at))
"""
HARNESS = """
import numpy as np

def arguments(workload, rng):
    return {"out": np.zeros(workload["N"], np.float32), "given": rng.random(workload["N"], np.float32)}
"""
STUDY = """
backend = "triton"
harness = "harness.py"
workloads = [{workloads}]
space = {{ BLOCK = [1024] }}
triton = {{ source = "timed.py", function = "twice", grid = ["N // BLOCK"], flush_l2 = {flush} }}
select = {{ finalists = 0 }}
"""
SIZES = [1 << 10, 1 << 20, 1 << 22, 1 << 24, 1 << 27]


def tuitune_us(folder, flush):
    workloads = ", ".join(f"{{ N = {size} }}" for size in SIZES)
    (folder / "study.toml").write_text(STUDY.format(workloads=workloads, flush=flush))
    frame = tuitune.run(folder / "study.toml", folder / f"run-{flush}").to_frame()
    return dict(zip(frame["N"], frame["time_s"] * 1e6, strict=True))


def profiler_us(launch):
    """The GPU's own record of when the kernel began and ended."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(100):
            launch()
        torch.cuda.synchronize()
    return statistics.median(event.device_time for event in profile.events() if event.name == "twice")


def others_us(kernel, size):
    out, given = torch.zeros(size, device="cuda"), torch.rand(size, device="cuda")

    def launch():
        kernel[(size // 1024,)](out, given, BLOCK=1024)

    flushed_ms = triton.testing.do_bench(launch, return_mode="median")
    graph_ms = triton.testing.do_bench_cudagraph(launch, return_mode="median")
    return flushed_ms * 1e3, graph_ms * 1e3, profiler_us(launch)


def main():
    with scratch() as folder:
        (folder / "timed.py").write_text(KERNEL)
        (folder / "harness.py").write_text(HARNESS)
        flushed, warm = tuitune_us(folder, "true"), tuitune_us(folder, "false")
        sys.path.insert(0, str(folder))
        kernel = importlib.import_module("timed").twice
        print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}; medians in µs")
        print("".join(f"{name:>12}" for name in ("floats", "flush_l2", "do_bench", "no flush", "cudagraph", "CUPTI")))
        for size in SIZES:
            do_bench, graph, profiler = others_us(kernel, size)
            figures = (flushed[size], do_bench, warm[size], graph, profiler)
            print(f"{size:>12,}" + "".join(f"{figure:>12.2f}" for figure in figures))


if __name__ == "__main__":
    main()
