"""Conversions between floats and integers of every width, and rounding to an integral float."""

from __future__ import annotations

from clhls.arith.bits import Bits, cat
from clhls.arith.extents import trimmed
from clhls.arith.fixed import Fixed
from clhls.arith.packing import Float, Outcome, finish, rounds_outward, rounds_up
from clhls.arith.shifts import normalise, shift_right, split
from clhls.ir.floats import Format
from clhls.ir.opcodes import FloatMode


def to_float(x: Float, form: Format) -> Bits:
    if form.width > x.form.width:
        return _widened(x, form)
    outcome = Outcome.of(x.sign, special=x.special, nan=x.nan)
    value = Fixed.of(x.significand, x.form.fraction_bits)
    return finish(form, x.mode, outcome, x.exponent + (form.bias - x.form.bias), value)


def _widened(x: Float, form: Format) -> Bits:
    """Nothing is rounded, so the new digits are constant zeros, which later operators drop."""
    significand, exponent = x.normalised()
    field = (exponent + (form.bias - x.form.bias)).word(form.exponent_bits)
    fraction = x.special.pick(x.nan.padded(x.form.fraction_bits - 1), significand[:-1])
    return cat(
        fraction.padded(form.precision - x.form.precision),
        x.special.pick(-1, significand[-1].pick(field, 0)),
        x.sign & ~x.nan,
    )


def from_integer(bits: Bits, form: Format, mode: FloatMode) -> Bits:
    n = trimmed(bits, signed=mode.signed)
    magnitude = n.magnitude().bits
    digits, count, sticky = normalise(magnitude, keep=min(magnitude.width, form.precision + 1))
    exponent = form.bias + magnitude.width - 1 - count
    value = Fixed.of(digits, digits.width - 1)
    return finish(form, mode, Outcome.of(n.negative), exponent, value, sticky)


def to_integer(x: Float, width: int) -> Bits:
    signed, rounding = x.mode.signed, x.mode.rounding
    places = width - signed
    if not places:
        return to_integer(x, 2)[1]
    exponent = Fixed.of(x.field) if places < x.form.bias else x.exponent
    distance = x.form.bias + places - 1 - exponent
    word, below = split(x.significand, places + 1)
    word, lost = shift_right(word, distance.within(0, distance.high))
    up = rounds_up(rounding, x.sign, word[1], word[0], below | lost)
    negative = x.sign & signed
    total = word[1:].resized(places + 1).flipped(negative) + (negative ^ up)
    overflow = distance.negative | x.special
    if rounding != "rtz" and places < x.form.precision:
        overflow |= total[-1] & ~negative
    limit = x.bits.const((1 << places) - 1, width).flipped(negative)
    return (x.nan | x.sign & ~negative).pick(0, overflow.pick(limit, total[:width]))


def to_integral(x: Float) -> Bits:
    form, rounding = x.form, x.mode.rounding
    mask = _fraction_mask(x)
    if rounding in ("rte", "away"):
        half = mask ^ mask >> 1
        odd = (x.bits[1 : form.precision] & half).any()
        grown = x.magnitude.plus(mask >> 1, odd if rounding == "rte" else mask[0])
        halfway = x.field.eq(form.bias - 1)
        reaches_one = halfway & x.fraction.any() if rounding == "rte" else halfway
    else:
        outward = rounds_outward(rounding, x.sign)
        grown = x.magnitude + outward.pick(mask, 0)
        reaches_one = outward & ~x.zero
    small = reaches_one.pick(x.bits.const(form.one, form.width - 1), 0)
    magnitude = _power(x).negative.pick(small, grown & ~mask.resized(grown.width))
    return x.nan.pick(form.nan, cat(magnitude, x.sign))


def is_integer(x: Float) -> Bits:
    """An infinity counts as one."""
    return x.zero | ~_power(x).negative & (x.fraction & _fraction_mask(x)).eq(0)


def is_odd_integer(x: Float) -> Bits:
    mask = _fraction_mask(x)
    unit = cat(mask.const(1), mask) ^ mask
    return is_integer(x) & _power(x).lt(x.form.precision) & (x.significand & unit).any() & ~x.zero


def _power(x: Float) -> Fixed:
    return Fixed.of(x.field) - x.form.bias


def _fraction_mask(x: Float) -> Bits:
    """For a magnitude of one or more, the bits of the fraction that are worth less than one."""
    width, power = x.form.fraction_bits, _power(x).bits
    masks = [(1 << width) - 1 >> k for k in range(width)]
    index_bits = width.bit_length()
    return power[index_bits:].any().pick(0, power[:index_bits].look_up(masks, width))
