/* A blocked transpose. The parameters and the workload arrive as -D definitions. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))

void transpose(float *restrict out, const float *restrict in) {
    for (int top = 0; top < N; top += BLOCK_ROWS)
        for (int left = 0; left < N; left += BLOCK_COLUMNS)
            for (int row = top; row < MIN(top + BLOCK_ROWS, N); row++)
                for (int column = left; column < MIN(left + BLOCK_COLUMNS, N); column++)
                    out[row * N + column] = in[column * N + row];
}
