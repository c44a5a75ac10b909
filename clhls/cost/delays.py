"""How long each node takes on the target."""

from __future__ import annotations

from collections.abc import Mapping

from clhls.cost.cells import LUTRAM_WORDS
from clhls.cost.libraries import call_cycles
from clhls.ir.nodes import Access, ChannelAccess, Const, Load, Node, Op
from clhls.ir.objects import Memory, Space, Storage
from clhls.ir.opcodes import Opcode
from clhls.libraries import LibraryFunction
from clhls.plan.timing import Timing
from clhls.rtl_templates.bus.ports import WIDE_WORD_BYTES
from clhls.rtl_templates.lsu.write_back import HIT_CYCLES
from clhls.target import Target

LUT_INPUTS = 4
_WIRING = {Opcode.SLICE, Opcode.CONCAT, Opcode.ZEXT, Opcode.SEXT}
_WIRING_WITH_CONSTANT = {Opcode.SHL, Opcode.LSHR, Opcode.ASHR, Opcode.AND, Opcode.OR}
_LARGEST_LUT_TABLE_BITS = 4096
STALL_LUTS = 5
"""What a stall takes to cross a load or store unit, in levels of LUTs."""
_NEARBY_DSPS = 32
"""The DSPs in half a chip's width. A wire among them is within the delay of a product."""
_CROSSING_LUTS = 7
"""What a wire across the chip takes, in levels of LUTs."""
_WIDE_FANOUT = 12
"""A select of this many bits loads its condition enough to cost time."""


INSTANT = Timing()


def is_wiring(node: Node) -> bool:
    if not isinstance(node, Op):
        return False
    return node.code in _WIRING or (
        node.code in _WIRING_WITH_CONSTANT and isinstance(node.args[1], Const)
    )


def is_rom(node: Node) -> bool:
    """Whether the node is a table that goes in block RAM."""
    if not (isinstance(node, Op) and node.code is Opcode.TABLE and isinstance(node.attr, tuple)):
        return False
    return len(node.attr) > 64 and len(node.attr) * node.width > _LARGEST_LUT_TABLE_BITS


def is_fast(target: Target, luts: int = STALL_LUTS) -> bool:
    """Whether so many levels of LUTs are more than a cycle has time for."""
    delays = target.family.delays
    return delays.register_ps + luts * delays.lut_ps > target.period_ps


def folds_choices(target: Target) -> bool:
    """Whether a multiplexer before an adder fits in the adder's own LUTs, as on an ECP5, and the
    clock has time for its select to reach them."""
    return target.family.name == "ecp5" and not is_fast(target)


def spans_the_chip(dsps: int, target: Target) -> bool:
    """Whether a wire across so many DSPs, and a product after it, are too much for one cycle."""
    delays = target.family.delays
    if dsps <= _NEARBY_DSPS or delays.product_ps is None:
        return False
    return is_fast(target, _CROSSING_LUTS + delays.product_ps // delays.lut_ps)


def registers_reads(target: Target) -> bool:
    """Whether a beat that is read has a register at the bus port. A wide one goes straight to the
    load units' LUT RAMs, where there is time for that."""
    is_wide = target.bus_width >= 8 * WIDE_WORD_BYTES
    return is_fast(target) or not (is_wide and target.family.has_lutram)


def lut_levels(inputs: int) -> int:
    """The depth of a tree of LUTs with this many inputs."""
    return max(1, ((inputs - 1).bit_length() + 1) // 2)


def varying_bits(node: Node) -> int:
    """The bits of an operand that are not plainly constant or copies of another."""
    if isinstance(node, Const):
        return 0
    if isinstance(node, Op) and node.code in (Opcode.ZEXT, Opcode.SEXT, Opcode.CONCAT):
        return sum(0 if isinstance(arg, Const) else arg.width for arg in node.args)
    return node.width


class Clock:
    """The delays of a target, against its clock."""

    def __init__(self, target: Target, storage: Mapping[Memory, Storage]) -> None:
        self.target = target
        self._delays = delays = target.family.delays
        self._storage = storage
        self.lut_ps = delays.lut_ps
        self.budget_ps = max(target.period_ps - delays.register_ps, delays.lut_ps)
        """What the operators of one stage may take."""
        self.is_fast = is_fast(target)
        # Two chains seldom lie side by side, so the wires between them are long. A short stage
        # has too few wires for a long one among them to be made up for.
        self.carry_ps = delays.carry_base_ps + self.lut_ps // (2 if self.is_fast else 6)
        """What a carry chain adds to the one before it."""

    def fanout_ps(self, select: Node) -> int:
        """What a select's condition takes beyond its other operands."""
        return self.lut_ps // 2 if select.width >= _WIDE_FANOUT else 0

    def early_read_ps(self, value: Node) -> int:
        """To pick a value from the slots of a feedback FIFO."""
        return 2 * self.lut_ps + self.fanout_ps(value)

    def reads_block_ram(self, node: Node) -> bool:
        return isinstance(node, Load) and self._storage.get(node.memory) == "bram"

    def timing(self, node: Node) -> Timing:
        if isinstance(node, Op):
            return INSTANT if is_wiring(node) else self._operator(node)
        if isinstance(node, Access) and node.memory.space is not Space.GLOBAL:
            return self._ram(node)
        if isinstance(node, Access):
            return Timing(2 * self.lut_ps)
        if isinstance(node, ChannelAccess) and not node.blocking:
            return Timing(self.lut_ps, kind="logic")
        return INSTANT

    def _ram(self, access: Access) -> Timing:
        delays = self._delays
        setup_ps = delays.bram_setup_ps + self.lut_ps  # the LUT picks among sites on one port
        if not isinstance(access, Load):
            return Timing(setup_ps)
        if access.memory.space is Space.CACHED:
            return Timing(setup_ps, HIT_CYCLES)
        if self.reads_block_ram(access):
            return Timing(setup_ps, 1, delays.bram_read_ps)
        memory = access.memory
        is_one_cell = (memory.size_bytes or 0) <= LUTRAM_WORDS * memory.element_bytes
        return Timing(setup_ps + (1 if is_one_cell else 2) * self.lut_ps, 1)

    def _operator(self, op: Op) -> Timing:
        delays, lut_ps = self._delays, self.lut_ps
        operand_bits = sum(map(varying_bits, op.args))
        match op.code:
            case Opcode.NOT:
                return Timing(kind="inverter")
            case Opcode.XOR if isinstance(op.args[1], Const):
                return Timing(kind="inverter")
            case Opcode.AND | Opcode.OR | Opcode.XOR | Opcode.SELECT:
                return Timing(lut_ps, kind="logic")
            case Opcode.EQ:
                return Timing(lut_levels(operand_bits) * lut_ps)
            case Opcode.ADD | Opcode.SUB | Opcode.ULT | Opcode.SLT:
                if operand_bits <= LUT_INPUTS and op.args[0].width <= LUT_INPUTS:
                    return Timing(lut_ps)
                chain_ps = delays.carry_base_ps + op.args[0].width * delays.carry_bit_ps
                return Timing(chain_ps, kind="carry")
            case Opcode.SHL | Opcode.LSHR | Opcode.ASHR:
                steps = min(varying_bits(op.args[1]), (op.width - 1).bit_length() + 1)
                return Timing(max(steps, 1) * lut_ps + self.fanout_ps(op))
            case Opcode.TABLE if is_rom(op):
                return Timing(delays.bram_setup_ps, 1, delays.bram_read_ps)
            case Opcode.TABLE:
                assert isinstance(op.attr, tuple)
                index_bits = (len(op.attr) - 1).bit_length()
                return Timing((1 + max(index_bits - 3, 0) * 2 // 3) * lut_ps + self.fanout_ps(op))
            case Opcode.PARITY:
                assert isinstance(op.attr, tuple)
                return Timing(lut_levels(max(mask.bit_count() for mask in op.attr)) * lut_ps)
            case Opcode.PRODUCT if delays.product_ps is None:
                return Timing(self.budget_ps, 1)
            case Opcode.PRODUCT:
                # DSPs lie in rows of their own, which in a full device are far from their users.
                return Timing((delays.product_ps or 0) + lut_ps)
            case Opcode.EXTERNAL if isinstance(op.attr, LibraryFunction):
                return Timing(lut_ps, call_cycles(op.attr), lut_ps)
            case Opcode.REG:
                return Timing(0, 1)
        raise AssertionError(f"{op.code} was not expanded")
