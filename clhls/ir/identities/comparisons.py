"""Identities of integer comparisons."""

from __future__ import annotations

from typing import TYPE_CHECKING

from clhls.ir.nodes import FALSE, TRUE, Const, Node, Op, const
from clhls.ir.opcodes import Opcode

if TYPE_CHECKING:
    from clhls.ir.builder import Builder

_EXTENSIONS = Opcode.ZEXT, Opcode.SEXT


def equal(b: Builder, code: Opcode, x: Node, y: Node) -> Node | None:
    if x is y:
        return TRUE
    if not isinstance(y, Const):
        return _before_extension(b, code, x, y)
    match x:
        case Node(width=1):
            return x if y.value else b.not_(x)
        case Op(code=Opcode.ZEXT | Opcode.SEXT, args=[base]):
            narrow = _narrowed(y, x)
            return b.eq(base, narrow) if narrow else FALSE
        case Op(code=Opcode.ADD, args=[base, Const(value=offset)]):
            return b.eq(base, y.value - offset)
        case Op(code=Opcode.SUB | Opcode.XOR, args=[p, q]) if y.value == 0:
            return b.eq(p, q)
        case Op(code=Opcode.AND, args=[base, Const(value=mask)]) if y.value & ~mask:
            return FALSE
        case Op(code=Opcode.AND, args=[base, Const(value=mask)]) if mask.bit_count() == 1:
            return b.eq(b.slice(base, mask.bit_length() - 1), int(y.value != 0))
    return None


def less(b: Builder, code: Opcode, x: Node, y: Node) -> Node | None:
    signed = code is Opcode.SLT
    least = signed << x.width - 1
    if x is y or y is const(x.width, least) or x is const(x.width, least - 1):
        return FALSE
    if x.width == 1:
        return b.and_(x, b.not_(y)) if signed else b.and_(b.not_(x), y)
    if y is const(x.width, least + 1):
        return b.eq(x, least)
    if x is const(x.width, least):
        return b.ne(y, least)
    match x, y:
        case Op(code=Opcode.ZEXT | Opcode.SEXT, args=[base]), Const():
            if narrow := _narrowed(y, x):
                return b.lt(base, narrow, signed=signed and x.code is Opcode.SEXT)
            if signed or x.code is Opcode.ZEXT:
                return b.lt(0, y, signed=signed)
        case Const(), Op(code=Opcode.ZEXT | Opcode.SEXT, args=[base]):
            if narrow := _narrowed(x, y):
                return b.lt(narrow, base, signed=signed and y.code is Opcode.SEXT)
            if signed or y.code is Opcode.ZEXT:
                return b.lt(x, 0, signed=signed)
    return _before_extension(b, code, x, y)


def _narrowed(value: Const, extension: Op) -> Const | None:
    """The operand that would make the extension equal to the value."""
    narrow = const(extension.args[0].width, value.value)
    fits = (
        narrow.value == value.value
        if extension.code is Opcode.ZEXT
        else narrow.signed == value.signed
    )
    return narrow if fits else None


def _before_extension(b: Builder, code: Opcode, x: Node, y: Node) -> Node | None:
    if not (isinstance(x, Op) and isinstance(y, Op) and x.code is y.code and x.code in _EXTENSIONS):
        return None
    signed = x.code is Opcode.SEXT
    width = max(x.args[0].width, y.args[0].width)
    narrow = [b.resize(each.args[0], width, signed=signed) for each in (x, y)]
    return b.op(Opcode.ULT if code is Opcode.SLT and not signed else code, 1, narrow)
