/* Checks and times the transpose of a matrix whose size is its argument, and prints one line of JSON. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "transpose.h"

#define SAMPLES 15

int main(int count, char **words) {
    const int size = count > 1 ? atoi(words[1]) : 512;
    float *from = malloc(sizeof(float) * size * size), *to = calloc(size * size, sizeof(float));
    for (int at = 0; at < size * size; at++)
        from[at] = at;
    printf("{\"times_s\": [");
    for (int sample = 0; sample < SAMPLES; sample++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        transpose(from, to, size);
        clock_gettime(CLOCK_MONOTONIC, &end);
        printf("%s%.9f", sample ? ", " : "", end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) * 1e-9);
    }
    int correct = 1;
    for (int at = 0; at < size * size; at++)
        correct &= to[at] == from[at % size * size + at / size];
    printf("], \"correct\": %s}\n", correct ? "true" : "false");
}
