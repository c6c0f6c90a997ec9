#include "transpose.h"

#ifndef BLOCK
#define BLOCK 8
#endif

void transpose(const float *from, float *to, int size) {
    for (int top = 0; top < size; top += BLOCK)
        for (int left = 0; left < size; left += BLOCK)
            for (int row = top; row < top + BLOCK && row < size; row++)
                for (int column = left; column < left + BLOCK && column < size; column++)
                    to[column * size + row] = from[row * size + column];
}
