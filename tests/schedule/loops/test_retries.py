"""Loops round a compare-and-swap: those that only retry interleave, and those that lock do not."""

import numpy as np
import pytest

from tests.harness import Call, build, check

KERNEL = "kernel void k(volatile global int *a, int mask) {{ int g = get_global_id(0) & mask; {} }}"
RETRIES = {
    "keeps what it saw": """int old, seen = a[g];
        do { old = seen; seen = atomic_cmpxchg(a + g, old, 3 * old + 1); } while (seen != old);""",
    "reads again": """int old;
        do old = a[g]; while (atomic_cmpxchg(a + g, old, 3 * old + 1) != old);""",
}
LOCKS = {
    "constant": "while (atomic_cmpxchg(a + g, 0, 1) != 0);",
    "one bit": "int old; do old = a[g] & ~1; while (atomic_cmpxchg(a + g, old, old | 1) != old);",
}


def interleaving(body):
    (kernel,) = build(KERNEL.format(body)).compilation.plan.kernels
    return kernel.body.all_loops()[-1].interleaving


@pytest.mark.parametrize("name", LOCKS)
def test_work_items_take_a_lock_one_at_a_time(name):
    assert interleaving(LOCKS[name]) == 1


@pytest.mark.parametrize("name", RETRIES)
def test_work_items_retry_together(name):
    assert interleaving(RETRIES[name]) > 32


@pytest.mark.slow
@pytest.mark.parametrize("name", RETRIES)
@pytest.mark.parametrize(("mask", "items", "most_cycles"), [(127, 128, 900), (1, 8, 1500)])
def test_no_update_is_lost(name, mask, items, most_cycles):
    call = Call("k", np.arange(128, dtype=np.int32), np.int32(mask), global_size=items)
    assert check(KERNEL.format(RETRIES[name]), call)["calm"].cycles < most_cycles
