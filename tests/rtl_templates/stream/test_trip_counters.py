"""Loops whose trips are counted in a shift register."""

import numpy as np
import pytest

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
