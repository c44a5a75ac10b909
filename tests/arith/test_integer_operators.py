"""The circuits of the integer operators equal the operations that they replace."""

from dataclasses import replace

import numpy as np
import pytest

from clhls.arith.operators import COMPOSITE
from clhls.boards.generic import GENERIC
from clhls.ir.nodes import const
from clhls.ir.opcodes import Opcode
from clhls.passes.lower.expand import expand_operators
from tools.numerics.evaluate import Circuit, kernel_of, operand, operation
from tools.numerics.operands import integers

BINARY = [Opcode.MUL, Opcode.UDIV, Opcode.SDIV, Opcode.UREM, Opcode.SREM]


def expanded(kernel, dsp_bits=18):
    target = replace(GENERIC, family=replace(GENERIC.family, dsp_bits=dsp_bits))
    return Circuit.of(expand_operators(kernel, target))


def check(kernel, *operands, dsp_bits=18):
    circuit = expanded(kernel, dsp_bits)
    assert not any(op.code in COMPOSITE for op in circuit.ops)
    for op in circuit.ops:
        if op.code is Opcode.PRODUCT:
            mixed = [any(op.attr) and not signed for signed in op.attr]
            assert all(arg.width + m <= dsp_bits for arg, m in zip(op.args, mixed, strict=True))
    np.testing.assert_array_equal(circuit(*operands), Circuit.of(kernel)(*operands))
    return circuit


def disguised(b, rng, x):
    """The operand, or a value made from it of which some bits are known."""
    width = x.width
    n = int(rng.integers(1, width + 1))
    part = b.slice(x, 0, n)
    choices = [
        lambda: x,
        lambda: b.resize(part, width),
        lambda: b.resize(part, width, signed=True),
        lambda: b.resize(b.concat(part, const(1, 1)), width),
        lambda: b.resize(b.concat(const(2, 0), part), width, signed=True),
        lambda: b.sub(b.resize(part, width), 3),
        lambda: b.shl(b.resize(part, width, signed=True), n // 2),
        lambda: b.ashr(x, n - 1),
        lambda: b.lshr(x, n - 1),
        lambda: b.and_(x, int(integers(rng, 1, width)[0])),
        lambda: b.select(b.slice(x, width - 1), b.resize(part, width), -5),
        lambda: const(width, int(integers(rng, 1, width)[0])),
        lambda: const(width, int(rng.integers(-20, 20))),
    ]
    return choices[rng.integers(len(choices))]()


def check_random_shapes(code, seeds):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        width = int(rng.choice([1, 2, 5, 8, 16, 23, 32, 32, 47, 64]))

        def build(b, rng=rng, width=width):
            return b.op(code, width, [disguised(b, rng, operand(k, width)) for k in (0, 1)])

        operands = [integers(rng, 300, width) for _ in range(2)]
        check(kernel_of(build), *operands, dsp_bits=int(rng.choice([0, 16, 18])))


@pytest.mark.parametrize("code", BINARY)
def test_operands_with_known_bits(code):
    check_random_shapes(code, range(30))


@pytest.mark.slow
@pytest.mark.parametrize("code", BINARY)
def test_many_operands_with_known_bits(code):
    check_random_shapes(code, range(30, 300))


@pytest.mark.parametrize("code", BINARY)
def test_every_six_bit_constant_and_operand(code):
    for value in range(64):
        check(operation(code, 6, [operand(0, 6), const(6, value)]), np.arange(64))


@pytest.mark.parametrize("code", [Opcode.CLZ, Opcode.POPCOUNT])
@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 8, 16, 31, 32, 64])
def test_counting_bits(code, width):
    values = integers(np.random.default_rng(width), 500, width)
    check(operation(code, width, [operand(0, width)]), values)


@pytest.mark.parametrize(
    ("width", "used", "signed", "dsps"),
    [
        (32, 32, False, 3),
        (32, 16, True, 1),
        (32, 4, False, 0),
        (64, 32, True, 4),
        (64, 64, False, 6),
    ],
)
def test_products_use_only_the_dsps_they_need(width, used, signed, dsps):
    def build(b):
        return b.mul(*(b.resize(operand(k, used), width, signed=signed) for k in (0, 1)))

    assert expanded(kernel_of(build)).count(Opcode.PRODUCT) == dsps


def test_a_sparse_constant_factor_takes_an_adder_a_digit():
    circuit = expanded(kernel_of(lambda b: b.mul(operand(0, 32), 411)))
    assert circuit.count(Opcode.PRODUCT) == 0
    assert circuit.count(Opcode.ADD) + circuit.count(Opcode.SUB) <= 4


@pytest.mark.parametrize("code", BINARY[1:])
@pytest.mark.parametrize("divisor", [7, 10, 16, 1000])
def test_a_constant_divisor_needs_no_array(code, divisor):
    circuit = expanded(operation(code, 32, [operand(0, 32), const(32, divisor)]))
    assert circuit.count(Opcode.SELECT) == 0
    assert circuit.count(Opcode.PRODUCT) <= (0 if divisor == 16 else 4)
