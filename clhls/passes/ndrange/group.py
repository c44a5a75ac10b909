"""Builds what one work-group does: a loop over its items for each phase."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from clhls.analysis.uniformity import Vote
from clhls.ir.builder import Builder
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    FALSE,
    TRUE,
    Carried,
    Declare,
    Effect,
    Leaf,
    Loop,
    Node,
    Op,
    Result,
    undef,
    walk,
)
from clhls.ir.objects import LoopHints, Memory, Space
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.passes.ndrange.crossing import Crossings, Spill
from clhls.passes.ndrange.ids import ITEM, Group, items_loop
from clhls.passes.ndrange.lockstep import run_in_lockstep
from clhls.passes.ndrange.phases import (
    BarrierLoop,
    Phase,
    Step,
    has_barrier,
    memories,
    split,
    varying_in_group,
)
from clhls.passes.ndrange.private import slice_private_arrays


def build_group(b: Builder, kernel: Kernel, group: Group, hints: LoopHints) -> None:
    """Fills the open loop over groups. `hints` are for the item loops."""
    varying = varying_in_group(kernel.body)
    kernel = run_in_lockstep(kernel, varying, lambda loop: has_barrier(loop.body))
    kernel, sliced = slice_private_arrays(kernel, group.shape.max_trips)
    steps = split(kernel.body)
    crossings = Crossings(kernel.body, steps, varying_in_group(kernel.body))
    spills = {s: _memory(s.value, kernel, group.shape.max_trips) for s in crossings.spills}
    common = [*memories(kernel.body, Space.LOCAL), *sliced, *spills.values()]
    for memory in common:
        b.append(Declare(memory=memory, span=memory.span))
    builder = _GroupBuilder(b, group, hints, crossings, spills, set(common))
    builder.steps(steps, group.exists)


def _memory(value: Node, kernel: Kernel, items: int) -> Memory:
    """Named after the variable that holds the value, or one that is made from it."""
    names = (node.name for node in walk(kernel.body) if node.name and value in node.args)
    word_bytes = 1 << ((value.width - 1) // 8).bit_length()
    return Memory(
        name=value.name or next(names, f"line_{value.span.line}"),
        space=Space.PRIVATE,
        size_bytes=items * word_bytes,
        element_bytes=word_bytes,
        span=value.span,
    )


class _GroupBuilder:
    def __init__(
        self,
        b: Builder,
        group: Group,
        hints: LoopHints,
        crossings: Crossings,
        spills: dict[Spill, Memory],
        declared: set[Memory],
    ) -> None:
        self.b = b
        self._span = b.span
        self._group = group
        self._hints = hints
        self._crossings = crossings
        self._spills = spills
        self._declared = declared
        self._leaves = group.shape.constants() | group.ids
        self._shared = Rewriter(b)
        self._shared.new = dict(self._leaves)
        self._first_trips: dict[BarrierLoop, Node] = {}

    def steps(self, steps: list[Step], pred: Node) -> None:
        for step in steps:
            if isinstance(step, Phase):
                self._phase(step, pred)
            else:
                self._barrier_loop(step, pred)

    def _barrier_loop(self, step: BarrierLoop, pred: Node) -> None:
        b, loop, shared = self.b, step.loop, self._shared
        b.span = loop.span
        # What these pragmas say is about one work-item, and does not hold for the spills.
        hints = replace(loop.hints, ii=None, ivdep=())
        repeats = loop.repeats and shared.value(loop.repeats)
        with b.loop(b.and_(pred, shared.value(loop.pred)), hints, repeats) as copy:
            self._first_trips[step] = first_trip = b.carried(TRUE, "first_trip")
            first_trip.next = FALSE
            kept = [old for old in loop.carried if old in self._crossings.shared]
            copies = {old: b.carried(shared.value(old.init), old.name) for old in kept}
            shared.new.update(copies.items())
            self.steps(step.steps, TRUE)
            for old, new in copies.items():
                new.span, new.next = old.span, shared.value(old.next)
            copy.again = shared.value(loop.again)
        for result in loop.results:
            if result in self._crossings.shared:
                value, skipped = shared.args(result)
                shared.new[result] = b.result(copy, value, skipped, result.name)

    def _phase(self, phase: Phase, pred: Node) -> None:
        """Runs the items, then works out the uniform values that the group keeps."""
        values = [
            value
            for node in phase.nodes
            for value in (node.results if isinstance(node, Loop) else [node])
            if value in self._crossings.shared
        ]
        if self._crossings.needed[phase]:
            self._items(phase, pred, [value for value in values if not isinstance(value, Op)])
        self._shared.body(value for value in values if isinstance(value, Op))

    def _items(self, phase: Phase, pred: Node, exports: list[Node]) -> None:
        b = self.b
        spills = [spill for spill in self._spills if spill.phase is phase]
        outputs = [*exports, *(spill.value for spill in spills)]
        pred = reduce(b.and_, self._uniform_conditions(phase, outputs), pred)
        b.span = self._span
        with items_loop(b, self._group, pred, self._hints) as (loop, ids):
            item = Rewriter(b)
            item.new = self._leaves | ids
            self._declare_arrays(phase)
            for node in sorted(
                self._crossings.needed[phase], key=self._crossings.order.__getitem__
            ):
                self._provide(item, node, phase)
            for spill in spills:
                self._store(item, spill)
        for node in exports:
            skipped = FALSE if isinstance(node, Vote) else undef(node.width)
            self._shared.new[node] = b.result(loop, item.value(node), skipped, node.name)

    def _uniform_conditions(self, phase: Phase, outputs: list[Node]) -> list[Node]:
        """What must hold, for the whole group, if the phase is to do anything."""
        effects = phase.effects
        if not effects or not all(node in effects for node in outputs):
            return []
        first, *others = map(_conjuncts, dict.fromkeys(effect.pred for effect in effects))
        common = [node for node in first if all(node in other for other in others)]
        return [value for node in common if (value := self._known_ahead(node)) is not None]

    def _known_ahead(self, node: Node) -> Node | None:
        """The value, if the group can work it out before the phase that uses it."""
        if node in self._crossings.varying:
            return None
        missing, pending = set(), [node]
        while pending:
            each = pending.pop()
            if not (isinstance(each, Leaf) or each in self._shared.new or each in missing):
                if not isinstance(each, Op):
                    return None
                missing.add(each)
                pending += each.args
        self._shared.body(sorted(missing, key=self._crossings.order.__getitem__))
        return self._shared.value(node)

    def _declare_arrays(self, phase: Phase) -> None:
        """Declares the arrays that this phase alone uses, unless one of its loops does so."""
        inner = [node for loop in phase.nodes if isinstance(loop, Loop) for node in walk(loop.body)]
        elsewhere = self._declared | {node.memory for node in inner if isinstance(node, Declare)}
        for memory in memories([n for n in phase.nodes if isinstance(n, Effect)], Space.PRIVATE):
            if memory not in elsewhere:
                self.b.append(Declare(memory=memory, span=memory.span))

    def _provide(self, item: Rewriter, node: Node, phase: Phase) -> None:
        b, crossings = self.b, self._crossings
        b.span = node.span
        if crossings.is_shared(node, phase):
            item.new[node] = self._shared.value(node)
        elif isinstance(node, Vote):
            so_far = b.carried(FALSE, "any_active")
            item.new[node] = so_far.next = b.or_(so_far, item.value(node.args[0]))
        elif crossings.is_made_in(node, phase):
            item.body([] if isinstance(node, Result) else [node])
        elif (spill := crossings.last_trip(node, phase)) is not None:
            assert isinstance(node, Carried)
            first_trip = self._first_trips[crossings.loop_of[node]]
            last = self._load(item, spill, b.not_(first_trip))
            item.bind(node, b.select(first_trip, item.value(node.init), last))
        else:
            item.bind(node, self._load(item, crossings.spill_of(node), TRUE))

    def _load(self, item: Rewriter, spill: Spill, pred: Node) -> Node:
        memory = self._spills[spill]
        size = memory.element_bytes
        word = self.b.load(pred, memory, self._offset(item, memory), 8 * size, align_bytes=size)
        return self.b.resize(word, spill.value.width)

    def _store(self, item: Rewriter, spill: Spill) -> None:
        memory = self._spills[spill]
        size = memory.element_bytes
        self.b.span = spill.value.span
        word = self.b.resize(item.value(spill.value), 8 * size)
        self.b.store(TRUE, memory, self._offset(item, memory), word, align_bytes=size)

    def _offset(self, item: Rewriter, memory: Memory) -> Node:
        return self.b.shl(item.value(ITEM), memory.element_bytes.bit_length() - 1)


def _conjuncts(pred: Node) -> list[Node]:
    found: dict[Node, None] = {}
    pending = [pred]
    while pending:
        if (node := pending.pop()) not in found:
            found[node] = None
            if isinstance(node, Op) and node.code is Opcode.AND:
                pending += node.args
    return list(found)
