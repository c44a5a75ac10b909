"""Cursors: carried values that each iteration moves by a small amount which the data decide."""

from __future__ import annotations

from math import gcd
from typing import NamedTuple

from clhls.analysis.transfer import plain_range
from clhls.ir.nodes import Carried, Loop, Node, Op
from clhls.ir.opcodes import Opcode

_FARTHEST = 1 << 10
"""A step that may be longer than this says nothing of use."""


class Lead(NamedTuple):
    """A value is `cursor` plus something from `least` to `most`, which `unit` divides."""

    cursor: Carried
    least: int
    most: int
    unit: int = 0


def leads(loop: Loop) -> dict[Node, Lead]:
    """For the 32-bit values of the loop's own body that keep near one of its carried values."""
    found: dict[Node, Lead] = {x: Lead(x, 0, 0) for x in loop.carried if x.width == 32}
    for op in loop.body:
        if isinstance(op, Op) and op.width == 32 and (lead := _lead(op, found)):
            found[op] = lead
    return found


def step_of(cursor: Carried, found: dict[Node, Lead]) -> Lead | None:
    """What an iteration adds to the value, if it is a cursor. `found` are its loop's `leads`."""
    lead = found.get(cursor.next)
    return lead if lead and lead.cursor is cursor else None


def _lead(op: Op, found: dict[Node, Lead]) -> Lead | None:
    match op.code, [found.get(arg) for arg in op.args]:
        case Opcode.SELECT, [_, Lead() as x, Lead() as y] if x.cursor is y.cursor:
            return Lead(x.cursor, min(x.least, y.least), max(x.most, y.most), gcd(x.unit, y.unit))
        case Opcode.ADD | Opcode.SUB, [Lead() as lead, _]:
            term = plain_range(op.args[1])
        case Opcode.ADD, [_, Lead() as lead]:
            term = plain_range(op.args[0])
        case _:
            return None
    low, high = sorted(each if op.code is Opcode.ADD else -each for each in term.signed)
    unit = gcd(lead.unit, 1 << term.trailing_zeros)
    moved = Lead(lead.cursor, lead.least + low, lead.most + high, unit)
    return moved if max(-moved.least, moved.most) <= _FARTHEST else None
