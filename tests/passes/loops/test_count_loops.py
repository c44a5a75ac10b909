"""Loops get exact trip counts, in little arithmetic."""

import numpy as np
import pytest

from clhls.ir.nodes import Const
from tests.passes.stages import agree, depth, loops, structure, translate

INT_MAX, UINT_MAX = 2**31 - 1, 2**32 - 1
DTYPES = {"int": np.int32, "uint": np.uint32, "long": np.int64}


def counting(header, kind="int"):
    return f"""kernel void k(global int *out, {kind} a, {kind} b) {{
        {header} out[0] = 3 * out[0] + i + 1;
    }}"""


SMALL = [(a, b) for a in (0, 1, 6) for b in (0, 1, 2, 7, 12, 13)]
HEADERS = [
    ("int", "for (int i = a; i < b; i++)", [*SMALL, (-3, 2), (INT_MAX - 2, INT_MAX)]),
    ("int", "for (int i = a; i <= b; i += 3)", [*SMALL, (-9, -2)]),
    ("int", "for (int i = b; i > a; i -= 4)", [*SMALL, (-INT_MAX + 3, -INT_MAX + 9)]),
    ("int", "for (int i = b; i >= 0; i--)", [*SMALL, (0, -1)]),
    ("int", "for (int i = 0; 2 * i + a < b; i++)", SMALL),
    ("int", "for (int i = a; i < b && i < 9; i++)", SMALL),
    ("int", "for (int i = a; i != b; i += 3)", [(0, 0), (0, 12), (-5, 1)]),
    ("int", "for (int i = b; i--;)", SMALL),
    ("int", "for (uchar i = a; i < b; i++)", [*SMALL, (250, 255)]),
    ("int", "for (short i = b; i >= a; i -= 2)", [*SMALL, (-32766, -32760)]),
    ("int", "for (uchar i = a; i != b; i += 5)", [*SMALL, (200, 3)]),
    ("uint", "for (uint i = a; i < b; i += 8)", [*SMALL, (UINT_MAX - 23, UINT_MAX - 7)]),
    ("uint", "for (uint i = a; i <= b; i++)", [*SMALL, (UINT_MAX - 3, UINT_MAX - 1)]),
    ("uint", "for (uint i = b; i > 0; i--)", SMALL),
    ("long", "for (long i = a; i < b; i++)", [*SMALL, (2**32 - 2, 2**32 + 3)]),
]


@pytest.mark.parametrize(("kind", "header", "bounds"), HEADERS, ids=[each[1] for each in HEADERS])
def test_counted(kind, header, bounds):
    launches = [(np.zeros(1, np.int32), *map(DTYPES[kind], each)) for each in bounds]
    (loop,) = loops(agree(counting(header, kind), *launches))
    assert loop.repeats is not None


def test_a_do_loop_runs_once_whatever_its_bound():
    source = """kernel void k(global int *out, int a, int b) {
        int i = a;
        do out[0] += i + 1; while (++i < b);
    }"""
    (loop,) = loops(agree(source, *((np.zeros(1, np.int32), *map(np.int32, s)) for s in SMALL)))
    assert loop.repeats is not None


def test_a_counter_that_may_wrap_and_then_end_is_left_alone():
    source = counting("for (uchar i = a; i < b; i += 7)")
    (loop,) = loops(agree(source, (np.zeros(1, np.int32), np.int32(0), np.int32(254))))
    assert loop.repeats is None


@pytest.mark.parametrize(
    ("header", "trips"),
    [
        ("for (int i = 128; i > 0; i >>= 1)", 8),
        ("for (uchar i = 0; i < 254; i += 7)", 73),
        ("for (uint i = 9; i < 10; i--)", 10),
        ("for (int i = 8 * a; i < 8 * (a + 1); i++)", 8),
    ],
)
def test_constant_counts(header, trips):
    launch = np.zeros(1, np.int32), np.int32(2), np.int32(0)
    (loop,) = loops(agree(counting(header), launch))
    assert isinstance(loop.repeats, Const)
    assert loop.repeats.value == trips - 1


def test_a_loop_that_plainly_never_ends_is_not_counted():
    (loop,) = loops(structure(translate(counting("for (uchar i = 0; i != 7; i += 2)"))))
    assert loop.repeats is None


def test_the_usual_loop_takes_one_adder_at_any_depth():
    header = "for (int j = 0; j < b; j++) for (int i = 0; i < b; i++)"
    outer, inner = loops(structure(translate(counting(header))))
    assert inner.repeats is outer.repeats
    assert depth(inner.repeats) == 1
    assert isinstance(inner.pred, Const)
