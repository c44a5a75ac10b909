// A summed-area table. The first row and column are given.
kernel void integral(global const uchar *image, global uint *sum, int w, int h)
{
    for (int y = 1; y < h; y++)
        for (int x = 1; x < w; x++)
            sum[y * w + x] = image[y * w + x] + sum[y * w + x - 1] + sum[(y - 1) * w + x]
                           - sum[(y - 1) * w + x - 1];
}
