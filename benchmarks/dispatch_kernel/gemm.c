/* c = a * b, in blocks of ROWS by COLUMNS that stay in registers. A block that does not fit is done by plain loops. */
#ifndef NAME
#define NAME gemm
#endif
#define WIDTH (COLUMNS < 8 ? COLUMNS : 8)
typedef float vector __attribute__((vector_size(4 * WIDTH), aligned(4)));

void NAME(const float *a, const float *b, float *c, long m, long n, long k) {
    for (long i = 0; i < m; i += ROWS)
        for (long j = 0; j < n; j += COLUMNS) {
            if (i + ROWS <= m && j + COLUMNS <= n) {
                vector sums[ROWS][COLUMNS / WIDTH] = {0};
                for (long p = 0; p < k; p++)
                    for (int r = 0; r < ROWS; r++)
                        for (int s = 0; s < COLUMNS / WIDTH; s++)
                            sums[r][s] += a[(i + r) * k + p] * ((const vector *)(b + p * n + j))[s];
                for (int r = 0; r < ROWS; r++)
                    for (int s = 0; s < COLUMNS / WIDTH; s++) ((vector *)(c + (i + r) * n + j))[s] = sums[r][s];
                continue;
            }
            for (long r = i; r < m && r < i + ROWS; r++)
                for (long s = j; s < n && s < j + COLUMNS; s++) {
                    float sum = 0;
                    for (long p = 0; p < k; p++) sum += a[r * k + p] * b[p * n + s];
                    c[r * n + s] = sum;
                }
        }
}
