#include "settings.h"

__kernel void saxpy(float scale, __global const float *restrict x, __global float *restrict y, int n)
{
    for (int i = 0; i < SIZE; i++)
        y[i] += scale * x[i];
}
