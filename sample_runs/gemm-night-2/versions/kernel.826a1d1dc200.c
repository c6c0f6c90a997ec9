/* c = a @ b, with a tile of TILE_M x TILE_N sums in registers. The sizes arrive at run time. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))

static inline __attribute__((always_inline)) void
multiply_tile(float *restrict c, const float *restrict a, const float *restrict b, int n, int k, int rows, int columns) {
    double sums[TILE_M][TILE_N] = {{0}};
    for (int step = 0; step < k; step++)
        for (int row = 0; row < rows; row++)
#pragma GCC unroll 4
            for (int column = 0; column < columns; column++)
                sums[row][column] += a[row * k + step] * b[step * n + column];
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++)
            c[row * n + column] = sums[row][column];
}

void gemm(float *restrict c, const float *restrict a, const float *restrict b, int m, int n, int k) {
    for (int top = 0; top < m; top += TILE_M)
        for (int left = 0; left < n; left += TILE_N) {
            const int rows = TILE_M, columns = MIN(TILE_N, n - left);
            /* With constant sizes, the compiler unrolls and vectorises a whole tile. */
            if (rows == TILE_M && columns == TILE_N)
                multiply_tile(c + top * n + left, a + top * k, b + left, n, k, TILE_M, TILE_N);
            else
                multiply_tile(c + top * n + left, a + top * k, b + left, n, k, rows, columns);
        }
}
