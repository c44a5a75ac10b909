"""Float addition and fused multiply-add: align, add, normalise and round."""

from __future__ import annotations

from clhls.arith.bits import Bits, cat
from clhls.arith.fixed import Fixed
from clhls.arith.float_multiply import for_dsps
from clhls.arith.packing import Float, Outcome, pack, step_down
from clhls.arith.shifts import normalise, normalise_within, saturated, shift_right


def add(x: Float, y: Float) -> Bits:
    """A constant operand comes second."""
    form, mode = x.form, x.mode
    if y.magnitude.value == 0:
        return _plus_zero(x, y.sign)
    special, opposed = x.special | y.special, x.sign ^ y.sign
    # Of equal magnitudes, the one whose sign an exact zero takes counts as the greater.
    x_key, y_key = (cat(z.sign.flipped(_zero_is_plus(z)), z.magnitude) for z in (x, y))
    swap = x_key.lt(y_key)
    big, small = (swap.pick(q.significand, p.significand) for p, q in ((x, y), (y, x)))
    exponent, first, second = x.exponent.unless(swap, y.exponent), x.exponent.bits, y.exponent.bits
    # Beside an infinity or a NaN the other is made far smaller, so the sum has that one's fraction.
    top = swap.pick(first[-1], second[-1]) & ~special
    lower = cat(swap.pick(first[:-1], second[:-1]), top)
    distance = saturated(exponent.bits - lower, form.precision + 2)

    subtract = opposed & ~special
    aligned, sticky = shift_right(small.padded(2), distance)
    # A sticky bit borrows from a difference. It is set only where at most one bit can cancel.
    addend = cat(aligned.flipped(subtract), subtract)
    total = addend.plus(big.padded(2), subtract & ~sticky)

    overflow = total[-1] & exponent.bits[1:].all()
    if mode.finite_only:
        overflow |= total[-2] & exponent.bits.all()
    # These are the groups whose zeros the normaliser counts.
    groups = [total[:-2][-2:], *(total[:-k][-4:] for k in range(4, total.width - 2, 4))]
    nan = special & cat(*(group.any() for group in groups)).any() | x.special & y.special & opposed
    outcome = Outcome.of(swap.pick(y.sign, x.sign), special=special, nan=nan).overflowing(overflow)

    keep = form.precision + 1
    if opposed.value == 0:  # nothing cancels, as in a sum of squares
        digits, count, below = normalise(total, most=1, keep=keep)
        digits = outcome.cleared(digits)
    else:
        digits, count, below = normalise_within(total, exponent, keep, keep, special | overflow)
    return pack(form, mode, outcome, exponent, digits, sticky | below, step_down(form, count.bits))


def fused_multiply_add(x: Float, y: Float, z: Float) -> Bits:
    form, mode = x.form, x.mode
    precision = form.precision
    product_sign, no_product = x.sign ^ y.sign, x.zero | y.zero
    subtract = product_sign ^ z.sign
    product = (Fixed.of(for_dsps(_digits(x))) * Fixed.of(for_dsps(_digits(y)))).bits

    # The addend starts two bits above the product, which is then worth less than a quarter of its
    # last place, and shifts right from there. Under the product are two more bits and a sticky one.
    product_exponent = x.exponent + y.exponent - (form.bias - precision - 3)
    gap = product_exponent - z.exponent
    addend_leads = gap.negative | no_product
    exponent = product_exponent.unless(addend_leads, z.exponent).within(0, 1 << form.width)
    distance = gap.unless(addend_leads, 0).within(0, gap.high)
    aligned, sticky = shift_right(_digits(z).padded(2 * precision + 4), distance)
    addend = cat(sticky, aligned).resized(aligned.width + 2)
    product = product.padded(3)

    total = addend.flipped(subtract).plus(product, subtract)
    reverses = subtract & total[-1]
    total = reverses.pick(addend - product, total)
    if mode.flush_denormals:
        digits, count, sticky = normalise(total, keep=precision + 1)
    else:
        digits, count, sticky = normalise_within(
            total, exponent, total.width - 1, precision + 1, total.const(0)
        )

    field = exponent - count
    cancelled = subtract & ~digits.any() & ~sticky
    product_special = x.special | y.special
    sign = cancelled.pick(~_zero_is_plus(z), reverses.pick(z.sign, product_sign))
    invalid = product_special & (no_product | z.special & subtract)
    outcome = Outcome.of(
        product_special.pick(product_sign, z.special.pick(z.sign, sign)),
        zero=field.negative if mode.flush_denormals else None,
        special=product_special | z.special,
        nan=x.nan | y.nan | z.nan | invalid,
    ).overflowing(digits[-1] & field.ge(2 * form.bias))
    return pack(form, mode, outcome, field, outcome.cleared(digits), sticky)


def _plus_zero(x: Float, zero_sign: Bits) -> Bits:
    """Adding a zero only settles the sign of a zero, and the bits of a NaN."""
    form = x.form
    sign = (x.zero & (x.sign ^ zero_sign)).pick(~_zero_is_plus(x), x.sign)
    fraction = x.fraction
    if x.mode.finite_only:
        outcome = Outcome.of(sign).overflowing(x.field.all())
        digits, never = x.significand.padded(1), sign.const(0)
        return pack(form, x.mode, outcome, x.exponent - 1, outcome.cleared(digits), never)
    return cat(
        x.special.pick(x.nan.padded(form.fraction_bits - 1), fraction), x.field, sign & ~x.nan
    )


def _zero_is_plus(x: Float) -> Bits:
    """The sign of x - x."""
    return x.bits.const(x.mode.rounding != "rtn")


def _digits(x: Float) -> Bits:
    """The significand, which is zero for a flushed subnormal too."""
    return x.normal.pick(x.significand, 0) if x.mode.flush_denormals else x.significand
