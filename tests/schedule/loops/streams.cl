// Single loops. Each kernel takes (in, out, n).
#define ARGUMENTS __global const int *restrict in, __global int *restrict out, int n

__kernel void running_total(ARGUMENTS)
{
    int total = 0;
    for (int i = 0; i < n; i++)
        out[i] = total += in[i];
}

__kernel void backwards(ARGUMENTS)
{
    for (int i = n - 1; i >= 0; i--)
        out[i] = in[n - 1 - i] + in[i + 1];
}

__kernel void until_marker(ARGUMENTS)
{
    int i = 0;
    for (; in[i] + i < 2000 + n && i != n; i++)
        out[i + 1] = in[i];
    out[0] = i;
}

__kernel void slow_product(ARGUMENTS)
{
    int product = 1;
    for (int i = 0; i < n; i++)
        out[i] = product = product * (product + in[i]) + 1;
}

__kernel void slow_product_in_turns(ARGUMENTS)
{
    int products[4] = {1, 2, 3, 4};
    for (int i = 0; i < n; i++) {
        int next = products[0] * (products[0] + in[i]) + 1;
        #pragma unroll
        for (int k = 0; k < 3; k++)
            products[k] = products[k + 1];
        out[i] = products[3] = next;
    }
    out[n] = products[0] ^ products[2];
}

__kernel void count_bins(ARGUMENTS)
{
    int bins[128] = {0};
    for (int i = 0; i < n; i++)
        out[i] = bins[in[i] & 3]++;
}

__kernel void scale_bins(ARGUMENTS)
{
    int bins[128] = {0};
    for (int i = 0; i < n; i++) {
        int bin = (in[i] & 1) + 2 * i & 127;
        out[i] = bins[bin] = bins[bin] * in[i] + 1;
    }
}

__kernel void scale_few_bins(ARGUMENTS)
{
    int bins[128] = {0};
    for (int i = 0; i < n; i++)
        out[i] = bins[in[i] & 3] = bins[in[i] & 3] * in[i] + 1;
}

__kernel void two_stores(ARGUMENTS)
{
    int marks[128] = {0};
    for (int i = 0; i < n; i++) {
        marks[in[i] & 127] = i;
        marks[in[i] >> 3 & 127] = -i;
    }
    out[0] = marks[in[0] & 127] + marks[3];
}

__kernel void either_store(ARGUMENTS)
{
    int low = 0, high = n;
    for (int i = 0; i < n; i++) {
        if (in[i] < 0)
            out[low++] = in[i];
        else
            out[--high] = in[i];
    }
}

__kernel void neighbour(ARGUMENTS)
{
    for (int i = 2; i < n + 2; i++)
        out[i] = out[i - 1] - out[i - 2] + in[i];
}

__kernel void far_neighbour(ARGUMENTS)
{
    for (int i = 0; i < n; i++)
        out[i + 200] = out[i] + in[i];
}

__kernel void near_neighbour(ARGUMENTS)
{
    for (int i = 0; i < n; i++)
        out[i + 9] = out[i] + in[i];
}

__kernel void chase(ARGUMENTS)
{
    int at = 0;
    for (int i = 0; i < n; i++)
        out[i] = at = in[at] & 63;
}

__kernel void slowed(ARGUMENTS)
{
    #pragma ii 3
    for (int i = 0; i < n; i++)
        out[i] = in[i] + 1;
}
