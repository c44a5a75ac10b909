// The functions are built in.
#include <constants.h>
typedef float float_t;
typedef double double_t;
#define INFINITY (1.0f / 0.0f)
#define NAN (0.0f / 0.0f)
#define HUGE_VALF INFINITY
#define HUGE_VAL ((double)INFINITY)
