#include "settings.h"

__kernel void vector_add(__global const int *restrict a, __global const int *restrict b,
                         __global int *restrict sum, int n)
{
    for (int i = 0; i < SIZE; i++)
        sum[i] = a[i] + b[i];
}
