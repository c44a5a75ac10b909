// Bound by arithmetic alone, so it makes LANES * UNITS bytes in each cycle.
//
//   clhls run examples/hash.cl -DLANES=4 -DUNITS=3 --global 49152 out=zeros:49152 seed=1

#ifndef LANES
#define LANES 1
#endif
#ifndef UNITS
#define UNITS 1
#endif

__attribute__((reqd_work_group_size(256, 1, 1)))
__attribute__((num_simd_work_items(LANES)))
__attribute__((num_compute_units(UNITS)))
__kernel void hash(__global uchar *restrict out, uint seed)
{
    uint x = get_global_id(0) ^ seed;
    #pragma unroll
    for (int round = 0; round < 2; round++) {
        x += x << 10;
        x ^= x >> 6;
        x += x << 3;
        x ^= x >> 11;
    }
    out[get_global_id(0)] = x >> 8;
}
