"""In the manner of Triton's matmul tutorial: no main guard, a transposed operand, and two problem sizes."""

import torch
import triton
import triton.language as tl

DEVICE = triton.runtime.driver.active.get_active_torch_device()
SLOPE = tl.constexpr(0.01)


def configs():
    assert triton.runtime.driver.active.get_current_target().backend == "cuda"
    return [
        triton.Config({"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 32, "GROUP_M": 8}, num_stages=3, num_warps=4),
        triton.Config({"BLOCK_M": 128, "BLOCK_N": 64, "BLOCK_K": 32, "GROUP_M": 4}, num_warps=4, maxnreg=64),
        # More shared memory than an H100 has, and a block that is no power of two.
        triton.Config({"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 128, "GROUP_M": 8}, num_stages=9, num_warps=4),
        triton.Config({"BLOCK_M": 48, "BLOCK_N": 64, "BLOCK_K": 32, "GROUP_M": 8}),
    ]


@triton.autotune(configs=configs(), key=["M", "N", "K"])
@triton.jit
def matmul_kernel(
    a, b, c, M, N, K, a_row, a_column, b_row, b_column, c_row, c_column,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, GROUP_M: tl.constexpr,
    ACTIVATION: tl.constexpr,
):  # fmt: skip
    row_tiles, column_tiles = tl.cdiv(M, BLOCK_M), tl.cdiv(N, BLOCK_N)
    group, within = tl.program_id(0) // (GROUP_M * column_tiles), tl.program_id(0) % (GROUP_M * column_tiles)
    height = min(row_tiles - group * GROUP_M, GROUP_M)
    rows = (group * GROUP_M + within % height) * BLOCK_M + tl.arange(0, BLOCK_M)
    columns = within // height * BLOCK_N + tl.arange(0, BLOCK_N)
    sums = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, K, BLOCK_K):
        depths = start + tl.arange(0, BLOCK_K)
        left = tl.load(a + rows[:, None] % M * a_row + depths[None, :] * a_column, depths[None, :] < K, 0.0)
        right = tl.load(b + depths[:, None] * b_row + columns[None, :] % N * b_column, depths[:, None] < K, 0.0)
        sums = tl.dot(left, right, sums)
    if ACTIVATION == "leaky":
        sums = leaky(sums)
    inside = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(c + rows[:, None] * c_row + columns[None, :] * c_column, sums.to(tl.float16), inside)


@triton.jit
def leaky(x):
    return tl.where(x >= 0, x, SLOPE * x)


def matmul(a, b, activation=""):
    (M, K), N = a.shape, b.shape[1]
    c = torch.empty((M, N), device=a.device, dtype=torch.float16)

    def grid(meta):
        return (triton.cdiv(M, meta["BLOCK_M"]) * triton.cdiv(N, meta["BLOCK_N"]),)

    matmul_kernel[grid](a, b, c, M, N, K, *a.stride(), *b.stride(), *c.stride(), ACTIVATION=activation)
    return c


torch.manual_seed(0)
for size in (128, 128, 72):
    a = torch.randn((size, 256), device=DEVICE, dtype=torch.float16)
    b = torch.randn((size, 256), device=DEVICE, dtype=torch.float16).T
    expected = torch.nn.functional.leaky_relu(a.float() @ b.float())
    print("right" if torch.allclose(matmul(a, b, "leaky").float(), expected, atol=0.1) else "wrong")
