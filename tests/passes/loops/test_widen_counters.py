"""A counter of 8 or 16 bits gives addresses that the analyses can follow, unless it wraps."""

import numpy as np
import pytest

from tests.harness import SOFTWARE, Call, build, check

SOURCE = """
kernel void k(global int *restrict a) {
    #pragma nounroll
    for (%s)
        a[128 + i] += a[i + 512];
}"""


@pytest.mark.parametrize(
    ("head", "is_affine"),
    [
        ("uchar i = 1; i < 200; i++", True),
        ("char i = 100; i > -100; i -= 3", True),
        ("uchar i = 250; i != 5; i++", False),
        ("char i = 120; i != -120; i++", False),
    ],
)
def test_only_a_counter_that_stays_in_its_range_is_widened(head, is_affine, rng):
    (kernel,) = build(SOURCE % head).report()["kernels"].values()
    assert all(isinstance(each["stride"], int) for each in kernel["lsus"]) == is_affine
    check(SOURCE % head, Call("k", rng.integers(0, 99, 768, np.int32)), levels=SOFTWARE)
