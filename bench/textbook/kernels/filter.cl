kernel void filter(global const short *signal, global const short *taps, global int *out,
                   int count, int length)
{
    for (int i = 0; i < count; i++) {
        out[i] = 0;
        for (int k = 0; k < length; k++)
            out[i] += signal[i + k] * taps[k];
    }
}
