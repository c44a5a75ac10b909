"""Float multiplication, division and square root."""

from __future__ import annotations

from fractions import Fraction

from clhls.arith import divide as integer
from clhls.arith.bits import Bits, cat
from clhls.arith.fixed import Fixed
from clhls.arith.multiply import multiply as integer_product
from clhls.arith.packing import Float, Outcome, finish, pack, step_down
from clhls.arith.shifts import leading_zeros, normalise_within
from clhls.ir.floats import decode, encode
from clhls.ir.opcodes import Opcode


def multiply(x: Float, y: Float) -> Bits:
    """A constant operand comes second."""
    form, mode = x.form, x.mode
    outcome = Outcome.of(
        x.sign ^ y.sign,
        zero=x.zero | y.zero if mode.flush_denormals else None,
        special=x.special | y.special,
        nan=x.special & (x.has_fraction | y.zero) | y.special & (y.has_fraction | x.zero),
    )
    scale = _known(y.exponent.bits)
    if scale.low != scale.high:
        scale = y.exponent
    factors = (x.significand, y.significand)
    if y.fraction.value != 0:
        factors = for_dsps(x.significand), for_dsps(y.significand)
    # A subnormal constant's own range would hide the carry that comes once it is normalised.
    second = _known if y.normal.value else Fixed.of
    product = Fixed.of(factors[0], form.fraction_bits) * second(factors[1], form.fraction_bits)
    if mode.lut_bits and y.bits.value is None:
        product = Fixed.holding(
            _partly_in_luts(*factors, mode.lut_bits), product.low, product.high, product.point
        )
    exponent = x.exponent + (scale - form.bias)
    # The product of two subnormals is far too small for their leading zeros to matter.
    if mode.flush_denormals or x.bits.node is y.bits.node:
        return finish(form, mode, outcome, exponent, product)
    if y.bits.value is None or not y.normal.value:
        return _normalised(x, y, outcome, product.word(2 * form.precision))
    # A subnormal stays one unless the constant's exponent lifts it.
    zeros = leading_zeros(x.significand).at_most(max(scale.low - form.bias, 0))
    return finish(form, mode, outcome, exponent, product, zeros=zeros)


def _partly_in_luts(x: Bits, y: Bits, lut_bits: int) -> Bits:
    cut, width = y.width - lut_bits, x.width + lut_bits
    low = (Fixed.of(x) * Fixed.of(y[:cut])).bits
    high = integer_product(x.resized(width), y[cut:].resized(width), dsp_bits=0)
    return cat(low[:cut], low[cut:].resized(width) + high)


def _normalised(x: Float, y: Float, outcome: Outcome, product: Bits) -> Bits:
    """Rounds a product of which either factor may be subnormal.

    It starts far below the result's last place, and one shifter moves it left as far as its leading
    zeros and its exponent allow. So a product that is too small stops short, and is subnormal.
    """
    form, keep = x.form, x.form.precision + 1
    stages = keep.bit_length()
    start = 1 << stages
    # With this carry the bias to take off is a power of two, which leaves the low bits alone.
    total = x.exponent.bits.resized(form.exponent_bits + 1).plus(y.exponent.bits, x.bits.const(1))
    # The limit is the exponent plus the start, from zero up to where it no longer limits.
    starts = [n + 1 - (form.bias + 1) // start for n in range(1 << total.width - stages)]
    is_lost = total[stages:].look_up([n < 0 for n in starts], 1)
    upper = total[stages:].look_up([min(max(n, 0), 2) | (n > 0) for n in starts], 2)
    lower = is_lost.pick(0, total[:stages])
    limit = Fixed.of(cat(lower, upper))
    exponent = cat(cat(lower, total[stages:])[:-2], ~total[-2])
    # A product with more than one leading zero has a subnormal factor, and is far from overflow.
    overflow = total[-1] & (total[-2] | total[1:-2].all() & (total[0] | product[-1]))
    outcome = outcome.overflowing(overflow)
    word, most = product.resized(product.width + start), start + keep - 1
    digits, count, sticky = normalise_within(word, limit, most, keep, outcome.overrides)
    step = step_down(form, count.bits[:stages])
    return pack(form, x.mode, outcome, Fixed.of(exponent), digits, sticky, step)


def for_dsps(significand: Bits) -> Bits:
    """With a register after the hidden bit. Its two LUTs, the long wires from them to several DSPs
    and the product fit a cycle by the delay table, but often not after routing. The other bits
    wait with it, since they are fewer than those of their product."""
    if significand[-1].value is not None:
        return significand
    return Bits(significand.b, significand.b.op(Opcode.REG, significand.width, [significand.node]))


def divide(x: Float, y: Float) -> Bits:
    form, mode = x.form, x.mode
    if (reciprocal := _exact_reciprocal(y)) is not None:
        return multiply(x, Float(y.bits.const(reciprocal, form.width), mode))
    nan = x.nan | y.nan | x.special & y.special | x.zero & y.zero
    outcome = Outcome.of(x.sign ^ y.sign, x.zero | y.special, x.special | y.zero | nan, nan)
    (dividend, top_exponent), (divisor, bottom_exponent) = x.normalised(), y.normalised()
    divisor = cat(divisor[:-1], divisor.const(1))
    digits = form.precision + 1
    if divisor.value is None:
        quotient, rest = integer.long_division(dividend.padded(digits), divisor, 1 << digits - 2)
    else:
        quotient, rest = _by_constant(dividend, divisor.value, digits)
        bottom_exponent = _known(bottom_exponent.bits, signed=bottom_exponent.signed)
    exponent = top_exponent - (bottom_exponent - (form.bias - 1))
    value = Fixed.of(quotient.resized(digits + 1), digits - 1)
    return finish(form, mode, outcome, exponent, value, rest.any())


def square_root(x: Float) -> Bits:
    form = x.form
    significand, exponent = x.normalised()
    doubled = exponent + (form.bias - 2)
    square = doubled.bits[0].pick(significand.padded(1), significand)
    root, rest = integer.square_root(square.padded(form.precision + 1))
    is_negative = x.sign & ~x.zero
    outcome = Outcome.of(x.sign, x.zero, x.special | is_negative, x.nan | is_negative)
    return pack(form, x.mode, outcome, doubled.scaled(-1).at(0), outcome.cleared(root), rest.any())


def _known(bits: Bits, point: int = 0, *, signed: bool = False) -> Fixed:
    """A constant has a range of one value, which makes what follows from it narrower."""
    whole = Fixed.of(bits, point, signed=signed)
    if bits.value is None:
        return whole
    return whole.const((bits.value - whole.low) % (1 << bits.width) + whole.low).scaled(-point)


def _exact_reciprocal(y: Float) -> int | None:
    """The bits of 1 / y, if y is a constant power of two and both are normal."""
    form = y.form
    if y.bits.value is None or y.fraction.value or not 0 < (y.field.value or 0) < 2 * form.bias:
        return None
    return encode(1 / Fraction(decode(y.bits.value, form)), form)


def _by_constant(dividend: Bits, divisor: int, shift: int) -> tuple[Bits, Bits]:
    """The quotient of `dividend << shift`, and bits that are zero if that is exact.

    The reciprocal is rounded up, and so long that its excess adds less than 2**width units to the
    product, while any remainder adds at least as many.
    """
    odd = divisor // (divisor & -divisor)
    point = dividend.width + odd.bit_length()
    product = (Fixed.of(dividend) * -(-(1 << shift + point) // divisor)).bits
    return product[point:], product[dividend.width : point]
