#pragma OPENCL EXTENSION cl_intel_chanels : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define SIZE 4
#define SIZE 8
#warning check SIZE
int half_of(int n) { if (n > 0) return n / 2; }
__attribute__((reqd_workgroup_size(1, 1, 1), num_compute_units(2), vec_type_hint(int4)))
kernel void ignored(global float *out, global const int *in __attribute__((depth(2))))
{
    int a[SIZE] __attribute__((doublepump, xcl_array_partition(complete, 1)));
    #pragma unrol
    for (int i = 0; i < SIZE; i++)
        a[i] = i / 0;
    #pragma unroll 2
    out[0] = 0.1 * a[SIZE];
    #pragma HLS PIPELINE
    __attribute__((xcl_pipeline_loop))
    for (int i = 0; i < SIZE; i++)
        out[i] = 0.2 + 1e50f;
    global int *writable = in, *other = out;
    printf("%d\n", out[0], half_of(*in));
}
