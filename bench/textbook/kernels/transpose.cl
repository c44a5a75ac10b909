kernel void transpose(global const int *in, global int *out, int side)
{
    int x = get_global_id(0), y = get_global_id(1);
    out[x * side + y] = in[y * side + x];
}
