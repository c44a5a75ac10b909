"""The algebraic identities that the builder applies to each new operation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from clhls.ir.nodes import Const, Node, Op, const
from clhls.ir.opcodes import Attribute, Opcode

if TYPE_CHECKING:
    from clhls.ir.builder import Builder


def simplest(
    b: Builder, code: Opcode, width: int, args: Sequence[Node], attr: Attribute
) -> Node | None:
    """A cheaper node with the same value, if one is known. A constant operand comes last."""
    ones = (1 << width) - 1
    match code, args:
        case Opcode.ADD | Opcode.SUB | Opcode.OR | Opcode.XOR, [x, Const(value=0)]:
            return x
        case Opcode.SHL | Opcode.LSHR | Opcode.ASHR, [x, Const(value=0)]:
            return x
        case Opcode.MUL, [x, Const(value=1)]:
            return x
        case Opcode.MUL | Opcode.AND, [_, Const(value=0) as zero]:
            return zero
        case Opcode.AND, [x, Const(value=value)] if value == ones:
            return x
        case Opcode.OR, [_, Const(value=value) as all_ones] if value == ones:
            return all_ones
        case Opcode.AND | Opcode.OR, [x, y] if x is y:
            return x
        case Opcode.SUB | Opcode.XOR, [x, y] if x is y:
            return const(width, 0)
        case Opcode.NOT, [Op(code=Opcode.NOT, args=[x])]:
            return x
        case Opcode.SELECT, [Const(value=value), x, y]:
            return x if value else y
        case Opcode.SELECT, [_, x, y] if x is y:
            return x
        case Opcode.SLICE | Opcode.CONCAT | Opcode.ZEXT | Opcode.SEXT, [x] if x.width == width:
            return x
    return None
