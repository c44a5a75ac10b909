kernel void multiply(global const short *restrict a, global const short *restrict b,
                     global int *restrict c, int n) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            c[i * n + j] = 0;
            for (int k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
        }
}

kernel void lower(global const short *a, global const short *b, global int *c, int n) {
    for (int i = 0; i < n; i++)
        for (int j = i; j < n; j++) {
            int sum = 1;
            for (int k = 0; k <= i; k++)
                sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}

kernel void transpose(global const int *restrict in, global int *restrict out, int n, int m) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            out[j * n + i] = in[i * m + j];
}

kernel void blur(global const uchar *restrict in, global uchar *restrict out, int w) {
    int x = get_global_id(0), y = get_global_id(1), h = get_global_size(1), sum = 0;
    for (int j = -1; j <= 1; j++)
        for (int i = -1; i <= 1; i++)
            sum += (i + 2 * j + 4) * in[clamp(y + j, 0, h - 1) * w + clamp(x + i, 0, w - 1)];
    out[y * w + x] = sum >> 5;
}

kernel void paths(global ushort *d) {
    for (int k = 0; k < 16; k++)
        for (int i = 0; i < 16; i++)
            for (int j = 0; j < 16; j++)
                d[i * 16 + j] = min(d[i * 16 + j], (ushort)(d[i * 16 + k] + d[k * 16 + j]));
}

kernel void walk(global const uchar *restrict next, global int *restrict state, int n) {
    for (int i = 0; i < n; i++)
        *state = next[(*state + i) & 63];
}

kernel void count(global const uchar *restrict keys, global int *restrict counts, int n) {
    for (int i = 0; i < n; i++)
        if (keys[i] & 1 || keys[i] > 99)
            counts[keys[i]]++;
}
