"""The trigonometric functions and their inverses. Angles inside are in quarter turns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache

from clhls.arith.bits import Bits
from clhls.arith.fixed import Fixed
from clhls.arith.polynomials import MP, Curve, Number, approximate, fraction
from clhls.arith.real import Operand, Real
from clhls.ir.floats import Format

_SINE = Curve(lambda r: MP.sinpi(r / 2), over_x=True)


@dataclass(frozen=True)
class Angle:
    """The magnitude of an operand as an angle."""

    turns: Fixed
    """Quarter turns, modulo 4."""
    point: int
    unreduced: Real | None = None
    """The same angle, to full relative accuracy where it is small. With it, `turns` is exact."""

    @property
    def subnormal(self) -> bool:
        """Whether a tiny angle needs the whole circuit. In radians it is its own sine."""
        return self.unreduced is not None

    def sine(self, quarters_ahead: int = 0) -> Real:
        """A zero is positive."""
        quadrant = self.turns.bits[-2:] + quarters_ahead
        rest = self.turns.fraction()
        mirrored = replace(rest, bits=rest.bits.flipped(quadrant[0]))
        if self.unreduced is None:
            distance = replace(Real.of(mirrored, self.point), zero=quadrant.const(0))
        else:
            distance = Real.of(mirrored + Fixed.of(quadrant[0], rest.point), self.point)
            if not quarters_ahead:
                distance = distance.unless(self.unreduced.exponent.negative, self.unreduced)
        value = distance * approximate(mirrored, self.point, _SINE)
        return value.signed(quadrant[1] & ~value.zero)


def radians(x: Operand) -> Angle:
    """Payne and Hanek's reduction: the exponent picks the bits of 2 / pi that matter."""
    form = x.form
    # The table has an entry for several exponents, and the significand shifts by the rest.
    coarse = form.exponent_bits // 3 + 1
    significand = x.coarse.mantissa.bits
    shifted = significand.resized(form.precision + (1 << coarse) - 1) << x.field[:coarse]
    # No float comes nearer to a multiple of pi / 2 than 2**-30, nor a double than 2**-62.
    point = x.point + form.precision + 5
    windows = _two_over_pi(form, coarse, point + shifted.width)
    product = x.field[coarse:].look_up(windows, point + shifted.width + 2) * shifted
    return Angle(Fixed.of(product[shifted.width :], point), x.point)


def rough_radians(x: Operand) -> Angle:
    """One product by 2 / pi, whose error grows with the operand."""
    wide = abs(x.coarse).keeping(x.point + 8)
    turns = wide * wide.const(2 / MP.pi)
    return Angle(turns.modulo(2, x.point + x.point // 2), x.point)


def half_turns(x: Operand) -> Angle:
    turns = abs(x.real).scaled(1)
    return Angle(x.coarse.scaled(1).modulo(2, x.point + 1), x.point, turns)


@cache
def _two_over_pi(form: Format, coarse: int, point: int) -> list[int]:
    lowest = point - form.bias - form.fraction_bits
    with MP.workprec(form.bias + point + MP.prec):
        fields = range(0, 1 << form.exponent_bits, 1 << coarse)
        return [int(MP.ldexp(2 / MP.pi, field + lowest)) for field in fields]


Reduction = Callable[[Operand], Angle]


def sin(x: Operand, reduce: Reduction = radians) -> Bits:
    angle = reduce(x)
    return _odd(x, angle.sine(), angle.subnormal, nan=x.special)


def cos(x: Operand, reduce: Reduction = radians) -> Bits:
    return x.below(-x.point).pick(x.form.one, x.result(reduce(x).sine(1), nan=x.special))


def tan(x: Operand, reduce: Reduction = radians) -> Bits:
    angle = reduce(x)
    cosine = angle.sine(1)
    return _odd(x, angle.sine() / cosine, angle.subnormal, nan=x.special, infinite=cosine.zero)


def _odd(x: Operand, value: Real, subnormal: bool, nan: Bits, infinite: Bits | None = None) -> Bits:
    """An odd function from its value at |x|. Unless `subnormal`, its slope at zero is 1."""
    value = value.signed(value.sign ^ x.sign)
    result = x.result(value, infinite=infinite, nan=nan, subnormal=subnormal)
    return result if subnormal else x.tiny.pick(x.bits, result)


def atan(x: Operand, in_pi: bool = False) -> Bits:
    size, steep = x.real if in_pi else x.coarse, ~x.below(0)
    value = _arctangent(size.unless(steep, x.coarse.root(-1)), steep, steep.const(0), in_pi)
    return _odd(x, value, in_pi, x.nan)


def atan2(y: Operand, x: Operand, in_pi: bool = False) -> Bits:
    steep = x.magnitude.lt(y.magnitude)
    low, high = (replace(x, bits=steep.pick(p.bits, q.bits)) for p, q in ((x, y), (y, x)))
    ratio = replace(low.real / high.real, zero=low.zero | high.special & ~low.special)
    value = _arctangent(ratio, steep, x.sign, in_pi).signed(y.sign)
    return x.result(value, nan=high.nan, subnormal=True)


def asin(x: Operand, in_pi: bool = False) -> Bits:
    steep = ~x.below(-1)
    value = _from_axis(*_arcsine_factors(x, in_pi), Fixed.of(steep), steep, in_pi)
    return _odd(x, value, in_pi, x.bits.const(x.form.one, x.form.width).lt(x.magnitude))


def acos(x: Operand, in_pi: bool = False) -> Bits:
    small = x.below(-1)
    quarters = Fixed.of(x.sign).scaled(1).at(0).unless(small, 1)
    value = _from_axis(*_arcsine_factors(x, in_pi), quarters, small ^ x.sign, in_pi)
    return x.result(value, nan=x.bits.const(x.form.one, x.form.width).lt(x.magnitude))


def _unit(in_pi: bool) -> Number:
    """What a radian is inside. A result in half turns is a quarter of that, at the end."""
    return 4 / MP.pi if in_pi else 1


def _arctangent(ratio: Real, steep: Bits, backward: Bits, in_pi: bool) -> Real:
    """The angle of a point above the x axis, from its smaller coordinate over its larger."""
    curve = Curve(MP.atan, over_x=True, scale=_unit(in_pi))
    slope = approximate(ratio.fixed(0, ratio.point + 1), ratio.point, curve)
    quarters = Fixed.of(backward).scaled(1).at(0).unless(steep, 1)
    return _from_axis(ratio, slope, quarters, steep ^ backward, in_pi)


def _acos_over_root(z: Number) -> Number:
    return MP.acos(z) / MP.sqrt(1 - z) if z < 1 else MP.sqrt(2)


def _arcsine_factors(x: Operand, in_pi: bool) -> tuple[Real, Fixed]:
    """Two factors of asin |x| below 1/2, and of acos |x| from there on."""
    unit = _unit(in_pi)
    curves = Curve(MP.asin, 0, 0.5, True, unit), Curve(_acos_over_root, 0.5, 1, False, unit)
    gap = Real.of(2 - x.coarse.mantissa, x.point, -1)
    root = replace(gap, zero=~x.below(0)).root(2)
    factor = root.unless(x.below(-1), x.real if in_pi else x.coarse)
    return factor, approximate(x.coarse.fixed(0, x.point + 1), x.point, *curves)


def _from_axis(factor: Real, slope: Fixed, quarters: Fixed, subtract: Bits, in_pi: bool) -> Real:
    """Up to two quarter turns, plus or minus |factor| * slope, where |factor| is at most 1."""
    point, alone = factor.point + 1, quarters.eq(0)
    product = factor.fixed(0, point).unless(alone, factor.mantissa).times(slope, point)
    axis = quarters * quarters.const(fraction(MP.pi / 2 * _unit(in_pi)), point)
    angle = (axis + product.negated(subtract)).within(Fraction(1, 2), 4 + in_pi)
    value = Real.of(angle, factor.point, factor.exponent.unless(~alone, 0) - 2 * in_pi)
    return replace(value, zero=alone & factor.zero)
