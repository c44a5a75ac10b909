// The energy of a signal: the sum of the squares of its samples.

__kernel void energy(__global const float *restrict samples, __global float *restrict result,
                     int count)
{
    float sum = 0.0f;
    for (int i = 0; i < count; i++)
        sum += samples[i] * samples[i];
    *result = sum;
}
