"""What a nest keeps of its pragmas and its faults when its loops are reordered."""

import numpy as np
import pytest

import clhls
from clhls.nests.interchange import interchanged
from clhls.nests.outline import tidied
from clhls.passes.loops.count_loops import count_loops
from tests.harness import build, interpret
from tools.fuzz.choices import unplanned


@pytest.mark.slow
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


def test_a_loop_round_one_that_is_skipped_may_have_any_unsigned_count():
    source = """
    kernel void k(global const int *restrict a, global int *restrict c, int n, uint depth) {
        for (int i = 0; i < n; i++)
            for (uint k = 0; k < depth; k++)
                if (a[k])
                    for (int j = 0; j < n; j++)
                        c[i * n + j] += a[k];
    }"""
    with unplanned():
        (kernel,) = build(source, "-O1").compilation.source.kernels
    kernel, _ = interchanged(tidied(count_loops(tidied(kernel))))
    a, c = np.array([3, 0, 4], np.int32), np.zeros(4, np.int32)
    interpret(kernel, a, c, np.int32(2), np.uint32(3))
    assert c.tolist() == [7] * 4
    with pytest.raises(clhls.KernelFault, match="reads 'a' out of bounds"):
        interpret(kernel, a, c, np.int32(2), np.uint32(0xFFFFFFFF))
