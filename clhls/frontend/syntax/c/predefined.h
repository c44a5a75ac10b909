// The macros that every C program starts with.
#define __STDC__ 1
#define __STDC_VERSION__ 199901L
#define __STDC_HOSTED__ 0
#define __CLHLS__ 1
#define __SYNTHESIS__ 1
#define __ORDER_LITTLE_ENDIAN__ 1234
#define __ORDER_BIG_ENDIAN__ 4321
#define __BYTE_ORDER__ __ORDER_LITTLE_ENDIAN__
#define __SIZEOF_INT128__ 16
#define __int128_t __int128
#define __uint128_t unsigned __int128
#define __extension__
#define __builtin_expect(value, likely) (value)
