// A weighted histogram that keeps its last four bins in registers, as tuning guides advise.
#define DEPTH 4
kernel void cached_counts(global const uchar *keys, global const int *weights, global int *out, int n)
{
    int bins[256], recent_key[DEPTH], recent_total[DEPTH];
    for (int k = 0; k < 256; k++)
        bins[k] = 0;
    for (int d = 0; d < DEPTH; d++)
        recent_key[d] = -1, recent_total[d] = 0;
    for (int i = 0; i < n; i++) {
        int key = keys[i], total = bins[key];
        for (int d = 0; d < DEPTH; d++)
            if (recent_key[d] == key)
                total = recent_total[d];
        total += weights[i];
        bins[key] = total;
        for (int d = 0; d < DEPTH - 1; d++)
            recent_key[d] = recent_key[d + 1], recent_total[d] = recent_total[d + 1];
        recent_key[DEPTH - 1] = key, recent_total[DEPTH - 1] = total;
    }
    for (int k = 0; k < 256; k++)
        out[k] = bins[k];
}
