#include <limits.h>

typedef signed char int8_t, int_least8_t;
typedef unsigned char uint8_t, uint_least8_t;
#define INT8_MIN SCHAR_MIN
#define INT8_MAX SCHAR_MAX
#define UINT8_MAX UCHAR_MAX
#define INT8_C(n) n
#define UINT8_C(n) n

typedef short int16_t, int_least16_t;
typedef unsigned short uint16_t, uint_least16_t;
#define INT16_MIN SHRT_MIN
#define INT16_MAX SHRT_MAX
#define UINT16_MAX USHRT_MAX
#define INT16_C(n) n
#define UINT16_C(n) n

typedef int int32_t, int_least32_t;
typedef unsigned int uint32_t, uint_least32_t;
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
#define INT32_C(n) n
#define UINT32_C(n) n##U

typedef long int64_t, int_least64_t;
typedef unsigned long uint64_t, uint_least64_t;
#define INT64_MIN LONG_MIN
#define INT64_MAX LONG_MAX
#define UINT64_MAX ULONG_MAX
#define INT64_C(n) n##L
#define UINT64_C(n) n##UL

// These are as wide as with glibc on a 64-bit host, so that structs are laid out alike.
typedef signed char int_fast8_t;
typedef unsigned char uint_fast8_t;
typedef long int_fast16_t, int_fast32_t, int_fast64_t, intmax_t;
typedef unsigned long uint_fast16_t, uint_fast32_t, uint_fast64_t, uintmax_t;
#define INTMAX_MIN LONG_MIN
#define INTMAX_MAX LONG_MAX
#define UINTMAX_MAX ULONG_MAX

typedef int intptr_t;
typedef unsigned uintptr_t;
#define INTPTR_MIN INT_MIN
#define INTPTR_MAX INT_MAX
#define UINTPTR_MAX UINT_MAX
#define PTRDIFF_MIN INT_MIN
#define PTRDIFF_MAX INT_MAX
#define SIZE_MAX UINT_MAX
