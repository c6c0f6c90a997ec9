import os

import triton
import triton.language as tl
from triton.language.extra import libdevice

try:
    HAS_GPU = triton.runtime.driver.active.get_current_target().backend == "cuda"
except RuntimeError:
    HAS_GPU = False
FLOOR = tl.constexpr(-20.0)
exp = libdevice.fast_expf if os.environ.get("ZOO_FAST") else tl.exp


@triton.jit
def gate(x):
    return x / (1 + exp(-tl.maximum(x, FLOOR)))


@triton.constexpr_function
def halved(size):
    return size // 2
