// Each test kernel runs once for each pair of inputs, and PUTs every value that it computes.
#define SLOTS 1024
#define BEGIN \
    kernel void test(global const int *xs, global const int *ys, global long *out, \
                     global int *scratch_all) \
    { \
        const int x = xs[get_global_id(0)], y = ys[get_global_id(0)]; \
        global long *o = out + SLOTS * get_global_id(0); \
        global int *scratch = scratch_all + 64 * get_global_id(0);
#define END }
#define PUT(value) (*o++ = (long)(value))
#define PUT2(v) (PUT((v).x), PUT((v).y))
#define PUT4(v) (PUT2((v).lo), PUT2((v).hi))
// Every NaN counts as one value.
#define PUTF(value) { float f_ = (value); PUT(isnan(f_) ? -1 : as_int(f_)); }
#define PUTD(value) { double d_ = (value); PUT(isnan(d_) ? -1 : as_long(d_)); }
#define PUTF4(value) { float4 v_ = (value); PUTF(v_.x) PUTF(v_.y) PUTF(v_.z) PUTF(v_.w) }
