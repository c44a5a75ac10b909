// c = a * b for n x n floats, where n is a multiple of TILE. While one work-group multiplies its
// tiles, at TILE multiply-adds a cycle, the next loads its own.
//
//   clhls run examples/tiled_matmul.cl --global 64,64 a=random:4096 b=ones:4096 c=zeros:4096 n=64

#ifndef TILE
#define TILE 16
#endif

__attribute__((reqd_work_group_size(TILE, TILE, 1)))
__kernel void tiled_matmul(__global const float *restrict a, __global const float *restrict b,
                           __global float *restrict c, int n)
{
    __local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0.0f;
    for (int base = 0; base < n; base += TILE) {
        a_tile[y][x] = a[row * n + base + x];
        b_tile[y][x] = b[(base + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (int k = 0; k < TILE; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}
