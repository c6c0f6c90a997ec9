/* c = a b, in the manner of Goto and BLIS: cache blocks, packed panels and a micro-kernel in registers.
   It includes nothing, so that it compiles quickly. */

typedef float vector __attribute__((vector_size(4 * WIDTH), aligned(4), may_alias));
#define NR (VECTORS * WIDTH)
#define AT(pointer) (*(vector *)(pointer))

/* How far apart the micro-kernel finds its operands. */
#define A_ROW (PACK_A ? 1 : K)
#define A_STEP (PACK_A ? MR : 1)
#define B_STEP (PACK_B ? NR : N)

static float packed_a[MC * KC] __attribute__((aligned(64)));
static float packed_b[KC * NC] __attribute__((aligned(64)));

static void pack_a(const float *a) {
    float *to = packed_a;
    for (int panel = 0; panel < MC; panel += MR)
        for (int k = 0; k < KC; k++)
            for (int i = 0; i < MR; i++) *to++ = a[(panel + i) * K + k];
}

static void pack_b(const float *b) {
    for (int k = 0; k < KC; k++)
        for (int panel = 0; panel < NC; panel += NR)
            for (int j = 0; j < NR; j += WIDTH) AT(packed_b + panel * KC + k * NR + j) = AT(b + k * N + panel + j);
}

static __attribute__((noinline)) void micro_kernel(const float *a, const float *b, float *c, int adds) {
    vector sums[MR][VECTORS];
#pragma GCC unroll 32
    for (int at = 0; at < MR * VECTORS; at++) sums[at / VECTORS][at % VECTORS] = (vector){0};
#pragma GCC unroll 1
    for (int k = 0; k < KC; k += UNROLL)
#pragma GCC unroll 4
        for (int u = 0; u < UNROLL; u++, a += A_STEP, b += B_STEP) {
            for (int j = 0; PREFETCH && j < NR; j += 16) __builtin_prefetch(b + PREFETCH * B_STEP + j);
#pragma GCC unroll 16
            for (int i = 0; i < MR; i++)
#pragma GCC unroll 8
                for (int v = 0; v < VECTORS; v++) sums[i][v] += a[i * A_ROW] * AT(b + v * WIDTH);
        }
#pragma GCC unroll 32
    for (int at = 0; at < MR * VECTORS; at++) {
        float *to = c + at / VECTORS * N + at % VECTORS * WIDTH;
        AT(to) = sums[at / VECTORS][at % VECTORS] + (adds ? AT(to) : (vector){0});
    }
}

static void block(const float *a, const float *b, float *c, int adds) {
    for (int tile = 0; tile < MC / MR * (NC / NR); tile++) {
        int i = MR * (ROWS_FIRST ? tile % (MC / MR) : tile / (NC / NR));
        int j = NR * (ROWS_FIRST ? tile / (MC / MR) : tile % (NC / NR));
        micro_kernel(PACK_A ? packed_a + i * KC : a + i * K, PACK_B ? packed_b + j * KC : b + j, c + i * N + j, adds);
    }
}

void gemm(const float *a, const float *b, float *c) {
    for (int j = 0; j < N; j += NC)
        for (int k = 0; k < K; k += KC) {
            if (PACK_B) pack_b(b + k * N + j);
            for (int i = 0; i < M; i += MC) {
                if (PACK_A) pack_a(a + i * K + k);
                block(a + i * K + k, b + k * N + j, c + i * N + j, k > 0);
            }
        }
}
