/* For each shape on stdin, prints the seconds of a call through the rule, and of the best single configuration. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "rule.h"
#include "single.h"

typedef void Kernel(const float *a, const float *b, float *c, long m, long n, long k);
#define DECLARE(index, rows, columns) Kernel gemm_##rows##_##columns;
#define LIST(index, rows, columns) gemm_##rows##_##columns,
FOR_EACH_CONFIG(DECLARE)
single_FOR_EACH_CONFIG(DECLARE)
static Kernel *const kept[] = {FOR_EACH_CONFIG(LIST)};
static Kernel *const single[] = {single_FOR_EACH_CONFIG(LIST)};

static void by_rule(const float *a, const float *b, float *c, long m, long n, long k) {
    kept[choose_index(m, n, k)](a, b, c, m, n, k);
}

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static float *numbers(long count) {
    float *array = aligned_alloc(64, (count * sizeof(float) + 63) / 64 * 64);
    for (long i = 0; i < count; i++) array[i] = rand() % 8;
    return array;
}

int main(void) {
    Kernel *const rivals[] = {by_rule, single[0]};
    for (long m, n, k; scanf("%ld,%ld,%ld", &m, &n, &k) == 3;) {
        float *a = numbers(m * k), *b = numbers(k * n), *c[] = {numbers(m * n), numbers(m * n)};
        double least_s[] = {INFINITY, INFINITY};
        long calls = 1 + 2000000 / (m * n * k);
        for (int turn = 0; turn < 62; turn++) {
            double started = now_s();
            for (long call = 0; call < calls; call++) rivals[turn % 2](a, b, c[turn % 2], m, n, k);
            least_s[turn % 2] = fmin(least_s[turn % 2], (now_s() - started) / calls);
        }
        for (long i = 0; i < m * n; i++)
            if (c[0][i] != c[1][i]) return 1;
        printf("%g %g\n", least_s[0], least_s[1]);
        free(a), free(b), free(c[0]), free(c[1]);
    }
}
