// Two kernels that run at the same time, joined by a channel.
#pragma OPENCL EXTENSION cl_intel_channels : enable

channel int squares;

__kernel void square(__global const int *restrict in, int count)
{
    for (int i = 0; i < count; i++)
        write_channel_intel(squares, in[i] * in[i]);
}

__kernel void accumulate(__global int *restrict sums, int count)
{
    int sum = 0;
    for (int i = 0; i < count; i++) {
        sum += read_channel_intel(squares);
        sums[i] = sum;
    }
}
