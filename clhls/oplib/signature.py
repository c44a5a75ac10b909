"""Which operations one circuit can do, and what they ask of it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from clhls.arith.bits import Bits
from clhls.arith.extents import trimmed
from clhls.arith.fixed import width_for
from clhls.ir.builder import Builder
from clhls.ir.floats import effective_mode
from clhls.ir.nodes import Const, Node, Op, Role, launch_input
from clhls.ir.opcodes import Attribute, FloatMode, Opcode
from clhls.plan.design import Port

_QUOTIENTS = {Opcode.UREM: Opcode.UDIV, Opcode.SREM: Opcode.SDIV}
_SIGNEDNESS = {Opcode.UDIV: False, Opcode.SDIV: True, Opcode.MUL: None}
"""How integer operators read their operands. A product's low bits are the same either way."""


def kind_of(op: Op) -> Hashable:
    """Operations of one kind can share a circuit."""
    code = _QUOTIENTS.get(op.code, op.code)
    if code is Opcode.PRODUCT or code in _SIGNEDNESS:
        return code, op.attr  # narrow operands are extended
    return code, op.width, op.args[0].width, _attribute(op)


def _attribute(op: Op) -> Attribute:
    return effective_mode(op.code, op.attr) if isinstance(op.attr, FloatMode) else op.attr


@dataclass(frozen=True)
class Signature:
    """What some operations of one kind ask of a circuit. The less, the smaller it is."""

    codes: tuple[Opcode, ...]
    width: int
    attr: Attribute
    operands: tuple[tuple[Const | Port, int], ...]
    """Where each comes from, and its width."""

    @property
    def ports(self) -> tuple[Port, ...]:
        return tuple(dict.fromkeys(each for each, _ in self.operands if isinstance(each, Port)))


def signature_of(ops: Sequence[Op]) -> Signature:
    first = ops[0]
    columns = list(zip(*(op.args for op in ops), strict=True))
    operands = tuple(
        (_source(first, columns.index(column), column), max(arg.width for arg in column))
        for column in columns
    )
    if first.code is Opcode.PRODUCT:  # the same operands may be read with different signs
        assert isinstance(first.attr, tuple)
        operands = tuple(
            (Port(k, launch_input(Role.VALUE, k, width), bool(first.attr[k])), width)
            for k, (_, width) in enumerate(operands)
        )
    codes = tuple(sorted({op.code for op in ops}, key=lambda code: code.value))
    return Signature(codes, max(op.width for op in ops), _attribute(first), operands)


def _source(op: Op, position: int, values: Sequence[Node]) -> Const | Port:
    """The constant that all the operations have here, or else a port just wide enough."""
    if isinstance(values[0], Const) and len(set(values)) == 1:
        return values[0]
    width, signed = max(each.width for each in values), False
    if (code := _QUOTIENTS.get(op.code, op.code)) in _SIGNEDNESS:
        ranges = [trimmed(Bits(Builder(), each), signed=_SIGNEDNESS[code]) for each in values]
        low, high = min(each.low for each in ranges), max(each.high for each in ranges)
        width, signed = min(width_for(low, high), width), low < 0
    return Port(position, launch_input(Role.VALUE, position, width), signed)
