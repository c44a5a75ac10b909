#include "frame.h"

enum colour { RED, GREEN = 5, BLUE };
enum level { LOW = -2, HIGH = LOW + 4 };

#define EACH_OPERATOR(T) { \
    T a = x, b = y | 1; \
    PUT(a + 0u + b); PUT(a & b); PUT(a | b); PUT(a ^ b); PUT(~a); PUT(!a); \
    PUT((a >> 1) / b); PUT((a >> 1) % b); PUT(a >> b); PUT(a << b); \
    PUT(a < b); PUT(a <= b); PUT(a > b); PUT(a >= b); PUT(a == b); PUT(a != b); PUT(a < 0u); \
    PUT(a >>= 3); PUT(a += 100); PUT(a++); PUT(--a); PUT(a /= b); PUT(a %= 7); PUT(a <<= 35); \
    PUT(a ^= y); PUT(sizeof(a + a)); PUT(x & 1 ? a : -1); \
}

BEGIN
    EACH_OPERATOR(char) EACH_OPERATOR(uchar) EACH_OPERATOR(short) EACH_OPERATOR(unsigned short)
    EACH_OPERATOR(int) EACH_OPERATOR(unsigned) EACH_OPERATOR(long int) EACH_OPERATOR(ulong)

    bool flag = x & 256;
    PUT(flag); PUT(flag + flag); PUT(-flag); PUT(~flag); PUT(flag += 2); PUT(flag &= 2);
    PUT((bool)(char)x); PUT((bool)((long)x << 32)); PUT((char)(x < y) == 1);

    PUT(2147483647); PUT(-2147483648); PUT(-0x80000000); PUT(-037777777777); PUT(-1u); PUT(-1ul);
    PUT(0b101); PUT('a'); PUT('\377'); PUT('\x41'); PUT('\n'); PUT('ab'); PUT("abc\0d"[x & 3]);
    PUT(sizeof "ab" "cd"); PUT(INT_MIN); PUT(LONG_MIN); PUT(UINT_MAX); PUT(CHAR_MIN);

    enum colour c = x & 1 ? BLUE : RED;
    enum level l = LOW;
    PUT(c - 6 < 0); PUT(BLUE - 7 < 0); PUT(l < 0); PUT(HIGH); PUT(sizeof c);

    int calls = 0;
    PUT(x > 0 && calls++); PUT(calls); PUT(y > 0 || (calls += 10)); PUT(calls);
    PUT(x & 1 ? calls++ : calls--); PUT(calls); PUT((calls = 3, calls + 1)); PUT(0 && calls++);
    PUT(1 + 2 * 3 - 8 / 2 / 2 << 1 | 1 ^ 3 & 6); PUT(100 - 10 - 1); PUT(1 ? 2 : 0 ? 3 : 4);
    int p, q, r;
    p = q = r = (char)x;
    PUT(p + q + r);
    __typeof__(c + 1L) wide = x;
    PUT(sizeof wide);
END
