"""A block RAM writes through both its ports while nothing reads it."""

import numpy as np
import pytest

from tests.harness import Call, build, check

KERNEL = """kernel void k(global const int *restrict a, global int *restrict b, int n) {{
    int t[64];
    for (int i = 0; i < 64; i++) t[i] = 0;
    for (int i = 0; i < n; i++) {{ t[a[i] & 63] = i; t[a[i] >> 8 & 63] = -i; {} }}
    for (int i = 0; i < 64; i++) b[i] = t[i] + 3 * t[i * n & 63];
}}"""
THIRD = "t[a[i] >> 16 & 63] = n;"


@pytest.mark.parametrize(
    ("more", "target", "ii", "ports"),
    [
        ("", "generic", 1, 2),
        (THIRD, "generic", 2, 2),
        ("b[i] = t[a[i] >> 16 & 63];", "generic", 1, 1),
        ("b[i] = t[t[a[i] >> 16 & 63] & 63];", "generic", 2, 1),
        ("", "icebreaker", 2, 1),
    ],
)
def test_the_ports_and_the_interval(more, target, ii, ports):
    facts = build(KERNEL.format(more), target=target).report()["kernels"]["k"]
    assert (facts["loops"][1]["ii"], facts["memories"][0]["write_ports"]) == (ii, ports)


@pytest.mark.slow
@pytest.mark.parametrize("more", ["", THIRD])
def test_the_later_of_two_stores_to_one_word_wins(more, rng):
    a = rng.integers(0, 1 << 24, 40, np.int32) & 0x0F0F0F
    a[-3:] = 0x202020, 0x212223, 0x242422
    check(KERNEL.format(more), Call("k", a, np.zeros(64, np.int32), np.int32(40)))
