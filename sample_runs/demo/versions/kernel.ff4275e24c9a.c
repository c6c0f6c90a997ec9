/* A 7x7 image filter that keeps a tile of ROWS x COLUMNS sums in registers.
 *
 * It has two honest faults. Mend one, press `r` on its rows, and watch them turn green:
 *   - tiles over SCRATCH_FLOATS are refused: raise it to 1024;
 *   - columns after the last whole tile are never computed: set COVER_EDGE to 1.
 */
#define SCRATCH_FLOATS 256
#define COVER_EDGE 0

#define TAPS 7
#define STRIDE (WIDTH + TAPS - 1)
#define PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(count) PRAGMA(GCC unroll count)

_Static_assert(ROWS * COLUMNS <= SCRATCH_FLOATS, "the tile does not fit the scratch space");

static inline void filter_tile(float *restrict out, const float *restrict image, const float *restrict taps) {
    float sums[ROWS][COLUMNS] = {{0}};
    for (int dy = 0; dy < TAPS; dy++)
        UNROLL_BY(UNROLL)
        for (int dx = 0; dx < TAPS; dx++)
            for (int y = 0; y < ROWS; y++)
                UNROLL_BY(4)
                for (int x = 0; x < COLUMNS; x++)
                    sums[y][x] += taps[dy * TAPS + dx] * image[(y + dy) * STRIDE + x + dx];
    for (int y = 0; y < ROWS; y++)
        for (int x = 0; x < COLUMNS; x++)
            out[y * WIDTH + x] = sums[y][x];
}

void filter(float *restrict out, const float *restrict image, const float *restrict taps) {
    for (int y = 0; y < HEIGHT; y += ROWS)
        for (int x = 0; x + (COVER_EDGE ? 1 : COLUMNS) <= WIDTH; x += COLUMNS) {
            const int left = x + COLUMNS <= WIDTH ? x : WIDTH - COLUMNS;
            filter_tile(out + y * WIDTH + left, image + y * STRIDE + left, taps);
        }
}
