int value(int n) { return; }

__kernel void jumps(__global int *out, int n)
{
again:
    if (n--)
        goto again;
    goto inside;
    while (n) {
    inside:
        n--;
    }
    switch (n) {
    case 1: case 2 - 1: continue;
    case n: default: default:
        do { case 4: n++; } while (n < 9);
    }
    break;
    return n;
}
