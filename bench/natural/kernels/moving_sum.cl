// The sum of the last `length` samples, kept in a ring.
kernel void moving_sum(global const short *in, global int *out, int length, int n)
{
    short ring[256] = {0};
    int at = 0, sum = 0;
    for (int i = 0; i < n; i++) {
        sum += in[i] - ring[at];
        ring[at] = in[i];
        if (++at >= length)
            at = 0;
        out[i] = sum;
    }
}
