/* It needs C99 or C++ on a little-endian processor, and no library.
 *
 * `base` is where the design's registers are mapped. To reach them in another way, or to add the
 * barriers that your processor needs, define CLHLS_READ and CLHLS_WRITE before including this.
 * The design reads and writes memory past the processor's caches: flush a buffer before a launch,
 * and invalidate it afterwards. */

#ifndef CLHLS_DRIVER_OF_${name}
#define CLHLS_DRIVER_OF_${name}

#include <stdint.h>

#ifndef CLHLS_DRIVER
#define CLHLS_DRIVER

#define CLHLS_NULL 1u /* in place of the address of a buffer */

#ifndef CLHLS_READ
#define CLHLS_READ(base, offset) (*(volatile uint32_t *)((base) + (offset)))
#define CLHLS_WRITE(base, offset, word) (*(volatile uint32_t *)((base) + (offset)) = (word))
#endif

enum {
    CLHLS_OK,
    CLHLS_BUSY,        /* the kernel is still running */
    CLHLS_BAD_ADDRESS, /* a buffer is not aligned, or is out of the design's reach */
    CLHLS_BAD_RANGE,   /* the sizes do not divide, or break the kernel's attributes */
    CLHLS_BUS_ERROR    /* the memory answered a read or a write with an error */
};

/* As for clEnqueueNDRangeKernel. Only the first `work_dim` of each array are used. */
typedef struct {
    uint32_t work_dim, global_size[3], local_size[3], global_offset[3];
} clhls_range;

typedef struct {
    uint32_t least_local[3], most_local[3], most_items, most_dimensions, has_offset;
} clhls_limits;

static inline int clhls_allows(const clhls_limits *limits, const clhls_range *range)
{
    uint64_t items = 1, group_items = 1;
    if (range->work_dim < 1 || range->work_dim > 3) return 0;
    for (uint32_t k = 0; k < 3; k++) {
        int used = k < range->work_dim;
        uint32_t whole = used ? range->global_size[k] : 1, part = used ? range->local_size[k] : 1;
        uint32_t offset = used ? range->global_offset[k] : 0;
        if (part < limits->least_local[k] || part > limits->most_local[k]) return 0;
        if (!whole || whole % part || (whole > 1 && k >= limits->most_dimensions)) return 0;
        if (offset && (!limits->has_offset || whole - 1 > UINT32_MAX - offset)) return 0;
        if ((items *= whole) > UINT32_MAX) return 0;
        group_items *= part;
    }
    return group_items <= limits->most_items;
}

static inline void clhls_write_range(uintptr_t base, uint32_t block, const clhls_range *range)
{
    uint32_t group_items = 1, total_groups = 1;
    for (uint32_t k = 0; k < 3; k++) {
        int used = k < range->work_dim;
        uint32_t whole = used ? range->global_size[k] : 1, part = used ? range->local_size[k] : 1;
        CLHLS_WRITE(base, block + ${global_size} + 4 * k, whole);
        CLHLS_WRITE(base, block + ${global_offset} + 4 * k, used ? range->global_offset[k] : 0);
        CLHLS_WRITE(base, block + ${local_size} + 4 * k, part);
        CLHLS_WRITE(base, block + ${num_groups} + 4 * k, whole / part);
        group_items *= part;
        total_groups *= whole / part;
    }
    CLHLS_WRITE(base, block + ${work_dim}, range->work_dim);
    CLHLS_WRITE(base, block + ${group_items}, group_items);
    CLHLS_WRITE(base, block + ${total_groups}, total_groups);
}

static inline void clhls_write_bytes(uintptr_t base, uint32_t at, const void *data, uint32_t size)
{
    for (uint32_t first = 0; first < size; first += 4) {
        uint32_t word = 0;
        for (uint32_t k = first; k < size && k < first + 4; k++)
            word |= (uint32_t)((const unsigned char *)data)[k] << 8 * (k - first);
        CLHLS_WRITE(base, at + first, word);
    }
}

static inline int clhls_wait(uintptr_t base, uint32_t block)
{
    while (CLHLS_READ(base, block) & 1) {}
    uint32_t errors = CLHLS_READ(base, ${bus_errors});
    if (errors) CLHLS_WRITE(base, ${bus_errors}, errors);
    return errors ? CLHLS_BUS_ERROR : CLHLS_OK;
}

static inline uint64_t clhls_cycles(uintptr_t base, uint32_t at)
{
    return CLHLS_READ(base, at) | (uint64_t)CLHLS_READ(base, at + 4) << 32;
}

#endif

/* Whether the design at `base` is the one that this driver was written for. */
static inline int ${name}_probe(uintptr_t base)
{
    return CLHLS_READ(base, ${id}) == ${design_id}u;
}

/* Lets the kernels whose _INTERRUPT bits are given raise `irq` when they are done. */
static inline void ${name}_enable_interrupts(uintptr_t base, uint32_t kernels)
{
    CLHLS_WRITE(base, ${interrupt_enable}, kernels);
}

/* Gives the bits of the kernels that have finished since the last call, and clears them. */
static inline uint32_t ${name}_take_interrupts(uintptr_t base)
{
    uint32_t kernels = CLHLS_READ(base, ${interrupt_status});
    CLHLS_WRITE(base, ${interrupt_status}, kernels);
    return kernels;
}

/* Each kernel has _start, _busy, _wait and _cycles. With `distinct`, the caller of _start promises
 * that no buffer which the kernel writes overlaps another, and the kernel may run faster. */

${kernels}#endif
