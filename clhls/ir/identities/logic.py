"""Identities of bitwise logic and of selects, and so of predicates."""

from __future__ import annotations

from typing import TYPE_CHECKING

from clhls.ir.nodes import FALSE, TRUE, Const, Node, Op, const
from clhls.ir.opcodes import Opcode

if TYPE_CHECKING:
    from clhls.ir.builder import Builder

_DUAL = {Opcode.AND: Opcode.OR, Opcode.OR: Opcode.AND}


def operands(node: Node, code: Opcode) -> list[Node]:
    """The node's operands if it is that operation, and otherwise none."""
    return node.args if isinstance(node, Op) and node.code is code else []


def _opposite(x: Node, y: Node) -> bool:
    return x in operands(y, Opcode.NOT) or y in operands(x, Opcode.NOT)


def and_or(b: Builder, code: Opcode, x: Node, y: Node) -> Node | None:
    deciding = const(x.width, 0 if code is Opcode.AND else -1)
    if isinstance(y, Const):
        if y is deciding:
            return y
        if y.value == deciding.value ^ ((1 << x.width) - 1):
            return x
        return _with_constant(b, code, x, y)
    if x is y:
        return x
    if _opposite(x, y):
        return deciding
    return (
        _absorbed(b, code, x, y, deciding)
        or _absorbed(b, code, y, x, deciding)
        or _both_cases(code, x, y)
        or _before_extension(b, code, x, y)
    )


def _absorbed(b: Builder, code: Opcode, x: Node, y: Node, deciding: Const) -> Node | None:
    """Where `y` is made from `x`. The comments are for AND; OR is its dual."""
    if not isinstance(y, Op):
        return None
    if y.code is code:
        if x in y.args:  # x & (x & q)
            return y
        if any(_opposite(x, arg) for arg in y.args):  # x & (~x & q)
            return deciding
    elif y.code is _DUAL[code]:
        if x in y.args:  # x & (x | q)
            return x
        for p, q in y.args, y.args[::-1]:
            if _opposite(x, p):  # x & (~x | q)
                return b.binary(code, x, q)
    elif y.code is Opcode.NOT and x in (inner := operands(y.args[0], code)):  # x & ~(x & q)
        return b.binary(code, x, b.not_(inner[inner[0] is x]))
    return None


def _both_cases(code: Opcode, x: Node, y: Node) -> Node | None:
    """(p & c) | (p & ~c) is p, as where the arms of an `if` meet."""
    first, second = operands(x, _DUAL[code]), operands(y, _DUAL[code])
    if first and second:
        for p, c in first, first[::-1]:
            if p in second and _opposite(c, second[second[0] is p]):
                return p
    return None


def _with_constant(b: Builder, code: Opcode, x: Node, y: Const) -> Node | None:
    match x:
        case Op(args=[base, Const() as inner]) if x.code is code:
            return b.binary(code, base, b.binary(code, inner, y))
        case Op(code=Opcode.ZEXT, args=[base]) if code is Opcode.AND or not y.value >> base.width:
            return b.resize(b.binary(code, base, y.value), x.width)
    return None


def _before_extension(b: Builder, code: Opcode, x: Node, y: Node) -> Node | None:
    for extension in Opcode.ZEXT, Opcode.SEXT:
        p, q = operands(x, extension), operands(y, extension)
        if p and q and p[0].width == q[0].width:
            return b.op(extension, x.width, [b.binary(code, p[0], q[0])])
    return None


def xor(b: Builder, code: Opcode, x: Node, y: Node) -> Node | None:
    if isinstance(y, Const):
        if y.signed in (0, -1):
            return b.not_(x) if y.value else x
        return _with_constant(b, code, x, y)
    if x is y or _opposite(x, y):
        return const(x.width, 0 if x is y else -1)
    for one, other in (x, y), (y, x):
        if one in (inner := operands(other, code)):
            return inner[inner[0] is one]
    return _before_extension(b, code, x, y)


def select(b: Builder, condition: Node, x: Node, y: Node) -> Node | None:
    if isinstance(condition, Const):
        return x if condition.value else y
    if x is y:
        return x
    if negated := operands(condition, Opcode.NOT):
        return b.select(negated[0], y, x)
    if x.width == 1 and (gate := _select_bit(b, condition, x, y)):
        return gate
    if isinstance(x, Const) and isinstance(y, Const) and x.value + y.value == 1:
        return b.resize(condition if x.value else b.not_(condition), x.width)
    if x is const(x.width, 0) and (counted := operands(y, Opcode.ADD)):
        # A counter that is reset just as it would wrap.
        last = [counted[0], const(x.width, -1)]
        if counted[1] is const(x.width, 1) and operands(condition, Opcode.EQ) == last:
            return y
    if inner := operands(x, Opcode.SELECT):
        if inner[0] is condition:
            return b.select(condition, inner[1], y)
        if inner[2] is y:
            return b.select(b.and_(condition, inner[0]), inner[1], y)
    if inner := operands(y, Opcode.SELECT):
        if inner[0] is condition:
            return b.select(condition, x, inner[2])
        if inner[1] is x:
            return b.select(b.or_(condition, inner[0]), x, inner[2])
    return None


def _select_bit(b: Builder, condition: Node, x: Node, y: Node) -> Node | None:
    if x is TRUE or x is condition:
        return b.or_(condition, y)
    if y is FALSE or y is condition:
        return b.and_(condition, x)
    if x is FALSE:
        return b.and_(b.not_(condition), y)
    if y is TRUE:
        return b.or_(b.not_(condition), x)
    return None
