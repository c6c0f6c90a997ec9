import triton
import triton.language as tl


# Each name is looked up among the harness's arguments, the parameters and the workload's keys.
@triton.jit
def matmul(product, left, right, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    columns = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)
    sums = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, K, BLOCK_K):
        depths = start + tl.arange(0, BLOCK_K)
        left_tile = tl.load(left + rows[:, None] * K + depths[None, :])
        right_tile = tl.load(right + depths[:, None] * N + columns[None, :])
        sums = tl.dot(left_tile, right_tile, sums)
    tl.store(product + rows[:, None] * N + columns[None, :], sums.to(tl.float16))
