"""A triangular nest that is made rectangular gives the source's results, in about its time."""

import numpy as np
import pytest

from tests.harness import Call, assert_same, build, build_on_pocl, execute, open_level, run_on_pocl
from tools.fuzz.choices import unplanned

pytestmark = pytest.mark.slow


def rewrites_checked(body, sizes, rng):
    source = f"""
    kernel void k(global const uchar *restrict a, global const short *restrict b,
                  global int *restrict out, int n, int m) {{ {body} }}"""
    with unplanned():
        program = build(source, "-O3 --limit dsps=6 --limit luts=9000", target="ulx3s-25f")
    kinds = np.uint8, np.int16, np.int32
    calls = [
        Call("k", *(rng.integers(1, 200, 64).astype(x) for x in kinds), *map(np.int32, each))
        for each in sizes
    ]
    with open_level(program, "optimised", max_cycles=20_000) as device:
        got = execute(device, calls).arrays
    assert_same(got, run_on_pocl(build_on_pocl(source), calls), "optimised")
    return "; ".join(x.summary for x in program.compilation.optimised.kernels[0].notes.rewrites)


def test_two_variables_with_one_update_keep_their_own_values_in_an_empty_row(rng):
    body = """
    for (int i = 0; i < n; i++) {
        int p = 1, q = 2;
        for (int j = 0; j < i; j++)
            p = q = (p ^ a[j] * b[i - j]) + q;
        out[2 * i] = p;
        out[2 * i + 1] = q;
    }"""
    assert "tiles of" in rewrites_checked(body, [(5, 0)], rng)


@pytest.mark.parametrize(
    ("kind", "bound", "limits", "is_tiled"),
    [
        ("uint", "j < i", (3, 1 << 30, -1), True),
        ("int", "j < i - 2", (3, 1 << 30, -1), True),
        ("int", "i + j < n", (3, 1 << 30), True),
        ("uint", "j < i - 2", (3,), False),
    ],
)
def test_a_far_limit_on_a_row_changes_nothing(kind, bound, limits, is_tiled, rng):
    body = f"""
    for ({kind} i = 0; i < n; i++) {{
        int sum = 0;
        for ({kind} j = 0; j < m && {bound}; j++)
            sum += b[j] * a[i + j];
        out[i] = sum;
    }}"""
    sizes = [(7, each) for each in limits]
    assert ("tiles of" in rewrites_checked(body, sizes, rng)) == is_tiled
