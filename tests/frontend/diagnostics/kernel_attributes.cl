__attribute__((reqd_work_group_size(48, 1, 1), num_simd_work_items(3))) kernel void three(void) {}
__attribute__((reqd_work_group_size(6, 1, 1), num_simd_work_items(4))) kernel void ragged(void) {}
__attribute__((num_simd_work_items(4))) kernel void unsized(void) {}
__attribute__((reqd_work_group_size(8, 8))) kernel void two(void) {}
__attribute__((reqd_work_group_size(8, 8, 1), max_work_group_size(32))) kernel void over(void) {}
__attribute__((autorun)) kernel void with_argument(int n) {}
__attribute__((autorun, num_compute_units(64, 64))) kernel void many(void) {}

kernel void memories(int n)
{
    int __attribute__((numbanks(3))) a[8];
    int b[8] __attribute__((memory("URAM")));
    int c[8] __attribute__((numbanks(2), bank_bits(1, 0)));
    #pragma unroll n
    for (;;) {}
    #pragma ivdep safelen 4
    for (;;) {}
    #pragma ii 0
    for (;;) {}
}
