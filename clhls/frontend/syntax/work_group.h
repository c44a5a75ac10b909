// The work-group functions of OpenCL C 2.0 (6.13.15). A function's overloads are numbered.

uint __group_place(uint x, uint y, uint z)
{
    return (z * get_local_size(1) + y) * get_local_size(0) + x;
}

uint __get_local_linear_id_0(void)
{
    return __group_place(get_local_id(0), get_local_id(1), get_local_id(2));
}

uint __get_enqueued_local_size_0(uint dimension) { return get_local_size(dimension); }

uint __get_global_linear_id_0(void)
{
    uint id = 0;
    #pragma unroll
    for (int k = 2; k >= 0; k--) id = id * get_global_size(k) + get_global_id(k) - get_global_offset(k);
    return id;
}

#define SUM(a, b) ((a) + (b))
#define LESSER(a, b) ((b) < (a) ? (b) : (a))
#define GREATER(a, b) ((a) < (b) ? (b) : (a))
#define WAIT barrier(CLK_LOCAL_MEM_FENCE)
#define LAST __group_place(get_local_size(0) - 1, get_local_size(1) - 1, get_local_size(2) - 1)

#define SLOTS 256

// The first work-item goes through the others' values in order, as many as there are slots at a time.
// The result is the total of the values up to this one, before this one, and of all.
#define SCANS(k, type, name, join, identity) \
    type##3 __scan_##name##_##k(type x) \
    { \
        local type slots[SLOTS], total; \
        uint id = __get_local_linear_id_0(), count = LAST + 1; \
        type before = identity; \
        for (uint first = 0; first < count; first += SLOTS) { \
            bool is_mine = id - first < SLOTS; \
            WAIT; \
            if (is_mine) slots[id % SLOTS] = x; \
            WAIT; \
            if (id == 0) { \
                type so_far = first ? total : identity; \
                for (uint j = 0; j < min(count - first, (uint)SLOTS); j++) { \
                    type next = slots[j]; \
                    slots[j] = so_far; \
                    so_far = join(so_far, next); \
                } \
                total = so_far; \
            } \
            WAIT; \
            if (is_mine) before = slots[id % SLOTS]; \
        } \
        return (type##3)(join(before, x), before, total); \
    } \
    type __work_group_scan_inclusive_##name##_##k(type x) { return __scan_##name##_##k(x).s0; } \
    type __work_group_scan_exclusive_##name##_##k(type x) { return __scan_##name##_##k(x).s1; } \
    type __work_group_reduce_##name##_##k(type x) { return __scan_##name##_##k(x).s2; }

#define FUNCTIONS(k, type, least, most) \
    type __broadcast_##type(type x, uint from) \
    { \
        local type shared; \
        WAIT; \
        if (__get_local_linear_id_0() == from) shared = x; \
        WAIT; \
        return shared; \
    } \
    type __work_group_broadcast_##k(type x, uint i) { return __broadcast_##type(x, i); } \
    type __work_group_broadcast_1##k(type x, uint i, uint j) \
    { return __broadcast_##type(x, __group_place(i, j, 0)); } \
    type __work_group_broadcast_2##k(type x, uint i, uint j, uint l) \
    { return __broadcast_##type(x, __group_place(i, j, l)); } \
    SCANS(k, type, add, SUM, 0) \
    SCANS(k, type, min, LESSER, most) \
    SCANS(k, type, max, GREATER, least)

FUNCTIONS(0, int, INT_MIN, INT_MAX)
FUNCTIONS(1, uint, 0, UINT_MAX)
FUNCTIONS(2, long, LONG_MIN, LONG_MAX)
FUNCTIONS(3, ulong, 0, ULONG_MAX)
FUNCTIONS(4, float, -INFINITY, INFINITY)
FUNCTIONS(5, double, -INFINITY, INFINITY)
FUNCTIONS(6, half, -INFINITY, INFINITY)

int __work_group_all_0(int x) { return __work_group_reduce_min_0(x != 0); }
int __work_group_any_0(int x) { return __work_group_reduce_max_0(x != 0); }
