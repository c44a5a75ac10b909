#include "frame.h"

typedef struct { char tag; int value; short span[3]; } record;
typedef struct __attribute__((packed)) { uchar tag; int value; short pair[2]; } tight;
typedef struct { char c; long l __attribute__((packed)); } __attribute__((aligned(32))) wide;
typedef struct { char c; int i __attribute__((aligned(16))); int3 v; bool b; } padded;
typedef union { uint word; uchar byte[4]; struct { ushort low, high; }; float real; } pun;
typedef union { ulong whole; struct { char a; int b; } parts; short4 lanes; } double_pun;
struct nest { record inner[2]; struct { int a, b; } pair; pun p; };
enum __attribute__((packed)) small { TINY = 200 };
typedef struct { int head; short body[100]; } large;

constant record table[] = {{1, 2, {3, 4, 5}}, [2] = {.span[1] = 7, 8, .tag = 9}, 10, 11, 12};
constant int count = sizeof table / sizeof *table;
constant char text[8] = "hi";
constant int4 lanes[2] = {(int4)(1, 2, 3, 4), {5, 6, 7, 8}};
constant char *constant words[] = {"zero", "one", text};

record make(int v) { record r = {v, v >> 3, {1, v, 3}}; return r; }
int total(record r) { r.value >>= 4; return r.tag + r.value + r.span[0] + r.span[1] + r.span[2]; }

BEGIN
    PUT(sizeof(record)); PUT(sizeof(tight)); PUT(sizeof(wide)); PUT(sizeof(padded));
    PUT(sizeof(struct nest)); PUT(sizeof(enum small)); PUT(__alignof__(wide)); PUT(count);
    PUT(__builtin_offsetof(struct nest, inner[1].span[2])); PUT(__builtin_offsetof(padded, b));

    record a = make(x), b = a;
    b.tag++;
    PUT(total(a)); PUT(total(b)); PUT(a.value); PUT(make(y).tag); PUT(make(y).span[x & 1]);
    PUT((x & 1 ? a : make(y)).value); PUT(total((record){.value = y}));
    for (int i = 0; i < (y & 3); i++) { record t = a; a = b; b = t; b.value ^= i; }
    PUT(total(a)); PUT(b.value);
    PUT(total(table[x & 3])); PUT(table[2].span[2]); PUT(text[y & 7]); PUT(lanes[x & 1].z);
    PUT(words[(uint)x % 3][y & 1]);

    pun p = {x};
    PUT(p.low); PUT(p.high);
    p.high = y;
    PUT(p.word);
    pun q = {.low = 1, .high = 2};
    q.byte[x & 3] = y;
    PUT(q.word);
    double_pun d = {.whole = (long)x * y};
    d.parts.a = 7; d.lanes.z++;
    PUT(d.whole); PUT(d.parts.b); PUT(d.lanes.y);

    struct nest n = {{make(x), 1, 2}, .p.high = 3, .pair = {y}};
    PUT(total(n.inner[0])); PUT(total(n.inner[1])); PUT(n.pair.a); PUT(n.pair.b); PUT(n.p.high);

    global tight *t = (global tight *)scratch;
    for (int i = 0; i < 3; i++) { tight made = {i, x ^ i, {y, i}}; t[i] = made; }
    t[1].pair[x & 1] += 2;
    PUT(t[y & 1].value); PUT((t + 2)->tag);
    global padded *far = (global padded *)(scratch + 16);
    far->v = (int3)(x, y, 1); far->b = y; far->v.zx += 2;
    PUT(far->b); PUT(far->v.z);
    far->v.xyz = 0; scratch[27] = 0;

    int grid[3][4] = {{1}, 2, 3, [2][1] = x, y};
    int zeros[100] = {[70] = x, 4}, again[2][2] = {{1, 2}, [0] = {3}};
    char name[] = {"abc"};
    large big = {y, {[99] = 5}}, other = big;
    const short known[] = {3, 1, 4, 1};
    const int length = 2 + 1;
#define TEN(n) n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7, n + 8, n + 9
    uchar ramp[80] = {TEN(0), TEN(10), TEN(20), TEN(30), TEN(40), TEN(50), TEN(60)};
    ramp[y & 63] = 0;
    int16 rows[2] = {(int16)(x)};
    PUT(rows[y & 1].sf);
    PUT(grid[(uint)x % 3][y & 3]); PUT(zeros[68 + (y & 3)]); PUT(again[0][x & 1]);
    PUT(name[x & 3]); PUT(other.body[96 + (x & 3)]); PUT(other.head); PUT(known[x & 3] + length);
    PUT(ramp[(uint)x % 80]); PUT(((int[]){x, y, 3, 4})[y & 3]);
    for (int i = 0; i < 2; i++) { int fresh[70] = {0}; fresh[x & 63]++; PUT(fresh[x & 63]); }
END
