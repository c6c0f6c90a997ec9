"""Describes a kernel call without its tensors' memory, and turns the compiled call into a launch."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tuitune.backends import CandidateError, UnavailableError
from tuitune.backends.cuda.launch import Launch
from tuitune.backends.triton.offline import WARP_THREADS

# Triton specialises a kernel for pointers that are multiples of this.
ALIGNMENT_BYTES = 16
_FORMATS = {
    **{f"i{8 * struct.calcsize(code)}": code for code in "bhiq"},
    **{f"u{8 * struct.calcsize(code)}": code for code in "BHIQ"},
    "u1": "?",
    "i1": "?",
    "fp16": "e",
    "fp32": "f",
    "fp64": "d",
}
# The compiler uses the GPU's numbers for these types, and the driver uses different ones.
_DRIVERS_TYPE = {8: 10, 9: 8, 10: 9}
_DRIVERS_TF32 = 11


@dataclass(frozen=True)
class Pointer:
    """Stands in for a tensor, with just the attributes that Triton's JIT reads."""

    # The name of the harness's array that it points into, as `arrays_in` gives it.
    array: str
    offset_bytes: int
    dtype: str
    misalignment_bytes: int

    def data_ptr(self) -> int:
        return ALIGNMENT_BYTES + self.misalignment_bytes

    def described(self) -> dict[str, Any]:
        return {"array": self.array, "offset_bytes": self.offset_bytes}


@dataclass
class Call:
    # By name: the kernel's arguments, with a `Pointer` for each tensor, and the compiler's options.
    keywords: dict[str, Any]
    grid: list[int]
    # As in `Launch`.
    fills: list[dict[str, Any]] = field(default_factory=list)


def is_descriptor(value: Any) -> bool:
    """Whether it is a tensor descriptor. This goes by the class's name, since Gluon has its own class."""
    return type(value).__name__.startswith("TensorDescriptor") and hasattr(value, "block_shape")


def map_items(change: Callable[[str, Any], Any], name: str, value: Any) -> Any:
    """Changes the value, or each item within its tuples, which are named as `arrays_in` names them."""
    if not isinstance(value, tuple):
        return change(name, value)
    items = [map_items(change, f"{name}[{index}]", item) for index, item in enumerate(value)]
    return type(value)(*items) if hasattr(value, "_fields") else tuple(items)


def launch_of(compiled: Any, call: Call, defaults: Mapping[str, Any], arch: str) -> Launch:
    """What Triton's own launcher would hand to the driver."""
    facts, values = compiled.metadata, {**defaults, **call.keywords}
    maps = iter(getattr(facts, "tensordesc_meta", None) or ())
    arguments = [each for name, kind in compiled.src.signature.items() for each in _passed(kind, values[name], maps)]
    grid = [call.grid[0] * facts.num_ctas, *call.grid[1:]]
    # Every kernel takes these two after its own.
    for size_bytes in (facts.global_scratch_size, facts.profile_scratch_size):
        arguments.append({"scratch_bytes": size_bytes * grid[0] * grid[1] * grid[2]})
    entry = re.search(r"\.entry [^(]*\(([^)]*)\)", compiled.asm["ptx"])
    if not entry or entry[1].count(".param ") != len(arguments):
        raise UnavailableError(f"this Triton passes the arguments of {facts.name} in a way that tuitune does not know")
    return Launch(
        facts.name,
        arch,
        grid,
        [facts.num_warps * WARP_THREADS, 1, 1],
        facts.shared,
        arguments,
        cluster_blocks=facts.num_ctas,
        is_cooperative=facts.launch_cooperative_grid,
        may_start_early=facts.launch_pdl,
        fills=call.fills,
    )


def _passed(kind: Any, value: Any, maps: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    if isinstance(kind, tuple):
        for pair in zip(kind, value):
            yield from _passed(*pair, maps)
    elif kind.startswith("tensordesc"):
        yield from _descriptor(value, next(maps, None))
    elif isinstance(value, Pointer) and kind != "constexpr":
        yield value.described()
    elif kind.startswith("*"):
        # An annotation makes a pointer of None.
        yield _scalar("u64", value or 0)
    elif kind != "constexpr":
        yield _scalar(kind, value)


def _scalar(kind: str, value: Any) -> dict[str, str]:
    try:
        # Triton truncates to bfloat16, and does not round.
        packed = struct.pack("<f", value)[2:] if kind == "bf16" else struct.pack(f"<{_FORMATS[kind]}", value)
    except OverflowError:
        return _scalar(kind, value * float("inf"))
    except (KeyError, struct.error):
        raise CandidateError(f"The value {value!r} cannot be passed as {kind}", repeatable=True) from None
    return {"bytes": packed.hex()}


def _descriptor(descriptor: Any, layout: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    shape: Sequence[int] = descriptor.shape
    pads_with_nan, rounds = descriptor.padding == "nan", getattr(descriptor, "round_f32_to_tf32", None)
    if layout is None:
        # A GPU without tensor maps gets the descriptor's fields as separate arguments.
        yield descriptor.base.described()
        yield from (_scalar("i64", number) for number in (*shape, *descriptor.strides))
        yield from (_scalar("u1", flag) for flag in (pads_with_nan, rounds) if flag is not None)
    elif layout.get("is_im2col"):
        raise UnavailableError("the 'triton' back end cannot launch a kernel with an im2col tensor descriptor")
    else:
        yield {
            **descriptor.base.described(),
            "tensor_map": {
                "item_type": _DRIVERS_TF32 if rounds else _DRIVERS_TYPE.get(layout["elem_type"], layout["elem_type"]),
                "shape": [*shape[:-1], shape[-1] * (2 if layout["fp4_padded"] else 1)],
                "strides_bytes": [stride * layout["elem_size"] for stride in descriptor.strides],
                "block_shape": list(layout["block_size"]),
                "swizzle": layout["swizzle"],
                "pads_with_nan": pads_with_nan,
            },
        }
    yield from (_scalar("i32", size) for size in shape)
    yield from (_scalar("i64", stride) for stride in descriptor.strides)
