#include "frame.h"

#define TO(T, a) PUT(convert_##T(a)); PUT(convert_##T##_sat(a));
#define EACH_FUNCTION(T) { \
    T a = (long)x << (sizeof(T) == 8 ? 32 : 0) | (sizeof(T) == 8 ? (uint)y : 0), \
      b = sizeof(T) == 8 ? y * 0x1234567L : y, c = x ^ y >> 3; \
    PUT(abs(a)); PUT(abs_diff(a, b)); PUT(add_sat(a, b)); PUT(sub_sat(a, b)); PUT(hadd(a, b)); \
    PUT(rhadd(a, b)); PUT(min(a, b)); PUT(max(a, b)); PUT(clamp(c, min(a, b), max(a, b))); \
    PUT(clz(a)); PUT(popcount(a)); PUT(mul_hi(a, b)); PUT(mad_hi(a, b, c)); \
    PUT(mad_sat(a, b, c)); PUT(rotate(a, b)); PUT(bitselect(a, b, c)); PUT(select(a, b, c)); \
    TO(char, a) TO(uchar, a) TO(short, a) TO(ushort, a) TO(int, a) TO(uint, a) TO(long, a) \
    TO(ulong, a) \
}

BEGIN
    EACH_FUNCTION(char) EACH_FUNCTION(uchar) EACH_FUNCTION(short) EACH_FUNCTION(ushort)
    EACH_FUNCTION(int) EACH_FUNCTION(uint) EACH_FUNCTION(long) EACH_FUNCTION(ulong)
    PUT(mul24(x >> 8, y >> 24)); PUT(mad24((uint)x >> 8, (uint)y >> 24, 3u));
    PUT(upsample((char)x, (uchar)y)); PUT(upsample((ushort)x, (ushort)y)); PUT(upsample(x, (uint)y));
    int4 v = (int4)(x, y, 0, -1);
    PUT4(min(v, 3)); PUT4(clamp(v, -9, 9)); PUT4(abs(v)); PUT4(convert_uchar4_sat(v));
END
