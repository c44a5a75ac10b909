"""Every basic float operator in one kernel, on the native simulator and on the processor."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import clhls
from clhls.ir.opcodes import Opcode
from tests.harness import Call, assert_same, build_on_pocl, execute, run_on_pocl
from tools.numerics.operands import as_floats, mixed, operands_of

_RESULTS = 16
_BATCH = 250_000
_CORNERS_OF = (Opcode.FADD, Opcode.FMUL, Opcode.FDIV, Opcode.FMA, Opcode.FSQRT, Opcode.FTOI)

_KERNEL = """
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
__kernel void operators(__global const {real}4 *restrict in, __global {real}16 *restrict out, int n)
{{
    for (int i = 0; i < n; i++) {{
        {real} x = in[i].x, y = in[i].y, z = in[i].z;
        // OpenCL leaves open which zero fmin and fmax give, and what they do to a signalling NaN.
        int open = x == y || isnan(x) || isnan(y);
        out[i] = ({real}16)(
            x + y, x * y, x / y, fma(x, y, z), sqrt(x),
            open ? x : fmin(x, y), open ? x : fmax(x, y),
            (x < y) | (x <= y) << 1 | (x == y) << 2,
            floor(x), ceil(x), rint(x), round(x), ({other})x,
            as_{real}(isnan(x) ? 0 : convert_{whole}_sat(x) & {whole_mask}),
            convert_{real}(as_{whole}(z)), convert_{real}(as_u{whole}(z)));
    }}
}}
"""

_TYPES = {
    32: {"real": "float", "whole": "int", "other": "double", "whole_mask": "~(1 << 23)"},
    64: {"real": "double", "whole": "long", "other": "float", "whole_mask": "~(1L << 52)"},
}


def compare(width: int, count: int, seed: int) -> Iterator[int]:
    """Raises AssertionError at a difference. Yields how many operands have agreed so far."""
    text = _KERNEL.format(**_TYPES[width])
    reference = build_on_pocl(text)
    rng = np.random.default_rng(seed)
    with clhls.compile_source(text, bus_width=512).open("native") as device:
        for done in range(0, count, _BATCH):
            size = min(_BATCH, count - done)
            sets = [operands_of(code, rng, size, width) * 4 for code in _CORNERS_OF]
            choice = mixed(rng, *(np.full(size, k) for k in range(len(sets))))
            columns = [np.choose(choice, [each[k] for each in sets]) for k in range(4)]
            operands = as_floats(np.stack(columns, axis=1).ravel(), width)
            results = np.zeros(_RESULTS * size, operands.dtype)
            calls = [Call("operators", operands, results, np.int32(size))]
            assert_same(execute(device, calls).arrays, run_on_pocl(reference, calls), f"at {done}")
            yield done + size
