from typing import NamedTuple

import torch
import triton
import triton.language as tl

from ..maths import FLOOR, gate, halved


class Strides(NamedTuple):
    row: int
    column: int


@triton.heuristics({"HAS_LENGTHS": lambda given: given["lengths"] is not None})
@triton.autotune(
    [
        triton.Config({"BLOCK": 64, "SUM_TYPE": tl.float32}),
        triton.Config({"BLOCK": 128, "SUM_TYPE": tl.float64, "STEPS": 2}),
    ],
    key=["HAS_LENGTHS"],
    restore_value=["state"],
)
@triton.jit(do_not_specialize=["T"])
def gated_update(
    state, inputs, strides, lengths, T, ACTIVATION: tl.constexpr, HAS_LENGTHS: tl.constexpr,
    BLOCK: tl.constexpr, SUM_TYPE: tl.constexpr, STEPS: tl.constexpr = 1,
):  # fmt: skip
    row, at = tl.program_id(1), tl.program_id(0) * halved(BLOCK) + tl.arange(0, halved(BLOCK))
    inside = at < (tl.load(lengths + row) if HAS_LENGTHS else T)
    sums = tl.load(state + row * T + at, inside).to(SUM_TYPE)
    for which in tl.static_range(len(inputs)):
        sums += ACTIVATION(tl.load(inputs[which] + row * strides.row + at * strides.column, inside).to(tl.float32))
    tl.store(state + row * T + at, tl.maximum(sums, FLOOR), inside)


def update(state, inputs, lengths=None):
    rows, T = state.shape
    gated_update[lambda meta: (triton.cdiv(meta["T"], meta["BLOCK"] // 2), rows)](
        state=state, inputs=inputs, strides=Strides(*inputs[0].stride()), lengths=lengths, T=T, ACTIVATION=gate
    )


def clearing(name):
    return lambda given: given[name].zero_()


def make_row_sums(power):
    POWER = tl.constexpr(power)

    @triton.autotune(
        [
            triton.Config({"PARTS": 1}),
            triton.Config({"PARTS": 4}, pre_hook=clearing("out")),
            triton.Config({"PARTS": 64}, pre_hook=clearing("out")),
        ],
        key=["size"],
        prune_configs_by={"perf_model": lambda PARTS, **_: PARTS, "top_k": 2},
    )
    @triton.jit
    def row_sums(out, x, size: tl.constexpr, PARTS: tl.constexpr):
        row = tl.program_id(0)
        values = tl.load(x + row * size + tl.program_id(1) * (size // PARTS) + tl.arange(0, size // PARTS))
        total = tl.sum(values if POWER == 1 else values * values)
        if PARTS == 1:
            tl.store(out + row, total)
        else:
            tl.atomic_add(out + row, total)

    def run(x):
        out = torch.empty(len(x))
        row_sums[lambda meta: (len(x), meta["PARTS"])](out, x, x.shape[1], enable_fp_fusion=False)
        return out

    return run
