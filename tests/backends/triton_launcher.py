"""Launches kernels twice over the recording driver: with tuitune's launcher, and then with Triton's own."""

import dataclasses
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import triton
import triton.language as tl
from triton.backends.nvidia.driver import CudaLauncher, CudaUtils
from triton.tools.tensor_descriptor import TensorDescriptor

from tuitune.backends.cuda.device import Gpu
from tuitune.backends.cuda.kernel import CudaKernel
from tuitune.backends.triton.call import Call, Pointer, launch_of, map_items
from tuitune.backends.triton.offline import OfflineDriver


class Pair(NamedTuple):
    tensor: object
    step: int


@triton.jit
def kernel(out, tiles, pairs, one, large, flag, scale, short: tl.bfloat16, nothing, small: tl.int8 = 7):
    tile = tiles.load([0, 0]).to(tl.float32) * scale * short
    total = tl.sum(tile) + tl.load(pairs[0].tensor + pairs[0].step) + tl.load(pairs[1]) + one + large + flag + small
    tl.store(out, total)


def launch_both_ways(arch, tile_type, rows, padding, options):
    driver = OfflineDriver(lambda: arch)
    driver.activate()
    driver.utils = CudaUtils()
    kernel.device_caches.clear()
    line = np.zeros(100, np.float32)
    arrays = {"out": line[:1], "tiles": np.zeros((rows, 128), np.float32), "pairs": ((line[3:], 5), line[8:])}
    tiles = TensorDescriptor(Pointer("tiles", 32, np.dtype("f4"), 0), [rows, 96], [128, 1], [32, 64])
    # Afterwards, since it checks them as if they were PyTorch's.
    tiles.base, tiles.padding = Pointer("tiles", 32, tile_type, 0), padding
    pairs = Pair(Pointer("pairs[0][0]", 0, "float32", 12), 5), Pointer("pairs[1]", 0, "float32", 0)
    values = [Pointer("out", 0, "float32", 0), tiles, pairs, 1, -(2**40), True, 0.1, 0.3, None]
    call = Call({**dict(zip(kernel.arg_names, values, strict=False)), **options}, [3, 2, 1])
    compiled = kernel.run(grid=call.grid, warmup=True, **call.keywords)

    parameters = re.search(r"\.entry [^(]*\(([^)]*)\)", compiled.asm["ptx"])[1].split(",")
    sizes = [128 if "[128]" in each else max(1, int(re.search(r"\.[bufs](\d+)", each)[1]) // 8) for each in parameters]
    os.environ["STANDIN_PARAMETER_BYTES"] = " ".join(map(str, sizes))
    with tempfile.NamedTemporaryFile() as cubin:
        Path(cubin.name).write_bytes(compiled.asm["cubin"])
        launch = launch_of(compiled, call, {"small": 7}, arch)
        ours = CudaKernel(Gpu("triton", "0", flush_l2=False), Path(cubin.name), launch, arrays)
    ours.call()

    def on_the_device(name, value):
        if isinstance(value, TensorDescriptor):
            value.base = on_the_device(name, value.base)
        elif isinstance(value, Pointer):
            address = ours._pointers[value.array] + value.offset_bytes
            return dataclasses.replace(value, misalignment_bytes=address - 16)
        return value

    passed = map_items(on_the_device, "", (*values, 7))
    CudaLauncher(compiled.src, compiled.metadata)(*call.grid, 0, 1, compiled.packed_metadata, None, None, None, *passed)
    sys.stderr.flush()


# The stand-in lacks the functions that no launch calls.
sys.setdlopenflags(os.RTLD_LAZY)
launch_both_ways("sm_90", "bfloat16", 64, "zero", {"num_ctas": 2, "launch_pdl": True})
launch_both_ways("sm_90", "float32", 4096, "nan", {"launch_cooperative_grid": True, "num_warps": 8})
launch_both_ways("sm_80", "float16", 64, "nan", {})
