// Bresenham's line, in the first octant.
kernel void line(global int *heights, int dx, int dy)
{
    int y = 0, error = 0;
    for (int x = 0; x < dx; x++) {
        heights[x] = y;
        error += dy;
        if (2 * error >= dx) {
            y++;
            error -= dx;
        }
    }
}
