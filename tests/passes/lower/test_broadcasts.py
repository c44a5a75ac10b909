"""The stage in which a shared operand crosses a large array of multipliers."""

import numpy as np
import pytest

from clhls.ir.nodes import Op, walk
from clhls.ir.opcodes import Opcode
from tests.harness import build

SOURCE = """
kernel void k(global const short *restrict in, global int *restrict out, int n) {
    short weights[LANES];
    #pragma unroll
    for (int lane = 0; lane < LANES; lane++) weights[lane] = n + 3 * lane;
    short x = 1;
    for (int i = 0; i < n; i++) {
        int all = 0;
        x += in[i];
        #pragma unroll
        for (int lane = 0; lane < LANES; lane++) all ^= weights[lane] * x;
        out[i] = all;
        FEEDBACK;
    }
}"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "registers"),
    [
        ("-DLANES=40 -DFEEDBACK=", 2),
        ("-DLANES=20 -DFEEDBACK=", 0),
        ("-DLANES=40 -DFEEDBACK=x=all", 0),
    ],
)
def test_only_a_wide_array_off_any_recurrence_gets_the_stage(options, registers):
    program = build(SOURCE, options)
    (kernel,) = program.compilation.plan.kernels
    ops = (node for node in walk(kernel.kernel.body) if isinstance(node, Op))
    assert sum(op.code is Opcode.REG for op in ops) == registers
    if registers:
        terms, out = np.arange(-500, 900, 100, dtype=np.int16), np.zeros(14, np.int32)
        program.run("k", terms, out, 14, backend="amaranth")
        products = np.outer(1 + np.cumsum(terms), 14 + 3 * np.arange(40))
        assert (out == np.bitwise_xor.reduce(products, axis=1)).all()
