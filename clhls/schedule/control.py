"""Lowers loop control to plain values, so that a controller has only to look at one bit.

Afterwards every loop is unconditional and uncounted: one that the source skips runs once with its
effects switched off. An on-chip access takes a word's index in place of an offset. The result is
for the scheduler alone; the interpreter would misread it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from clhls.analysis.dependence import scopes
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    TRUE,
    Access,
    Carried,
    Const,
    Effect,
    Load,
    Loop,
    Node,
    Op,
    Result,
    const,
    undef,
)
from clhls.ir.objects import Memory, Space
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.schedule.liveness import cone

Guard = Literal["stream", "ring"]
"""A guarded loop may run on past its end, to speculate or to idle in a ring, and leave no trace."""


@dataclass
class Control:
    last: Node
    """1 in the last iteration, and in a guarded loop, in all after it."""
    stop: Node | None
    """In a guarded loop: 1 in the last iteration alone."""
    trips: int | None


@dataclass
class Lowered:
    body: list[Node]
    loops: dict[Loop, Control] = field(default_factory=dict)
    persistent: set[Carried] = field(default_factory=set)
    """Carried values that go on from one invocation into the next."""


def lower_control(
    kernel: Kernel, guards: Mapping[int, Guard], copies: Mapping[Memory, int]
) -> Lowered:
    """`guards` is keyed by the loops' labels."""
    lowering = _Lowering(kernel, guards, copies)
    lowering.body(kernel.body)
    return lowering.lowered


@dataclass
class _Enables:
    """What is ANDed into the predicates of a body."""

    entered: Node = TRUE
    alive: Node = TRUE
    speculated: set[Node] = field(default_factory=set)
    """What the exit test depends on: these loads cannot wait for `alive`."""


class _Lowering(Rewriter):
    def __init__(
        self, kernel: Kernel, guards: Mapping[int, Guard], copies: Mapping[Memory, int]
    ) -> None:
        super().__init__()
        self.lowered = Lowered(self.b.body)
        self._guards = guards
        self._copies = copies
        self._scopes = scopes(kernel.body)
        self._enables = _Enables()
        self._copy_numbers: dict[Memory, Node] = {}

    def node(self, node: Node) -> Node | None:
        args = self.args(node)
        on_chip = isinstance(node, Access) and node.memory.space is not Space.GLOBAL
        if isinstance(node, Access) and on_chip:
            args[1] = self._index(node.memory, args[1])
        if isinstance(node, Effect) and not (on_chip and isinstance(node, Load)):
            args[0] = self.b.and_(args[0], self._enabled(node))
        return self.copy(node, args)

    def _enabled(self, effect: Effect) -> Node:
        enables = self._enables
        if isinstance(effect, Load) and not effect.volatile and effect in enables.speculated:
            return enables.entered
        return self.b.and_(enables.entered, enables.alive)

    def _index(self, memory: Memory, offset: Node) -> Node:
        assert memory.size_bytes is not None
        bits = (memory.size_bytes // memory.element_bytes - 1).bit_length()
        parts = [self._copy_numbers[memory]] if memory in self._copy_numbers else []
        if bits:
            parts.append(self.b.slice(offset, memory.element_bytes.bit_length() - 1, bits))
        return self.b.concat(*parts) if parts else const(1, 0)

    def loop(self, loop: Loop) -> None:
        b, outer = self.b, self._enables
        pred = self.value(loop.pred)
        entered = b.and_(pred, self._enabled(loop))
        guard = self._guards.get(loop.hints.label)
        with b.loop(TRUE, loop.hints) as copy:
            alive = b.carried(TRUE, "alive") if guard else None
            speculated = cone([loop.again]) if guard == "stream" else set()
            self._enables = _Enables(entered, alive or TRUE, speculated)
            self._number_copies(loop)
            self.iteration(loop, copy)
            b.span = loop.span
            again = self._count(loop.repeats, entered) if loop.repeats else copy.again
            again = again if loop.repeats else b.and_(again, entered)
            values = [self.value(result.value) for result in loop.results]
            stop = None
            if alive:
                stop = b.and_(alive, b.not_(again))
                again = alive.next = b.and_(alive, again)
                held = {r.value: self._hold(loop, r, alive) for r in _distinct(loop.results)}
                values = [held[result.value] for result in loop.results]
            copy.again = again
            trips = loop.repeats.value + 1 if isinstance(loop.repeats, Const) else None
            self.lowered.loops[copy] = Control(b.not_(again), stop, trips)
        self._enables = outer
        for result, value in zip(loop.results, values, strict=True):
            ran = b.result(copy, value, undef(value.width), result.name)
            self.bind(result, b.select(pred, ran, self.value(result.skipped)))

    def _count(self, repeats: Node, entered: Node) -> Node:
        """`again` is the sign of a counter, which is known as soon as an iteration starts."""
        b, repeats = self.b, self.value(repeats)
        while isinstance(repeats, Op) and repeats.code is Opcode.ZEXT:
            repeats = repeats.args[0]
        bits = max(repeats.value.bit_length(), 1) if isinstance(repeats, Const) else repeats.width
        start = b.sub(b.resize(repeats, bits + 1), 1)
        over = b.or_(b.slice(start, bits), b.not_(entered))
        left = b.carried(b.concat(b.slice(start, 0, bits), over), "trips_left")
        left.next = b.sub(left, 1)
        return b.not_(b.slice(left, bits))

    def _hold(self, loop: Loop, result: Result, alive: Node) -> Node:
        """The result's value, kept from the last iteration that was alive."""
        value = self.value(result.value)
        if self.b.depth_of(value) < self.b.depth:
            return value
        speculated = self._enables.speculated
        owner = next((c for c in loop.carried if c.next is result.value), None)
        holder = self.new[owner] if owner and owner not in speculated else None
        if not isinstance(holder, Carried):
            holder = self.b.carried(undef(value.width), result.name)
        holder.next = self.b.select(alive, value, holder)
        return holder.next

    def _number_copies(self, loop: Loop) -> None:
        counters: dict[int, Carried] = {}
        for memory, copies in self._copies.items():
            if copies > 1 and self._scopes.get(memory) is loop:
                if copies not in counters:
                    counter = self.b.carried(const(copies.bit_length() - 1, 0), "copy")
                    counter.next = self.b.add(counter, 1)
                    self.lowered.persistent.add(counter)
                    counters[copies] = counter
                self._copy_numbers[memory] = counters[copies]


def _distinct(results: list[Result]) -> list[Result]:
    return list({result.value: result for result in results}.values())
