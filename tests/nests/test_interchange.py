"""What a nest keeps of its pragmas when its loops are reordered."""

import pytest

from tests.harness import build
from tools.fuzz.choices import unplanned

pytestmark = pytest.mark.slow


def test_nofusion_outlasts_an_interchange():
    source = """
    kernel void k(global const short *restrict in, global int *restrict out, int w, int h) {
        #pragma nofusion
        for (int x = 0; x < w; x++)
            for (int y = 0; y < h; y++)
                out[y * w + x] = in[y * w + x] + 1;
        for (int x = 0; x < w; x++)
            for (int y = 0; y < h; y++)
                out[y * w + x] *= in[y * w + x];
    }"""
    with unplanned():
        program = build(source, "-O3 --limit dsps=6 --limit luts=9000", target="ulx3s-25f")
    found = "; ".join(x.summary for x in program.compilation.optimised.kernels[0].notes.rewrites)
    assert "interchanges" in found
    assert "fuses" not in found
