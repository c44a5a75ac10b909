"""The circuits of the float operators equal `ir.floats`, and that equals the processor."""

import numpy as np
import pytest

from clhls.arith import float_compare
from clhls.boards.generic import GENERIC
from clhls.ir import floats as reference
from clhls.ir.nodes import const
from clhls.ir.opcodes import FloatMode, Opcode
from clhls.passes.lower.expand import expand_operators
from tools.numerics.evaluate import Circuit, kernel_of, operand, operation
from tools.numerics.operands import as_floats, as_words, floats, operands_of

ARITHMETIC = [Opcode.FADD, Opcode.FMUL, Opcode.FMA, Opcode.FDIV, Opcode.FSQRT]
COMPARISONS = [Opcode.FEQ, Opcode.FLT, Opcode.FLE]
OPERATORS = [*ARITHMETIC, *COMPARISONS, Opcode.FMIN, Opcode.FMAX, Opcode.FROUND]
ROUNDINGS = ["rte", "rtz", "rtp", "rtn", "away"]
MODES = [
    *(FloatMode(rounding) for rounding in ROUNDINGS),
    FloatMode(flush_denormals=True),
    FloatMode(finite_only=True),
    FloatMode(flush_denormals=True, finite_only=True),
]


def check(code, width, source_width, mode, count, constants=None):
    values = operands_of(code, np.random.default_rng(count), count, source_width)
    args = [operand(k, source_width) for k in range(len(values))]
    for k, value in (constants or {}).items():
        args[k], values[k] = const(source_width, value), np.full(count, value, np.uint64)
    kernel = operation(code, 1 if code in COMPARISONS else width, args, mode)
    got, expected = (
        Circuit.of(expand_operators(kernel, GENERIC))(*values),
        Circuit.of(kernel)(*values),
    )
    wrong = np.flatnonzero(got != expected)[:3]
    assert not [[hex(column[k]) for column in (*values, got, expected)] for k in wrong], mode


def conversions():
    for real in (16, 32, 64):
        yield from ((Opcode.FCONVERT, width, real, True) for width in (16, 32, 64) if width != real)
        for whole in (8, 16, 32, 64):
            for signed in (False, True):
                yield Opcode.FTOI, whole, real, signed
                yield Opcode.ITOF, real, whole, signed


@pytest.mark.parametrize("code", OPERATORS)
def test_float_operator(code):
    check(code, 32, 32, FloatMode(), 2000)


@pytest.mark.slow
@pytest.mark.parametrize("code", OPERATORS)
@pytest.mark.parametrize("width", [16, 32, 64])
def test_operator_in_every_mode(code, width):
    for mode in MODES:
        check(code, width, width, mode, 4000)


@pytest.mark.parametrize(("code", "width", "source_width", "signed"), list(conversions()))
def test_conversion(code, width, source_width, signed):
    check(
        code, width, source_width, FloatMode("rtz" if code is Opcode.FTOI else "rte", signed), 500
    )


@pytest.mark.slow
@pytest.mark.parametrize(("code", "width", "source_width", "signed"), list(conversions()))
def test_conversion_in_every_rounding(code, width, source_width, signed):
    for rounding in ROUNDINGS:
        check(code, width, source_width, FloatMode(rounding, signed), 3000)


@pytest.mark.slow
@pytest.mark.parametrize("code", [Opcode.FADD, Opcode.FMUL, Opcode.FDIV, Opcode.FMA, Opcode.FLT])
@pytest.mark.parametrize("width", [32, 64])
def test_a_constant_operand_changes_no_result(code, width):
    common = np.array([0, -0.0, 1, -1, 2, 0.5, 3, 0.1, 1.7, 255, 2.0**-20, np.inf, np.nan])
    subnormals = [1, 3, 0xFFFC, 0x7FFFFF]
    corners = [*floats(np.random.default_rng(0), 12, width), *subnormals]
    for k, value in enumerate([*as_words(common, width), *corners]):
        for place in range(3 if code is Opcode.FMA else 2):
            for mode in (FloatMode(), MODES[k % len(MODES)]):
                check(code, width, width, mode, 500, {place: int(value)})


@pytest.mark.parametrize(
    ("code", "host"),
    [
        (Opcode.FADD, np.add),
        (Opcode.FMUL, np.multiply),
        (Opcode.FDIV, np.divide),
        (Opcode.FSQRT, np.sqrt),
        (Opcode.FROUND, np.rint),
    ],
)
@pytest.mark.parametrize("width", [16, 32, 64])
def test_the_definition_equals_the_processor(code, host, width):
    values = operands_of(code, np.random.default_rng(1), 1000, width)
    with np.errstate(all="ignore"):
        result = host(*(as_floats(x, width) for x in values))
    expected = np.where(np.isnan(result), reference.FORMATS[width].nan, as_words(result, width))
    exact = reference.exact(code, width, (width,) * len(values), FloatMode())
    assert list(map(exact, *(x.tolist() for x in values))) == expected.tolist()


@pytest.mark.parametrize("code", [Opcode.FMUL, Opcode.FDIV])
def test_scaling_by_a_power_of_two_needs_no_multiplier(code):
    def circuit(second):
        kernel = operation(code, 32, [operand(0, 32), second], FloatMode())
        return Circuit.of(expand_operators(kernel, GENERIC))

    scaling = circuit(const(32, 0x40000000))
    assert scaling.count(Opcode.PRODUCT) == 0
    assert len(scaling.ops) < 0.6 * len(circuit(operand(1, 32)).ops)


@pytest.mark.parametrize("width", [1, 2, 3, 25, 100])
@pytest.mark.parametrize("signed", [False, True])
def test_conversions_of_integers_of_any_width(width, signed):
    check(Opcode.FTOI, width, 32, FloatMode("rtn", signed), 300)
    kernel = operation(Opcode.ITOF, 32, [operand(0, width)], FloatMode("rtp", signed))
    values = np.array([n * 0x9E3779B97F4A7C15**2 >> n & (1 << width) - 1 for n in range(150)])
    got = Circuit.of(expand_operators(kernel, GENERIC))(values)
    np.testing.assert_array_equal(got, Circuit.of(kernel)(values))


@pytest.mark.parametrize("code", [Opcode.FLT, Opcode.FLE, Opcode.FMIN, Opcode.FMAX])
@pytest.mark.parametrize("place", [0, 1])
def test_comparisons_with_a_carried_operand(code, place, monkeypatch):
    monkeypatch.setattr(float_compare, "_is_carried", lambda node: node is operand(place, 32))
    check(code, 32, 32, FloatMode(), 2000)


@pytest.mark.parametrize("mode", [MODES[0], MODES[2], MODES[-1]])
def test_a_sum_of_squares_is_smaller_and_no_different(mode):
    def sum_of_products(*places):
        def build(b):
            terms = [b.op(Opcode.FMUL, 32, [operand(k, 32) for k in pair], mode) for pair in places]
            return b.op(Opcode.FADD, 32, terms, mode)

        return kernel_of(build)

    kernel = sum_of_products((0, 0), (1, 1))
    squares = Circuit.of(expand_operators(kernel, GENERIC))
    general = Circuit.of(expand_operators(sum_of_products((0, 1), (2, 3)), GENERIC))
    with np.errstate(all="ignore"):
        sums = operands_of(Opcode.FADD, np.random.default_rng(0), 2000, 32)
        roots = [as_words(np.sqrt(np.abs(as_floats(x, 32))), 32) for x in sums]
    for values in (sums, roots):
        np.testing.assert_array_equal(squares(*values), Circuit.of(kernel)(*values))
    assert squares.count(Opcode.PRODUCT) == 4
    assert len(squares.ops) < 0.85 * len(general.ops)
