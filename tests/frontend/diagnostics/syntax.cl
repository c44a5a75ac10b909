typedef struct { int a; } pair;

__kernel void several(__global int *out, int n)
{
    int total = 1
    flaot scale = 2;
    out[0] = (total + ;
    for (int i = 0; i < n i++) {
        out[i] = scale;
    }
    if (n > 2 { out[1] = 1; } else out[1] = 2;
    out[2] = total @ 3;
    out[3] = “n”;
    out[4] = 'a;
    out[5] = totl;
    out[6] = totl + 1;
}

__kernel void second(__global unit *out) { out[0] = 1; }
__kernel void picture(__read_only image3d_t in) {}
__kernel void unfinished(__global int *out)
{
    out[0] = 1;
