"""An unrolled histogram has few dependences, and keeps its order."""

import numpy as np
import pytest

from tests.harness import Call, build, check

KERNEL = """kernel void k(global const uint *restrict a, global int *restrict b, int n) {
    int t[32];
    for (int i = 0; i < 32; i++) t[i] = 0;
    for (int i = 0; i < n; i++)
        _Pragma("unroll") for (int k = 0; k < COPIES; k++) PLACE = 3 * PLACE + k;
    for (int i = 0; i < 32; i++) b[i] += t[i];
}"""
PLACES = ["t[a[i]>>k&3]", "b[a[i]>>k&3]"]


def dependences(place, copies):
    program = build(KERNEL, f"-DCOPIES={copies} -DPLACE={place} -O1")
    return len(program.compilation.plan.kernels[0].kernel.dependences)


@pytest.mark.parametrize("place", PLACES)
def test_more_copies_have_no_more_dependences(place):
    assert dependences(place, 16) == dependences(place, 8) < dependences(place, 4)


@pytest.mark.slow
@pytest.mark.parametrize("place", PLACES)
def test_the_updates_keep_their_order(place, rng):
    call = Call("k", rng.integers(0, 512, 2, np.uint32), np.ones(32, np.int32), np.int32(2))
    check(KERNEL, call, options=f"-DCOPIES=8 -DPLACE={place}")
