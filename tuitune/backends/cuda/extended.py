"""Launch features that cuLaunchKernel lacks, such as clusters, and tensor maps."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np

from tuitune.backends.cuda.device import STREAM, Gpu
from tuitune.backends.cuda.launch import Launch

MAX_PORTABLE_CLUSTER_BLOCKS = 8
_TENSOR_MAP_BYTES = 128
# Up to this driver, a map of a smaller tensor needs one bit cleared, as both CUTLASS and Triton do.
_LAST_DRIVER_TO_MEND, _SMALL_TENSOR_BYTES, _WRONG_BIT = 13010, 128 * 1024, 1 << 21


def extended_config(gpu: Gpu, function: Any, launch: Launch) -> Any:
    """The configuration for cuLaunchKernelEx, or None if cuLaunchKernel is enough."""
    cuda, attributes = gpu.cuda, []

    def add(name: str) -> Any:
        attributes.append(attribute := cuda.CUlaunchAttribute())
        attribute.id = getattr(cuda.CUlaunchAttributeID, f"CU_LAUNCH_ATTRIBUTE_{name}")
        return attribute.value

    if launch.may_start_early:
        add("PROGRAMMATIC_STREAM_SERIALIZATION").programmaticStreamSerializationAllowed = 1
    if launch.is_cooperative:
        add("COOPERATIVE").cooperative = 1
    if launch.cluster_blocks > 1:
        sizes = add("CLUSTER_DIMENSION").clusterDim
        sizes.x, sizes.y, sizes.z = launch.cluster_blocks, 1, 1
        spread = cuda.CUclusterSchedulingPolicy.CU_CLUSTER_SCHEDULING_POLICY_SPREAD
        add("CLUSTER_SCHEDULING_POLICY_PREFERENCE").clusterSchedulingPolicyPreference = spread
    if launch.cluster_blocks > MAX_PORTABLE_CLUSTER_BLOCKS:
        allowed = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
        gpu.call("cuFuncSetAttribute", function, allowed, 1)
    if not attributes:
        return None
    config = cuda.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = launch.grid
    config.blockDimX, config.blockDimY, config.blockDimZ = launch.block
    config.sharedMemBytes, config.hStream = launch.dynamic_shared_bytes, STREAM
    config.attrs, config.numAttrs = attributes, len(attributes)
    return config


def tensor_map(gpu: Gpu, pointer: int, described: Mapping[str, Any]) -> Any:
    """Returns a tensor map's bytes. The driver lists axes innermost first, and takes no stride for that one."""
    cuda = gpu.cuda
    shape, strides_bytes, block_shape = (described[key][::-1] for key in ("shape", "strides_bytes", "block_shape"))
    made = gpu.call(
        "cuTensorMapEncodeTiled",
        cuda.CUtensorMapDataType(described["item_type"]),
        len(shape),
        pointer,
        [cuda.cuuint64_t(size) for size in shape],
        # One unused stride is added, since the driver rejects an empty list.
        [cuda.cuuint64_t(stride) for stride in (*strides_bytes[1:], shape[-1] * strides_bytes[-1])],
        [cuda.cuuint32_t(size) for size in block_shape],
        [cuda.cuuint32_t(1) for _ in shape],
        cuda.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        cuda.CUtensorMapSwizzle(described["swizzle"]),
        cuda.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        cuda.CUtensorMapFloatOOBfill(int(described["pads_with_nan"])),
    )
    words = np.frombuffer(bytearray(ctypes.string_at(made.getPtr(), _TENSOR_MAP_BYTES)), np.uint64)
    span_bytes = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides_bytes))
    if span_bytes < _SMALL_TENSOR_BYTES and gpu.call("cuDriverGetVersion") <= _LAST_DRIVER_TO_MEND:
        words[1] &= ~np.uint64(_WRONG_BIT)
    return words
