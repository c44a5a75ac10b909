struct point { int x, y; };
int helper(int a);
int helper(float a);
int missing(int a);
int even(int n);
int odd(int n) { return n && even(n - 1); }
int even(int n) { return !n || odd(n - 1); }

__kernel void names(__global int *out, struct point p)
{
    int count = get_global_idx(0), count;
    out[0] = p.z + cuont;
    out[1] = WIDTH;
    out[2] = helper(1, 2);
    out[3] = helper;
    out[4] = count(1);
    out[5] = missing(1);
    memcpy(out, out + 1, 4);
    goto finsh;
finish:
    return;
}

__kernel void recursive(__global int *out) { out[0] = even(4); }
