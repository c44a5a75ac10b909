// Every kernel takes (in, out, n), is free of races, and runs in groups of 8.
#ifndef LANES
#define LANES 1
#endif
#ifndef UNITS
#define UNITS 1
#endif
#ifdef ANY_SIZE
#define SHAPE __attribute__((num_compute_units(UNITS)))
#else
#define SHAPE __attribute__((reqd_work_group_size(8, 1, 1), num_simd_work_items(LANES), \
                             num_compute_units(UNITS)))
#endif
#define KERNEL(name) SHAPE __kernel void name(__global const int *in, __global int *out, int n)
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define ME ((int)get_local_id(0))
#define ID ((int)get_global_id(0))

static int rotated(__local int *ring, int value, int by)
{
    ring[ME] = value;
    SYNC;
    value = ring[(ME + by) & 7];
    SYNC;
    return value;
}

KERNEL(across_phases)
{
    __local int ring[8];
    int first = in[ID], second = rotated(ring, first, 1);
    char narrow = rotated(ring, second ^ first, 3);
    long wide = (long)first * second;
    out[ID] = rotated(ring, narrow, 2) + (first < second) + (int)(wide >> 20) + narrow;
}

KERNEL(carried_and_old_value)
{
    __local int ring[8];
    int value = in[ID], before = -1;
    for (int i = 0; i < n; i++) {
        before = value;
        value = 3 * value + in[i];
        out[ID] += rotated(ring, value, i) - before;
    }
    out[ID] ^= before + 5 * value;
}

KERNEL(swapped)
{
    __local int ring[8];
    int a = in[ID], b = ME, c = in[ID] >> 3;
    for (int i = 0; i < n; i++) {
        out[ID] += rotated(ring, a + c, 1) * b;
        int t = a;
        a = b;
        b = t;
        c = i;
    }
    out[ID] += a - 2 * b + c;
}

KERNEL(nested)
{
    __local int ring[8];
    int sum = in[ID], last = 7;
    for (int i = 0; i < n; i++) {
        int outer = sum;
        for (int j = 0; j < (i & 3); j++)
            last = sum += rotated(ring, sum ^ outer, j + 1);
        sum -= outer >> 1;
    }
    out[ID] = sum + 3 * last;
}

KERNEL(uniform_conditions)
{
    __local int ring[8];
    int value = in[ID];
    if (n > 2)
        value += rotated(ring, value, 1);
    else
        value -= rotated(ring, 2 * value, 2);
    if (get_group_id(0) & 1)
        for (int i = 0; i < n; i++) {
            value = rotated(ring, value + i, 1);
            if (i == 2)
                break;
            value ^= rotated(ring, ME, i);
        }
    out[ID] = value;
}

// Each item works the conditions out for itself, and they happen to agree.
KERNEL(uniform_only_at_run_time)
{
    __local int ring[8];
    int value = in[ID];
    int same = rotated(ring, n + (int)get_group_id(0), ME);
    if (same & 1)
        for (int i = 0; i < n; i++)
            value += rotated(ring, value, 1) + in[i];
    for (int i = 0; i < same; i++)
        value = 5 * rotated(ring, value, i) + 1;
    for (int at = ME; at < 8 * n; at += 8)
        value ^= rotated(ring, at, 3);
    out[ID] = value;
}

KERNEL(until_nothing_changes)
{
    __local int ring[8], changed;
    int value = in[ID] & 63, rounds = 0;
    bool again;
    do {
        if (ME == 0)
            changed = 0;
        int next = rotated(ring, value, 1);
        if (next > value)
            atomic_inc(&changed);
        value = max(value, next);
        SYNC;
        again = changed;
        SYNC;
        rounds++;
    } while (again);
    out[ID] = value + 100 * rounds;
}

KERNEL(private_arrays)
{
    __local int ring[8];
    int kept[5], brief[3];
    for (int i = 0; i < 5; i++)
        kept[i] = in[ID] >> i;
    for (int i = 0; i < n; i++) {
        int scratch[4];
        for (int j = 0; j < 4; j++)
            scratch[(j + ME) & 3] = j * i;
        kept[(ME + i) % 5] += rotated(ring, scratch[i & 3] + kept[i % 5], 1);
    }
    for (int i = 0; i < 3; i++)
        brief[(i + ME) % 3] = kept[(i + n) % 5];
    out[ID] = brief[n % 3] + kept[ME % 5];
}

KERNEL(divergent_loops_between)
{
    __local int ring[8];
    int value = in[ID] & 15, steps = 0, powers = 0;
    for (int size = n; size > 0; size >>= 1)
        powers++;
    for (int i = 0; i < powers; i++) {
        for (int left = value & 7; left > 0; left--)
            if (++steps % 5 == 0)
                break;
        value += rotated(ring, steps, 1);
    }
    out[ID] = value + 1000 * steps;
}

// A barrier orders global memory too, whatever its flags say.
KERNEL(through_global_memory)
{
    out[ID] = in[ID];
    for (int i = 0; i < n; i++) {
        barrier(CLK_GLOBAL_MEM_FENCE);
        int other = out[ID ^ 1], head = out[ID & ~7];
        barrier(CLK_GLOBAL_MEM_FENCE);
        out[ID] = other + head + i;
    }
}

KERNEL(lanes_diverge)
{
    int value = in[ID], sum = 0;
    if (ME == 5)
        return;
    for (int i = 0; i < (value & 3); i++)
        for (int j = 0; j < n; j++) {
            if (j == ME)
                continue;
            sum += in[j] * (i + 1);
        }
    if (value & 4)
        for (int at = ID; at < 24; at += n + 1)
            sum ^= in[at];
    while (value & 0x30) {
        value >>= 1;
        out[ID] += value;
    }
    out[ID] += sum;
}

KERNEL(atomics)
{
    __local int counts[4];
    if (ME < 4)
        counts[ME] = 0;
    SYNC;
    for (int i = 0; i < n; i++)
        atomic_add(&counts[in[ID] >> i & 3], i + 1);
    SYNC;
    atomic_add(&out[ME & 3], counts[ME & 3]);
    atomic_inc(&out[4]);
    atomic_max(&out[5], in[ID]);
}
