"""Identities of sums, products, quotients and shifts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from clhls.ir.nodes import Const, Node, Op, const
from clhls.ir.opcodes import Opcode

if TYPE_CHECKING:
    from clhls.ir.builder import Builder


def base_and_offset(node: Node) -> tuple[Node, int]:
    """The node as `base + constant`."""
    if isinstance(node, Op) and node.code is Opcode.ADD and isinstance(node.args[1], Const):
        return node.args[0], node.args[1].value
    return node, 0


def keeping_promise(b: Builder, code: Opcode, x: Node, y: Node) -> Node | None:
    """The identities below that give the same whole number, and so keep `Op.no_wrap`."""
    limit = 1 << x.width - 1
    match code, x, y:
        case _, Const(), Const():
            return None
        case Opcode.SUB, _, Const(signed=amount) if amount != -limit:
            return b.no_wrap(Opcode.ADD, x, -amount)
        case Opcode.MUL, _, Const(signed=factor) if factor > 0 and factor.bit_count() == 1:
            return b.no_wrap(Opcode.SHL, x, factor.bit_length() - 1)
        case Opcode.ADD, _, _ if x is y:
            return b.no_wrap(Opcode.SHL, x, 1)
        case _, Op(no_wrap=True, args=[base, Const(signed=p)]), Const(signed=q) if x.code is code:
            total = p * q if code is Opcode.MUL else p + q
            fits = total < x.width if code is Opcode.SHL else -limit <= total < limit
            return b.no_wrap(code, base, total) if fits and code is not Opcode.SUB else None
    return None


def add(b: Builder, code: Opcode, x: Node, y: Node) -> Node | None:
    if x.width == 1:
        return b.xor(x, y)
    if isinstance(y, Const):
        match x:
            case _ if y.value == 0:
                return x
            case Op(code=Opcode.ADD, args=[base, Const(value=offset)]):
                return b.add(base, offset + y.value)
            case Op(code=Opcode.SUB, args=[Const(value=offset), negated]):
                return b.sub(offset + y.value, negated)
        return None
    if x is y:
        return b.shl(x, 1)
    for one, other in (x, y), (y, x):
        if isinstance(one, Op) and one.code is Opcode.SUB:
            if one.args[1] is other:
                return one.args[0]
            if one.args[0] is const(x.width, 0):
                return b.sub(other, one.args[1])
    return None


def subtract(b: Builder, code: Opcode, x: Node, y: Node) -> Node | None:
    if x.width == 1:
        return b.xor(x, y)
    if isinstance(y, Const):
        return b.add(x, -y.value)
    (x_base, x_offset), (y_base, y_offset) = base_and_offset(x), base_and_offset(y)
    if x_base is y_base:
        return const(x.width, x_offset - y_offset)
    match x, y:
        case Const(signed=-1), _:
            return b.not_(y)
        case Const(value=0), Op(code=Opcode.ZEXT, args=[Node(width=1) as bit]):
            return b.resize(bit, x.width, signed=True)
        case Const(value=value), _ if y_offset:
            return b.sub(value - y_offset, y_base)
        case Op(code=Opcode.ADD, args=[p, q]), _ if y is p or y is q:
            return q if y is p else p
        case _, Op(code=Opcode.SUB, args=[p, q]) if p is x:
            return q
        case _, Op(code=Opcode.SUB, args=[Const(value=0), q]):
            return b.add(x, q)
    return None


def multiply(b: Builder, code: Opcode, x: Node, y: Node) -> Node | None:
    if x.width == 1:
        return b.and_(x, y)
    match x, y:
        case _, Const(value=0):
            return y
        case _, Const(signed=-1):
            return b.sub(0, x)
        case Op(code=Opcode.MUL, args=[base, Const(value=inner)]), Const(value=factor):
            return b.mul(base, inner * factor)
        case _, Const(value=factor) if factor.bit_count() == 1:
            return b.shl(x, factor.bit_length() - 1)
        case Op(code=Opcode.ZEXT, args=[Node(width=1) as bit]), _:
            return b.select(bit, y, 0)
        case _, Op(code=Opcode.ZEXT, args=[Node(width=1) as bit]):
            return b.select(bit, x, 0)
    return None


def divide(b: Builder, code: Opcode, x: Node, y: Node) -> Node | None:
    if not isinstance(y, Const) or y.value.bit_count() != 1:
        return None
    if code is Opcode.UDIV or (code is Opcode.SDIV and y.value == 1):
        return b.lshr(x, y.value.bit_length() - 1)
    if code is Opcode.UREM or y.value == 1:
        return b.and_(x, y.value - 1)
    return None


def shift(b: Builder, code: Opcode, x: Node, count: Node) -> Node | None:
    match x, count:
        case (Const(value=0), _) | (_, Const(value=0)):
            return x
        case _, Op(code=Opcode.ZEXT, args=[narrow]):
            return b.op(code, x.width, [x, narrow])
        case _, Const(value=bits) if bits >= x.width:
            return b.ashr(x, x.width - 1) if code is Opcode.ASHR else const(x.width, 0)
        case Op(args=[base, Const(value=inner)]), Const(value=bits) if x.code is code:
            return b.op(code, x.width, [base, const(32, inner + bits)])
        case Op(code=Opcode.ZEXT), _ if code is Opcode.ASHR:
            return b.lshr(x, count)
        case _, Const(value=bits) if count.width != 32:
            return b.op(code, x.width, [x, const(32, bits)])
    return None
