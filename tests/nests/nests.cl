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

kernel void scan(global const float *restrict in, global float *restrict out, int n, int m) {
    for (int i = 0; i < n; i++) {
        float level = 0;
        for (int j = m - 1; j >= 0; j--) {
            level = 0.5f * level + in[i * m + j];
            if (level > 60)
                out[i * m + j] = level;
        }
    }
}

kernel void gram(global const short *restrict x, global int *restrict g, int n) {
    int i = get_global_id(0);
    if (i < n) {
        g[i * n + i] = -1;
        for (int j = i + 1; j < n; j++) {
            for (int k = 0; k < n; k++)
                g[i * n + j] += x[k * n + i] * x[k * n + j];
            g[j * n + i] = g[i * n + j];
        }
    }
}

kernel void stages(global const int *restrict in, global int *restrict mid,
                   global int *restrict out, int n) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            mid[i * n + j] = 3 * in[i * n + j];
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            out[i * n + j] = mid[i * n + j] ^ in[i * n + j];
}

kernel void heapify(global int *restrict heap, int n) {
    for (int top = n / 2 - 1; top >= 0; top--) {
        int at = top, value = heap[top];
        for (int below = 2 * at + 1; below < n; at = below, below = 2 * at + 1) {
            below += below + 1 < n && heap[below + 1] > heap[below];
            if (heap[below] <= value)
                break;
            heap[at] = heap[below];
        }
        heap[at] = value;
    }
}
