kernel void clamped(global const uchar *restrict in, global const short *restrict taps,
                    global int *restrict out, int w, int h, int k) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) {
            int sum = 0;
            for (int j = 0; j < k; j++) {
                if (y + j - k / 2 < 0)
                    continue;
                for (int i = 0; i < k; i++)
                    sum += in[min(y + j - k / 2, h - 1) * w + clamp(x + i - k / 2, 0, w - 1)] *
                           taps[j * k + i];
            }
            out[y * w + x] = sum;
        }
}

kernel void nearest(global const uchar *restrict points, global const short *restrict centres,
                    global int *restrict label, int n, int count, int d) {
    for (int i = 0; i < n; i++) {
        int best = -1, least = INT_MAX;
        for (int c = 0; c < count; c++) {
            int distance = 0;
            for (int f = 0; f < d; f++)
                distance += abs(points[i * d + f] - centres[c * d + f]);
            if (distance < least)
                least = distance, best = c;
        }
        label[i] = best;
    }
}

kernel void causal(global const uchar *restrict x, global const short *restrict taps,
                   global int *restrict y, int n, int unused, int count) {
    for (int i = 0; i < n; i++) {
        int sum = 0;
        for (int k = 0; k < count && k <= i; k++)
            sum += taps[k] * x[i - k];
        y[i] = sum;
    }
}

kernel void search(global const uchar *restrict text, global const short *restrict pattern,
                   global int *restrict found, int n, int unused, int length) {
    int count = 0;
    for (int at = 0; at < 9 * n; at++) {
        int score = 0;
        for (int k = 0; k < length; k++)
            score += text[at + k] * pattern[k];
        if (score & 1)
            found[count++] = at;
    }
    found[count] = -1;
}

kernel void flat(global const uchar *restrict a, global const short *restrict b,
                 global int *restrict c, int n, int m, int depth) {
    for (int id = 1; id < n * m - 1; id++) {
        int sum = 0;
        for (int k = 0; k < depth; k++)
            sum += a[id / m * depth + k] * b[k * m + id % m];
        c[id] = sum;
    }
}

kernel void dense(global const uchar *restrict weights, global const short *restrict x,
                  global int *restrict y, int n, int unused, int m) {
    for (int i = 0; i < n; i++) {
        int sum = 0;
        for (int j = 0; j < m; j++)
            sum += weights[i * m + j] * x[j];
        y[i] = sum;
    }
}

kernel void held(global const uchar *restrict unused, global const short *restrict in,
                 global int *restrict out, int w, int h, int spare) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) {
            int at = y * w + x;
            out[at] = in[at] + 2 * in[y * w + max(x - 2, 0)] + 3 * in[y ? at - w : at] +
                      5 * in[y * w + min(x + 1, w - 1)];
        }
}

kernel void columns(global const uchar *restrict unused, global const short *restrict in,
                    global int *restrict out, int w, int h, int spare) {
    for (int x = 1; x < w; x++)
        for (int y = 1; y < h; y++)
            out[y * w + x] = in[y * w + x] + 2 * in[y * w + x - 1] + 3 * in[(y - 1) * w + x];
}

kernel void swapped(global const uchar *restrict unused, global short *restrict u,
                    global int *restrict words, int w, int h, int steps) {
    global short *from = u, *to = (global short *)words;
    for (int t = 0; t < steps; t++) {
        for (int y = 1; y < h - 1; y++)
            for (int x = 1; x < w; x++)
                to[y * w + x] = from[(y - 1) * w + x] + from[y * w + x - 1] - from[(y + 1) * w + x];
        global short *was = from;
        from = to;
        to = was;
    }
}

kernel void clipped(global const uchar *restrict in, global const short *restrict unused,
                    global int *restrict out, int w, int h, int spare) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) {
            uint hash = 0;
            for (int j = max(y - 1, 0); j <= min(y + 1, h - 1); j++)
                for (int i = max(x - 1, 0); i < min(x + 1, w); i++)
                    hash = 2 * hash + in[j * w + i];
            out[y * w + x] = hash;
        }
}

kernel void pairs(global const uchar *restrict unused, global const short *restrict at,
                  global int *restrict count, int n, int spare, int reach) {
    int total = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            total += abs(at[i] - at[j]) < reach;
    *count = total;
}

kernel void scattered(global const uchar *restrict a, global const short *restrict b,
                      global uint *restrict c, int n, int m, int spare) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            c[i + j] = 2 * c[i + j] + a[i] * b[j];
}

kernel void skipping(global const uchar *restrict a, global const short *restrict b,
                     global int *restrict c, int n, int m, int depth) {
    for (int i = 0; i < n; i++)
        for (int k = 0; k < depth; k++)
            if (a[i * depth + k] & 1)
                for (int j = 0; j < m; j++)
                    c[i * m + j] += a[i * depth + k] * b[k * m + j];
}

kernel void uneven(global const uchar *restrict a, global const short *restrict unused,
                   global int *restrict steps, int n, int spare, int most) {
    for (int i = 0; i < n; i++) {
        int k = 0;
        for (uint x = a[i]; x > 1 && k < most; k++)
            x = x & 1 ? 3 * x + 1 : x / 2;
        steps[i] = k;
    }
}
