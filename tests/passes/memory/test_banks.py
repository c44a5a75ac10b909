"""Banks for accesses at a run-time offset, and for rows whose size is no power of two."""

import numpy as np
import pytest

from tests.harness import SOFTWARE, Call, build, check

KERNEL = """
#define LANES(k, count) _Pragma("unroll") for (int k = 0; k < count; k++)
__kernel void k(__global const int *restrict in, __global int *restrict out, int n)
{{
    {declaration};
    {fill}
    int s = 0;
    for (int i = 0; i < n; i++) {{
        int x = in[i] & 63;
        {step}
    }}
    {drain}
    out[127] = s;
}}
"""
FLAT = "for (int i = 0; i < 120; i++) {};"
GRID = "for (int r = 0; r < 12; r++) for (int c = 0; c < 10; c++) {};"
ARRAYS = {
    "flat": ("int a[120]", FLAT.format("a[i] = in[i]"), FLAT.format("out[i] = a[i]")),
    "grid": (
        "int a[12][10]",
        GRID.format("a[r][c] = in[10 * r + c]"),
        GRID.format("out[10 * r + c] = a[r][c]"),
    ),
    "grid, drained flat": (
        "int a[12][10]",
        GRID.format("a[r][c] = in[10 * r + c]"),
        FLAT.format("out[i] = ((int *)a)[i]"),
    ),
    "large": ("int a[4096]", FLAT.format("a[i] = in[i]"), ""),
    "one block": ("int a[512]", FLAT.format("a[i] = in[i]"), ""),
}

# The array, a step of the loop, and (banks, replicas, whether they rotate, whether padded).
CASES = {
    "stores rotate": ("flat", "LANES(k, 4) a[x + k] = i - k;", (4, 1, True, False)),
    "three lanes, downward, with conditions": (
        "flat",
        "LANES(k, 3) if (i >> k & 1) a[x + 2 - k] = i + k;",
        (4, 1, True, False),
    ),
    "a vector rotates": (
        "flat",
        "vstore4((int4)(i, x, -i, 7), 0, a + x);",
        (4, 1, True, False),
    ),
    "an odd stride rotates": ("flat", "LANES(k, 4) a[x + 6 * k] = i - k;", (4, 1, True, False)),
    "loads of a large array rotate": (
        "large",
        "LANES(k, 4) s += a[(x | in[i] >> 20 & 4000) + k] << k;",
        (4, 1, True, False),
    ),
    "loads of one block get replicas": (
        "one block",
        "LANES(k, 4) s += a[(x | in[i] >> 20 & 448) + k] << k;",
        (1, 4, False, False),
    ),
    "a window rotates both ways": (
        "flat",
        "LANES(r, 2) LANES(c, 2) a[x + 16 * r + c] = i + 2 * r - c;",
        (4, 1, True, False),
    ),
    "columns get banks": ("grid", "LANES(c, 10) a[x & 7][c] = i * c;", (10, 1, False, True)),
    "rows get banks": ("grid", "LANES(r, 12) a[r][x % 10] = i - r;", (12, 1, False, True)),
    "a flat index is divided": (
        "grid, drained flat",
        "LANES(c, 10) a[x & 7][c] = i * c;",
        (10, 1, False, True),
    ),
    "a column that may leave its row rotates": (
        "grid",
        "LANES(r, 4) ((int *)a)[10 * r + x] = i - r;",
        (4, 1, True, False),
    ),
}


def source(array, step):
    declaration, fill, drain = ARRAYS[array]
    return KERNEL.format(declaration=declaration, fill=fill, step=step, drain=drain)


def call(count):
    data = np.random.default_rng(1).integers(0, 1000, 256).astype(np.int32)
    return Call("k", data, np.zeros(128, np.int32), np.int32(count))


@pytest.mark.parametrize("name", CASES)
def test_every_loop_runs_at_full_rate(name):
    array, step, expected = CASES[name]
    (plan,) = build(source(array, step)).compilation.plan.kernels
    rams = [ram for lanes in plan.rams for ram in lanes]
    bank, replicas = rams[0].memory, max(len(ram.readers) for ram in rams)
    assert (len(rams), replicas, bank.rotates, bank.padded_rows is not None) == expected
    assert {loop.ii for loop in plan.body.all_loops() if not loop.body.loops} == {1}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_the_result(name):
    runs = check(source(*CASES[name][:2]), call(40), levels=(*SOFTWARE, "stalling"))
    assert runs["stalling"].arrays[1].any()


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    [
        "LANES(k, 4) a[x + k] += i + k;",
        "LANES(k, 4) a[x + k + 1] = a[x + k] + a[x + k + 3];",
        "a[x] = i; a[x + 1] = a[i]; a[x + 2] = 5; a[x + 1] += a[x + 3]; a[x + 3] = a[x];",
        "LANES(k, 3) { s += a[x + k]; a[i + k] = s; }",
    ],
)
def test_rotating_accesses_keep_their_order(step):
    runs = check(source("flat", step), call(60), levels=(*SOFTWARE, "stalling"))
    assert runs["stalling"].arrays[1].any()


@pytest.mark.slow
def test_four_stores_at_any_offset_take_a_cycle():
    text = source(*CASES["stores rotate"][:2])
    short, long = (check(text, call(n), levels=["calm"])["calm"].cycles for n in (128, 256))
    assert long - short == 128


@pytest.mark.parametrize(("width_bytes", "banks"), [(1, 2), (4, 2), (8, 4)])
def test_a_bank_narrower_than_the_accesses_adds_no_banks(width_bytes, banks):
    array = f"int a[120] __attribute__((bankwidth({width_bytes}), numbanks(2)))"
    _, fill, drain = ARRAYS["flat"]
    text = KERNEL.format(declaration=array, fill=fill, step="a[x] += i;", drain=drain)
    (memory,) = build(text, "-O1").report()["kernels"]["k"]["memories"]
    assert memory["banks"] == banks
