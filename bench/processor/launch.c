// Runs one single work-item kernel as C. SOURCE names its file, and CALL is the call of it.

typedef unsigned char uchar;
typedef unsigned int uint;
#define __kernel __attribute__((noipa))
#define __global
#define __constant static const

#include SOURCE

__asm__(".section .text.start\n li sp, 0x8000\n j main\n .text");

// GCC calls this to clear an array.
void *memset(void *start, int value, __SIZE_TYPE__ count)
{
    for (volatile char *byte = start; count--;)
        *byte++ = value;
    return start;
}

int main(void)
{
    volatile int *stopwatch = (volatile int *)0x80000000;
    *stopwatch = 0;
    CALL;
    *stopwatch = 0;
    for (;;) {}
}
