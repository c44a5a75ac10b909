"""Many streams of one buffer share a load unit where memory sets the rate."""

import numpy as np
import pytest

from tests.harness import Call, build, check

HEAD = "kernel void k(global const int *restrict a, global int *restrict out, int pitch, int n)"
PLANES = '_Pragma("unroll") for (int p = 0; p < 12; p++)'
BODIES = {
    "at a run-time pitch": f"""for (int i = 0; i < n; i++) {{
        int s = 0; {PLANES} s = 3 * s + a[p * pitch + i]; out[i] = s; }}""",
    "unevenly apart, into one sum": f"""int s = 0;
        for (int i = 2; i < n; i++) {{ {PLANES} s = 3 * s + a[(p * p * 7 % 31 + p) * 40 + i]; }}
        *out = s;""",
    "for the work-items that are in range": f"""int i = get_global_id(0), s = 0;
        if (i < n) {{ {PLANES} s ^= a[p * pitch + i] << p; out[i] = s; }}""",
}


def call(rng, name, n):
    a, out = rng.integers(-99, 99, 2000).astype(np.int32), np.zeros(100, np.int32)
    sizes = {"global_size": 100} if "work-items" in name else {}
    return Call("k", a, out, np.int32(101), np.int32(n), **sizes)


def units(name, **options):
    kernel = build(f"{HEAD} {{{BODIES[name]}}}", **options).report()["kernels"]["k"]
    return len(kernel["lsus"])


@pytest.mark.parametrize("name", BODIES)
def test_one_unit_serves_them_all_from_sdram(name, rng):
    assert units(name, target="ulx3s-25f") == 2
    calls = (call(rng, name, n) for n in (0, 1, 31, 32, 33, 100))
    source = f"{HEAD} {{{BODIES[name]}}}"
    check(source, *calls, target="ulx3s-25f", levels=["emulator", "optimised"])


def test_a_fast_memory_is_worth_a_unit_for_each():
    assert units("at a run-time pitch") == 13


@pytest.mark.slow
def test_it_is_right_in_hardware(rng):
    name = "at a run-time pitch"
    check(f"{HEAD} {{{BODIES[name]}}}", call(rng, name, 70), target="ulx3s-25f")
