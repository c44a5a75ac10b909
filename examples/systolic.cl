// A matrix multiply on a 4 x 4 systolic array. Elements of A move across and elements of B move
// down, so sixteen multiply-adds a cycle need only eight operands from memory.
//
// A and B come as panels: four rows of A, or four columns of B, with one short4 for each k.
// systolic.py packs them and runs the kernels.

#pragma OPENCL EXTENSION cl_intel_channels : enable

#define SIDE 4

typedef struct {
    short value;
    uchar last;  // of its dot product
} operand;

// A cell lags its neighbours by a few cycles. The depths let the feeder run ahead of the far corner.
channel operand across[SIDE][SIDE] __attribute__((depth(16)));
channel short down[SIDE][SIDE] __attribute__((depth(16)));
channel int result[SIDE][SIDE];

__kernel void feed(__global const short4 *restrict a, __global const short4 *restrict b,
                   int row_panels, int column_panels, int length)
{
    for (int i = 0; i < row_panels; i++)
        for (int j = 0; j < column_panels; j++)
            for (int k = 0; k < length; k++) {
                short from_a[SIDE], from_b[SIDE];
                vstore4(a[i * length + k], 0, from_a);
                vstore4(b[j * length + k], 0, from_b);
                #pragma unroll
                for (int edge = 0; edge < SIDE; edge++) {
                    operand next = {from_a[edge], k == length - 1};
                    write_channel_intel(across[edge][0], next);
                    write_channel_intel(down[0][edge], from_b[edge]);
                }
            }
}

__attribute__((autorun, max_global_work_dim(0), num_compute_units(SIDE, SIDE)))
__kernel void cell()
{
    const int row = get_compute_id(0), column = get_compute_id(1);
    int sum = 0;
    while (1) {
        operand a = read_channel_intel(across[row][column]);
        short b = read_channel_intel(down[row][column]);
        if (column + 1 < SIDE)
            write_channel_intel(across[row][column + 1], a);
        if (row + 1 < SIDE)
            write_channel_intel(down[row + 1][column], b);
        sum += a.value * b;
        if (a.last) {
            write_channel_intel(result[row][column], sum);
            sum = 0;
        }
    }
}

__kernel void drain(__global int4 *restrict c, int row_panels, int column_panels)
{
    for (int i = 0; i < row_panels; i++)
        for (int j = 0; j < column_panels; j++)
            for (int row = 0; row < SIDE; row++) {
                int sums[SIDE];
                #pragma unroll
                for (int column = 0; column < SIDE; column++)
                    sums[column] = read_channel_intel(result[row][column]);
                c[(i * SIDE + row) * column_panels + j] = vload4(0, sums);
            }
}
