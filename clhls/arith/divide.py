"""Integer division and square root: one subtraction a result bit, or a product for a constant."""

from __future__ import annotations

from clhls.arith.bits import Bits, cat
from clhls.arith.extents import trailing_zeros, trimmed
from clhls.arith.fixed import Fixed
from clhls.arith.steps import iterates, repeat, sections


def divide(a: Bits, b: Bits, *, signed: bool) -> tuple[Bits, Bits]:
    """The quotient and remainder, as UDIV and UREM or SDIV and SREM define them."""
    width = a.width
    x, y = trimmed(a, signed=signed), trimmed(b, signed=signed)
    if b.value:
        quotient, remainder = _by_constant(x, abs(y.low))
        return (-quotient if y.signed else quotient).word(width), remainder.word(width)
    divisor = y.magnitude()
    top = x.magnitude().bits
    whole, rest = long_division(top, divisor.bits, divisor.low)
    whole = whole.resized(width)
    if divisor.low == 0 and min(top.width, divisor.bits.width) < width:
        by_zero = y.eq(0)
        whole = by_zero.pick(-1, whole)
        rest = by_zero.pick(top, rest) if rest.width < top.width else rest
    return whole.negated(x.negative ^ y.negative), rest.resized(width).negated(x.negative)


def long_division(dividend: Bits, divisor: Bits, least: int) -> tuple[Bits, Bits]:
    """Restoring division by a divisor of at least `least`. Each step is as narrow as it can be."""
    skipped = min(max(least.bit_length() - 1, 0), dividend.width - 1)
    rest = [dividend[-skipped:]] if skipped else []
    if iterates(dividend, steps := dividend.width - skipped):
        return _divide_in_steps(dividend[:steps], rest[0] if rest else dividend.const(0), divisor)
    digits = []
    for position in reversed(range(steps)):
        partial = cat(dividend[position], *rest)
        # What is left is below the divisor, so at full width the top bit serves as the sign.
        width = min(partial.width, divisor.width)
        taken = divisor if width == divisor.width else cat(divisor[:width], divisor[width:].any())
        difference = partial.resized(taken.width + 1) - taken
        fits = ~difference[-1]
        digits.append(fits)
        rest = [fits.pick(difference[:width], partial[:width])]
    return cat(*reversed(digits)), rest[0]


def _divide_in_steps(low: Bits, high: Bits, divisor: Bits) -> tuple[Bits, Bits]:
    """The quotient's digits follow the dividend's through one shift register."""

    def step(digits: Bits, rest: Bits) -> tuple[Bits, Bits]:
        partial = cat(digits[-1], rest)
        difference = partial - divisor
        fits = ~difference[-1]
        return cat(fits, digits), fits.pick(difference[:-1], partial[:-1])

    rest, parts = high.resized(divisor.width), []
    for each in reversed(sections(low, low.width)):
        digits, rest = repeat(len(each), step, low[each.start : each.stop], rest)
        parts.append(digits)
    return cat(*reversed(parts)), rest


def square_root(square: Bits) -> tuple[Bits, Bits]:
    """The root, rounded down, and what is left. One of the top two bits of `square` is set."""
    root, rest = square.const(1), square[-2:] - 1
    if iterates(square, steps := square.width // 2 - 1):

        def step(pairs: Bits, root: Bits, rest: Bits) -> tuple[Bits, ...]:
            return pairs.padded(2), *_root_digit(pairs[-2:], root[:-1], rest[:-1])

        for each in reversed(sections(square, steps)):
            pairs, width = square[2 * each.start : 2 * each.stop], steps - each.start + 1
            state = pairs, root.resized(width), rest.resized(width + 1)
            _, root, rest = repeat(len(each), step, *state)
        return root, rest
    for position in reversed(range(0, square.width - 2, 2)):
        root, rest = _root_digit(square[position : position + 2], root, rest)
    return root, rest


def _root_digit(pair: Bits, root: Bits, rest: Bits) -> tuple[Bits, Bits]:
    """Takes in two more bits of the square. The root and the rest each grow by one."""
    partial = cat(pair, rest)
    difference = partial - cat(pair.const(1, 2), root)
    fits = ~difference[-1]
    return cat(fits, root), fits.pick(difference[:-1], partial[:-1])


def _by_constant(x: Fixed, divisor: int) -> tuple[Fixed, Fixed]:
    """Division that rounds toward zero, by a positive constant."""
    if max(-x.low, x.high) < divisor:
        return x.const(0), x
    if divisor.bit_count() == 1:
        shift = divisor.bit_length() - 1
        if not shift:
            return x, x.const(0)
        low_bits = x.word(shift)
        rounds_up = x.negative & low_bits.any()
        return x.at(-shift).scaled(-shift) + Fixed.of(rounds_up), Fixed.of(
            cat(low_bits, rounds_up), signed=True
        )
    shift = 0 if x.signed else trailing_zeros(x.const(divisor).bits.node)
    reduced = x.at(-shift).scaled(-shift)
    quotient = (reduced * _reciprocal(reduced, divisor >> shift)).at(0) + Fixed.of(x.negative)
    width = divisor.bit_length() + x.signed
    remainder = x.word(width) - quotient.word(width) * divisor
    return quotient, Fixed.of(remainder, signed=x.signed)


def _reciprocal(x: Fixed, divisor: int) -> Fixed:
    """The shortest number just above 1 / divisor that no x tells from it.

    Granlund and Montgomery's method: the excess, times x, must stay below 1 / divisor.
    """
    largest = max(-x.low, x.high)
    point = 0
    while -(1 << point) % divisor * largest >= 1 << point:
        point += 1
    return x.const((1 << point) // divisor + 1).scaled(-point)
