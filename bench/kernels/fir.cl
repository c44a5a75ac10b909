#include "settings.h"

#define TAPS 16

__constant int weights[TAPS] = {3,   -7,  13,   -29, 53,  -97, 211, 617,
                                619, 199, -101, 59,  -31, 17,  -11, 5};

__kernel void fir(__global const int *restrict samples, __global int *restrict filtered, int n)
{
    int recent[TAPS] = {0};
    for (int i = 0; i < SIZE; i++) {
        int total = 0;
        for (int age = TAPS - 1; age >= 0; age--) {
            recent[age] = age ? recent[age - 1] : samples[i];
            total += weights[age] * recent[age];
        }
        filtered[i] = total;
    }
}
