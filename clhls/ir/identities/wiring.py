"""Identities of slices, concatenations and extensions.

They leave wiring in one form: an extension, of a flat concatenation, of constants and slices.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from clhls.ir.nodes import Const, Node, Op, Undef, const, undef
from clhls.ir.opcodes import Opcode

if TYPE_CHECKING:
    from clhls.ir.builder import Builder


def slice_(b: Builder, x: Node, low: int, width: int) -> Node | None:
    if width == x.width:
        return x
    if not isinstance(x, Op):
        return undef(width) if isinstance(x, Undef) else None
    match x.code, x.args:
        case Opcode.SLICE, [base] if isinstance(x.attr, int):
            return b.slice(base, x.attr + low, width)
        case Opcode.ZEXT, [base] if low >= base.width:
            return const(width, 0)
        case Opcode.ZEXT | Opcode.SEXT, [base]:
            low = min(low, base.width - 1)
            return b.op(x.code, width, [b.slice(base, low, min(width, base.width - low))])
        case Opcode.CONCAT, parts:
            return b.concat(*_overlapping(b, parts, low, low + width))
        case Opcode.SELECT, [condition, Const() as p, Const() as q]:
            p_bits, q_bits = b.slice(p, low, width), b.slice(q, low, width)
            return b.select(condition, p_bits, q_bits)
    return None


def _overlapping(b: Builder, parts: Sequence[Node], low: int, high: int) -> Iterator[Node]:
    start = 0
    for part in parts:
        first, last = max(low - start, 0), min(high - start, part.width)
        if first < last:
            yield b.slice(part, first, last - first)
        start += part.width
        if start >= high:
            return


def extend(b: Builder, code: Opcode, x: Node, width: int) -> Node | None:
    if x.width == width:
        return x
    if isinstance(x, Op) and (x.code is code or x.code is Opcode.ZEXT):
        return b.op(x.code, width, x.args)
    return None


def concat(b: Builder, parts: Sequence[Node], width: int) -> Node | None:
    if len(parts) == 1:
        return parts[0]
    match parts[-1]:
        case Const(value=0):
            return b.resize(b.concat(*parts[:-1]), width)
        case Const(value=value) as top if value.bit_length() < top.width:
            return b.resize(b.concat(*parts[:-1], const(value.bit_length(), value)), width)
        case Op(code=Opcode.ZEXT | Opcode.SEXT as code, args=[base]):
            return b.op(code, width, [b.concat(*parts[:-1], base)])
    merged: list[Node] = []
    for part in parts:
        for piece in _pieces(part):
            if merged and (both := _joined(b, merged[-1], piece)):
                merged[-1] = both
            else:
                merged.append(piece)
    return None if merged == list(parts) else b.concat(*merged)


def _pieces(part: Node) -> list[Node]:
    match part:
        case Op(code=Opcode.CONCAT):
            return part.args
        case Op(code=Opcode.ZEXT, args=[base]):
            return [*_pieces(base), const(part.width - base.width, 0)]
    return [part]


def _joined(b: Builder, low: Node, high: Node) -> Node | None:
    width = low.width + high.width
    match low, high:
        case Const(), Const():
            return const(width, low.value | high.value << low.width)
        case Undef(), Undef():
            return undef(width)
        case Op(code=Opcode.SLICE, attr=int(start)), Op(code=Opcode.SLICE):
            if low.args[0] is high.args[0] and high.attr == start + low.width:
                return b.slice(low.args[0], start, width)
    return None
