"""In the manner of Triton's layer-norm tutorial: the backward kernel reads what the forward one wrote."""

import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 4)], key=["N"])
@triton.heuristics(
    {"BLOCK": lambda given: triton.next_power_of_2(given["N"]), "HAS_BIAS": lambda given: given["B"] is not None}
)
@triton.jit
def forward(X, Y, W, B, Mean, Scale, stride, N, eps, BLOCK: tl.constexpr, HAS_BIAS: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    x = tl.load(X + row * stride + at, at < N, 0.0).to(tl.float32)
    mean = tl.sum(x) / N
    centred = tl.where(at < N, x - mean, 0.0)
    scale = 1 / tl.sqrt(tl.sum(centred * centred) / N + eps)
    tl.store(Mean + row, mean)
    tl.store(Scale + row, scale)
    y = centred * scale * tl.load(W + at, at < N)
    if HAS_BIAS:
        y += tl.load(B + at, at < N)
    tl.store(Y + row * N + at, y, at < N)


@triton.autotune([triton.Config({"ROWS": rows}) for rows in (4, 16)], key=["N"], reset_to_zero=["DW"])
@triton.jit
def weight_gradient(DW, DY, X, Mean, Scale, stride, M, N, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows, at = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, BLOCK)
    inside = (rows < M) & (at[None, :] < N)
    x = tl.load(X + rows * stride + at[None, :], inside, 0.0)
    normal = (x - tl.load(Mean + rows, rows < M, 0.0)) * tl.load(Scale + rows, rows < M, 0.0)
    tl.atomic_add(DW + at, tl.sum(normal * tl.load(DY + rows * N + at[None, :], inside, 0.0), 0), at < N)


class LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight):
        (ctx.M, N), y = x.shape, x.new_empty(x.shape)
        mean, scale = x.new_empty(ctx.M), x.new_empty(ctx.M)
        forward[(ctx.M,)](x, y, weight, None, mean, scale, x.stride(0), N, 1e-5)
        ctx.save_for_backward(x, mean, scale)
        return y

    @staticmethod
    def backward(ctx, dy):
        x, mean, scale = ctx.saved_tensors
        dw = x.new_ones(N := x.shape[1])
        weight_gradient[lambda meta: (triton.cdiv(ctx.M, meta["ROWS"]),)](
            dw, dy.contiguous(), x, mean, scale, x.stride(0), ctx.M, N, BLOCK=triton.next_power_of_2(N)
        )
        return None, dw


if __name__ == "__main__":
    torch.manual_seed(0)
    # A view that is not aligned, and has gaps between its rows.
    x = torch.randn(24, 104)[:, 1:101]
    weight = torch.rand(100, requires_grad=True)
    LayerNorm.apply(x, weight).sum().backward()
    print("right" if torch.allclose(weight.grad, torch.layer_norm(x, [100]).sum(0), atol=1e-3) else "wrong")
