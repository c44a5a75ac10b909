"""The quick form of the benchmark. After a gain, lower the figures here to keep it."""

import pytest

from bench.textbook.cases import cases
from bench.textbook.measure import measure

MOST_LOSS = 1.03


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "target", "options", "cycles", "luts"),
    [
        ("multiply", "ulx3s-25f", "-O3", 65_310, 7_676),
        ("blur", "ulx3s-25f", "-O2", 41_138, 3_946),
        ("transpose", "ulx3s-25f", "-O3", 38_427, 2_932),
        ("closure", "icebreaker", "-O3", 458_223, 3_648),
    ],
)
def test_no_kernel_has_become_slower_or_larger(kernel, target, options, cycles, luts):
    found = measure(cases()[kernel], target, options)
    assert found.cycles <= MOST_LOSS * cycles and found.area["luts"] <= MOST_LOSS * luts
