"""What the parts of a nest will take of the device, and how scarce each resource is.

Operators and RAMs are priced by `clhls.cost`. Loops and load-store units depend on a schedule that
does not exist yet, so they have the typical figures of planned designs.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from itertools import product

from clhls.arith.operators import COMPOSITE
from clhls.cost.budget import shares
from clhls.cost.cells import logic, ram_area
from clhls.cost.delays import Clock, is_wiring
from clhls.cost.memory import memory_timing
from clhls.ir.nodes import Const, Op
from clhls.ir.objects import Memory, MemoryHints, Storage
from clhls.ir.opcodes import Opcode
from clhls.nests.buffers import BufferShape
from clhls.nests.estimate import Ports, Size
from clhls.oplib import OperatorCost, operator_cost
from clhls.target import Resources, Target

_CARRY_CHAINS = (Opcode.ADD, Opcode.SUB, Opcode.ULT, Opcode.SLT)
_ONE_LEVEL = (Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.SELECT, Opcode.EQ)
_KERNEL = 200, 260
_LOOP = 80, 60, 50
_UNIT = 130, 130, 100
"""LUTs, their flip-flops and lone ones: of a kernel's registers, of a loop with its counters, and
of a load or store unit apart from its data path."""


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


class Prices:
    def __init__(self, target: Target, budget: Resources) -> None:
        self.target, self.budget, self.family = target, budget, target.family
        self.memory = memory_timing(target)
        self._clock = Clock(target, {})
        self.kernel = logic(self.family, *_KERNEL)
        self.loop = logic(self.family, *_LOOP)
        self._operator = cache(self._measure)
        self._buffer = cache(self._cheapest)

    def weight(self, area: Resources) -> float:
        """One figure for an area: the sum of its shares of the budget."""
        return sum(shares(area, self.budget).values())

    def area(self, size: Size) -> Resources:
        return sum((self._array(*pair) for pair in size.arrays.items()), size.area)

    def ram_bytes(self, area: Resources) -> int:
        """What its block RAMs hold, in words of whole bytes."""
        return area.brams * max(depth * (width // 8) for depth, width in self.family.bram_shapes)

    def operator_area(self, op: Op) -> Resources:
        """With the register that about every other operation ends in."""
        if is_wiring(op) or op.code is Opcode.NOT:
            return Resources()
        bits = op.args[-1].width
        if op.code in (*_CARRY_CHAINS, *_ONE_LEVEL):
            is_half = op.code is Opcode.EQ or (op.width == 1 and isinstance(op.args[1], Const))
            return logic(self.family, bits / (1 + is_half), op.width / 2)
        area = self._operator(op).area
        return area + logic(self.family, 0, op.width, area.ffs / 2) - Resources(ffs=area.ffs // 2)

    def operator_cycles(self, op: Op) -> float:
        """Less than one for an operation that can share its stage."""
        if op.code in COMPOSITE or op.code in (Opcode.MATH, Opcode.CLZ, Opcode.POPCOUNT):
            return self._operator(op).latency_cycles
        timing = self._clock.timing(op)
        return timing.latency + timing.delay_ps / self._clock.budget_ps

    def unit(self, size_bytes: int, align_bytes: int) -> Resources:
        """A load or store unit, its queues, and its place on the bus."""
        beat_bytes = self.memory.beat_bytes
        steps = (max(size_bytes, beat_bytes) // min(align_bytes, size_bytes)).bit_length() - 1
        data_luts = 8 * size_bytes * (1 + steps / 2) + 6 * min(beat_bytes, 4 * size_bytes)
        area = logic(self.family, _UNIT[0] + data_luts, _UNIT[1], _UNIT[2] + 16 * size_bytes)
        return area + Resources(brams=2 + size_bytes // 4)

    def selector(self, width: int, ways: int) -> Resources:
        return logic(self.family, width * (ways - 1) * 0.7, width * (ways > 1))

    def hints(self, shape: BufferShape) -> MemoryHints:
        """What asks the back end for the buffer as it was priced."""
        return self._buffer(shape, False)[0]

    def buffer(self, shape: BufferShape, *, in_step: bool = False) -> Resources:
        """Banks that are `in_step` are always addressed alike, and can share block RAMs."""
        return self._buffer(shape, in_step)[1]

    def _measure(self, op: Op) -> OperatorCost:
        return operator_cost(op, self.target)

    def _cheapest(self, shape: BufferShape, in_step: bool) -> tuple[MemoryHints, Resources]:
        """Neighbours that are read at once come from replicas, or from banks that rotate."""
        kinds: list[Storage] = ["bram", "registers"]
        if self.family.has_lutram:
            kinds.append("lutram")
        splits = [1 << k for k in range(power_of_two(shape.spread).bit_length())]
        storage, split = min(
            product(kinds, splits), key=lambda way: self.weight(self._ram(shape, way[0], way[1], 1))
        )
        replicas = shape.readers * -(-shape.spread // split)
        hints = MemoryHints(storage, split, max_replicas=replicas, private_copies=shape.copies)
        return hints, self._ram(shape, storage, split, shape.banks if in_step else 1)

    def _ram(self, shape: BufferShape, storage: Storage, split: int, together: int) -> Resources:
        bits, words = 8 * shape.element_bytes, -(-shape.words // split)
        words = words if shape.copies == 1 else shape.copies * power_of_two(words)
        ports = split * shape.readers * -(-shape.spread // split)
        rams = ram_area(self.family, storage, bits * together, words) * (shape.banks // together)
        network_luts = (split.bit_length() - 1) * ports * (0.7 * bits + words.bit_length())
        adder_luts = words.bit_length() * ports * (shape.spread > 1)
        luts = network_luts + adder_luts + split
        return rams * ports + logic(self.family, luts, network_luts / 2) * shape.banks

    def _array(self, memory: Memory, ports: Ports) -> Resources:
        assert memory.size_bytes is not None
        element_bytes = min(memory.element_bytes & -memory.element_bytes, 8)
        shape = BufferShape(8 * element_bytes, memory.size_bytes // element_bytes)
        return self.buffer(replace(shape, spread=ports.banks, readers=ports.replicas))
