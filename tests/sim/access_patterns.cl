// Six ways to use global memory. Each takes n, and buffers of at least 16 * n words.

__kernel void add(__global const int *restrict a, __global const int *restrict b,
                  __global int *restrict out, int n) {
    for (int i = 0; i < n; i++)
        out[i] = a[i] + b[i];
}

__kernel void bytes(__global const uchar *restrict a, __global const int *restrict b,
                    __global uchar *restrict out, int n) {
    for (int i = 0; i < 4 * n; i++)
        out[i] = ~a[i];
}

__kernel void columns(__global const int *restrict a, __global const int *restrict b,
                      __global int *restrict out, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++)
        sum += a[(i & 15) * n + (i >> 4)];
    out[0] = sum;
}

__kernel void scatter(__global const int *restrict a, __global const int *restrict b,
                      __global int *restrict out, int n) {
    for (int i = 0; i < n; i++)
        out[(i * 1237) & (16 * n - 1)] = i;
}

__kernel void update(__global const int *restrict a, __global const int *restrict b,
                     __global int *restrict out, int n) {
    for (int i = 0; i < n; i++)
        atomic_add(&out[(i * 37) & (n - 1)], i);
}

// The addresses wait for the data, but are the same whatever it is.
__kernel void chase(__global const int *restrict a, __global const int *restrict b,
                    __global int *restrict out, int n) {
    int at = 0;
    for (int i = 0; i < n / 4; i++)
        at = (at + 333 + (a[at] == n + 12345)) & (16 * n - 1);
    out[0] = at;
}
