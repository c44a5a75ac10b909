// A 3 x 3 colour matrix, applied to packed RGB pixels.
kernel void colours(global const uchar *in, global const short *matrix, global uchar *out, int n)
{
    for (int p = 0; p < n; p++)
        for (int row = 0; row < 3; row++) {
            int sum = 0;
            for (int col = 0; col < 3; col++)
                sum += matrix[3 * row + col] * in[3 * p + col];
            out[3 * p + row] = clamp(sum >> 8, 0, 255);
        }
}
