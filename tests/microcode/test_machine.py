"""A microcoded kernel gives the same bits, and is what a design falls back on to fit."""

import numpy as np
import pytest

import clhls
from clhls.target import Resources
from tests.harness import HARDWARE, SOFTWARE, Call, build, check
from tools.fuzz.microcoded import microcoded

BARE, MULTIPLIER, CIRCUITS = Resources(), Resources(dsps=2), Resources(3000, 0, 8, 30)

WIDE = """
kernel void k(global ulong *a, global const long *b) {
    for (int i = 0; i < 8; i++) {
        ulong x = a[i];
        long y = b[i];
        a[i] = x * y + (x << (y & 63)) - (y >> (x & 63)) + clz(x >> i * 9) + (y < (long)x)
            + x / (y | 1) + mul_hi(x, (ulong)y) + popcount(x);
    }
}
"""

BYTES = """
constant ushort squares[11] = {0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 10000};
kernel void k(global uchar *a, global short *b, int n) {
    uchar seen[13];
    for (int i = 0; i < 13; i++) seen[i] = i;
    for (int i = 0; i < n; i++) {
        seen[a[i] % 13] += 3;
        vstore3(vload3(0, a + i) + (uchar3)(1, 2, 3), 0, a + i + 1);
        b[i] = squares[a[i] % 11] + seen[i];
    }
}
"""

SWAPS = """
kernel void k(global int *a, int n) {
    int x = 1, y = 2, z = 3;
    for (int i = 0; i < n; i++) {
        int t = x;
        x = y, y = z, z = t;
        for (int j = 0; j < a[i]; j++) x += j;
    }
    a[0] = x, a[1] = y, a[2] = z;
}
"""

FLOATS = """
kernel void k(global float *a, int n) {
    for (int i = 0; i < n; i++) a[i] = (a[i] * a[i] + 1.5f) * a[i] / (a[i] + 3.0f);
}
"""


def rewrites(program):
    return [x["summary"] for each in program.report()["kernels"].values() for x in each["rewrites"]]


@pytest.mark.slow
@pytest.mark.parametrize("room", [BARE, MULTIPLIER, CIRCUITS])
def test_operations_wider_than_a_word(rng, room):
    a, b = rng.integers(0, 1 << 64, (2, 8), np.uint64)
    with microcoded(room):
        check(WIDE, Call("k", a, b.view(np.int64)), levels=SOFTWARE)


@pytest.mark.slow
def test_parts_of_words_in_buffers_arrays_and_tables(rng):
    call = Call("k", rng.integers(0, 256, 9, np.uint8), np.zeros(5, np.int16), np.int32(5))
    with microcoded(MULTIPLIER):
        check(BYTES, call, levels=["optimised", "stalling"])


@pytest.mark.slow
@pytest.mark.parametrize("count", [0, 4])
def test_values_that_change_places_and_loops_that_are_skipped(count):
    with microcoded(BARE):
        call = Call("k", np.array([2, 0, 3, 1], np.int32), np.int32(count))
        check(SWAPS, call, levels=SOFTWARE + HARDWARE[1:])


@pytest.mark.slow
def test_math_functions_have_the_emulators_bits(rng):
    source = """kernel void k(global float *a) {
        for (int i = 0; i < 6; i++) a[i] = sin(a[i]) + sin(2 * a[i]) * log(a[i]);
    }"""
    with microcoded(MULTIPLIER):
        program = build(source)
    given = rng.uniform(0, 100, 6).astype(np.float32)
    want = given.copy()
    program.run("k", want, backend="emulator")
    with microcoded(MULTIPLIER):
        check(source, Call("k", given), model=lambda a: np.copyto(a, want), levels=["optimised"])


@pytest.mark.slow
def test_channels_atomics_and_printf_stay_in_hardware(capfd):
    source = """
    channel long wide;
    kernel void source(global int *count) {
        for (int i = 0; i < 3; i++) write_channel_intel(wide, (long)atomic_inc(count) << 33 | i);
    }
    kernel void sink(global long *out) {
        for (int i = 0; i < 3; i++) out[i] = read_channel_intel(wide);
        printf("%ld %ld %d\\n", out[0], out[2], 7);
    }"""

    def model(count, out):
        count[:], out[:] = 3, [i << 33 | i for i in range(3)]

    calls = Call("source", np.zeros(1, np.int32)), Call("sink", np.zeros(3, np.int64))
    with microcoded(BARE):
        check(source, *calls, model=model, together=True, levels=["stalling"])
    assert capfd.readouterr().out == f"0 {2 << 33 | 2} 7\n"


@pytest.mark.slow
def test_a_fault_names_its_line():
    with microcoded(BARE):
        program = build(SWAPS)
    with pytest.raises(clhls.KernelFault, match=r"kernel.cl:7:.*'a' out of bounds"):
        program.run("k", np.zeros(3, np.int32), 4, backend="amaranth")


@pytest.mark.slow
def test_what_fits_in_no_other_way_is_microcoded():
    source = "kernel void k(global double *a) { a[0] = a[1] / a[2] * a[3] + sqrt(a[4]); }"
    program = build(source, target="icebreaker")
    assert "microinstructions" in rewrites(program)[0]
    assert program.report()["area"]["luts"] <= 4720 and program.report()["shrunk"]["slowdown"] > 1


@pytest.mark.slow
def test_what_fits_when_slowed_is_not():
    assert not rewrites(build(FLOATS, target="icebreaker"))


@pytest.mark.slow
def test_a_required_ii_wins():
    source = """kernel void k(global double *restrict a, int n) {
        #pragma ii 1
        for (int i = 0; i < n; i++) a[i] = a[i] * a[i] + 1.5;
    }"""
    with pytest.raises(clhls.CompileError, match="does not fit"):
        build(source, "--limit luts=2500")


@pytest.mark.slow
def test_an_index_that_wraps_round_is_a_fault():
    with microcoded(BARE):
        program = build("kernel void k(global int *a, int far) { a[far]++; }")
    with pytest.raises(clhls.KernelFault, match="out of bounds"):
        program.run("k", np.zeros(2, np.int32), 0x40000001, backend="amaranth")
