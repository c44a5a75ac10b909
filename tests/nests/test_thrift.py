"""What makes tiles fit: multipliers with fewer DSPs, lean units and short counts."""

import numpy as np
import pytest

import clhls
from bench.textbook.cases import KERNELS
from clhls.ir.nodes import Loop, Op, walk
from clhls.ir.opcodes import Opcode
from clhls.nests.prices import Prices
from clhls.nests.thrift import with_fewer_dsps
from clhls.passes.lower.expand import expand_operators
from tests.harness import build, find_target, interpret, open_level
from tools.fuzz.choices import unplanned


def test_a_float_product_on_two_dsps_has_the_same_bits(rng):
    text = """kernel void k(global float *x, global float *y) {
        x[get_global_id(0)] *= y[get_global_id(0)];
    }"""
    with unplanned():
        kernel = build(text).compilation.source.kernels[0]
    target = find_target("ulx3s-25f")
    kernel = expand_operators(with_fewer_dsps(kernel, Prices(target, target.free)), target)
    assert sum(isinstance(x, Op) and x.code is Opcode.PRODUCT for x in walk(kernel.body)) == 2
    bits = rng.integers(0, 0x7F800000, (2, 600), np.uint32)
    bits[0, :100] >>= 8
    bits[:, 100:150] |= 0x7FFFFF
    x, y = bits.view(np.float32)
    with np.errstate(all="ignore"):
        want = x * y
    interpret(kernel, x, y, global_size=(len(x),))
    assert x.tobytes() == want.tobytes()


def test_a_half_product_has_no_dsp_to_spare():
    text = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void k(global half *x) { x[0] *= x[1]; }"""
    with unplanned():
        kernel = build(text).compilation.source.kernels[0]
    target = find_target("ulx3s-25f")
    assert with_fewer_dsps(kernel, Prices(target, target.free)) is None


@pytest.mark.parametrize(
    ("body", "widths"),
    [
        ("for (int i = 0; i < n; i++) x[i] = i;", [18]),
        ("for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) x[i * m + j] = i;", [18, 18]),
        ("for (int i = 0; i < n; i++) x[i * m] ^= i;", [32]),
        ("for (int i = 0; i < n; i++) if (i > m) x[i - m] = 1;", [32]),
    ],
)
def test_a_count_is_cut_only_if_the_loop_would_leave_the_memory(body, widths):
    with unplanned():
        text = f"kernel void k(global uchar *x, int n, int m) {{ {body} }}"
        program = build(text, "-O3 --limit luts=100", target="icebreaker")
    (kernel,) = program.compilation.optimised.kernels
    found = [x.repeats.width for x in walk(kernel.body) if isinstance(x, Loop)]
    assert [18 if each <= 18 else 32 for each in found] == widths
    if widths[0] < 32:
        with open_level(program, "optimised") as device, pytest.raises(clhls.KernelFault):
            device.launch("k", device.buffer(np.zeros(9, np.uint8)), (1 << 18) + 1, 1).wait()


@pytest.mark.slow
def test_a_product_of_any_size_has_lanes_on_an_icebreaker():
    program = build(KERNELS / "multiply.cl", "-O3 -DIN=short -DOUT=int", target="icebreaker")
    (kernel,) = program.compilation.plan.kernels
    assert [each.lanes for each in kernel.kernel.notes.rewrites] >= [3]
    assert program.compilation.plan.shrunk is None
