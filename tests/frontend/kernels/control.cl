#include "frame.h"

int classify(int v)
{
    if (v < 0) {
        if (v < -1000)
            return 1;
        v = -v;
    } else if (v == 0)
        return 2;
    switch (v & 7) {
        int hidden;
    case 1:
        hidden = 4;
        v += hidden;
    case 2: case 3:
        if (v & 8)
            break;
        return 3;
    default:
        v ^= 5;
    case -1:
        v++;
    }
    return v;
}

int search(int v, int *steps)
{
    for (int i = 0; i < 5; i++)
        for (int j = 0; j < 5; j++) {
            ++*steps;
            if (j > i)
                break;
            if ((v >> (i + j) & 3) == 0)
                continue;
            if ((v >> i * j & 7) == 5)
                return 10 * i + j;
        }
    return -1;
}

int forever(int v)
{
    for (;;) {
        v = v / 3;
        if (v > -9 && v < 9)
            return v;
    }
}

bool below(int a, int b) { return a < b; }
int later(int v);

BEGIN
    int steps = 0, n = 0, i;
    PUT(classify(x)); PUT(classify(y)); PUT(search(x, &steps)); PUT(steps); PUT(forever(x));

    for (i = 0; i < (x & 7); i++)
        if (i == (y & 7))
            break;
    PUT(i);
    for (i = 0; i < 6; i++, n++) {
        switch (x >> i & 3) {
        case 0: continue;
        case 1: i++; break;
        case 2: for (int k = 0; k < 3; k++) { if (y >> k & 1) break; n += 7; }
        }
        n *= 2;
    }
    PUT(i); PUT(n);
    i = x & 7;
    while (i--)
        n += i;
    PUT(i); PUT(n);
    do {
        if (++i & 1)
            continue;
        n ^= i;
    } while (i < (y & 7));
    PUT(i); PUT(n);
    do { if (x & 1) break; n = 0; } while (0);
    PUT(n);
    for (i = 0; below(i, x & 3); i++) n++;
    for (i = 0; later(i) < (x & 15); i++) n++;
    for (i = 0; search(i, &steps) < 0 && i < (y & 3); i++) n++;
    for (float f = 1; f * f < (x & 63); f += 1.5f) n++;
    while (0) n = 0;
    PUT(i); PUT(n); PUT(steps);

    // Jumps: out of a nest, over a declaration, and into a branch.
    n = 0;
    for (i = 0; i < 4; i++) {
        for (int j = 0; j < 4; j++) {
            n++;
            if ((x >> 2 * i & 3) == j) goto next_row;
            if ((y >> 2 * j & 7) == i) goto done;
        }
        n += 100;
    next_row:
        n += 1000;
    }
    int skipped = 5;
    n += skipped;
done:
    skipped = i;
    PUT(n); PUT(skipped);
    if (x & 2)
        goto inside;
    n = 1;
    if (y & 1) {
        n = 2;
    inside:
        n += 10;
    } else
        n += 20;
    PUT(n);
    switch (x & 3) {
    case 0:
        if (y & 1) {
    case 1:
            n = 50;
        } else {
    case 2:
            n += 60;
        }
        n++;
    }
    PUT(n);
    switch ((char)x) { case 255: n = 1; break; case -1: n = 2; }
    switch ((long)x << 32) { case 1L << 32: n += 3; }
    PUT(n);
    {
        int n = 9;
        PUT(n);
    }
    if (x > y)
        return;
    PUT(n);
END

int later(int v) { return 3 * v; }
