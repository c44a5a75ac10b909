#include "macros.h"

kernel void through(global int *out)
{
	out[0] = TWICE(out[1]);
	out[1] = SCALE(argumnet);
}
