// Two-dimensional images (OpenCL C 1.2, 6.12.14), as buffers that start with their own description.
// clhls/runtime/images.py writes that. A function's overloads are numbered.

typedef global uchar *image2d_t;
typedef uint sampler_t;

#define FIELD(image, k) (((global const int *)(image))[k])
#define CHANNEL_SHIFT(image) (FIELD(image, 4) & 3)  // the logarithm of a channel's bytes
#define COUNT_SHIFT(image) (FIELD(image, 5) & 3)    // and of a pixel's channels
#define SCALE(image) as_float(FIELD(image, 6))      // what 1.0 is stored as, or 0 for a float
#define STEP(image) as_float(FIELD(image, 7))       // the reciprocal of that
#define PIXELS 32
#define ADDRESSING(sampler) ((sampler) & 14)

int __get_image_width_0(image2d_t image) { return FIELD(image, 0); }
int __get_image_height_0(image2d_t image) { return FIELD(image, 1); }
int __get_image_channel_order_0(image2d_t image) { return FIELD(image, 2); }
int __get_image_channel_data_type_0(image2d_t image) { return FIELD(image, 3); }
int2 __get_image_dim_0(image2d_t image) { return (int2)(FIELD(image, 0), FIELD(image, 1)); }

bool __image_has(image2d_t image, int2 at)
{
    return (uint)at.x < (uint)FIELD(image, 0) && (uint)at.y < (uint)FIELD(image, 1);
}

uint __image_offset(image2d_t image, int2 at)
{
    return ((uint)at.y * FIELD(image, 0) + at.x) << (CHANNEL_SHIFT(image) + COUNT_SHIFT(image));
}

// The channels, extended with zeros or their signs. Outside the image they are 0. No pixel crosses
// a multiple of 16 bytes.
int4 __image_channels(image2d_t image, int2 at, bool is_signed)
{
    uint offset = __image_offset(image, at);
    uint4 all = 0;
    if (__image_has(image, at)) all = *(global const uint4 *)(image + PIXELS + (offset & ~15u));
    if (offset & 8) all.lo = all.hi;
    if (offset & 4) all.x = all.y;
    all.x >>= 8 * (offset & 3);
    int4 bytes = is_signed ? convert_int4(as_char4(all.x)) : convert_int4(as_uchar4(all.x));
    int4 shorts = is_signed ? convert_int4(as_short4(all.lo)) : convert_int4(as_ushort4(all.lo));
    int4 found = CHANNEL_SHIFT(image) == 0 ? bytes : CHANNEL_SHIFT(image) == 1 ? shorts : as_int4(all);
    if (COUNT_SHIFT(image) < 2) found.hi = 0;
    if (COUNT_SHIFT(image) < 1) found.y = 0;
    return FIELD(image, 2) == CLK_BGRA ? found.zyxw : found;
}

int4 __image_integers(image2d_t image, int2 at, bool is_signed)
{
    int4 found = __image_channels(image, at, is_signed);
    if (COUNT_SHIFT(image) < 2) found.w = 1;
    return found;
}

float4 __image_floats(image2d_t image, int2 at)
{
    int4 found = __image_channels(image, at, FIELD(image, 3) <= CLK_SNORM_INT16);
    float4 colour = as_float4(found);
    if (FIELD(image, 3) == CLK_HALF_FLOAT) colour = convert_float4(as_half4(convert_ushort4(found)));
    if (FIELD(image, 6)) colour = fmax(convert_float4(found) * STEP(image), -1.0f);
    if (COUNT_SHIFT(image) < 2) colour.w = 1;
    return colour;
}

// A coordinate in pixels, once the sampler has repeated or mirrored it.
float2 __image_position(image2d_t image, sampler_t sampler, float2 at)
{
    if (ADDRESSING(sampler) == CLK_ADDRESS_REPEAT) at -= floor(at);
    if (ADDRESSING(sampler) == CLK_ADDRESS_MIRRORED_REPEAT) at = fabs(at - 2 * rint(0.5f * at));
    return sampler & CLK_NORMALIZED_COORDS_TRUE ? at * convert_float2(__get_image_dim_0(image)) : at;
}

int2 __image_addressed(image2d_t image, sampler_t sampler, int2 at)
{
    int2 size = __get_image_dim_0(image);
    if (ADDRESSING(sampler) == CLK_ADDRESS_REPEAT) return at < 0 ? at + size : at >= size ? at - size : at;
    if (ADDRESSING(sampler) == CLK_ADDRESS_NONE || ADDRESSING(sampler) == CLK_ADDRESS_CLAMP) return at;
    return clamp(at, (int2)0, size - 1);
}

int2 __image_nearest(image2d_t image, sampler_t sampler, float2 at)
{
    at = __image_position(image, sampler, at);
    return __image_addressed(image, sampler, convert_int2_sat_rtn(at));
}

float4 __read_imagef_0(image2d_t image, sampler_t sampler, float2 at)
{
    if (!(sampler & CLK_FILTER_LINEAR)) return __image_floats(image, __image_nearest(image, sampler, at));
    at = __image_position(image, sampler, at) - 0.5f;
    float2 far = at - floor(at), near = 1 - far;
    int2 corner = convert_int2_sat_rtn(at);
    int2 low = __image_addressed(image, sampler, corner);
    int2 high = __image_addressed(image, sampler, add_sat(corner, (int2)1));
    return near.x * near.y * __image_floats(image, low)
        + far.x * near.y * __image_floats(image, (int2)(high.x, low.y))
        + near.x * far.y * __image_floats(image, (int2)(low.x, high.y))
        + far.x * far.y * __image_floats(image, high);
}

float4 __read_imagef_1(image2d_t image, sampler_t sampler, int2 at)
{
    return __image_floats(image, __image_addressed(image, sampler, at));
}

float4 __read_imagef_2(image2d_t image, int2 at) { return __image_floats(image, at); }

#define READ(name, type, is_signed) \
    type __##name##_0(image2d_t image, sampler_t sampler, float2 at) \
    { return as_##type(__image_integers(image, __image_nearest(image, sampler, at), is_signed)); } \
    type __##name##_1(image2d_t image, sampler_t sampler, int2 at) \
    { return as_##type(__image_integers(image, __image_addressed(image, sampler, at), is_signed)); } \
    type __##name##_2(image2d_t image, int2 at) \
    { return as_##type(__image_integers(image, at, is_signed)); }

READ(read_imagei, int4, true)
READ(read_imageui, uint4, false)

// Keeps the low bits of each channel. A pixel outside the image is dropped.
void __image_store(image2d_t image, int2 at, uint4 channels)
{
    if (FIELD(image, 2) == CLK_BGRA) channels = channels.zyxw;
    if (CHANNEL_SHIFT(image) == 0) channels.x = as_uint(convert_uchar4(channels));
    if (CHANNEL_SHIFT(image) == 1) channels.lo = as_uint2(convert_ushort4(channels));
    global uchar *pixel = image + PIXELS + __image_offset(image, at);
    switch (__image_has(image, at) ? CHANNEL_SHIFT(image) + COUNT_SHIFT(image) : -1) {
    case 0: *pixel = channels.x; break;
    case 1: *(global ushort *)pixel = channels.x; break;
    case 2: *(global uint *)pixel = channels.x; break;
    case 3: *(global uint2 *)pixel = channels.lo; break;
    case 4: *(global uint4 *)pixel = channels; break;
    }
}

void __write_imagef_0(image2d_t image, int2 at, float4 colour)
{
    uint4 channels = as_uint4(colour);
    if (FIELD(image, 3) == CLK_HALF_FLOAT) channels = convert_uint4(as_ushort4(convert_half4(colour)));
    if (FIELD(image, 6)) {
        int most = (1 << (8 << CHANNEL_SHIFT(image))) - 1, least = 0;
        if (FIELD(image, 3) <= CLK_SNORM_INT16) most >>= 1, least = ~most;
        channels = as_uint4(clamp(convert_int4_sat_rte(colour * SCALE(image)), least, most));
    }
    __image_store(image, at, channels);
}

void __write_imagei_0(image2d_t image, int2 at, int4 colour)
{
    int most = UINT_MAX >> (33 - (8 << CHANNEL_SHIFT(image)));
    __image_store(image, at, as_uint4(clamp(colour, ~most, most)));
}

void __write_imageui_0(image2d_t image, int2 at, uint4 colour)
{
    __image_store(image, at, min(colour, UINT_MAX >> (32 - (8 << CHANNEL_SHIFT(image)))));
}
