"""Rough sizes of operators on their own, by which the planner decides what to share."""

from __future__ import annotations

from collections.abc import Iterable

from clhls.cost.cells import bram_count
from clhls.cost.delays import is_rom, is_wiring, varying_bits
from clhls.ir.nodes import Op
from clhls.ir.opcodes import Opcode
from clhls.plan.design import Port
from clhls.target import Resources, Target


def picking_luts(ports: Iterable[Port], sites: int) -> int:
    """The multiplexers before a shared operator: two operands to a LUT, and then a tree."""
    return sum(port.input.width for port in ports) * (2 * sites // 3)


def operator_area(op: Op, target: Target) -> Resources:
    if is_wiring(op):
        return Resources()
    operand_bits = sum(map(varying_bits, op.args))
    match op.code:
        case Opcode.ADD | Opcode.SUB | Opcode.ULT | Opcode.SLT:
            return Resources(luts=op.args[0].width + 2)
        case Opcode.EQ:
            return Resources(luts=-(-operand_bits // 3))
        case Opcode.AND | Opcode.OR | Opcode.XOR:
            return Resources(luts=-(-op.width // 2))  # two often share a LUT
        case Opcode.SELECT:
            return Resources(luts=op.width)
        case Opcode.SHL | Opcode.LSHR | Opcode.ASHR:
            return Resources(luts=op.width * min(varying_bits(op.args[1]), op.width.bit_length()))
        case Opcode.TABLE | Opcode.PARITY:
            assert isinstance(op.attr, tuple)
            if is_rom(op):
                return Resources(brams=bram_count(target.family, op.width, len(op.attr)))
            if op.code is Opcode.TABLE:
                return Resources(luts=op.width * -(-len(op.attr) // 16))
            return Resources(luts=sum((mask.bit_count() + 1) // 3 for mask in op.attr))
        case Opcode.PRODUCT:
            return Resources(dsps=1)
    return Resources()
