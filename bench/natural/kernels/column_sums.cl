// Running sums down each column, in place.
kernel void column_sums(global int *a, int w, int h)
{
    for (int x = 0; x < w; x++)
        for (int y = 1; y < h; y++)
            a[y * w + x] += a[(y - 1) * w + x];
}
