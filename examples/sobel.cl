// Edge detection, one pixel a cycle. The last two rows are one array that shifts by a pixel in
// each iteration; the compiler keeps its nine taps in registers and the rest in block RAM.
#ifndef COLUMNS
#define COLUMNS 1920
#endif
#define LINE (2 * COLUMNS + 3)

__kernel void sobel(__global const uchar *restrict image, __global uchar *restrict edges,
                    int pixels)
{
    const char weights[3][3] = {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};
    uchar line[LINE] = {0};

    // The window's centre lags a row and a pixel behind the input.
    for (int centre = -COLUMNS - 1; centre < pixels; centre++) {
        #pragma unroll
        for (int k = LINE - 1; k > 0; k--)
            line[k] = line[k - 1];
        int newest = centre + COLUMNS + 1;
        line[0] = newest < pixels ? image[newest] : 0;

        int across = 0, down = 0;
        #pragma unroll
        for (int y = 0; y < 3; y++) {
            #pragma unroll
            for (int x = 0; x < 3; x++) {
                across += weights[y][x] * line[y * COLUMNS + x];
                down += weights[x][y] * line[y * COLUMNS + x];
            }
        }
        if (centre >= 0)
            edges[centre] = min(abs(across) + abs(down), 255u);
    }
}
