#include "settings.h"

#define POLYNOMIAL 0xEDB88320u

__kernel void crc32(__global const uchar *restrict bytes, __global uint *restrict checksum, int n)
{
    uint state = 0xFFFFFFFFu;
    for (int i = 0; i < SIZE; i++) {
        state ^= bytes[i];
        for (int step = 0; step < 8; step++)
            state = state & 1 ? state >> 1 ^ POLYNOMIAL : state >> 1;
    }
    *checksum = ~state;
}
