kernel void blur(global const uchar *in, global uchar *out, int side)
{
    int x = get_global_id(0), y = get_global_id(1), sum = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            sum += in[clamp(y + dy, 0, side - 1) * side + clamp(x + dx, 0, side - 1)];
    out[y * side + x] = sum / 9;
}
