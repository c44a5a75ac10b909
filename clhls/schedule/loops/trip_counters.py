"""The counter that finds a counted loop's last iteration, in the fewest LUTs for its bound."""

from __future__ import annotations

from functools import reduce

from clhls.ir.builder import Builder
from clhls.ir.identities.arithmetic import base_and_offset
from clhls.ir.nodes import FALSE, TRUE, Const, Node, const, undef
from clhls.schedule.loops import shift_counters

_PIECE_BITS = 8
"""As many as two levels of LUTs can compare."""
_LONGEST_LOADED_BITS = 32


def last_trip(b: Builder, repeats: Node, skipped: Node, *, may_load: bool) -> Node:
    """In the loop that is being built: 1 once it has been repeated so often, or if it is `skipped`.

    `may_load` if a choice before an adder costs nothing.
    """
    if isinstance(repeats, Const) and repeats.value in shift_counters.REPEATS:
        return b.or_(shift_counters.last_trip(b, repeats.value), skipped)
    if b.depth_of(repeats) == 0 and not isinstance(repeats, Const):
        is_loaded = may_load and _PIECE_BITS < repeats.width <= _LONGEST_LOADED_BITS
        return (_count_from if is_loaded else _count_up)(b, repeats, skipped)
    return _count_down(b, repeats, skipped)


def _count_down(b: Builder, repeats: Node, skipped: Node) -> Node:
    """The sign of a counter. An invocation needs nothing else to know its end."""
    bits = max(repeats.value.bit_length(), 1) if isinstance(repeats, Const) else repeats.width
    over = b.or_(b.eq(repeats, 0), skipped)
    left = b.carried(b.concat(b.sub(b.resize(repeats, bits), 1), over), "trips_left")
    left.next = b.sub(left, 1)
    return b.slice(left, bits)


def _count_from(b: Builder, repeats: Node, skipped: Node) -> Node:
    """A count that the first iteration loads through the adder, so that nothing is compared.

    From then on it is the repeats that are left, less one, and so borrows just before the last.
    """
    bound, offset = base_and_offset(repeats)
    width = bound.width
    first, reached = b.carried(TRUE, "first_trip"), b.carried(FALSE, "last_trip")
    left = b.carried(undef(width), "trips_left")
    step = b.select(first, const(width, offset - 2), const(width, -1))
    total = b.add(*(b.resize(x, width + 1) for x in (b.select(first, bound, left), step)))
    first.next, left.next = FALSE, b.slice(total, 0, width)
    borrows = b.not_(b.slice(total, width))
    reached.next = b.select(first, is_small(b, bound, 1 - offset), borrows)
    return b.or_(reached, b.or_(is_small(b, bound, -offset), skipped))


def _count_up(b: Builder, repeats: Node, skipped: Node) -> Node:
    """A count from a constant, compared ahead of time: half the LUTs of loading one.

    A long count is compared in pieces, an iteration earlier still.
    """
    bound, offset = base_and_offset(repeats)
    is_long = bound.width > _PIECE_BITS
    trips = b.carried(const(bound.width, 1 + is_long - offset), "trips")
    reached = b.carried(FALSE, "last_trip")
    trips.next = b.add(trips, 1)
    if is_long:
        is_twice = b.carried(is_small(b, bound, 1 - offset), "two_trips")
        is_twice.next = FALSE
        reached.next = b.or_(_matched(b, trips, bound), is_twice)
    else:
        reached.next = b.eq(trips, bound)
    return b.or_(reached, b.or_(is_small(b, bound, -offset), skipped))


def _matched(b: Builder, trips: Node, bound: Node) -> Node:
    """Whether the two were equal in the iteration before."""
    matched: list[Node] = []
    for low in range(0, bound.width, _PIECE_BITS):
        width = min(_PIECE_BITS, bound.width - low)
        piece = b.carried(FALSE, "trips_match")
        piece.next = b.eq(b.slice(trips, low, width), b.slice(bound, low, width))
        matched.append(piece)
    return reduce(b.and_, matched)


def is_small(b: Builder, value: Node, number: int) -> Node:
    """Whether they are equal. The tests of one value for 0 to 3 share nearly all their LUTs."""
    number %= 1 << value.width
    if value.width <= _PIECE_BITS or number >= 4:
        return b.eq(value, number)
    upper, lower = b.slice(value, 2, value.width - 2), b.slice(value, 0, 2)
    return b.and_(b.eq(upper, 0), b.eq(lower, number))
