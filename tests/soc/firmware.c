// Launches vector_add through the generated driver, and tells the test bench how it went.

#include "vector_add.h"

#define COUNT 256
#define WORD(address) (*(volatile uint32_t *)(address))

__asm__(".section .text.start\n li sp, " STACK "\n j main\n .text");

static uint32_t pending_interrupts(void)
{
    uint32_t bits;
    __asm__ volatile("csrw 0xbc0, %1\n csrr %0, 0xfc0" : "=r"(bits) : "r"(~0u));
    return bits;
}

static uint32_t check(void)
{
    uint32_t a = RAM, b = RAM + 0x1000, sum = RAM + 0x2000;
    clhls_range range = {1, {COUNT}, {COUNT}, {0}};
    if (!vector_add_probe(BASE)) return 1;
    for (uint32_t i = 0; i <= COUNT; i++)
        WORD(a + 4 * i) = i, WORD(b + 4 * i) = i << 16, WORD(sum + 4 * i) = 7;
    WORD(ENABLE) = 1;
    vector_add_enable_interrupts(BASE, vector_add_vector_add_INTERRUPT);
    if (pending_interrupts() >> INTERRUPT & 1) return 2;
    if (vector_add_vector_add_start(BASE, &range, 1, a, b, sum) != CLHLS_OK) return 3;
    while (!(pending_interrupts() >> INTERRUPT & 1)) {}
    if (vector_add_vector_add_wait(BASE) != CLHLS_OK || !vector_add_take_interrupts(BASE)) return 4;
    for (uint32_t i = 0; i <= COUNT; i++)
        if (WORD(sum + 4 * i) != (i < COUNT ? i + (i << 16) : 7)) return 5;
    return (uint32_t)vector_add_vector_add_cycles(BASE);
}

int main(void)
{
    WORD(VERDICT) = check();
    for (;;) {}
}

void *memset(void *bytes, int value, unsigned size)
{
    while (size) ((volatile char *)bytes)[--size] = (char)value;
    return bytes;
}
