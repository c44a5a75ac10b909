// The first steps of Gaussian elimination, in place, modulo 2^32.
kernel void eliminate(global uint *a, int n, int steps)
{
    for (int k = 0; k < steps; k++)
        for (int i = k + 1; i < n; i++)
            for (int j = k + 1; j < n; j++)
                a[i * n + j] -= a[i * n + k] * a[k * n + j];
}
