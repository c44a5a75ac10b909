"""Exponentials, logarithms, powers and roots."""

from __future__ import annotations

from clhls.arith.bits import Bits, cat
from clhls.arith.fixed import Fixed
from clhls.arith.float_convert import is_integer, is_odd_integer
from clhls.arith.polynomials import MP, Curve, Number, approximate, fraction
from clhls.arith.real import Operand, Real

_TWO_TO_THE = Curve(lambda x: MP.power(2, x))
_EXPM1 = Curve(MP.expm1, 0, 0.5, over_x=True), Curve(MP.expm1, 0, -0.5, over_x=True)


def power_of_two(power: Fixed, point: int) -> Real:
    return Real.of(approximate(power, point, _TWO_TO_THE), point, power.at(0))


def exponential(x: Operand, base: Number, sign: Bits) -> Real:
    """base**|x|, or its reciprocal if `sign`. Past any format's range it stays there."""
    point, reach = x.point + 1, x.form.exponent_bits
    power = x.coarse.fixed(reach, point + 1)
    if base != 2:
        power = power.times(power.const(fraction(MP.log(base, 2)), point + reach), point)
    return power_of_two(power.negated(sign), x.point)


def exp(x: Operand, base: Number = MP.e) -> Bits:
    return x.result(exponential(x, base, x.sign), nan=x.nan, subnormal=True)


def expm1(x: Operand) -> Bits:
    position = Fixed.of(cat(x.coarse.fixed(-1, x.point + 1).bits, x.sign), x.point + 1)
    near = x.coarse * approximate(position, x.point, *_EXPM1)
    far = exponential(x, MP.e, x.sign) + near.const(-1)
    return x.below(-x.point).pick(x.bits, x.result(far.unless(x.below(-1), near), nan=x.nan))


def logarithm(x: Real, base: Number = MP.e) -> Real:
    """Of the magnitude.

    The mantissa is halved from 1.5 up, so that nothing cancels near 1. There the logarithm is the
    exact distance from 1 times a smooth factor, which keeps its relative accuracy.
    """
    distance = Fixed.of(x.mantissa.fraction().bits, x.mantissa.point, signed=True)
    exponent = x.exponent + Fixed.of(distance.negative)
    per_binade = (
        exponent.const(1) if base == 2 else exponent.const(fraction(MP.log(2, base)), x.point + 3)
    )
    value = exponent * per_binade + distance * _log_slope(x, base)
    return Real.of(value.magnitude(exact=False), x.point).signed(value.negative)


def logarithm_of_one_plus(x: Real) -> Real:
    total = x.keeping(x.point + 2) + x.const(1)
    slope = _log_slope(total.keeping(x.point), MP.e)
    near = x * slope.unless(total.mantissa.bits[-2], slope.scaled(1))
    return logarithm(total.keeping(x.point)).unless(x.exponent.lt(-2) | x.zero, near)


def _log_slope(x: Real, base: Number) -> Fixed:
    scale = 1 / MP.log(base)
    rising = Curve(MP.log1p, 0, 0.5, over_x=True, scale=scale)
    halved = Curve(MP.log1p, -0.25, 0, over_x=True, scale=scale / 2)
    return approximate(x.mantissa, x.point + (base > 2) + (base > 4), rising, halved)


def log(x: Operand, base: Number = MP.e) -> Bits:
    value = logarithm(x.real, base)
    value = value.signed(value.sign | x.zero)
    return x.result(value, infinite=x.zero | x.special, nan=x.nan | x.negative)


def log1p(x: Operand) -> Bits:
    pole = x.bits.eq(x.form.sign | x.form.one)
    nan = x.nan | x.sign & ~x.below(0) & ~pole
    value = logarithm_of_one_plus(x.coarse).signed(x.sign)
    return x.below(-x.point).pick(x.bits, x.result(value, infinite=pole | x.special, nan=nan))


def pow_(x: Operand, y: Operand) -> Bits:
    complex_result = x.negative & ~x.special & ~is_integer(y)
    nan = (x.nan | y.nan | complex_result) & ~y.zero & ~x.bits.eq(x.form.one)
    return _power(x, _log2(x) * y.coarse, y.coarse, x.sign & is_odd_integer(y), nan)


def powr(x: Operand, y: Operand) -> Bits:
    indeterminate = (x.zero | x.special) & y.zero | x.bits.eq(x.form.one) & y.special
    nan = x.nan | y.nan | x.negative | indeterminate
    return _power(x, _log2(x) * y.coarse, y.coarse, nan.const(0), nan)


def pown(x: Operand, n: Bits) -> Bits:
    y = Real.of(Fixed.of(n, signed=True), n.width)
    return _power(x, _log2(x) * y, y, x.sign & n[0], x.nan & ~y.zero)


def rootn(x: Operand, n: Bits) -> Bits:
    y = Real.of(Fixed.of(n, signed=True), n.width)
    return _power(x, _log2(x) / y, y, x.sign & n[0], x.nan | y.zero | x.negative & ~n[0])


def _log2(x: Operand) -> Real:
    """With enough more bits that the error survives being multiplied up to the largest exponent."""
    return logarithm(x.real.keeping(x.point + x.form.exponent_bits - 2), 2)


def _power(x: Operand, power: Real, y: Real, sign: Bits, nan: Bits) -> Bits:
    """2**power, where that is |x|**y or |x|**(1 / y)."""
    size = power.fixed(x.form.exponent_bits, x.point + 1)
    value = power_of_two(size.negated(power.sign), x.point).signed(sign)
    extreme = (x.zero | x.special) & ~y.zero
    infinite = extreme & (x.special ^ y.sign)
    return x.result(value, zero=extreme, infinite=infinite, nan=nan, subnormal=True)


def sqrt(x: Operand) -> Bits:
    return x.result(x.real.root(2), infinite=x.special, nan=x.nan | x.negative)


def rsqrt(x: Operand) -> Bits:
    return x.result(x.real.root(-2), zero=x.special, infinite=x.zero, nan=x.nan | x.negative)


def cbrt(x: Operand) -> Bits:
    return x.result(x.real.root(3), infinite=x.special, nan=x.nan)


def recip(x: Operand) -> Bits:
    return x.result(x.real.root(-1), zero=x.special, infinite=x.zero, nan=x.nan, subnormal=True)


def divide(x: Operand, y: Operand) -> Bits:
    nan = x.nan | y.nan | x.zero & y.zero | x.special & y.special
    return x.result(
        x.real / y.real, zero=y.special, infinite=x.special | y.zero, nan=nan, subnormal=True
    )


def hypot(x: Operand, y: Operand) -> Bits:
    infinite = x.infinite | y.infinite
    value = abs((x.real * x.real + y.real * y.real).root(2))
    return x.result(value, infinite=infinite, nan=(x.nan | y.nan) & ~infinite, subnormal=True)
