"""The two ends of every float operator: taking an operand apart, and rounding a result."""

from __future__ import annotations

from dataclasses import dataclass, replace

from clhls.arith.bits import Bits, cat
from clhls.arith.fixed import Fixed
from clhls.arith.shifts import normalise, shift_right, split
from clhls.ir.floats import FORMATS, Format
from clhls.ir.opcodes import FloatMode, Rounding


@dataclass(frozen=True)
class Float:
    """An operand. Each part is built when it is asked for."""

    bits: Bits
    mode: FloatMode

    @property
    def form(self) -> Format:
        return FORMATS[self.bits.width]

    @property
    def sign(self) -> Bits:
        return self.bits[-1]

    @property
    def magnitude(self) -> Bits:
        return self.bits[:-1]

    @property
    def field(self) -> Bits:
        return self.bits[self.form.fraction_bits : -1]

    @property
    def fraction(self) -> Bits:
        return self.bits[: self.form.fraction_bits]

    @property
    def normal(self) -> Bits:
        """The hidden bit. In two halves, its second LUT has inputs to spare for what follows."""
        return self.field[:4].any() | self.field[4:].any()

    @property
    def has_fraction(self) -> Bits:
        half = self.fraction.width // 2
        return self.fraction[:half].any() | self.fraction[half:].any()

    @property
    def zero(self) -> Bits:
        return ~self.normal if self.mode.flush_denormals else ~self.normal & ~self.has_fraction

    @property
    def special(self) -> Bits:
        """An infinity or a NaN."""
        if self.mode.finite_only:
            return self.bits.const(0)
        return self.field[:4].all() & self.field[4:].all()

    @property
    def infinite(self) -> Bits:
        return self.special & ~self.has_fraction

    @property
    def nan(self) -> Bits:
        return self.special & self.has_fraction

    @property
    def significand(self) -> Bits:
        """If subnormals are flushed, that of a zero means nothing."""
        return cat(self.fraction, self.bits.const(1) if self.mode.flush_denormals else self.normal)

    @property
    def exponent(self) -> Fixed:
        """Biased, and to go with `significand`."""
        if self.mode.flush_denormals:
            return Fixed.of(self.field)
        field = cat(self.field[0] | ~self.normal, self.field[1:])
        return Fixed(field, 1, (1 << field.width) - 1)

    def normalised(self) -> tuple[Bits, Fixed]:
        """The significand with its top bit set, unless it is zero, and the exponent to match."""
        if self.mode.flush_denormals:
            return self.significand, self.exponent
        significand, count, _ = normalise(self.significand)
        return significand, self.exponent - count


@dataclass(frozen=True)
class Outcome:
    """A result's sign and the cases that override its digits, of which the later wins."""

    sign: Bits
    overflow: Bits
    zero: Bits
    special: Bits
    """An infinity or a NaN."""
    nan: Bits

    @staticmethod
    def of(
        sign: Bits, zero: Bits | None = None, special: Bits | None = None, nan: Bits | None = None
    ) -> Outcome:
        never = sign.const(0)
        flags = (never if flag is None else flag for flag in (zero, special, nan))
        return Outcome(sign, never, *flags)

    def overflowing(self, overflow: Bits) -> Outcome:
        return replace(self, overflow=overflow)

    @property
    def highest(self) -> Bits:
        """Whether the exponent is all ones."""
        return self.special | self.overflow & ~self.zero

    @property
    def overrides(self) -> Bits:
        return self.special | self.zero | self.overflow

    def cleared(self, digits: Bits) -> Bits:
        return self.overrides.pick(0, digits)


def rounds_up(rounding: Rounding, sign: Bits, odd: Bits, guard: Bits, sticky: Bits) -> Bits:
    """Whether a magnitude grows by one when the bits `guard` and `sticky` are rounded off."""
    first, second = _rounding_terms(rounding, sign, odd, guard, sticky)
    return first & second


def _rounding_terms(
    rounding: Rounding, sign: Bits, odd: Bits, guard: Bits, sticky: Bits
) -> tuple[Bits, Bits]:
    """It rounds up if both are set. The carry of an adder's lowest place can say so."""
    if rounding == "rte":
        return guard, sticky | odd
    if rounding == "away":
        return guard, guard
    return rounds_outward(rounding, sign), guard | sticky


def rounds_outward(rounding: Rounding, sign: Bits) -> Bits:
    """Whether the rounding can ever increase a magnitude of this sign."""
    return {"rtp": ~sign, "rtn": sign}.get(rounding, sign.const(rounding != "rtz"))


def pack(
    form: Format,
    mode: FloatMode,
    outcome: Outcome,
    field: Fixed,
    digits: Bits,
    sticky: Bits,
    step: Bits | None = None,
) -> Bits:
    """Rounds `digits`, a significand over a guard bit, of biased exponent `field + step`.

    The step is 1 unless it is given, and the adder that rounds adds it too. If the hidden bit is
    clear the number is subnormal or zero, whatever the exponent. The digits must be zeros if the
    outcome overrides them, which the caller can see to where it takes no LUTs.
    """
    step = digits.const(1) if step is None else step
    sign, normal = outcome.sign, digits[-1]
    fraction = cat(digits[1:-2], digits[-2] | outcome.nan)
    upper = outcome.highest.pick(-1, normal.pick(field.word(form.exponent_bits), 0))
    increment = cat(*(normal & step[k] for k in range(step.width))).padded(form.fraction_bits)
    sticky = sticky if mode.rounding in ("rte", "away") else sticky & ~outcome.overrides
    first, second = _rounding_terms(mode.rounding, sign, digits[1], digits[0], sticky)
    magnitude = (cat(first, fraction, upper) + cat(second, increment))[1:]
    is_number = ~outcome.special & ~outcome.zero
    capped = outcome.overflow & is_number & ~rounds_outward(mode.rounding, sign)
    return cat(capped.pick(form.infinity - 1, magnitude), sign & ~outcome.nan)


def step_down(form: Format, count: Bits) -> Bits:
    """The step for digits that were shifted left: `1 - count`, in gates."""
    count = count.resized(form.exponent_bits)
    bits, borrow = [~count[0]], count.const(0)
    for place in range(1, count.width):
        bits.append(count[place] ^ borrow)
        borrow |= count[place]
    return cat(*bits)


def finish(
    form: Format,
    mode: FloatMode,
    outcome: Outcome,
    exponent: Fixed,
    value: Fixed,
    sticky: Bits | None = None,
    zeros: Fixed | None = None,
) -> Bits:
    """Rounds `value * 2**(exponent - bias)`, where `value << zeros` is zero or from 1 up to 4.

    One shifter takes out the zeros, and makes a result that is too small subnormal.
    """
    window = form.precision + 2
    sticky = value.bits.const(0) if sticky is None else sticky
    zeros = exponent.const(0) if zeros is None else zeros
    room = exponent - 1
    left, field = zeros, room - zeros
    if not mode.flush_denormals and field.signed:
        left = zeros.unless(field.negative, room).within(min(room.low, 0), zeros.high)
        field = field.unless(field.negative, 0).within(0, field.high)
    word, below = split(value.word(value.point + 2), window + left.high)
    digits, lost = shift_right(word, left.high - left, window)
    carry = digits[-1] if value.high >> value.point + 1 else digits.const(0)
    sticky |= below | lost | carry & digits[0]
    # A value with leading zeros comes from a subnormal operand, and is far from overflow.
    highest = 2 * form.bias + 1
    outcome = outcome.overflowing(exponent.ge(highest) | carry & exponent.eq(highest - 1))
    if mode.flush_denormals:
        tiny = exponent.lt(0) | ~carry & exponent.eq(0)
        outcome = replace(outcome, zero=outcome.zero | tiny)
    digits = outcome.cleared(carry.pick(digits[1:], digits[:-1]))
    return pack(form, mode, outcome, field, digits, sticky, cat(~carry, carry))
