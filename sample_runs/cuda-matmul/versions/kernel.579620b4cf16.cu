// A matmul through shared memory. Each thread makes WORK x WORK results.
// The parameters and the workload arrive as macros.
constexpr int SIDE = THREADS * WORK;

__global__ void __launch_bounds__(THREADS * THREADS)
matmul(float *__restrict__ product, const float *__restrict__ left, const float *__restrict__ right) {
    __shared__ float left_tile[SIDE][DEPTH + 1], right_tile[DEPTH][SIDE];
    const int top = blockIdx.y * SIDE, first = blockIdx.x * SIDE;
    float sums[WORK][WORK] = {};

    for (int start = 0; start < N; start += DEPTH) {
        for (int at = threadIdx.y * THREADS + threadIdx.x; at < SIDE * DEPTH; at += THREADS * THREADS) {
            left_tile[at / DEPTH][at % DEPTH] = left[(top + at / DEPTH) * N + start + at % DEPTH];
            right_tile[at / SIDE][at % SIDE] = right[(start + at / SIDE) * N + first + at % SIDE];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
            for (int i = 0; i < WORK; i++)
                for (int j = 0; j < WORK; j++)
                    sums[i][j] += left_tile[i * THREADS + threadIdx.y][k] * right_tile[k][j * THREADS + threadIdx.x];
        __syncthreads();
    }
    for (int i = 0; i < WORK; i++)
        for (int j = 0; j < WORK; j++)
            product[(top + i * THREADS + threadIdx.y) * N + first + j * THREADS + threadIdx.x] = sums[i][j];
}
