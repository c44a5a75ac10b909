#include "settings.h"

__kernel void matmul(__global const int *restrict a, __global const int *restrict b,
                     __global int *restrict product, int n)
{
    for (int row = 0; row < SIZE; row++)
        for (int column = 0; column < SIZE; column++) {
            int total = 0;
            for (int k = 0; k < SIZE; k++)
                total += a[row * SIZE + k] * b[k * SIZE + column];
            product[row * SIZE + column] = total;
        }
}
