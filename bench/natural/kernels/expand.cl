// Repeats each value by its count, which is often zero.
kernel void expand(global const int *values, global const uchar *counts, global int *out, int n)
{
    int at = 0;
    for (int i = 0; i < n; i++)
        for (int k = 0; k < counts[i]; k++)
            out[at++] = values[i];
}
