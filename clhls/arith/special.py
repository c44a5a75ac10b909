"""The hyperbolic, error and gamma functions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from clhls.arith.bits import Bits, cat
from clhls.arith.circular import half_turns
from clhls.arith.exponential import exponential, logarithm, logarithm_of_one_plus, power_of_two
from clhls.arith.fixed import Fixed
from clhls.arith.polynomials import MP, Curve, Number, approximate, fraction
from clhls.arith.real import Operand, Real
from clhls.arith.shifts import normalise

_GAMMA_BITS = {32: 6, 64: 8}
"""By width. Past this power of two, gamma overflows, or underflows for a negative operand."""
_STIRLING_BITS = {32: 6, 64: 7}
"""From this power of two on, Stirling's series needs one term for a float and two for a double."""


def sinh(x: Operand) -> Bits:
    growing = exponential(x, MP.e, x.sign.const(0))
    return _odd(x, MP.sinh, (growing - growing.root(-1)).scaled(-1))


def cosh(x: Operand) -> Bits:
    growing = exponential(x, MP.e, x.sign.const(0))
    return x.result((growing + growing.root(-1)).scaled(-1), nan=x.nan)


def asinh(x: Operand) -> Bits:
    size = abs(x.coarse)
    far = logarithm(size + (size * size + size.const(1)).root(2))
    return _odd(x, MP.asinh, far, infinite=x.special)


def _odd(
    x: Operand, f: Callable[[Number], Number], far: Real, infinite: Bits | None = None
) -> Bits:
    """An odd function of slope 1 at zero, from a table below 1 and `far` from there on."""
    near = x.coarse * approximate(x.coarse.fixed(0, x.point), x.point, Curve(f, over_x=True))
    value = far.unless(x.below(0), near).signed(x.sign)
    return x.tiny.pick(x.bits, x.result(value, infinite=infinite, nan=x.nan))


def acosh(x: Operand) -> Bits:
    excess = x.coarse - x.coarse.const(1)
    value = logarithm_of_one_plus(excess + (excess * (x.coarse + excess.const(1))).root(2))
    return x.result(abs(value), infinite=x.special, nan=x.nan | x.sign | x.below(0))


def atanh(x: Operand) -> Bits:
    size = abs(x.coarse)
    value = logarithm_of_one_plus(size.scaled(1) / (size.const(1) - size)).scaled(-1)
    pole = x.magnitude.eq(x.form.one)
    result = x.result(value.signed(x.sign), infinite=pole, nan=~x.below(0) & ~pole)
    return x.tiny.pick(x.bits, result)


def tanh(x: Operand) -> Bits:
    # 1 - tanh x is about 2 * exp(-2x).
    reach = int((x.point + 1) * MP.ln2 / 2).bit_length()
    return x.tiny.pick(x.bits, x.result(_sigmoid(x, x.coarse, MP.tanh, reach), nan=x.nan))


def erf(x: Operand) -> Bits:
    return x.result(_sigmoid(x, x.real, MP.erf, 3), nan=x.nan, subnormal=True)


def _sigmoid(x: Operand, value: Real, f: Callable[[Number], Number], reach: int) -> Real:
    """An odd function that is 1 from 2**reach on. Below 1 the table holds f(x) / x."""
    curves = (Curve(f, k, k + 1, over_x=k == 0) for k in range(1 << reach))
    height = approximate(x.coarse.fixed(reach, x.point).scaled(-reach), x.point, *curves)
    return value.const(1).unless(x.below(0), value).signed(x.sign) * height


def _scaled_erfc(z: Number) -> Number:
    return MP.erfc(z) * MP.exp(z * z)


def erfc(x: Operand) -> Bits:
    # Past 2**reach, exp(-x * x) is below the least subnormal.
    reach = int(MP.sqrt((x.form.bias + x.form.precision) * MP.ln2)).bit_length()
    point = x.point + 1
    size = x.coarse.fixed(reach, point + 1)
    log2_e = size.const(fraction(1 / MP.ln2), point + 2 * reach)
    falling = power_of_two(-size.times(size, point).times(log2_e, point), x.point)
    tail = falling * approximate(
        size.scaled(-reach), point + reach, Curve(_scaled_erfc, 0, 1 << reach)
    )
    return x.result(tail.unless(x.sign, tail.const(2) - tail), nan=x.nan, subnormal=True)


def _log_factorial(z: Number) -> Number:
    return MP.loggamma(1 + z)


def _factorial_exponent(x: Operand, base: Number) -> Fixed:
    """The logarithm of |x|!, for |x| below the power of two in _GAMMA_BITS."""
    reach, scale = _GAMMA_BITS[x.form.width], 1 / MP.log(base)
    size = x.coarse.fixed(reach, x.point + 3)
    if x.form.width == 32:
        curve = Curve(_log_factorial, 0, 1 << reach, scale=scale)
        return approximate(size.scaled(-reach), x.point + 1, curve)
    # With equal segments, the one next to the pole at -1 would need over twenty terms. So each
    # binade of |x| + 1 has as many.
    shifted = (size + 1).at_most((1 << reach) - 1).within(1, 1 << reach)
    digits, zeros, _ = normalise(shifted.word(reach + size.point), most=reach - 1)
    position = cat(digits[:-1], ~zeros.bits)
    curves = (Curve(MP.loggamma, 1 << k, 2 << k, scale=scale) for k in range(reach))
    return approximate(Fixed.of(position, position.width), x.point + 1, *curves)


def _gamma_divisor(x: Operand) -> Real:
    """d, where gamma(x) is x! / d for positive x, and by reflection 1 / (|x|! d) for negative."""
    sine = half_turns(x).sine()
    return x.real.unless(x.sign, -(sine * sine.const(1 / MP.pi)))


def tgamma(x: Operand) -> Bits:
    divisor = _gamma_divisor(x)
    value = power_of_two(_factorial_exponent(x, 2).negated(x.sign), x.point) / divisor
    nan = x.nan | x.negative & divisor.zero
    huge = ~x.sign & ~x.below(_GAMMA_BITS[x.form.width])
    return x.result(value, infinite=x.zero | x.special | huge, nan=nan, subnormal=True)


def lgamma(x: Operand) -> Bits:
    size, divisor = abs(x.coarse), _gamma_divisor(x)
    log = logarithm(size)
    stirling = size * (log + log.const(-1)) + (log + log.const(MP.log(2 * MP.pi))).scaled(-1)
    inverse = size.root(-1)
    series = size.const(MP.mpf(1) / 12)
    if x.form.width == 64:
        rough = inverse.keeping(x.point // 2)
        series -= rough * rough * rough.const(MP.mpf(1) / 360)
    stirling += inverse * series
    factorial = stirling.unless(
        x.below(_STIRLING_BITS[x.form.width]),
        Real.of(_factorial_exponent(x, MP.e), x.point),
    )
    value = factorial.signed(factorial.sign ^ x.sign) - logarithm(divisor)
    root = x.bits.eq(x.form.one) | x.bits.eq(x.form.one + (1 << x.form.fraction_bits))
    infinite = divisor.zero | x.special
    value = replace(value, sign=value.sign & ~infinite & ~root)
    return x.result(value, zero=root, infinite=infinite, nan=x.nan)


def lgamma_sign(x: Operand) -> Bits:
    """The sign of gamma(x), and 0 where it has none: at zero and the negative integers."""
    divisor = _gamma_divisor(x)
    return divisor.zero.pick(0, divisor.sign.spread(32) | 1)
