"""Ordinary loops that keep an iteration a cycle with no pragma, and stay right."""

import numpy as np
import pytest

from tests.harness import Call, build, check

HEAD = "kernel void k(global int *restrict a, global int *restrict b, int m, int n)"
BODIES = {
    "wrapping_counter": "b[i] = a[i] + x; if (++x == m) { x = 0; y++; } b[i] += y;",
    "counter_below_a_limit": "x = x + 1 < m ? x + 1 : 0; b[i] = x;",
    "run_length": "if (a[i] & 1 || x == m) x = 0; b[i] = ++x;",
    "best_run": "x = max(x + a[i], a[i]); y = max(y, x); b[i] = y;",
    "least_path": "x = min(x, a[i]) + m; b[i] = x;",
    "affine_gaps": "y = max(y - m, x - n); b[i] = x = max(max(a[i], 0), max(y, a[i] >> 1));",
    "error_diffusion": "x = (short)(a[i] + ((x - (x < 64 ? 0 : 127)) * 7 >> 4)); b[i] = x;",
    "delay_at_a_run_time_tap": "t[i & 63] = a[i]; b[i] = i < m ? 0 : t[(i - m) & 63];",
    "butterflies": "int p = a[i] & 31, q = p ^ m, s = b[p] + b[q]; b[q] = b[p] - b[q]; b[p] = s;",
    "two_updates": "b[a[i] & 7] += i; b[a[i] >> 3 & 7] ^= m;",
}


def source(name, first="a[0]"):
    loop = f"for (int i = 0; i < n; i++) {{ {BODIES[name]} }}"
    return f"{HEAD} {{ int x = {first}, y = 0, t[64]; x &= 3; {loop} }}"


@pytest.mark.parametrize("name", BODIES)
def test_the_interval_is_1(name):
    loops = build(source(name, first="0")).report()["kernels"]["k"]["loops"]
    assert [each["ii"] for each in loops] == [1]


@pytest.mark.slow
@pytest.mark.parametrize("name", BODIES)
def test_it_is_right(name, rng):
    a, b = (rng.integers(-99, 99, 64).astype(np.int32) for _ in "ab")
    check(source(name), *(Call("k", a, b, np.int32(m), np.int32(48)) for m in (0, 1, 5)))


def test_a_loaded_start_costs_no_cycle():
    loops = build(source("affine_gaps", first="a[0]")).report()["kernels"]["k"]["loops"]
    assert [each["ii"] for each in loops] == [1]


def test_a_cache_in_the_source_spares_the_wait_for_a_repeated_key():
    text = f"""{HEAD} {{
        int t[64] = {{0}}, k0 = -1, k1 = -1, k2 = -1, v0 = 0, v1 = 0, v2 = 0;
        for (int i = 0; i < n; i++) {{
            int key = a[i], v = t[key];
            if (key == k0) v = v0;
            if (key == k1) v = v1;
            if (key == k2) v = v2;
            t[key] = v += m;
            k0 = k1, k1 = k2, k2 = key, v0 = v1, v1 = v2, v2 = v;
        }}
        *b = t[0] + 3 * t[1] + 5 * t[2];
    }}"""
    keys = np.random.default_rng(0).integers(0, 3, 200, np.int32)
    call = Call("k", keys, np.zeros(1, np.int32), np.int32(1), np.int32(200))
    assert check(text, call, levels=["calm"])["calm"].cycles < 64 + 200 + 130


CHANNEL = """
#pragma OPENCL EXTENSION cl_intel_channels : enable
channel int c;
kernel void put(int n) {
    for (int i = 0; i < n; i++)
        _Pragma("unroll") for (int k = 0; k < 4; k++) write_channel_intel(c, 4 * i + k);
}
kernel void get(global int *a, int n) {
    for (int i = 0; i < 4 * n; i += LANES)
        _Pragma("unroll") for (int k = 0; k < LANES; k++) a[i + k] = read_channel_intel(c);
}
"""


@pytest.mark.parametrize(("lanes", "width"), [(4, 128), (2, 64), (1, 32)])
def test_a_channel_is_widened_by_what_divides_the_calls_at_both_ends(lanes, width):
    def model(a):
        a[:] = np.arange(40)

    calls = Call("put", np.int32(10)), Call("get", np.zeros(40, np.int32), np.int32(10))
    check(CHANNEL, *calls, options=f"-DLANES={lanes}", model=model, together=True)
    assert build(CHANNEL, f"-DLANES={lanes}").report()["channels"][0]["width"] == width


def test_a_lone_work_item_does_not_wait_for_others():
    text = """kernel void k(global float *a, int n) {
        float s = 0;
        if (get_global_id(0) == 0) { for (int i = 0; i < n; i++) s += a[i]; *a = s; }
    }"""
    call = Call("k", np.ones(100, np.float32), np.int32(100), global_size=8)
    assert check(text, call, levels=["calm"])["calm"].cycles < 7 * 100


def test_short_loops_at_both_ends_widen_a_channel_with_no_pragma():
    text = CHANNEL.replace('_Pragma("unroll")', "")
    widths = [build(text, f"-DLANES={n}").report()["channels"][0]["width"] for n in (4, 2)]
    assert widths == [128, 32]


def test_an_output_position_does_not_drain_the_loop_that_moves_it(rng):
    text = """kernel void k(global const uchar *restrict counts, global int *restrict out, int n) {
        int at = 0;
        for (int i = 0; i < n; i++) for (int k = 0; k < counts[i]; k++) out[at++] = i;
        out[at] = -1;
    }"""
    counts = rng.integers(0, 3, 200, np.uint8)
    call = Call("k", counts, np.zeros(401, np.int32), np.int32(200))
    assert check(text, call)["calm"].cycles < 1.3 * np.maximum(counts, 1).sum() + 200
