"""A design that is too large is slowed until it fits, and one that cannot fit is refused."""

import numpy as np
import pytest

import clhls
from clhls.report.summary import summary
from tests.harness import Call, build, check

POLYNOMIAL = """
kernel void k(global float *restrict a, int n) {
    for (int i = 0; i < n; i++) {
        float x = a[i];
        a[i] = ((((x + 1.5f) * x + 2.5f) * x + 3.5f) * x + 4.5f) * x + 5.5f;
    }
}
"""


def run(rng, options, count=40):
    call = Call("k", rng.random(count, np.float32), np.int32(count))
    levels = ["calm", "stalling"] if options else ["calm"]
    return check(POLYNOMIAL, call, options=options, levels=levels)["calm"].cycles


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["luts=4000", "luts=2800", "dsps=4", "dsps=0"])
def test_a_limit_is_kept(limit):
    kind, _, most = limit.partition("=")
    report = build(POLYNOMIAL, f"--limit {limit}").report()
    assert report["area"][kind] <= int(most) < report["shrunk"]["fastest_area"][kind]
    assert report["shrunk"]["scarce"] == kind


@pytest.mark.slow
def test_less_area_takes_longer_and_gives_the_same_bits(rng):
    fast, half, least = (run(rng, each) for each in ("", "--limit luts=3400", "-Os"))
    assert fast < half < 3 * fast < least


def test_the_summary_says_what_fitting_cost():
    program = build(POLYNOMIAL, target="icebreaker")
    text = summary(program.compilation.plan, program.compilation.source, program.report())
    assert "made smaller to fit, and about" in text and "times as slow: the fastest design" in text


def test_a_large_design_that_fits_at_level_3_is_not_said_to_be_made_smaller():
    source = """kernel void k(global int *a) {
        int table[2048];
        for (int i = 0; i < 2048; i++) table[a[i]] = i;
        *a = table[*a];
    }"""
    report = build(source, "-O3", target="icebreaker").report()
    assert report["area"]["brams"] >= 16 and report["shrunk"] is None


def test_level_1_refuses_what_the_default_would_shrink():
    with pytest.raises(
        clhls.CompileError, match=r"does not fit: as it is written(?s:.*)leave out -O1"
    ):
        build(POLYNOMIAL, "-O1 --limit luts=4000")


def test_an_array_larger_than_all_the_ram_is_refused_at_its_line():
    source = """kernel void k(global int *a, int n) {
        int big[20000];
        for (int i = 0; i < n; i++) big[a[i]] = i;
        *a = big[n];
    }"""
    with pytest.raises(clhls.CompileError, match=r"kernel.cl:2:.* block RAMs.* memory 'big'") as e:
        build(source, target="icebreaker")
    assert "pass a __global buffer" in str(e.value)


@pytest.mark.parametrize("level", ["-O2", "-O3", "-Os"])
def test_a_limit_that_nothing_meets_is_refused(level):
    with pytest.raises(clhls.CompileError, match="does not fit"):
        build("kernel void k(global int *a) { *a = 1; }", f"{level} --limit luts=10")


@pytest.mark.slow
def test_a_smaller_version_that_misses_a_pragma_is_passed_over():
    source = """
    kernel void sums(global int *a, global const int *b, int n) {
        int s = 0;
        #pragma ii 1
        for (int i = 0; i < n; i++) {
            int t = s + b[i];
            s = t > 1000 ? t - 1000 : t;
            a[i] = s = s < 0 ? s + 1000 : s;
        }
    }
    kernel void products(global int *restrict a, int n) {
        for (int i = 0; i < n; i++) a[i] = (a[i] * a[i] + 3) * (a[i] * (a[i] + 7));
    }"""
    report = build(source, "--limit dsps=3").report()
    assert report["area"]["dsps"] <= 3 and report["kernels"]["sums"]["loops"][0]["ii"] == 1


def test_a_table_is_counted_with_its_padding():
    entries = ", ".join(str(k * k % 65_521) for k in range(600))
    source = f"constant ushort t[] = {{{entries}}}; kernel void k(global int *a) {{ *a = t[*a]; }}"
    assert build(source, target="icebreaker").report()["area"]["brams"] == 1024 // 256


@pytest.mark.slow
def test_the_smallest_design_still_keeps_its_loads_in_flight():
    source = """kernel void k(global const int *a, global const int *b, global int *c, int n) {
        int sum = 0;
        for (int i = 0; i < n; i++) sum += a[i] * b[i * n];
        *c = sum;
    }"""
    (loop,) = build(source, "-Os", target="ulx3s-25f").report()["kernels"]["k"]["loops"]
    assert loop["ii"] < 10


def test_a_loop_with_lean_units_still_compares_addresses():
    source = """kernel void k(global uchar d[64][64]) {
        for (int k = 0; k < 64; k++)
            for (int i = 0; i < 64; i++)
                for (int j = 0; j < 64; j++) d[i][j] = min((int)d[i][j], d[i][k] + d[k][j]);
    }"""
    report = build(source, "--limit luts=4000", target="icebreaker").report()
    assert report["area"]["luts"] <= 4000 and report["shrunk"]["slowdown"] < 1.1
