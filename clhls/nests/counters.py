"""The loops and counters that the rewrites are made of."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from clhls.ir.builder import Builder
from clhls.ir.nodes import FALSE, TRUE, Carried, Const, Loop, Node, const
from clhls.ir.objects import LoopHints
from clhls.ir.opcodes import Opcode
from clhls.ir.semantics import bits_for


def iteration_number(b: Builder, name: str) -> Carried:
    """Counts the iterations of the open loop from 0, in 32 bits."""
    number = b.carried(const(32, 0), name)
    number.next = b.add(number, 1)
    return number


@dataclass(frozen=True)
class Tile:
    """Some consecutive iterations of a loop."""

    origin: Node
    """The number of the first, in 32 bits."""
    last: Node
    """How many follow it, in as few bits as will do."""
    is_first: Node = TRUE


@contextmanager
def tiles(
    b: Builder,
    pred: Node,
    hints: LoopHints,
    repeats: Node,
    most_trips: int,
    size: int,
    is_full: Node = TRUE,
    *,
    is_counted: bool = True,
) -> Iterator[Tile]:
    """Opens a loop over tiles of `size` iterations, unless one tile is sure to hold them all.

    Unless `is_full`, each tile has one iteration. To count the tiles beforehand takes a divider,
    but `Trips` can only follow a loop that `is_counted`.
    """
    if most_trips <= size:
        yield Tile(const(32, 0), b.resize(repeats, bits_for(most_trips)))
        return
    width = 32 if is_counted else min(max(repeats.width, size.bit_length() + 1), 32)
    repeats, step = b.resize(repeats, width), b.select(is_full, const(width, size), 1)
    divides = isinstance(repeats, Const) and (repeats.value + 1) % size == 0
    is_even = size == 1 or (divides and is_full is TRUE)
    with b.loop(pred, hints, b.binary(Opcode.UDIV, repeats, size) if is_even else None) as loop:
        origin = b.carried(const(32, 0), "tile")
        origin.next = b.add(origin, b.resize(step, 32))
        is_first = b.carried(TRUE, "first tile")
        is_first.next = FALSE
        last = b.select(is_full, const(bits_for(size), size - 1), 0)
        if not is_even:
            left = b.carried(repeats, "trips left")
            left.next, loop.again = b.sub(left, step), b.le(step, left)
            if not is_counted:  # The test is made a tile ahead.
                loop.again = more = b.carried(b.le(step, repeats), "more tiles")
                more.next = b.le(b.shl(step, 1), left)
            last = b.select(loop.again, last, b.resize(left, last.width))
        yield Tile(origin, last, is_first)


def likely_tiles(loop: Loop, size: int) -> tuple[int, int] | tuple[None, None]:
    """If there is a guess at the loop's trips: how many tiles that makes, and their mean size."""
    if not (likely := loop.hints.likely_trips):
        return None, None
    count = -(-likely // size)
    return count, -(-likely // count)


@dataclass(frozen=True)
class Position:
    """A count from 0, and the same as `group * lanes + lane`."""

    count: Node
    group: Node
    lane: Node
    loop: Loop | None = None


@contextmanager
def positions(
    b: Builder, pred: Node, hints: LoopHints, last: Node, lanes: int = 1
) -> Iterator[Position]:
    """Opens a loop from 0 to `last`, unless that is 0 and the loop would surely run."""
    zero = const(32, 0)
    if isinstance(last, Const) and not last.value and pred is TRUE:
        yield Position(zero, zero, const(bits_for(lanes), 0))
        return
    with b.loop(pred, hints, last) as loop:
        count = iteration_number(b, "position")
        if lanes == 1:
            yield Position(count, count, const(1, 0), loop)
        elif lanes.bit_count() == 1:
            bits = bits_for(lanes)
            yield Position(count, b.lshr(count, bits), b.slice(count, 0, bits), loop)
        else:
            lane = b.carried(const(bits_for(lanes), 0), "lane")
            group = b.carried(const(last.width, 0), "group")
            wraps = b.eq(lane, lanes - 1)
            lane.next = b.select(wraps, 0, b.add(lane, 1))
            group.next = b.add(group, b.resize(wraps, group.width))
            yield Position(count, b.resize(group, 32), lane, loop)


def odometer(b: Builder, lasts: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    """Counts through a nest in the one open loop, with a digit for each of `lasts`, fastest first.

    Gives the digits in 32 bits, and for each k from 0 to their number whether the first k are all
    at their last. Each digit's test is made an iteration ahead, to keep the recurrence short.
    """
    digits: list[Node] = []
    ends: list[Node] = [TRUE]
    for last in lasts:
        moves = ends[-1]
        if isinstance(last, Const) and not last.value:
            digits.append(const(32, 0))
            ends.append(moves)
            continue
        is_single = b.eq(last, 0)
        digit, at_last = b.carried(const(last.width, 0), "digit"), b.carried(is_single, "last")
        digit.next = b.select(moves, b.select(at_last, 0, b.add(digit, 1)), digit)
        arrives = b.select(at_last, is_single, b.eq(digit, b.sub(last, 1)))
        at_last.next = b.select(moves, arrives, at_last)
        digits.append(b.resize(digit, 32))
        ends.append(b.and_(moves, at_last))
    return digits, ends
