// Four samples at a time through one scalar channel.
#pragma OPENCL EXTENSION cl_intel_channels : enable
channel short samples __attribute__((depth(16)));

kernel void send(global const short *in, int n)
{
    for (int i = 0; i < n; i++)
        for (int k = 0; k < 4; k++)
            write_channel_intel(samples, in[4 * i + k]);
}

kernel void quads(global int *out, int n)
{
    for (int i = 0; i < n; i++) {
        int sum = 0;
        for (int k = 0; k < 4; k++)
            sum += read_channel_intel(samples);
        out[i] = sum;
    }
}
