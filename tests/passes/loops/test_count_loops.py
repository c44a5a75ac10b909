"""Loops get exact trip counts, in little arithmetic."""

import numpy as np
import pytest

from clhls.ir.nodes import Const
from tests.harness import interpret
from tests.passes.stages import agree, depth, loops, optimise, structure, translate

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
    ("int", "for (int i = a; i <= b && i < 9; i += 3)", SMALL),
    ("int", "for (int i = a; i < b; i += 2, i++)", SMALL),
    ("int", "for (int i = b; i >= a; i -= 3)", SMALL),
    ("int", "for (int i = 0; 3 * i - a <= b; i++)", SMALL),
    ("int", "for (uint i = a; (int)i < b; i += 4)", [*SMALL, (-9, 3)]),
    ("uint", "for (size_t i = 0; i < b; i++)", SMALL),
    ("long", "for (int i = a; i <= b; i += 5)", SMALL),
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
    ("header", "a", "trips"),
    [
        ("for (uint x = 0; (int)x < b; x += 0x61c88647u)", 0, 161),
        ("for (int x = 0; x < b; x += 0x61c88647u)", 0, 161),
        ("for (int x = 0; x < b; x += 0x61c88647L)", 0, 161),
        ("for (int x = 0; (int)(x * 0x61c88647u) < b; x++)", 0, 161),
        ("for (uint x = 0; (int)x > -b; x -= 0x61c88647u)", 0, 161),
        ("for (uint x = 0; (long)(int)x < b; x += 0x61c88647u)", 0, 161),
        ("for (ulong x = 0; (long)x < (long)b << 32; x += 0x61c8864680b583ebul)", 0, 161),
        ("for (int x = 0, k = 0; x << 29 < b && k < 20; x++, k++)", 0, 20),
        ("for (uint x = a, k = 0; (int)x <= INT_MAX - (a & 1) && k < 9; x++, k++)", INT_MAX - 1, 9),
        # The signed sum is never made, and must not lend its promise to the unsigned one.
        ("for (int x = 0; x < b; x = a ? x + 0x61c88647 : x + 0x61c88647u)", 0, 161),
    ],
)
def test_a_counter_that_the_source_lets_wrap(header, a, trips):
    source = f"kernel void k(global int *out, int a, int b) {{ {header} out[0]++; }}"
    out = np.zeros(1, np.int32)
    interpret(optimise(translate(source)), out, np.int32(a), np.int32(0x7F000000), lowered=True)
    assert out[0] == trips


@pytest.mark.parametrize(
    "loop",
    [
        "uchar i = 2, was; do { out[0]++; was = i; i += 7; } while (was < 254);",
        """int i = a, was;
        if ((int)(a - 0x30000000u) < b)
            do { out[0]++; was = i; i += 0x30000000; } while (was < b);""",
    ],
)
def test_the_step_before_the_first_iteration_may_wrap(loop):
    source = f"kernel void k(global int *out, int a, int b) {{ {loop} }}"
    agree(source, (np.zeros(1, np.int32), np.int32(-0x7F000000), np.int32(0x51000001)))


def test_a_pointer_that_steps_by_records_is_counted():
    source = """typedef struct { int x, y, z; } point;
    kernel void k(global point *a, int n) {
        for (global point *p = a; p < a + n; p++) p->y = p->x + 1;
    }"""
    (loop,) = loops(structure(translate(source)))
    assert loop.repeats is not None


@pytest.mark.parametrize("test", ["i < n", "i != n"])
def test_a_narrow_counter_that_feeds_a_channel_may_run_for_ever(test):
    source = f"""channel uchar c __attribute__((io("saw")));
    kernel void k(int n) {{ for (uchar i = 0; {test}; i++) write_channel_intel(c, i); }}"""
    (loop,) = loops(structure(translate(source)))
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
