"""Counting bits, and the shifters of floating point.

A shifter is a multiplexer for each bit of the count, so that the scheduler can cut between them.
"""

from __future__ import annotations

from clhls.arith import words
from clhls.arith.bits import Bits, cat
from clhls.arith.fixed import Fixed, total

_LUT_INPUTS = 4
_MERGED_STEPS = (4, 8)
"""Where such a stage only fills with zeros, its bits are written as the word's own under one mask.
They then fit into the LUTs of the next stage."""


def population_count(x: Bits) -> Bits:
    groups = (x[low : low + _LUT_INPUTS] for low in range(0, x.width, _LUT_INPUTS))
    counts = [
        _tabulated(group, [n.bit_count() for n in range(1 << group.width)]) for group in groups
    ]
    return total(counts).word(x.width)


def leading_zeros(x: Bits) -> Fixed:
    """The zeros above the highest one. Zero counts as if it were 1."""
    if words.has_word_operations(x):
        return Fixed.holding(words.leading_zeros(x), 0, x.width - 1)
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
    keep, whole = keep or x.width, x
    stages = min(count.high, x.width).bit_length()
    far = count.bits[stages:].any() if count.high >> stages else x.const(0)
    lost, moved = far & x.any(), x.const(0)
    if stages and words.has_word_operations(x):
        x, below = words.shift_right(x, count.bits[:stages])
        return far.pick(0, x.resized(keep)), lost | below
    for stage in reversed(range(stages)):
        step, chosen = 1 << stage, count.bits[stage]
        lost |= chosen & _either(x[:step])
        moved |= chosen
        width = min(x.width, keep + step - 1)
        x = chosen.pick(x[step : step + width] if step < x.width else 0, x[:width])
        if step in _MERGED_STEPS and 0 < (filled := whole.width - step) < width:
            x = cat(x[:filled], moved.pick(0, whole[filled:width]))
    return far.pick(0, x.resized(keep)), lost


def saturated(count: Bits, width: int) -> Fixed:
    """A count in no more bits than a shifter of `width` bits has stages.

    Where it is larger, its top bits are set. The shifter's own stages then clear the word and
    gather the sticky bit.
    """
    stages = width.bit_length()
    exact = ((1 << stages) - width).bit_length() - 1
    is_far = _either(count[stages:])
    return Fixed.of(cat(*(count[k] | (is_far if k >= exact else 0) for k in range(stages))))


def normalise(
    x: Bits, *, most: int | None = None, keep: int | None = None
) -> tuple[Bits, Fixed, Bits]:
    """Shifts left until the top bit is set.

    Gives the top `keep` bits, the count, and whether any bit below those is set. Unless x is zero
    it has at most `most` leading zeros.
    """
    keep = keep or x.width
    count = leading_zeros(x if most is None else x[-most - 1 :])
    x, sticky = _shift_left(x, count.bits, 0, keep)
    x, below = split(x, keep)
    return x, count, sticky | below


def normalise_within(
    x: Bits, limit: Fixed, most: int, keep: int, clear: Bits
) -> tuple[Bits, Fixed, Bits]:
    """As `normalise`, but by no more than `limit`, and the bits are zeros if `clear` is set.

    It counts and shifts whole groups of four bits, and then the zeros of the top group alone. That
    takes less logic than counting them all at once.
    """
    width = most.bit_length()
    bound = limit.word(max(limit.bits.width, width + 1))
    groups = [x[-low - 4 : x.width - low] for low in range(0, most - 3, 4)]
    if words.has_word_operations(x):
        count = words.zeros_within(x, 4 * len(groups) + 3, bound)
        x, sticky = _shift_left(x, count, 0, keep)
        return clear.pick(0, x), Fixed.of(count), sticky
    zeros = _first_set([group.any() for group in groups])
    coarse, is_free = _lesser(zeros, bound[2:width], bound[width:].any())
    x, first = _shift_left(x, coarse, 2, keep)
    fine, _ = _lesser(_first_set([x[-1], x[-2], x[-3]]), bound[:2], is_free)
    x, second = _shift_left(x, fine[1], 1, keep)
    # Between two multiplexers the clearing shares the LUTs of one, wherever a stage ends.
    x, third = _shift_left(clear.pick(0, x), fine[0], 0, keep)
    return x, Fixed.of(cat(fine, coarse)), first | second | third


def _first_set(flags: list[Bits]) -> Bits:
    """The index of the first flag that is set, or their number if none is."""
    if len(flags) == 1:
        return ~flags[0]
    bits = len(flags).bit_length() - 1
    first, rest = flags[: 1 << bits], flags[1 << bits :]
    found = _either(cat(*first))
    early, late = _first_set(first[:-1]), _first_set(rest) if rest else found.const(0)
    late = late.resized(bits)
    return cat(*(found.pick(early[k], late[k]) for k in range(bits)), ~found)


def _either(x: Bits) -> Bits:
    """Whether any bit is set. A few are joined by gates, which share a LUT with what follows."""
    if x.width > _LUT_INPUTS or words.has_word_operations(x):
        return x.any()
    return x if x.width == 1 else _either(x[: x.width // 2]) | _either(x[x.width // 2 :])


def _shift_left(x: Bits, count: Bits, lowest: int, keep: int) -> tuple[Bits, Bits]:
    """By `count << lowest`. Gives what can still reach the top `keep` bits, and a sticky bit."""
    if words.has_word_operations(x):
        return split(x << count.padded(lowest), min(x.width, keep + (1 << lowest) - 1))
    x, sticky = split(x, min(x.width, keep + (1 << lowest + count.width) - 1))
    whole, moved = x, x.const(0)
    for stage in reversed(range(count.width)):
        step, chosen = 1 << lowest + stage, count[stage]
        moved |= chosen
        dropped = max(x.width - (keep + step - 1), 0)
        if dropped:
            sticky |= ~chosen & _either(x[:dropped])
        x = chosen.pick(x << step, x)[dropped:]
        if step in _MERGED_STEPS and 0 < (filled := step - (whole.width - x.width)) < x.width:
            x = cat(moved.pick(0, whole[step - filled : step]), x[filled:])
    return x, sticky


def _lesser(count: Bits, limit: Bits, count_is_less: Bits) -> tuple[Bits, Bits]:
    """The minimum, top bit first: the order in which a count is ready and a shifter wants it.

    `count_is_less` is what the bits above these have shown, and is given again for those below.
    """
    limit_is_less = limit.const(0)
    bits = []
    for place in reversed(range(count.width)):
        a, b = count[place], limit[place]
        bits.append((a | limit_is_less) & (b | count_is_less))
        count_is_less, limit_is_less = (
            count_is_less | ~limit_is_less & ~a & b,
            limit_is_less | ~count_is_less & a & ~b,
        )
    return cat(*reversed(bits)), count_is_less


def split(x: Bits, keep: int) -> tuple[Bits, Bits]:
    """The top `keep` bits, with zeros below if there are too few, and whether any other is set."""
    if x.width <= keep:
        return x.padded(keep - x.width), x.const(0)
    return x[-keep:], _either(x[:-keep])
