"""Guesses trip counts from the sizes of the arrays that loops go through."""

from __future__ import annotations

from collections.abc import Collection

from clhls.analysis.affine import Affine
from clhls.cost.trips import ASSUMED_SIZES, TYPICAL
from clhls.ir.nodes import Access, Const, Load, Loop, Node, Op, cone


def array_trips(unknown: Collection[Loop], affine: Affine) -> dict[Loop, int]:
    """A loop that its data end goes through an array at most once. If it starts where the loop
    round it says, as in a sparse row or a merge, all its invocations go through the array once.
    If the data give its count, it goes through at most a row."""
    trips: dict[Loop, int] = {}
    for loop in sorted(unknown, key=affine.depth):
        shares = []
        for access in (each for each in loop.body if isinstance(each, Access)):
            size_bytes = access.memory.declared_bytes or access.memory.size_bytes
            if size_bytes and _moves(access.offset, loop, affine):
                elements = size_bytes // access.size_bytes
                if outer := _divider(access, loop, affine):
                    shares.append(elements // _likely(outer, trips))
                elif loop.repeats is None:
                    shares.append(elements)
                elif any(isinstance(x, Load) for x in cone([loop.repeats])):
                    shares += _row_lengths(access, loop, affine)
        if shares:
            trips[loop] = max(min(shares), 1)
    return trips


def _moves(offset: Node, loop: Loop, affine: Affine) -> bool:
    return not affine.is_fixed(affine[offset], affine.depth(loop) - 1)


def _divider(access: Access, loop: Loop, affine: Affine) -> Loop | None:
    """The loop round this one, if it moves the access on by a length that only the run knows."""
    offset, (*_, outer) = affine[access.offset], (None, *affine.nest(loop))
    if outer is None or not offset.stride(loop).constant:
        return None
    is_loaded = any(_is_loaded(x) and outer in affine.nest(x) for x in offset.symbols)
    return outer if is_loaded or any(map(affine.depth, offset.stride(outer).symbols)) else None


def _row_lengths(access: Access, loop: Loop, affine: Affine) -> list[int]:
    """In the loop's steps: how far the other subscripts move the access."""
    offset = affine[access.offset]
    step = abs(offset.stride(loop).constant or 0)
    others = (abs(c) for monomial, c in offset.start(loop).terms.items() if monomial)
    return [each // step for each in others if step and each > step and not each % step]


def _is_loaded(value: Node) -> bool:
    while isinstance(value, Op) and len(value.args) == 1:
        value = value.args[0]
    return isinstance(value, Load)


def _likely(loop: Loop, trips: dict[Loop, int]) -> int:
    if isinstance(loop.repeats, Const):
        return loop.repeats.value + 1
    return trips.get(loop) or loop.hints.likely_trips or ASSUMED_SIZES[TYPICAL]
