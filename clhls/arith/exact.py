"""The math functions whose results are exact: remainders, and those that work on the exponent."""

from __future__ import annotations

from dataclasses import replace

from clhls.arith.bits import Bits, cat
from clhls.arith.fixed import Fixed
from clhls.arith.float_compare import equal, less
from clhls.arith.real import Operand, Real

_INT_BITS = 32
_INT_MAX = (1 << _INT_BITS - 1) - 1
_QUOTIENT_BITS = 7
"""What `remquo` must give of the quotient."""


def fmod(x: Operand, y: Operand) -> Bits:
    _, rest = _long_divide(x, y, 0)
    return _remainder_result(x, y, Fixed.of(rest))


def remainder(x: Operand, y: Operand, quotient_bits: int = 1) -> Bits:
    return _remainder_result(x, y, _nearest(x, y, quotient_bits)[1])


def remquo(x: Operand, y: Operand) -> Bits:
    return remainder(x, y, _QUOTIENT_BITS)


def remquo_quotient(x: Operand, y: Operand) -> Bits:
    quotient = (_undivided(x, y) | _invalid(x, y)).pick(0, _nearest(x, y, _QUOTIENT_BITS)[0])
    return quotient.resized(_INT_BITS).negated(x.sign ^ y.sign)


def _divisor(y: Operand) -> Bits:
    """The significand in units of half its last place, which is as fine as a remainder gets."""
    return y.real.mantissa.bits.padded(1)


def _distance(x: Operand, y: Operand) -> Fixed:
    """How far x's significand shifts to be in the divisor's units."""
    return x.real.exponent - y.real.exponent + 1


def _undivided(x: Operand, y: Operand) -> Bits:
    return _distance(x, y).negative | y.special | x.zero


def _invalid(x: Operand, y: Operand) -> Bits:
    return x.special | y.nan | y.zero


def _long_divide(x: Operand, y: Operand, quotient_bits: int) -> tuple[Bits, Bits]:
    """The low bits of the quotient, and the remainder."""
    divisor = _divisor(y)
    modulus = divisor.padded(quotient_bits)
    distance = _distance(x, y).within(0, 2 * x.form.bias + x.form.precision)
    product = Fixed.of(_power_of_two(distance, modulus)) * x.real.mantissa
    rest = (product.bits % modulus)[: modulus.width]
    return (rest // divisor)[: max(quotient_bits, 1)], (rest % divisor)[: divisor.width]


def _power_of_two(exponent: Fixed, modulus: Bits) -> Bits:
    """2**exponent % modulus. The power can be hundreds of bits long, so this goes by squaring."""
    width = modulus.width
    if modulus.value is not None:
        powers = [pow(2, k, modulus.value) for k in range(exponent.high + 1)]
        return exponent.bits.look_up(powers, width)
    squarings = (exponent.high // (2 * width)).bit_length()
    one = modulus.const(1, (exponent.high >> squarings) + 1)
    power = ((one << exponent.bits[squarings:]) % modulus)[:width]
    for bit in reversed(range(squarings)):
        square = (Fixed.of(power) * Fixed.of(power)).bits
        power = (exponent.bits[bit].pick(square.padded(1), square) % modulus)[:width]
    return power


def _nearest(x: Operand, y: Operand, quotient_bits: int) -> tuple[Bits, Fixed]:
    """As `_long_divide`, with the quotient rounded to nearest even."""
    quotient, rest = _long_divide(x, y, quotient_bits)
    divisor = _divisor(y)
    up = divisor.lt(cat(quotient[0], rest))
    return quotient + up, Fixed.of(rest) - Fixed.of(up.pick(divisor, 0))


def _remainder_result(x: Operand, y: Operand, rest: Fixed) -> Bits:
    value = Real.of(rest, x.point, y.real.exponent - x.form.precision)
    result = x.result(value.signed(value.sign ^ x.sign), subnormal=True)
    return _invalid(x, y).pick(x.form.nan, _undivided(x, y).pick(x.bits, result))


def ldexp(x: Operand, n: Bits) -> Bits:
    reach = 2 << x.form.exponent_bits
    power = Fixed.of(n, signed=True).at_least(-reach).at_most(reach - 1)
    value = replace(x.real, exponent=x.real.exponent + power)
    return x.result(value, infinite=x.special, nan=x.nan, subnormal=True, rounding="rte")


def frexp(x: Operand) -> Bits:
    value = replace(x.real, exponent=x.real.exponent.const(-1))
    return x.result(value, infinite=x.special, nan=x.nan)


def frexp_exponent(x: Operand) -> Bits:
    return (x.real.exponent + 1).unless(x.zero | x.special, 0).word(_INT_BITS)


def ilogb(x: Operand) -> Bits:
    return x.special.pick(_INT_MAX, x.zero.pick(~_INT_MAX, x.real.exponent.word(_INT_BITS)))


def logb(x: Operand) -> Bits:
    value = Real.of(x.real.exponent, x.point)
    return x.result(value, infinite=x.zero | x.special, nan=x.nan)


def nextafter(x: Operand, y: Operand) -> Bits:
    inward = less(x, y).eq(x.sign)
    stepped = x.bits + cat(inward.const(1), inward.spread(x.form.width - 1))
    least = cat(x.bits.const(1, x.form.width - 1), y.sign)
    moved = equal(x, y).pick(y.bits, x.magnitude.eq(0).pick(least, stepped))
    return (x.nan | y.nan).pick(x.form.nan, moved)
