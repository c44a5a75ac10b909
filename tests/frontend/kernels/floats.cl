#include "frame.h"
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

constant float weights[] = {1 / 3.0f, -0.1, 1e-45f, 0x1.8p1f, 16777217, FLT_MAX, M_PI, 1.e+3f};

#define ROUNDED(mode) \
    PUT(convert_int_sat##mode(f)); PUT(convert_uchar_sat##mode(g)); \
    PUT(convert_long_sat##mode(d)); PUT(convert_uint_sat##mode(g));
#define EACH_FUNCTION(P, a, b) \
    P(a + b) P(a - b) P(a * b) P(a / b) P(-a) P(a * 3 + 1) P(sqrt(a)) P(fma(a, b, a)) P(fabs(a)) \
    P(copysign(a, b)) P(floor(a)) P(ceil(a)) P(trunc(a)) P(rint(a)) P(round(a)) P(fdim(a, b)) \
    P(fmin(a, b) + 0) P(fmax(a, b) + 0) P(maxmag(a, b) + 0) P(minmag(a, b) + 0) P(sign(a)) \
    P(step(a, b)) P(fmod(a, b)) P(ldexp(a, y % 40)) P(nextafter(a, b)) \
    PUT(a < b); PUT(a <= b); PUT(a > b); PUT(a >= b); PUT(a == b); PUT(a != b); PUT(!a); \
    PUT(a && b); PUT(isfinite(a)); PUT(isinf(a)); PUT(isnan(a)); PUT(isnormal(a)); \
    PUT(signbit(a) && a == a); PUT(isordered(a, b)); PUT(isunordered(a, b)); PUT(islessgreater(a, b)); \
    PUT(isequal(a, b)); PUT(isnotequal(a, b)); PUT(isgreater(a, b)); PUT(islessequal(a, b));

BEGIN
    float f = as_float(x), g = (y >> 20) / 8.0f, whole;
    double d = (double)f * y, e = g;
    EACH_FUNCTION(PUTF, f, g) EACH_FUNCTION(PUTF, g, as_float(y)) EACH_FUNCTION(PUTD, d, e)
    PUTF(modf(f, &whole)) PUTF(whole) PUTF(fract(g, &whole)) PUTF(whole)
    int exponent;
    PUTF(frexp(g, &exponent)) PUT(exponent);

    PUTF(x) PUTF((uint)x) PUTF((long)x * y) PUTF((ulong)x) PUTF((char)x) PUTF(x > y) PUTD(x) PUTF(d)
    PUT((int)g); PUT((short)g); PUT((bool)f); PUTF(g * 0.1) PUTF(g * 0.1f) PUT(sizeof(1.0));
    ROUNDED() ROUNDED(_rte) ROUNDED(_rtp) ROUNDED(_rtn)
    int n = x & 255;
    n *= 1.5f; g++; g /= 3;
    PUT(n); PUTF(g) PUTF(weights[x & 7]) PUTD(DBL_EPSILON) PUTD(DBL_MIN) PUTD(DBL_MAX) PUTD(M_LN2)
    PUTF(INFINITY) PUTF(NAN) PUTF(FLT_EPSILON) PUTF(M_SQRT2_F) PUTD(4.9e-324) PUTF(nan((uint)x))
    PUTF(min(g, 1.0f)) PUTF(max(g, -2.0f)) PUTF(clamp(g, -1.0f, 7.0f))

    float4 v = (float4)(f, g, 1, -2), w = (float4)(x & 15, y & 15, 3, -4);
    PUTF4(v * w + 1) PUT4(v < w); PUT4(isnan(v)); PUT4(signbit(v)); PUT4(!v); PUTF4(v > 0 ? v : w)
    PUTF4(fmin(v, 0.5f)) PUTF4(convert_float4((int4)(x, y, 1, 2))) PUT2((double2)(d, e) > 1.0);
    PUTF(dot(w, w.wzyx)) PUTF4(cross(w, w.yzwx)) PUTF4(mix(w, w.yxwz, 0.25f)) PUTF4(step(3.0f, w))

    global half *halves = (global half *)scratch;
    vstore_half(g, 0, halves); vstore_half_rtz(g, 1, halves); vstore_half4(w, 1, halves);
    vstorea_half3(w.zyx, 2, halves); vstore_half(1.0f, 11, halves);
    PUTF(vload_half(x & 1, halves)) PUTF4(vload_half4(1, halves + 1))
    PUTF4(vloada_half3(2, halves).xyzz)
END
