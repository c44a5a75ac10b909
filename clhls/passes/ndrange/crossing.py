"""Decides how each value reaches the later phases that use it.

A uniform value is kept once, by the group. One that is cheap to make from ids and uniform values
is made again. Any other is spilled: each item stores it in a memory and loads it later. Every
spill has one store, at the end of one phase, because a RAM has one write port.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from clhls.ir.nodes import Carried, Effect, Leaf, Loop, Node, Op, Result, Undef, walk
from clhls.ir.opcodes import FloatMode, Opcode
from clhls.passes.ndrange.phases import BarrierLoop, Phase, Step, phases

# Costs are in adders, roughly. A spill takes a RAM for every group in flight and hides an address
# from the affine analysis, so it is worth a good deal of arithmetic.
_REMAKE_FROM_IDS = 24
_REMAKE_FROM_SPILL = 3
_FREE = frozenset({Opcode.SLICE, Opcode.CONCAT, Opcode.ZEXT, Opcode.SEXT, Opcode.NOT})
_DIVISIONS = (Opcode.UDIV, Opcode.SDIV, Opcode.UREM, Opcode.SREM)
_COSTS = {Opcode.MUL: 3, Opcode.MATH: 100} | dict.fromkeys(_DIVISIONS, 20)
_FLOAT_COST = 12


@dataclass(frozen=True)
class Spill:
    """A memory with a word for each item, which `phase` fills with `value`."""

    value: Node
    phase: Phase


class Crossings:
    """What the group and each phase must have, for a body whose barrier loops are uniform."""

    def __init__(self, body: list[Node], steps: list[Step], varying: set[Node]) -> None:
        self.varying = varying
        self.order = {node: index for index, node in enumerate(walk(body))}
        self.shared: set[Node] = set()
        """The uniform values that the group holds."""
        self.needed: dict[Phase, set[Node]] = defaultdict(set)
        """What each phase runs, makes again or loads."""
        self.spills: list[Spill] = []
        self.loop_of: dict[Node, BarrierLoop] = {}
        """For the carried values and results of barrier loops."""
        self._homes: dict[Node, Phase] = {}
        self._positions = {phase: index for index, phase in enumerate(phases(steps))}
        self._pending: list[tuple[Node, Phase | None]] = []
        self._place(steps)
        self._remade = self._find_remade()
        while self._pending:
            self._demand(*self._pending.pop())
        self.spills.sort(key=lambda s: (self._positions[s.phase], self.order.get(s.value, -1)))

    def is_shared(self, node: Node, phase: Phase) -> bool:
        """Whether the phase takes the value from the group."""
        return node not in self.varying and (node in self.loop_of or self._homes[node] is not phase)

    def is_made_in(self, node: Node, phase: Phase) -> bool:
        return node in self._remade or (self._homes[node] is phase and node not in self.loop_of)

    def last_trip(self, node: Node, phase: Phase) -> Spill | None:
        """For a carried value, the spill of its `next`, if `phase` comes before that is stored."""
        if not isinstance(node, Carried):
            return None
        home = self._homes[node]
        return Spill(node.next, home) if self._positions[phase] <= self._positions[home] else None

    def spill_of(self, node: Node) -> Spill:
        """After a barrier loop, a spill still holds the value of the last trip."""
        while isinstance(node, Result) and node in self.loop_of:
            assert isinstance(node.skipped, Undef), "lockstep selects the skipped value outside"
            node = node.value
        return Spill(node, self._homes[node])

    def _place(self, steps: list[Step]) -> None:
        for step in steps:
            if isinstance(step, Phase):
                self._place_phase(step)
        for step, after in pairwise(steps):
            if isinstance(step, BarrierLoop):
                assert isinstance(after, Phase)
                self._place(step.steps)
                self._place_loop(step, after)

    def _place_phase(self, phase: Phase) -> None:
        for node in phase.nodes:
            self._homes[node] = phase
            if isinstance(node, Loop):
                self._homes |= dict.fromkeys(node.results, phase)
        if phase.effects:
            self._pending += [(node, phase) for node in phase.nodes if isinstance(node, Effect)]

    def _place_loop(self, step: BarrierLoop, after: Phase) -> None:
        """A carried value's home is the phase that stores its `next`."""
        loop, last = step.loop, step.steps[-1]
        assert isinstance(last, Phase)
        self.loop_of |= dict.fromkeys([*loop.carried, *loop.results], step)
        self._homes |= dict.fromkeys(loop.results, after)
        homes = [self._homes.get(carried.next) for carried in loop.carried]
        for carried, home in zip(loop.carried, homes, strict=True):
            self._homes[carried] = home if home is not None and home in step.steps else last
        self._pending += [(control, None) for control in loop.args]

    def _find_remade(self) -> set[Node]:
        """Operations on ids and at most one spill, and those that alone would need a phase."""
        cheap: dict[Node, tuple[int, frozenset[Node]]] = {}
        sunk: set[Node] = set()
        for phase in self._positions:
            operations = [n for n in phase.nodes if isinstance(n, Op) and n in self.varying]
            if not phase.effects:
                sunk.update(operations)
            for node in operations:
                operands = [a for a in node.args if a in self.varying and not isinstance(a, Leaf)]
                parts = [cheap.get(a, (0, frozenset([a]))) for a in dict.fromkeys(operands)]
                cost = _cost(node) + sum(cost for cost, _ in parts)
                spilled = frozenset().union(*(roots for _, roots in parts))
                budget = _REMAKE_FROM_SPILL if spilled else _REMAKE_FROM_IDS
                no_wider = len(spilled) <= 1 and all(a.width <= node.width for a in spilled)
                if cost <= budget and no_wider:
                    cheap[node] = cost, spilled
        return sunk | cheap.keys()

    def _demand(self, node: Node, phase: Phase | None) -> None:
        """Notes that a phase, or with None the group, uses a node."""
        known = self.shared if phase is None else self.needed[phase]
        if isinstance(node, Leaf) or node in known:
            return
        known.add(node)
        if phase is None:
            if isinstance(node, Op) or node in self.loop_of:
                self._pending += [(arg, None) for arg in node.args]
            else:
                self._pending.append((node, self._homes[node]))
        elif self.is_shared(node, phase):
            self._pending.append((node, None))
        elif self.is_made_in(node, phase):
            self._pending += [(operand, phase) for operand in _operands(node)]
        elif (spill := self.last_trip(node, phase)) is not None:
            self._pending.append((node.args[0], phase))
            self._spill(spill)
        else:
            self._spill(self.spill_of(node))

    def _spill(self, spill: Spill) -> None:
        if spill not in self.spills:
            self.spills.append(spill)
            self._pending.append((spill.value, spill.phase))


def _cost(node: Op) -> int:
    if isinstance(node.attr, FloatMode):
        return _FLOAT_COST
    return 0 if node.code in _FREE else _COSTS.get(node.code, 1)


def _operands(node: Node) -> Iterator[Node]:
    """What a phase needs before it can run one of its nodes. Its loops are all run anyway."""
    if isinstance(node, Loop):
        inside = list(walk([node]))
        own = set(inside)
        yield from (arg for each in inside for arg in each.args if arg not in own)
    elif not isinstance(node, Result):
        yield from node.args
