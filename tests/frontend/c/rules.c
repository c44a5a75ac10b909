// C's own rules, and its library. The host's compiler gives the expected results.
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef unsigned uint;
typedef struct { float x, y; } float2;
typedef struct { int16_t low; int64_t high; } pair;
enum colour { RED, GREEN = 5, BLUE };

static const char *const names[] = {"zero", "one", "three"};
int weights[4] = {3, 1, 4, 1};
extern const int later;
double cbrt(double);
FILE *in;

// OpenCL C has reserved all of these names.
static int min(int local, int global) { return local < global ? local : global; }
static uint half(uint kernel) { return kernel / 2; }

static int sum(const int *values, int count)
{
    int private = 0;
    while (count--)
        private += *values++;
    return private;
}

static void trace(int n, int m, int64_t grid[n][m], int64_t *out)
{
    int rows = n;
    m = 1;
    for (int i = 0; i < rows; i++)
        *out += grid[i][i + m];
}

void test(const int32_t in[16], int64_t out[64], int n)
{
    int own[8], k = 0;
    assert(n > 0);
    memset(own, 0, sizeof own);
    memcpy(own, in + 2, n * sizeof(int));
    out[k++] = sum(own, 8) + sum(in, 16) + sum(weights, 4) + sum(n & 1 ? own : in, 2);
    memmove(own + 1, own, 5 * sizeof *own);
    memmove(own, own + 2, 9);
    memset(own + 5, n, n);
    for (int i = 0; i < 8; i++)
        out[k++] = own[i];
    memcpy(out + 60, in, 2 * n + 1);

    float real = in[0] / 7.0f;
    uint32_t bits;
    memcpy(&bits, &real, sizeof bits);
    out[k++] = bits;
    out[k++] = abs(in[1]) - 2000;
    out[k++] = labs(-5000000000L * n);
    out[k++] = sqrt(fabsf(real)) * 1e12;
    out[k++] = sqrtf(n) * 1e12;
    out[k++] = lround(real) + lrintf(2.5f) + (long)cbrt(27) + (long)fmax(n, real);
    out[k++] = !!isnan(NAN) + 2 * (INFINITY > DBL_MAX) + 4 * (FLT_EPSILON < 1e-6);
    out[k++] = min(in[3], in[4]) + half(n) + later + BLUE;
    out[k++] = strlen(names[n % 3]) + 10 * (strcmp(names[n % 3], "one") < 0);
    out[k++] = memcmp(in, in + 1, 8) > 0;
    out[k++] = __builtin_popcount(in[5]) + __builtin_clzl(n);
    bool any = in[6];
    out[k++] = any + true + sizeof(pair) + (UINT64_C(1) << 40) + INT16_MIN + LLONG_MAX / 4;
    float2 point = {1, 2}, *p = &point;
    out[k++] = (p != NULL) + p->y;

    for (int i = 0; i < 12; i++)
        out[40 + i] = in[i];
    trace(3, 4, (void *)(out + 40), &out[k++]);
}

const int later = 77;

// The kernel reaches none of this.
struct flags { unsigned a : 3; long double b; };
static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static int (*const order)(const void *, const void *) = compare;
int factorial(int n) { return n ? n * factorial(n - 1) : 1; }
int old(a, b) int a, b; { return ({ a ?: b; }); }

int main(int argc, char **argv)
{
    int *data = malloc(argc * sizeof *data), scratch[argc];
    in = fopen(argv[1], "r");
    qsort(data, argc, sizeof *scratch, order);
    __asm__ volatile("" ::: "memory");
    return 0;
}
