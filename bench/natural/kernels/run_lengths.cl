// Run-length encoding, with a longest run.
kernel void run_lengths(global const uchar *in, global uchar *values, global int *lengths,
                        int longest, int n)
{
    int at = 0, run = 0;
    uchar last = in[0];
    for (int i = 0; i < n; i++) {
        if (in[i] != last || run >= longest) {
            values[at] = last;
            lengths[at++] = run;
            last = in[i];
            run = 0;
        }
        run++;
    }
    values[at] = last;
    lengths[at] = run;
}
