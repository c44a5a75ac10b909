"""Between a divider that makes a bit in a cycle and a full pipeline lies a chain of short loops."""

import numpy as np
import pytest

from tests.harness import Call, build, check

FLOATS = """kernel void k(global float *restrict a, global const float *restrict b, int n) {
    for (int i = 0; i < n; i++) a[i] = sqrt(b[i]) / a[i];
}"""
INTEGERS = """kernel void k(global int *restrict a, global const int *restrict b, int n) {
    for (int i = 0; i < n; i++) a[i] = a[i] / b[i] ^ a[i] % b[i] ^ b[i] / (a[i] >> 20 | 1);
}"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "kind", "luts", "ii"), [(FLOATS, "f4", 2800, 8), (INTEGERS, "i4", 2000, 16)]
)
def test_several_operations_are_under_way(rng, source, kind, luts, ii):
    options = f"--limit luts={luts}"
    (kernel,) = build(source, options).compilation.plan.kernels
    a, b = rng.integers(1, 1 << 30, (2, 12), np.int32)
    b >>= rng.integers(0, 28 * (kind == "i4") + 1, 12)
    call = Call("k", a.view(kind), (b | 1).view(kind), np.int32(12))
    check(source, call, options=options, levels=["stalling"])
    assert all(len(each.circuit.steps) > 1 for each in kernel.operators)
    assert [each.ii for each in kernel.body.all_loops()] == [ii]
