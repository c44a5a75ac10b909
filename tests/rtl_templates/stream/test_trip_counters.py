"""Loops whose trips are counted in a shift register, or compared with their end ahead of time."""

from dataclasses import replace

import numpy as np
import pytest

import clhls
from bench.suite import BY_NAME
from clhls.boards.generic import GENERIC
from clhls.schedule.loops.shift_counters import REPEATS, _narrowest
from tests.harness import Call, check


@pytest.mark.parametrize("repeats", [REPEATS[0], 15, 16, 17, 255, 256, 257, 4095, REPEATS[-1]])
def test_the_last_state_comes_no_earlier(repeats):
    (bits, tap), end = _narrowest(repeats - 1)
    states = [0]
    while states[-1] != end:
        top, tapped = (states[-1] >> k & 1 for k in (bits - 1, tap))
        states.append((2 * states[-1] + (top == tapped)) % 2**bits)
    assert len(states) == repeats
    assert bits <= repeats.bit_length() + 2


@pytest.mark.slow
@pytest.mark.parametrize("pragma", ["", "#pragma disable_loop_pipelining"])
@pytest.mark.parametrize("update", ["s += a[i]", "s = s * s + a[i]"])
def test_invocations_run_or_are_skipped(pragma, update, rng):
    source = f"""kernel void k(global const uint *restrict a, global uint *restrict out) {{
        {pragma}
        for (int row = 0; row < 9; row++) {{
            uint s = row;
            if (a[row] % 3) for (int i = 0; i < 17; i++) {update};
            out[row] = s;
        }}
    }}"""
    a = rng.integers(0, 1000, 17, np.uint32)
    runs = check(source, Call("k", a, np.zeros(9, np.uint32)))
    assert (runs["calm"].arrays[1] == np.arange(9)).tolist() == (a[:9] % 3 == 0).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("clock_mhz", [100, 200], ids=["loaded", "compared in pieces"])
def test_a_long_count(clock_mhz):
    source = """kernel void k(global int *restrict out, int n) {
        uchar place = 15;
        for (int i = 0; i < n; i++) {
            out[i] = place;
            place = place == 17 ? 3 : place + 1;
        }
    }"""
    counts = [0, 1, 2, 3, 256, 258]
    calls = [Call("k", np.zeros(260, np.int32), np.int32(n)) for n in counts]
    runs = check(source, *calls, target=replace(GENERIC, clock_mhz=clock_mhz))
    assert [np.count_nonzero(out) for out in runs["calm"].arrays] == counts


@pytest.mark.parametrize("name", ["crc32", "sobel"])
def test_counters_keep_an_ii_of_one_at_200_mhz(name):
    plan = clhls.compile(BY_NAME[name].source, clock_mhz=200).compilation.plan
    assert [loop.ii for loop in plan.kernels[0].body.all_loops()] == [1]
