"""A guess at a trip count stays a usable number, whatever arithmetic leads to the count."""

import numpy as np
import pytest

from clhls.cost.trips import Trips
from clhls.ir.builder import Builder
from clhls.ir.nodes import Role, const, launch_input
from tests.harness import SOFTWARE, Call, check

SIZE = 300.0


@pytest.mark.parametrize(
    "body",
    [
        """ulong h = n;
        #pragma nounroll
        for (int i = 0; i < 64; i++, h *= 6364136223846793005UL) out[i] = h >> 60;""",
        """uint h = n;
        #pragma unroll
        for (int i = 0; i < 10; i++) h = h * h + 1;
        for (uint j = 0; j <= h >> 28; j++) out[j] = 1;""",
    ],
    ids=["scaled", "squared"],
)
def test_a_value_that_wraps_many_times_compiles(body):
    source = f"kernel void k(global uint *restrict out, int n) {{ {body} }}"
    check(source, Call("k", np.zeros(64, np.uint32), np.int32(7)), levels=SOFTWARE)


def test_a_long_chain_of_squares_stays_small():
    b, value = Builder(), launch_input(Role.VALUE)
    for _ in range(40):
        value = b.mul(value, value)
    assert Trips(b.body, SIZE).value(value) <= 1 << 64


def test_what_is_too_wide_for_a_float_is_unknown():
    b, wide, huge = Builder(), launch_input(Role.VALUE, 0, 2048), const(2048, 3**1200)
    values = [huge, b.add(wide, huge), b.shl(wide, 1500), b.slice(wide, 1500, 32)]
    trips = Trips(b.body, SIZE)
    assert [trips.value(each) for each in values] == [SIZE] * len(values)
