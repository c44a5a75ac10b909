"""The numbers inside a math function: floats with guard bits, no rounding and no overflow."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

from clhls.arith.bits import Bits, cat
from clhls.arith.fixed import Fixed
from clhls.arith.packing import Float, Outcome, finish
from clhls.arith.polynomials import MP, Curve, Number, approximate, fraction
from clhls.arith.shifts import normalise, shift_right
from clhls.ir.opcodes import Rounding


@dataclass(frozen=True, eq=False)
class Real:
    """(-1)**sign * mantissa * 2**exponent, with the mantissa from 1 up to 2; or zero.

    An operation keeps `point` fraction bits of its result's mantissa: its left operand's `point`.
    """

    sign: Bits
    exponent: Fixed
    mantissa: Fixed
    zero: Bits
    point: int

    @staticmethod
    def of(value: Fixed, point: int, exponent: Fixed | int = 0) -> Real:
        """`value * 2**exponent`. The shifter is as short as the range of the value allows."""
        size = value.magnitude()
        width = size.bits.width
        digits, count, _ = normalise(
            size.bits, most=width - size.low.bit_length(), keep=min(width, point + 1)
        )
        # Subtracting the count is adding its complement, and a constant that often cancels.
        ones = (1 << count.high.bit_length()) - 1
        complement = Fixed.holding(~count.bits, ones - count.high, ones)
        exponent = complement + exponent + (width - 1 - size.point - ones)
        zero = digits.const(0) if size.low else ~digits[-1]
        return Real(value.negative, exponent, _mantissa(digits), zero, point)

    def const(self, value: Number) -> Real:
        mantissa, exponent = MP.frexp(value)
        digits = self.mantissa.const(2 * abs(fraction(mantissa)), self.point)
        sign = self.sign.const(int(value < 0))
        return Real(sign, digits.const(exponent - 1), digits, sign.const(0), self.point)

    def keeping(self, point: int) -> Real:
        return replace(self, point=point)

    def signed(self, sign: Bits) -> Real:
        return replace(self, sign=sign)

    def scaled(self, power: int) -> Real:
        return replace(self, exponent=self.exponent + power)

    def __abs__(self) -> Real:
        return self.signed(self.sign.const(0))

    def __neg__(self) -> Real:
        return self.signed(~self.sign)

    def unless(self, condition: Bits, other: Real) -> Real:
        """`other` if the condition holds, else this."""
        return Real(
            condition.pick(other.sign, self.sign),
            self.exponent.unless(condition, other.exponent),
            self.mantissa.unless(condition, other.mantissa),
            condition.pick(other.zero, self.zero),
            self.point,
        )

    def fixed(self, integer_bits: int, point: int) -> Fixed:
        """The magnitude, or all ones if it is too large."""
        distance = integer_bits - 1 - self.exponent
        word = self.mantissa.at(integer_bits + point - 1).bits
        word, _ = shift_right(word, distance.within(0, distance.high))
        return Fixed.of(self.zero.pick(0, distance.negative.pick(-1, word)), point)

    def modulo(self, integer_bits: int, point: int) -> Fixed:
        """The magnitude, modulo 2**integer_bits."""
        width = integer_bits + point
        distance = (self.mantissa.point + integer_bits - self.exponent).at_least(0)
        word, _ = shift_right(self.mantissa.bits.padded(width), distance, width)
        return Fixed.of(self.zero.pick(0, word), point)

    def __mul__(self, other: Real | Fixed) -> Real:
        """A Fixed factor is positive."""
        if isinstance(other, Real):
            exponent = self.exponent + other.exponent
            scaled = Real(self.sign ^ other.sign, exponent, self.mantissa, self.zero, self.point)
            return replace(scaled * other.mantissa, zero=self.zero | other.zero)
        spare = max(other.point + 1 - other.low.bit_length(), 0)
        product = self.mantissa.times(other, self.point + spare)
        return replace(Real.of(product, self.point, self.exponent), sign=self.sign, zero=self.zero)

    def __truediv__(self, other: Real) -> Real:
        scaled = replace(self, sign=self.sign ^ other.sign, exponent=self.exponent - other.exponent)
        return scaled * approximate(other.mantissa, self.point, *_powers(-1, 1))

    def __add__(self, other: Real) -> Real:
        swap = ~other.zero & (self.zero | self.exponent.lt(other.exponent))
        big, small = self.unless(swap, other), other.unless(swap, self)
        distance = (big.exponent - small.exponent).magnitude()
        aligned, _ = shift_right(small.mantissa.at(self.point + 1).bits, distance)
        addend = Fixed.of(small.zero.pick(0, aligned), self.point + 1)
        value = big.mantissa + addend.negated(big.sign ^ small.sign)
        total = Real.of(value, self.point, big.exponent)
        return replace(total, sign=total.sign ^ big.sign, zero=total.zero | big.zero)

    def __sub__(self, other: Real) -> Real:
        return self + -other

    def root(self, degree: int) -> Real:
        """The magnitude to the power 1 / degree, with this sign. The degree may be negative."""
        n = abs(degree)
        raised = self.exponent - self.exponent.low // n * n
        whole = Fixed.holding(raised.bits // n, 0, raised.high // n) + self.exponent.low // n
        position = self.mantissa.fraction()
        if n > 1:
            rest = (raised.bits % n)[: (n - 1).bit_length()]
            position = Fixed.of(cat(position.bits, rest), position.point + rest.width)
        value = approximate(position, self.point, *_powers(degree, n))
        result = Real.of(value, self.point, whole if degree > 0 else -whole)
        return replace(result, sign=self.sign, zero=self.zero if degree > 0 else result.zero)


def _mantissa(digits: Bits) -> Fixed:
    point = digits.width - 1
    bits = cat(digits[:-1], digits.const(1)) if point else digits.const(1)
    return Fixed(bits, 1 << point, (2 << point) - 1, point)


@cache
def _powers(degree: int, binades: int) -> tuple[Curve, ...]:
    """x**(1 / degree) over each binade from 1, the last repeated to make a power of two."""
    starts = [2 ** min(k, binades - 1) for k in range(1 << (binades - 1).bit_length())]
    return tuple(Curve(lambda x: MP.root(x, degree), start, 2 * start) for start in starts)


@dataclass(frozen=True)
class Operand(Float):
    """A float operand of a math function that works to `point` fraction bits."""

    point: int

    @property
    def real(self) -> Real:
        digits, exponent = self.normalised()
        return Real(self.sign, exponent - self.form.bias, _mantissa(digits), self.zero, self.point)

    @property
    def coarse(self) -> Real:
        """`real` without its shifter, for where a subnormal is just some very small number."""
        exponent = Fixed.of(self.field) - self.form.bias
        return Real(self.sign, exponent, _mantissa(self.significand), self.zero, self.point)

    @property
    def tiny(self) -> Bits:
        """So small that its square is lost beside 1."""
        return self.below(-self.point // 2)

    @property
    def negative(self) -> Bits:
        return self.sign & ~self.zero

    def below(self, power: int) -> Bits:
        """Whether the magnitude is less than 2**power."""
        return self.field.lt(self.form.bias + power)

    def result(
        self,
        value: Real,
        *,
        zero: Bits | None = None,
        infinite: Bits | None = None,
        nan: Bits | None = None,
        subnormal: bool = False,
        rounding: Rounding = "away",
    ) -> Bits:
        """A value in this operand's format, unless a flag says otherwise; the later flag wins.

        It takes `subnormal` to build the shifter for a result below the normal range. Ties are
        rounded away by default, which needs no sticky bit and means nothing in an approximation.
        """
        flush = self.mode.flush_denormals or not subnormal
        mode = replace(self.mode, rounding=rounding, flush_denormals=flush)
        outcome = Outcome.of(
            value.sign, value.zero if zero is None else value.zero | zero, infinite, nan
        )
        outcome = replace(outcome, special=outcome.special | outcome.nan)
        return finish(self.form, mode, outcome, value.exponent + self.form.bias, value.mantissa)
