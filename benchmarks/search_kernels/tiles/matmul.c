/* c = a b, in cache blocks of register tiles. It includes nothing, so that it compiles quickly. */

typedef float vector __attribute__((vector_size(4 * WIDTH), aligned(4), may_alias));
#define TILE_J (VECTORS * WIDTH)

static inline void tile(const float *a, const float *b, int b_stride, float *c) {
    vector sums[ROWS][VECTORS];
    for (int i = 0; i < ROWS; i++)
        for (int v = 0; v < VECTORS; v++) sums[i][v] = ((vector *)(c + i * N))[v];
    for (int k = 0; k < BLOCK_K; k += UNROLL)
        for (int u = 0; u < UNROLL; u++)
            for (int i = 0; i < ROWS; i++)
                for (int v = 0; v < VECTORS; v++)
                    sums[i][v] += a[i * N + k + u] * ((const vector *)(b + (k + u) * b_stride))[v];
    for (int i = 0; i < ROWS; i++)
        for (int v = 0; v < VECTORS; v++) ((vector *)(c + i * N))[v] = sums[i][v];
}

void matmul(const float *a, const float *b, float *c) {
    static float panel[BLOCK_K * TILE_J];
    for (int i = 0; i < N * N; i++) c[i] = 0;
    for (int k = 0; k < N; k += BLOCK_K)
        for (int block = 0; block < N; block += BLOCK_I)
            for (int j = 0; j < N; j += TILE_J) {
                const float *columns = b + k * N + j;
                for (int row = 0; PACK && row < BLOCK_K; row++)
                    for (int v = 0; v < VECTORS; v++)
                        ((vector *)(panel + row * TILE_J))[v] = ((const vector *)(columns + row * N))[v];
                for (int i = block; i < block + BLOCK_I; i += ROWS)
                    tile(a + i * N + k, PACK ? panel : columns, PACK ? TILE_J : N, c + i * N + j);
            }
}
