#include "frame.h"

typedef struct { int *data; int length; } view;
struct link { struct link *next; int value; };

void swap(int **p, int **q) { int *t = *p; *p = *q; *q = t; }
int *larger(int *p, int *q) { if (*p > *q) return p; return q; }
int first(view v) { return v.length ? v.data[0] : -1; }
void maybe(int *p, int v) { if (p) *p = v; }
int corner(int rows[][3], int n) { return rows[n][2]; }

BEGIN
    int a[4] = {x, 1, 2, 3}, b[4] = {y, 5, 6, 7}, c[4] = {8, 9, 10, 11}, single = 12;
    int *p = x & 1 ? a : b + 1, *q = c;
    p[1] += 100;
    PUT(a[1]); PUT(b[2]); PUT(p == a); PUT(p != b); PUT(p == &b[1]); PUT(!p); PUT(2[p]);
    int one = 1;
    PUT(one[p]);
    *larger(a, b) = 0;
    PUT(a[0]); PUT(b[0]);
    swap(&p, &q);
    PUT(*p); PUT(*q);

    int *r = a, *s = b, *t = c;
    for (int i = 0; i < (y & 7); i++) {
        r[i & 3] += s[1];
        int *old = r; r = s; s = t; t = old;
    }
    PUT(r[0]); PUT(s[1]); PUT(t[2]);

    int *table[3] = {a, b + 2, &single}, *late;
    PUT(*table[(uint)x % 3]);
    for (int i = 0; i < 3; i++) {
        if (i) PUT(*late);
        late = table[i];
    }
    view views[2] = {{a, x & 1}, {c + 1, 2}}, v = views[y & 1];
    PUT(first(v));
    maybe(0, 1); maybe(x & 2 ? &single : 0, 77);
    PUT(single);
    struct link third = {0, 3}, second = {&third, y & 255}, head = {x & 1 ? &second : &third, 1};
    int sum = 0;
    for (struct link *at = &head; at != 0; at = at->next)
        sum += at->value;
    PUT(sum);

    sum = 0;
    for (int *at = c + 3; at > c; at--)
        sum = 3 * sum + *at;
    PUT(sum); PUT(&c[3] - &c[x & 3]); PUT(c - (c + 2)); PUT(c + (x & 3) <= c + 1);
    int grid[2][3] = {{1, 2, 3}, {4, 5, 6}}, (*row)[3] = grid + (x & 1);
    PUT((*row)[1]); PUT(corner(grid, y & 1)); PUT(row - grid); PUT(sizeof *row);
    PUT(((uchar *)a)[y & 15]); PUT(*(char *)(void *)&b[1]); PUT(*(c + 3 - (uchar)(x & 3)));

    global uchar *bytes = (global uchar *)scratch;
    scratch[0] = x; scratch[1] = y;
    bytes[x & 7] ^= 0x55;
    PUT(((global long *)scratch)[0]); PUT((size_t)(bytes + 3) & 3); PUT(scratch == scratch_all);
    PUT(*(global int *)(((size_t)bytes + 7) & ~(size_t)3)); PUT(scratch != 0);
END
