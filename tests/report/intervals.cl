// In each kernel the slowest innermost pipeline takes n iterations.

#pragma OPENCL EXTENSION cl_intel_channels : enable
#define ARGS __global const int *restrict a, __global int *restrict b, int n
#define FLOATS __global const float *restrict a, __global float *restrict b, int n
#define EACH for (int i = 0; i < n; i++)

__kernel void copy(ARGS)
{
    EACH b[i] = a[i];
}

__kernel void reversed(ARGS)
{
    EACH b[n - 1 - i] = a[i];
}

__kernel void may_overlap(__global const int *a, __global int *b, int n)
{
    EACH b[i] = 3 * a[i];
}

__kernel void unrolled(ARGS)
{
    #pragma unroll 4
    for (int i = 0; i < 4 * n; i++)
        b[i] = a[i] + 1;
}

__kernel void filtered(ARGS)
{
    int kept = 0;
    EACH if (a[i] >= 0) b[kept++] = i;
}

__kernel void gather(ARGS)
{
    EACH b[i] = a[a[i]];
}

__kernel void horner(ARGS)
{
    int x = 1;
    EACH x = x * x + a[i];
    *b = x;
}

__kernel void quotients(ARGS)
{
    uchar x = 200;
    EACH x = (uchar)(x / (uchar)(a[i] | 1)) + 100;
    *b = x;
}

__kernel void saturating(ARGS)
{
    long x = 0;
    EACH x = clamp(x + a[i], -9000000000L, 9000000000L);
    *b = x >> 3;
}

__kernel void float_sum(FLOATS)
{
    float sum = 0;
    EACH sum += a[i];
    *b = sum;
}

__kernel void float_filter(FLOATS)
{
    float level = 0;
    EACH b[i] = level = level * 0.75f + a[i];
}

__kernel void two_partial_sums(FLOATS)
{
    float older = 0, newer = 0;
    EACH {
        float sum = older + a[i];
        older = newer;
        newer = sum;
    }
    b[0] = older;
    b[1] = newer;
}

__kernel void asked_for(ARGS)
{
    #pragma ii 7
    EACH b[i] = a[i];
}

__kernel void until_marker(ARGS)
{
    int i = 0;
    while (a[i] + i < n || i < n)
        i++;
    *b = i;
}

__kernel void histogram(ARGS)
{
    int bins[64] = {0};
    EACH bins[a[i] & 63]++;
    *b = bins[n & 1];
}

__kernel void three_writes(ARGS)
{
    int marks[64];
    EACH {
        marks[a[i] & 63] = i;
        marks[a[i] >> 1 & 63] = n;
        marks[a[i] >> 2 & 63] = -i;
    }
    *b = marks[*a & 63];
}

__kernel void one_read_port(ARGS)
{
    int __attribute__((max_replicates(1))) table[64];
    for (int k = 0; k < 64; k++)
        table[k] = k * n;
    EACH b[i] = table[a[i] & 63] + table[a[i] >> 1 & 63];
}

__kernel void chase_on_chip(ARGS)
{
    int next[64], at = 0;
    for (int k = 0; k < 64; k++)
        next[k] = a[k];
    EACH at = next[at & 63];
    *b = at;
}

__kernel void chase(ARGS)
{
    int at = 0;
    EACH at = a[(at * 8 + 16 * i) & 1023];
    *b = at;
}

__kernel void global_links(ARGS)
{
    EACH b[b[a[i]]] = i;
}

__kernel void far_neighbour(ARGS)
{
    EACH b[i + 16] = b[i] + a[i];
}

__kernel void not_pipelined(ARGS)
{
    int x = 1;
    #pragma disable_loop_pipelining
    EACH x = x * x + i;
    *b = x;
}

__kernel void four_in_flight(ARGS)
{
    #pragma max_concurrency 4
    EACH b[i] = a[16 * i];
}

__kernel void rows_in_turn(ARGS)
{
    for (int row = 0; row < n / 4; row++) {
        int x = row;
        #pragma unroll 1
        for (int k = 0; k < 4; k++)
            x = x * x + k;
        b[row] = x;
    }
}

__kernel void items(ARGS)
{
    b[get_global_id(0)] = a[get_global_id(0)] + n;
}

__attribute__((reqd_work_group_size(16, 1, 1), num_simd_work_items(4)))
__kernel void lanes(ARGS)
{
    b[get_global_id(0)] = a[get_global_id(0)] + n;
}

__attribute__((reqd_work_group_size(64, 1, 1)))
__kernel void phases(ARGS)
{
    __local int tile[64];
    tile[get_local_id(0)] = a[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    b[get_global_id(0)] = tile[63 - get_local_id(0)];
}

__attribute__((reqd_work_group_size(64, 1, 1)))
__kernel void items_write_twice(ARGS)
{
    __local int tile[64];
    int at = get_local_id(0);
    tile[at] = n;
    tile[a[get_global_id(0)] & 63] = n;
    barrier(CLK_LOCAL_MEM_FENCE);
    b[get_global_id(0)] = tile[at];
}

channel int pairs;
__attribute__((autorun, max_global_work_dim(0))) __kernel void sink()
{
    while (1)
        read_channel_intel(pairs);
}
__kernel void two_calls(ARGS)
{
    EACH {
        write_channel_intel(pairs, a[i]);
        write_channel_intel(pairs, i);
    }
}
