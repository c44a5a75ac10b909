// The macros that every program starts with (OpenCL C 1.2, 6.10 and 6.12), besides those of
// c/limits.h, c/float.h and c/constants.h.

#define __OPENCL_VERSION__ 120
#define CL_VERSION_1_0 100
#define CL_VERSION_1_1 110
#define CL_VERSION_1_2 120
#define CL_VERSION_2_0 200
#define CL_VERSION_3_0 300
#define __ENDIAN_LITTLE__ 1
#define __STDC__ 1
#define __STDC_VERSION__ 199901L
#define __CLHLS__ 1
#define INTELFPGA_CL 191
#define ALTERA_CL 191
#define __kernel_exec(X, type) __kernel __attribute__((work_group_size_hint(X, 1, 1), vec_type_hint(type)))
#define kernel_exec(X, type) __kernel_exec(X, type)

#define cles_khr_int64 1
#define cl_khr_fp16 1
#define cl_khr_fp64 1
#define cl_khr_byte_addressable_store 1
#define cl_khr_global_int32_base_atomics 1
#define cl_khr_global_int32_extended_atomics 1
#define cl_khr_local_int32_base_atomics 1
#define cl_khr_local_int32_extended_atomics 1
#define cl_khr_int64_base_atomics 1
#define cl_khr_int64_extended_atomics 1
#define cl_intel_channels 1
#define cl_altera_channels 1
#define cl_intel_fpga_host_pipe 1
#define cl_intel_arbitrary_precision_integers 1

#define true true
#define false false
#define NULL ((void *)0)
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define CLK_CHANNEL_MEM_FENCE 4

#define MAXFLOAT 0x1.fffffep127f
#define HUGE_VALF as_float(0x7f800000)
#define HUGE_VAL as_double(0x7ff0000000000000L)
#define INFINITY as_float(0x7f800000)
#define NAN as_float(0x7fffffff)
#define FP_ILOGB0 (-2147483647 - 1)
#define FP_ILOGBNAN 2147483647

#define HALF_DIG 3
#define HALF_MANT_DIG 11
#define HALF_MAX_10_EXP 4
#define HALF_MAX_EXP 16
#define HALF_MIN_10_EXP (-4)
#define HALF_MIN_EXP (-13)
#define HALF_RADIX 2
#define HALF_MAX 0x1.ffcp15h
#define HALF_MIN 0x1p-14h
#define HALF_EPSILON 0x1p-10h

#define M_E_H ((half)M_E)
#define M_LOG2E_H ((half)M_LOG2E)
#define M_LOG10E_H ((half)M_LOG10E)
#define M_LN2_H ((half)M_LN2)
#define M_LN10_H ((half)M_LN10)
#define M_PI_H ((half)M_PI)
#define M_PI_2_H ((half)M_PI_2)
#define M_PI_4_H ((half)M_PI_4)
#define M_1_PI_H ((half)M_1_PI)
#define M_2_PI_H ((half)M_2_PI)
#define M_2_SQRTPI_H ((half)M_2_SQRTPI)
#define M_SQRT2_H ((half)M_SQRT2)
#define M_SQRT1_2_H ((half)M_SQRT1_2)

#define M_E_F 2.71828182845904523536f
#define M_LOG2E_F 1.44269504088896340736f
#define M_LOG10E_F 0.43429448190325182765f
#define M_LN2_F 0.69314718055994530942f
#define M_LN10_F 2.30258509299404568402f
#define M_PI_F 3.14159265358979323846f
#define M_PI_2_F 1.57079632679489661923f
#define M_PI_4_F 0.78539816339744830962f
#define M_1_PI_F 0.31830988618379067154f
#define M_2_PI_F 0.63661977236758134308f
#define M_2_SQRTPI_F 1.12837916709551257390f
#define M_SQRT2_F 1.41421356237309504880f
#define M_SQRT1_2_F 0.70710678118654752440f

#define __IMAGE_SUPPORT__ 1
#define CLK_NORMALIZED_COORDS_FALSE 0
#define CLK_NORMALIZED_COORDS_TRUE 1
#define CLK_ADDRESS_NONE 0
#define CLK_ADDRESS_CLAMP_TO_EDGE 2
#define CLK_ADDRESS_CLAMP 4
#define CLK_ADDRESS_REPEAT 6
#define CLK_ADDRESS_MIRRORED_REPEAT 8
#define CLK_FILTER_NEAREST 0x10
#define CLK_FILTER_LINEAR 0x20
#define CLK_R 0x10B0
#define CLK_A 0x10B1
#define CLK_RG 0x10B2
#define CLK_RA 0x10B3
#define CLK_RGB 0x10B4
#define CLK_RGBA 0x10B5
#define CLK_BGRA 0x10B6
#define CLK_ARGB 0x10B7
#define CLK_INTENSITY 0x10B8
#define CLK_LUMINANCE 0x10B9
#define CLK_SNORM_INT8 0x10D0
#define CLK_SNORM_INT16 0x10D1
#define CLK_UNORM_INT8 0x10D2
#define CLK_UNORM_INT16 0x10D3
#define CLK_UNORM_SHORT_565 0x10D4
#define CLK_UNORM_SHORT_555 0x10D5
#define CLK_UNORM_INT_101010 0x10D6
#define CLK_SIGNED_INT8 0x10D7
#define CLK_SIGNED_INT16 0x10D8
#define CLK_SIGNED_INT32 0x10D9
#define CLK_UNSIGNED_INT8 0x10DA
#define CLK_UNSIGNED_INT16 0x10DB
#define CLK_UNSIGNED_INT32 0x10DC
#define CLK_HALF_FLOAT 0x10DD
#define CLK_FLOAT 0x10DE
