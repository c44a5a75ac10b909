// Only abs, labs and llabs exist, and they are built in.
#include <stddef.h>
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
