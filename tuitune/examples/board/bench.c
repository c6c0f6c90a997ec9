/* A dot product with LANES partial sums. It checks and times itself, and prints one line of JSON. */
#include <stdio.h>
#include <time.h>

#define SAMPLES 25

static float left[N], right[N];

__attribute__((noinline)) static float dot(void) {
    float sums[LANES] = {0}, total = 0;
    for (int i = 0; i < N; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += left[i + lane] * right[i + lane];
    for (int lane = 0; lane < LANES; lane++)
        total += sums[lane];
    return total;
}

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

int main(void) {
    long expected = 0;
    int correct = 1;
    for (int i = 0; i < N; i++) {
        left[i] = i % 5;
        right[i] = i % 3;
        expected += (i % 5) * (i % 3);
    }
    double times_s[SAMPLES];
    for (int sample = 0; sample < SAMPLES; sample++) {
        const double started_s = now_s();
        correct &= dot() == expected;
        times_s[sample] = now_s() - started_s;
    }
    printf("{\"correct\": %s, \"times_s\": [", correct ? "true" : "false");
    for (int sample = 0; sample < SAMPLES; sample++)
        printf("%s%.9f", sample ? ", " : "", times_s[sample]);
    puts("]}");
}
