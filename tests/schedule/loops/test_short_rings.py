"""A ring gains only if the loop round it has enough iterations to fill it."""

import pytest

from tests.harness import build

SOURCE = """
kernel void k(global const float *restrict x, global float *restrict y, int n) {
    #pragma unroll 1
    for (int i = 0; i < %d; i++) {
        float s = 0;
        for (int j = 0; j < n; j++)
            s += 1 / (float)(i + j);
        y[i] = s;
    }
}"""


@pytest.mark.parametrize(("rows", "controller"), [(2, "stream"), (64, "ring")])
def test_a_deep_pipeline_is_a_ring_only_for_many_rows(rows, controller):
    (kernel,) = build(SOURCE % rows).compilation.plan.kernels
    assert kernel.body.all_loops()[-1].controller == controller
