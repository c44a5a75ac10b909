"""Long shift registers become circular buffers between their taps."""

import numpy as np
import pytest

from clhls.ir.nodes import Node
from tests.passes.stages import agree, loops, nodes, on_chip, optimise, translate


def kernel(declaration, step):
    return f"""kernel void k(global int *restrict in, global int *restrict out, int n) {{
        for (int round = 0; round < 2; round++) {{
            {declaration}
            for (int i = 0; i < n; i++) {{ {step} }}
        }}
    }}"""


CASES = {
    "up": (
        "int s[100] = {0};",
        """UNROLL for (int k = 99; k > 0; k--) s[k] = s[k - 1];
        s[0] = in[i]; out[i] += s[50] - s[99];""",
        [48, 49],
    ),
    "down, only sometimes, and filled by a plain loop": (
        "short s[65]; for (int k = 0; k < 65; k++) s[k] = n + round;",
        """if (in[i] & 3) { UNROLL for (int k = 0; k < 64; k++) s[k] = s[k + 1]; }
        s[64] = in[i]; out[i] += s[0];""",
        [63],
    ),
    "by four, with a ragged end": (
        "uchar s[166]; UNROLL for (int k = 0; k < 166; k++) s[k] = 7;",
        """UNROLL for (int k = 0; k < 162; k++) s[k] = s[k + 4];
        UNROLL for (int v = 0; v < 4; v++) { s[162 + v] = in[i] >> v; out[i] += s[v + 1] << v; }""",
        [38],
    ),
    "of vectors": (
        "int2 s[40] = {0};",
        """UNROLL for (int k = 39; k > 0; k--) s[k] = s[k - 1];
        s[0] = (int2)(in[i], i); out[i] += s[39].x ^ s[39].y;""",
        [38],
    ),
    "rows, one after another": (
        "int s[2][40] = {0};",
        """UNROLL for (int r = 0; r < 2; r++) {
            UNROLL for (int c = 0; c < 39; c++) s[r][c] = s[r][c + 1];
            s[r][39] = r ? in[i] : s[1][0];
        }
        out[i] += s[0][0];""",
        [38, 38],
    ),
    "rows, side by side": (
        "int s[2][40] = {0};",
        """UNROLL for (int c = 0; c < 39; c++)
            UNROLL for (int r = 0; r < 2; r++) s[r][c] = s[r][c + 1];
        s[0][39] = in[i]; s[1][39] = i; out[i] += s[0][0] * s[1][0];""",
        [38, 38],
    ),
    "beside an array that is indexed": (
        "int s[40] = {0}, t[40] = {0};",
        """UNROLL for (int k = 0; k < 39; k++) { s[k] = s[k + 1]; t[k] = t[k + 1]; }
        s[39] = t[39] = in[i]; out[i] += s[0] + t[i % 40];""",
        [38],
    ),
    "written in the middle, and cleared on the way": (
        "int s[90] = {0};",
        """UNROLL for (int k = 89; k > 0; k--) s[k] = s[k - 1];
        if (i == 120) { UNROLL for (int k = 0; k < 80; k++) s[k] = -1; }
        s[0] = in[i]; if (i & 1) s[40] = i; out[i] += s[89];""",
        [38, 39],
    ),
    "in the order that smears": (
        "int s[50] = {0};",
        "s[0] = in[i]; UNROLL for (int k = 1; k < 50; k++) s[k] = s[k - 1]; out[i] += s[49];",
        [],
    ),
    "short": (
        "int s[20] = {0};",
        "UNROLL for (int k = 19; k > 0; k--) s[k] = s[k - 1]; s[0] = in[i]; out[i] += s[19];",
        [],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_delays(rng, case):
    declaration, step, delays = CASES[case]
    launch = rng.integers(0, 1000, 250).astype(np.int32), np.zeros(250, np.int32), np.int32(250)
    after = agree(kernel(declaration, step), launch)
    assert sorted(m.reuse_distance for m in on_chip(after) if m.reuse_distance) == delays


def sobel(width):
    return kernel(
        f"int rows[2 * {width} + 3] = {{0}};",
        f"""UNROLL for (int k = 2 * {width} + 2; k > 0; k--) rows[k] = rows[k - 1];
        rows[0] = in[i];
        UNROLL for (int y = 0; y < 3; y++) UNROLL for (int x = 0; x < 3; x++)
            out[i] += rows[y * {width} + x];""",
    )


def test_length_costs_nothing():
    short, long = (optimise(translate(sobel(width))) for width in (1920, 192_000))
    assert len(nodes(short, Node)) == len(nodes(long, Node)) < 100
    (memory,) = on_chip(long)
    assert (memory.reuse_distance, memory.element_bytes) == (192_000 - 3, 8)
    assert len(loops(long)) == 2
