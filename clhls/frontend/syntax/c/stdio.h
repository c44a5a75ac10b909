// Only printf exists, and it is built in.
#include <stddef.h>
#define EOF (-1)
