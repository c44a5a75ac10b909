"""Asks `clhls.cost` and `clhls.oplib` what the parts of a nest take, and remembers the answers.

Nothing is scheduled yet, so what is decided here is only which parts a design is likely to have.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from itertools import product

from clhls.arith.operators import COMPOSITE
from clhls.cost.budget import GROUP_COPIES, copies_budget, shares
from clhls.cost.cells import logic, ram_area, tally_area
from clhls.cost.chaining import Arrival, Chain
from clhls.cost.delays import Clock, is_wiring, varying_bits
from clhls.cost.memory import memory_timing
from clhls.cost.queues import plan_queue
from clhls.cost.unit_areas import interconnect_area, unit_area
from clhls.ir.nodes import Node, Op
from clhls.ir.objects import Memory, MemoryHints, Storage
from clhls.ir.opcodes import Opcode
from clhls.nests.buffers import BufferShape
from clhls.nests.estimate import Ports, Size
from clhls.nests.units import Unit, stream_unit
from clhls.oplib import OperatorCost, operator_cost
from clhls.oplib.lsu.loads import plan_load
from clhls.oplib.lsu.stores import plan_store
from clhls.oplib.lsu.traffic import power_of_two
from clhls.plan.units import LoadPlan, StorePlan
from clhls.rtl_templates.lsu.part import choice_luts
from clhls.target import Resources, Target

_CHAINING = 0.7
"""Operations in a row take this share of the sum of their delays."""

_PLAIN = {Opcode.ADD, Opcode.SUB, Opcode.ULT, Opcode.SLT, Opcode.EQ}
_PLAIN |= {Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.SELECT}
"""These take much the same whatever the value of a constant operand."""


def arrivals(
    nodes: Iterable[Node], cycles: Callable[[Node], float], starts: Mapping[Node, float]
) -> dict[Node, float]:
    """When each node is done. With `starts`, only the nodes that follow from those."""
    done = dict(starts)
    for node in nodes:
        before = [done[arg] for arg in node.args if arg in done]
        if (before or not starts) and node not in starts:
            done[node] = max(before, default=0) + cycles(node)
    return done


def _is_expanded(op: Op) -> bool:
    """Whether it becomes a circuit of simpler operations, and has no delay of its own."""
    return op.code in COMPOSITE or op.code in (Opcode.MATH, Opcode.CLZ, Opcode.POPCOUNT)


class Prices:
    def __init__(self, target: Target, budget: Resources) -> None:
        self.target, self.budget, self.family = target, budget, target.family
        self.memory = memory_timing(target)
        self._clock = Clock(target, {})
        self._operators: dict[Hashable, OperatorCost] = {}
        self._buffer, self._plan = cache(self._cheapest), cache(self._make)
        self.unit = cache(self._unit)
        self.bus_cycles = cache(self.memory.cycles)
        self.counter = tally_area(self.family, 1 << target.address_bits)
        self.loop = self.counter + plan_queue(target.address_bits, 2, target).area
        """Its count, and the queue that brings it its bounds."""
        self.kernel = self.counter + self._interconnect(stream_unit(1, 1), 1)
        """Its count of cycles, and the part of the bus that its units share."""

    def weight(self, area: Resources) -> float:
        """One figure for an area: the sum of its shares of the budget."""
        return sum(shares(area, self.budget).values())

    def area(self, size: Size) -> Resources:
        return sum((self._array(*pair) for pair in size.arrays.items()), size.area)

    def groups_in_flight(self, arrays: Mapping[Memory, Ports]) -> int:
        """As many as the scheduler will make copies of these local arrays for. Many loads at
        constant distances, as down a tile's column, share banks and need no more replicas."""
        banked = {x: replace(ports, replicas=min(ports.replicas, 2)) for x, ports in arrays.items()}
        brams, copies = self.area(Size(arrays=banked)).brams, GROUP_COPIES
        most = copies_budget(self.target, has_lanes=any(x.banks > 1 for x in arrays.values()))
        while copies > 1 and brams * copies > most:
            copies //= 2
        return copies

    def ram_bytes(self, area: Resources) -> int:
        """What its block RAMs hold, in words of whole bytes."""
        return area.brams * max(depth * (width // 8) for depth, width in self.family.bram_shapes)

    def operator_area(self, op: Op) -> Resources:
        """With the register that about every other operation ends in."""
        if is_wiring(op) or op.code is Opcode.NOT:
            return Resources()
        area = self._operator(op).area
        held = op.width / 2 if op.code in _PLAIN else op.width
        return replace(area, ffs=area.ffs // 2) + logic(self.family, 0, held, area.ffs / 2)

    def operator_cycles(self, op: Node) -> float:
        """Less than one for an operation that can share its stage."""
        if not isinstance(op, Op):
            return 0
        if _is_expanded(op):
            return self._operator(op).latency_cycles
        timing = self._clock.timing(op)
        cycles = timing.latency + timing.delay_ps / self._clock.budget_ps
        return cycles if cycles >= 1 else _CHAINING * cycles

    def fit_one_stage(self, register: Node, ops: list[Op]) -> bool:
        """Whether the operations chain in one cycle, after a select that gives `register`."""
        chain = Chain(self._clock)
        chain.ready[register] = Arrival(0, self._clock.lut_ps)
        for op in ops:
            if _is_expanded(op):
                return False
            chain.place_first(op, self._clock.timing(op), op.args, chain.earliest(op.args))
        return not chain.earliest(ops)

    def unit_cycles(self, unit: Unit) -> int:
        return self._plan(unit).latency_cycles

    def selector(self, width: int, ways: int) -> Resources:
        return logic(self.family, width * choice_luts(ways), width * (ways > 1))

    def hints(self, shape: BufferShape) -> MemoryHints:
        """What asks the back end for the buffer as it was priced."""
        return self._buffer(shape, False)[0]

    def buffer(self, shape: BufferShape, *, in_step: bool = False) -> Resources:
        """Banks that are `in_step` are always addressed alike, and can share block RAMs."""
        return self._buffer(shape, in_step)[1]

    def _operator(self, op: Op) -> OperatorCost:
        is_plain = op.code in _PLAIN
        key = (op.code, op.width, *map(varying_bits, op.args)) if is_plain else op
        if key not in self._operators:
            self._operators[key] = operator_cost(op, self.target)
        return self._operators[key]

    def _make(self, unit: Unit) -> LoadPlan | StorePlan:
        """For a loop that keeps the memory busy."""
        size, align, stride = unit.size_bytes, unit.align_bytes, unit.stride_bytes
        burst = 1 if unit.kind == "cached" else self.memory.burst_beats(1, 0)
        if unit.writes:
            return plan_store(size, align, 1, stride, unit.kind, self.target, burst_words=burst)
        return plan_load(size, align, stride, unit.kind, self.target, burst_words=burst)

    def _unit(self, unit: Unit) -> Resources:
        """With its place on the bus, and the counter of its addresses."""
        place = self._interconnect(unit, 3) - self._interconnect(unit, 2)
        return unit_area(self._plan(unit), self.target) + place + self.counter

    def _interconnect(self, unit: Unit, count: int) -> Resources:
        plans = [self._plan(unit)] * count
        loads = [each for each in plans if isinstance(each, LoadPlan)]
        stores = [each for each in plans if isinstance(each, StorePlan)]
        return interconnect_area(loads, stores, [], self.target)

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
        address = tally_area(self.family, words + 1) * (shape.spread > 1)
        rotation = self.selector(bits + words.bit_length(), 2) * (split.bit_length() - 1)
        return rams * ports + (address + rotation) * ports * shape.banks

    def _array(self, memory: Memory, ports: Ports) -> Resources:
        assert memory.size_bytes is not None
        element_bytes = min(memory.element_bytes & -memory.element_bytes, 8)
        shape = BufferShape(8 * element_bytes, memory.size_bytes // element_bytes)
        return self.buffer(replace(shape, spread=ports.banks, readers=ports.replicas))
