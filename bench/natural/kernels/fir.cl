// A filter of eight taps, with a shift register and no pragma.
#define TAPS 8
kernel void fir(global const short *in, constant short *taps, global int *out, int n)
{
    short history[TAPS] = {0};
    for (int i = 0; i < n; i++) {
        for (int t = TAPS - 1; t > 0; t--)
            history[t] = history[t - 1];
        history[0] = in[i];
        int sum = 0;
        for (int t = 0; t < TAPS; t++)
            sum += taps[t] * history[t];
        out[i] = sum;
    }
}
