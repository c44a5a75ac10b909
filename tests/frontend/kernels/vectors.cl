#include "frame.h"

typedef int4 quad;
quad twice(quad v) { return v + v; }

BEGIN
    int4 v = (int4)(x >> 2, y >> 2, x & 255, -3), w = (quad)(v.wz, 7, y & 7);
    uchar4 bytes = as_uchar4(x);
    PUT4(v + w); PUT4(v / (w | 1)); PUT4(v % 5); PUT4(2 - v); PUT4(-v); PUT4(~v); PUT4(!v);
    PUT4(v >> w); PUT4(bytes << 9); PUT4(bytes + bytes); PUT4(bytes >> bytes.wzyx);
    PUT4(v < w); PUT4(bytes >= (uchar)128); PUT4(v && w); PUT4(v || 0); PUT4(v ? w : 5);
    PUT4(x & 1 ? v : w); PUT4(twice(1)); PUT4((int4)(x < y)); PUT4((int4)((1, 2)));
    PUT((int4)(1, 2, x, 4).z); PUT(sizeof(v < w)); PUT(sizeof(char3)); PUT(vec_step(int3));
    PUT(v[2]); PUT(v[y & 3]); PUT(twice(v)[x & 3]); PUT(v.wzyx[x & 3]);
    w[x & 3] = 9; w.lo++; w.s31 -= 2; w.wzyx.hi = (int2)(w.x, 1);
    PUT4(w);

    short16 many = (short16)((short8)(1, 2, 3, 4, 5, 6, 7, 8), (short4)(x), (short2)(y), 15, 16);
    many.sAf = many.s01; many.even.odd += (short)100;
    PUT4(many.lo.lo); PUT4(many.s4567); PUT4(many.hi.even); PUT4(many.hi.odd);
    int3 three = {x, y, 3};
    three.hi = (int2)(4, 5);
    PUT2(three.lo); PUT(three.hi.x); PUT2(three.even); PUT(three.odd.x); PUT(as_int4(three).z);
    PUT2(as_long2(v)); PUT(as_long(v.xy)); PUT4(as_short4(v.zw)); PUT4(as_int3(v).xyzz);

    PUT4(shuffle(v, as_uint4(w))); PUT2(shuffle2(v, w, (uint2)(x, y)));
    PUT4(shuffle(many, (ushort4)(x, y, 15, 16))); PUT4(select(v, w, v)); PUT4(bitselect(v, w, v));
    PUT(any(v.xy)); PUT(all(v.xy)); PUT(any(x)); PUT(select(1, 2, x));

    vstore4(v, 0, scratch); vstore3(three, 1, scratch + 1); vstore2(w.xy, 3, scratch + 1);
    PUT4(vload4(1, scratch + 1)); PUT4(vload3(x & 1, scratch).xyzz);
    PUT4(vload8(0, (global uchar *)scratch + (y & 15)).odd);
    global int4 *memory = (global int4 *)scratch;
    memory[3] = v; memory[3].yw = w.xy; memory[3].z++; memory[3][x & 3] ^= 1;
    PUT2(memory[3].wx);
END
