"""The algebraic identities that the builder applies to each new operation.

A rule looks a level or two into the operands, and never adds hardware, whoever else uses them.
Rules that need use counts or ranges, or that exploit uninitialised data, belong to passes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from clhls.ir.identities import arithmetic, comparisons, logic, wiring
from clhls.ir.nodes import Const, Node, Op
from clhls.ir.opcodes import Attribute, Opcode

if TYPE_CHECKING:
    from clhls.ir.builder import Builder

_BINARY: dict[Opcode, Callable[[Builder, Opcode, Node, Node], Node | None]] = {
    Opcode.ADD: arithmetic.add,
    Opcode.SUB: arithmetic.subtract,
    Opcode.MUL: arithmetic.multiply,
    Opcode.UDIV: arithmetic.divide,
    Opcode.SDIV: arithmetic.divide,
    Opcode.UREM: arithmetic.divide,
    Opcode.SREM: arithmetic.divide,
    Opcode.SHL: arithmetic.shift,
    Opcode.LSHR: arithmetic.shift,
    Opcode.ASHR: arithmetic.shift,
    Opcode.AND: logic.and_or,
    Opcode.OR: logic.and_or,
    Opcode.XOR: logic.xor,
    Opcode.EQ: comparisons.equal,
    Opcode.ULT: comparisons.less,
    Opcode.SLT: comparisons.less,
}


def simplest(
    b: Builder, code: Opcode, width: int, args: Sequence[Node], attr: Attribute
) -> Node | None:
    """A cheaper node with the same value, if one is known. A constant operand comes last."""
    if rule := _BINARY.get(code):
        x, y = args
        return rule(b, code, x, y) or _choice_of_constants(b, code, width, x, y)
    match code:
        case Opcode.SLICE if isinstance(attr, int):
            return wiring.slice_(b, args[0], attr, width)
        case Opcode.SELECT:
            return logic.select(b, *args)
        case Opcode.CONCAT:
            return wiring.concat(b, args, width)
        case Opcode.ZEXT | Opcode.SEXT:
            return wiring.extend(b, code, args[0], width)
        case Opcode.NOT if inverted := logic.operands(args[0], code):
            return inverted[0]
    return None


def _choice_of_constants(b: Builder, code: Opcode, width: int, x: Node, y: Node) -> Node | None:
    """Works out both cases of an operation between a constant and a choice of two."""
    choice = x if isinstance(y, Const) else y if isinstance(x, Const) else None
    if not isinstance(choice, Op) or choice.code is not Opcode.SELECT:
        return None
    condition, *arms = choice.args
    if not all(isinstance(arm, Const) for arm in arms):
        return None
    p, q = (b.op(code, width, [arm, y] if choice is x else [x, arm]) for arm in arms)
    return b.select(condition, p, q)
