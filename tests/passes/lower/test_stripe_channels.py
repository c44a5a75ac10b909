"""Calls on a channel under `#pragma unroll N` take one cycle together, whatever the trip counts."""

import numpy as np
import pytest

from tests.harness import build, open_level

SOURCE = """
channel int c __attribute__((depth(16)));
kernel void put(global const int *restrict x, int first, int end) {
    #pragma unroll 4
    for (int i = first; i < end; i++) write_channel_intel(c, x[i]);
}
kernel void get(global int *restrict y, int first, int end) {
    #pragma unroll 4
    for (int i = first; i < end; i++) y[i] = read_channel_intel(c);
}"""


@pytest.mark.slow
@pytest.mark.parametrize("level", ["optimised", "stalling"])
def test_launches_may_cut_the_elements_anywhere(level):
    data = np.arange(100, 130, dtype=np.int32)
    with open_level(build(SOURCE), level) as device:
        x, y = device.buffer(data), device.buffer(np.zeros_like(data))
        launches = [device.launch("put", x, *ends) for ends in [(0, 5), (5, 6), (6, 6), (6, 30)]]
        launches += [device.launch("get", y, *ends) for ends in [(0, 3), (3, 21), (21, 30)]]
        for launch in launches:
            launch.wait()
        assert y.read().tolist() == data.tolist()


@pytest.mark.slow
def test_four_elements_pass_in_a_cycle():
    data = np.arange(799, dtype=np.int32)
    with open_level(build(SOURCE), "calm") as device:
        x, y = device.buffer(data), device.buffer(np.zeros_like(data))
        launches = [device.launch(name, each, 0, 799) for name, each in (("put", x), ("get", y))]
        assert max(launch.wait().cycles for launch in launches) < 200 + 150
