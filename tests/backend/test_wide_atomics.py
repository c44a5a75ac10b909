"""64-bit atomics, from the source to the bus."""

import numpy as np
import pytest

from tests.harness import Call, check

SOURCE = """kernel void k(global const long *in, global long *totals, global int *counts) {
    local ulong most;
    size_t i = get_global_id(0);
    if (get_local_id(0) == 0) most = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atom_max(&most, (ulong)in[i]);
    atom_add(&totals[i & 1], in[i]);
    atom_min(&totals[2], in[i]);
    atomic_inc(&counts[2 * (i & 3)]);
    if (i < 4) counts[2 * i + 1] = 7;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) atom_cmpxchg(&totals[3 + get_group_id(0)], 1L << 40, (long)most);
}"""


@pytest.mark.slow
@pytest.mark.parametrize("bus_width", [32, 256])
def test_wide_and_narrow_atomics_beside_plain_stores(rng, bus_width):
    given, totals = rng.integers(-(2**58), 2**58, 16), np.array([0, -1, 0, 1 << 40, 0])
    call = Call("k", given, totals, np.zeros(8, np.int32), global_size=16, local_size=8)
    check(SOURCE, call, options=f"--bus-width {bus_width}")
