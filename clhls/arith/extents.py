"""How many of an operand's bits really vary, as far as the nodes that make it show."""

from __future__ import annotations

from clhls.arith.bits import Bits
from clhls.arith.fixed import Fixed, width_for
from clhls.ir.nodes import Const, Node, Op
from clhls.ir.opcodes import Opcode

_DEPTH = 6
"""How many operations to look through."""


def trimmed(bits: Bits, *, signed: bool | None = None) -> Fixed:
    """The value in its fewest bits; read in the cheaper way if `signed` does not say."""
    low, high = _bounds(bits.node, _DEPTH) if signed is None else _read(bits.node, signed, _DEPTH)
    return Fixed.holding(bits, low, high)


def trailing_zeros(node: Node) -> int:
    match node:
        case Const(value=value):
            return (value & -value).bit_length() - 1 if value else node.width
        case Op(code=Opcode.CONCAT | Opcode.ZEXT | Opcode.SEXT, args=[first, *_]):
            return trailing_zeros(first)
        case Op(code=Opcode.SHL, args=[_, Const(value=count)]):
            return min(count, node.width)
        case Op(code=Opcode.AND, args=[_, Const() as mask]):
            return trailing_zeros(mask)
    return 0


def _read(node: Node, signed: bool, depth: int) -> tuple[int, int]:
    """Bounds on the value as a signed or an unsigned number."""
    least = -(signed << node.width - 1)
    most = least + (1 << node.width) - 1
    low, high = _bounds(node, depth)
    wraps = (low - least) >> node.width << node.width
    return (low - wraps, high - wraps) if high - wraps <= most else (least, most)


def _bounds(node: Node, depth: int) -> tuple[int, int]:
    """A range that holds the value, modulo 2**width."""
    if isinstance(node, Const):
        return node.signed, node.signed
    if isinstance(node, Op) and depth:
        low, high = _op_bounds(node, depth - 1)
        if width_for(low, high) <= node.width:
            return low, high
    return 0, (1 << node.width) - 1


def _op_bounds(op: Op, depth: int) -> tuple[int, int]:
    match op.code, op.args:
        case Opcode.ZEXT | Opcode.SEXT, [x]:
            return _read(x, op.code is Opcode.SEXT, depth)
        case Opcode.SLICE, [x] if isinstance(op.attr, int):
            low, high = _bounds(x, depth)
            return low >> op.attr, high >> op.attr
        case Opcode.CONCAT, [*lower, top]:
            low, high = _read(top, False, depth) if isinstance(top, Const) else _bounds(top, depth)
            for part in reversed(lower):
                least, most = _read(part, False, depth)
                low, high = (low << part.width) + least, (high << part.width) + most
            return low, high
        case Opcode.SHL, [x, Const(value=count)] if count < op.width:
            low, high = _bounds(x, depth)
            return low << count, high << count
        case Opcode.LSHR | Opcode.ASHR, [x, Const(value=count)]:
            low, high = _read(x, op.code is Opcode.ASHR, depth)
            return low >> count, high >> count
        case Opcode.AND, [x, y]:
            return 0, min(_read(x, False, depth)[1], _read(y, False, depth)[1])
        case Opcode.ADD | Opcode.SUB | Opcode.SELECT, [*_, x, y]:
            (a, b), (c, d) = _bounds(x, depth), _bounds(y, depth)
            if op.code is Opcode.SELECT:
                return min(a, c), max(b, d)
            return (a + c, b + d) if op.code is Opcode.ADD else (a - d, b - c)
    return 0, (1 << op.width) - 1
