"""Counting bits, and the shifters of floating point.

A shifter is a multiplexer for each bit of the count, so that the scheduler can cut between them.
"""

from __future__ import annotations

from clhls.arith.bits import Bits, cat
from clhls.arith.fixed import Fixed, total

_LUT_INPUTS = 4


def population_count(x: Bits) -> Bits:
    groups = (x[low : low + _LUT_INPUTS] for low in range(0, x.width, _LUT_INPUTS))
    counts = [
        _tabulated(group, [n.bit_count() for n in range(1 << group.width)]) for group in groups
    ]
    return total(counts).word(x.width)


def leading_zeros(x: Bits) -> Fixed:
    """The zeros above the highest one. Zero counts as if it were 1."""
    if x.width <= _LUT_INPUTS:
        return _tabulated(x, [x.width - (n | 1).bit_length() for n in range(1 << x.width)])
    bits = (x.width - 1).bit_length() - 1
    upper, lower = x[-(1 << bits) :], x[: -(1 << bits)]
    empty = upper.eq(0)
    count = empty.pick(leading_zeros(lower).word(bits), leading_zeros(upper).word(bits))
    return Fixed.holding(cat(count, empty), 0, x.width - 1)


def _tabulated(index: Bits, entries: list[int]) -> Fixed:
    most = max(entries)
    return Fixed.holding(index.look_up(entries, max(most.bit_length(), 1)), 0, most)


def shift_right(x: Bits, count: Fixed, keep: int | None = None) -> tuple[Bits, Bits]:
    """The low `keep` bits after the shift, and whether a one was shifted out."""
    keep = keep or x.width
    stages = min(count.high, x.width).bit_length()
    far = count.bits[stages:].any() if count.high >> stages else x.const(0)
    lost = far & x.any()
    for stage in reversed(range(stages)):
        step, chosen = 1 << stage, count.bits[stage]
        lost |= chosen & x[:step].any()
        width = min(x.width, keep + step - 1)
        x = chosen.pick(x[step : step + width] if step < x.width else 0, x[:width])
    return far.pick(0, x.resized(keep)), lost


def normalise(
    x: Bits, *, most: int | None = None, limit: Fixed | None = None, keep: int | None = None
) -> tuple[Bits, Fixed, Bits]:
    """Shifts left until the top bit is set, or by `limit` if that is less.

    Gives the top `keep` bits, the count, and whether any bit below those is set. Unless x is zero
    it has at most `most` leading zeros.
    """
    keep = keep or x.width
    count = leading_zeros(x if most is None else x[-most - 1 :])
    if limit is not None:
        count = _lesser(count, limit)
    sticky = x.const(0)
    for stage in reversed(range(count.high.bit_length())):
        step = 1 << stage
        x, below = split(count.bits[stage].pick(x << step, x), min(x.width, keep + step - 1))
        sticky |= below
    x, below = split(x, keep)
    return x, count, sticky | below


def _lesser(count: Fixed, limit: Fixed) -> Fixed:
    """The minimum, top bit first: the order in which a count is ready and a shifter wants it."""
    width = count.bits.width
    bound = limit.word(max(limit.bits.width, width + 1))
    count_is_less, limit_is_less = bound[width:].any(), bound.const(0)
    bits = []
    for place in reversed(range(width)):
        a, b = count.bits[place], bound[place]
        bits.append((a | limit_is_less) & (b | count_is_less))
        count_is_less, limit_is_less = (
            count_is_less | ~limit_is_less & ~a & b,
            limit_is_less | ~count_is_less & a & ~b,
        )
    return Fixed.holding(cat(*reversed(bits)), 0, count.high)


def split(x: Bits, keep: int) -> tuple[Bits, Bits]:
    """The top `keep` bits, with zeros below if there are too few, and whether any other is set."""
    if x.width <= keep:
        return x.padded(keep - x.width), x.const(0)
    return x[-keep:], x[:-keep].any()
