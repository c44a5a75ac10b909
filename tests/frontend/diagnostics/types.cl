struct box { int size[2]; };
__constant int table[2] = {1, 2, 3};

__kernel void types(__global const int *in, __global float4 *v, __global half *h, int n)
{
    struct box b;
    int4 i = v[0];
    int lengths[n];
    __local int *shared = (__local int *)in;
    in[0] = 1;
    table[0] = 2;
    b.size = 0;
    b = 3;
    n + 1 = 2;
    v[0].xx = (float2)(1, 2);
    v[0].s4 = 1;
    v[1] = (float4)(1, 2, 3);
    v[2] = v[2] % 2;
    if (i > 0) n = 0;
    h[0] = h[1] * h[2];
    n = abs(1.5f) + 09;
    n = as_int(v[0]);
    n = 2f;
}
