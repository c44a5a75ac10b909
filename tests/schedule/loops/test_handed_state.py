"""Outer loops that read or change what their inner loop carries, and do not drain it."""

import numpy as np
import pytest

from tests.harness import Call, build, check

ROWS = 40
NEST = """kernel void k(global const int *counts, global int *out, global int *notes, int n) {{
    int at = 0, y = 1;
    for (int i = 0; i < n; i++) {{
        int count = counts[i];
        {}
        for (int j = 0; j < count; j++) {{ {} }}
        {}
    }}
    notes[n] = at + y;
}}"""
NESTS = {
    "start of each row": ("notes[i] = at;", "if (i + j & 3) out[at++] = j;", ""),
    "separator": ("", "out[at++] = j;", "out[at++] = -1;"),
    "header": ("out[at++] = count;", "if (i + j & 3) out[at++] = j;", ""),
    "leak": ("", "y += i ^ j;", "notes[i] = y; y >>= 1;"),
    "reset": ("if (count & 1) y = 0;", "y += i ^ j;", "notes[i] = y;"),
}


@pytest.mark.parametrize("name", NESTS)
def test_invocations_overlap(name):
    (kernel,) = build(NEST.format(*NESTS[name])).compilation.plan.kernels
    outer, inner = (x for x in kernel.body.all_loops() if x.loop.hints.origin == "source")
    assert (outer.ii, inner.ii, inner.exclusive) == (1, 1, False)


@pytest.mark.slow
@pytest.mark.parametrize("name", NESTS)
def test_a_row_costs_at_most_a_cycle_more_than_its_trips(name, rng):
    counts = rng.integers(0, 5, ROWS, np.int32)
    arrays = counts, np.zeros(6 * ROWS, np.int32), np.zeros(ROWS + 1, np.int32)
    runs = check(NEST.format(*NESTS[name]), Call("k", *arrays, np.int32(ROWS)))
    assert runs["calm"].cycles < counts.sum() + ROWS + 200


@pytest.mark.slow
def test_a_decimator_whose_recurrence_fills_the_cycle_does_not_drain(rng):
    text = """kernel void k(global const int *restrict x, global int *restrict out, int n, int m) {
        int y = 5;
        for (int i = 0; i < n; i++) {
            for (int j = 0; j < m; j++) y += (x[i * m + j] - y) >> 3;
            out[i] = y;
        }
    }"""
    x, out = rng.integers(0, 999, 4 * ROWS, np.int32), np.zeros((2, ROWS), np.int32)
    calls = [Call("k", x, out[k], np.int32(ROWS), np.int32(4 * k)) for k in (0, 1)]
    assert check(text, *calls, levels=["calm"])["calm"].cycles < 5 * ROWS + 2 * 100


def test_an_update_stays_outside_if_it_would_slow_the_inner_loop():
    text = NEST.format("", "y += (j - y) >> 3;", "y >>= 1;")
    loops = build(text).report()["kernels"]["k"]["loops"]
    assert loops[1]["ii"] == 1


@pytest.mark.slow
def test_a_store_does_not_pass_a_loop_that_writes_the_same_buffer():
    source = """
    kernel void k(global int *out, global int *b, int n, int m) {
        int at = 0;
        for (int i = 0; i < n; i++) {
            for (int j = 0; j < m; j++) if ((i + j) % 3) out[at++] = j + 1;
            for (int q = 0; q < m + i * 4; q++) b[q] = 7;
            out[at++] = -1;
        }
    }"""
    both = np.zeros(32, np.int32)
    check(source, Call("k", both, both, np.int32(3), np.int32(4)), levels=["optimised"])
