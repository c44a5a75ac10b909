"""Lowers loop control to plain values, so that a controller has only to look at one bit.

Afterwards every loop is unconditional and uncounted: one that the source skips runs once with its
effects switched off. An on-chip access takes a word's index in place of an offset, and a
sequential one its first address. The result is for the scheduler alone; the interpreter would
misread it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from clhls.analysis.counted import constant_step
from clhls.analysis.dependence import scopes
from clhls.cost.delays import LUT_INPUTS, folds_choices
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_cached, is_on_chip
from clhls.ir.nodes import (
    FALSE,
    TRUE,
    Access,
    Carried,
    Const,
    Effect,
    Input,
    Load,
    Loop,
    Node,
    Op,
    Result,
    cone,
    const,
    undef,
)
from clhls.ir.objects import Memory
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.plan.decisions import Decisions
from clhls.schedule.loops import trip_counters
from clhls.schedule.loops.persistent import persistent_values
from clhls.schedule.lsu.sequential import Path
from clhls.target import Target


@dataclass
class Control:
    last: Node
    """1 in the last iteration, and in a guarded loop, in all after it."""
    stop: Node | None
    """In a guarded loop: 1 in the last iteration alone."""
    trips: int | None
    is_never_skipped: bool
    entered: Node | None
    """0 for a skipped invocation, if only some are skipped and those need not run at all."""

    @property
    def bits(self) -> list[Node]:
        return [bit for bit in (self.last, self.stop, self.entered) if bit]


@dataclass
class Lowered:
    body: list[Node]
    loops: dict[Loop, Control] = field(default_factory=dict)
    persistent: set[Carried] = field(default_factory=set)
    """Carried values that go on from one invocation into the next."""
    in_sequence: set[Loop] = field(default_factory=set)
    """Loops whose invocations share state, and so cannot be interleaved."""
    sequential: set[Node] = field(default_factory=set)
    """Global accesses whose units count their own addresses."""


def lower_control(
    kernel: Kernel,
    decisions: Decisions,
    sequential: Mapping[Node, Path],
    copies: Mapping[Memory, int],
    target: Target,
) -> Lowered:
    lowering = _Lowering(kernel, decisions, sequential, copies, target)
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
        self,
        kernel: Kernel,
        decisions: Decisions,
        sequential: Mapping[Node, Path],
        copies: Mapping[Memory, int],
        target: Target,
    ) -> None:
        super().__init__()
        self._loads_counters = folds_choices(target)
        self.lowered = Lowered(self.b.body)
        self._guarded, self._sequential = decisions.needs.guarded, sequential
        self._persistent = persistent_values(kernel.body, decisions.persistent)
        self._handed_on = {carried.init for carried in self._persistent}
        self._origins: dict[Node, tuple[Node, Node]] = {}
        """For each value that is handed on: when it starts afresh, and from what."""
        self._copies = copies
        self._scopes = scopes(kernel.body)
        self._nexts: dict[Carried, Node] = {}
        self._zero_tests: dict[Node, Node] = {}
        """For each counter by which an unrolled loop finds its last iteration: our own bit."""
        self._enables = _Enables()
        self._copy_numbers: dict[Memory, Node] = {}

    def node(self, node: Node) -> Node | None:
        match node:
            case Op(code=Opcode.EQ, args=[counter, Const(value=0)]) if counter in self._zero_tests:
                return self._zero_tests[counter]
            case Op(code=Opcode.SLT, args=[Const(value=0), Input(width=width) as bound]):
                # The test before most loops. As logic it takes a third of a carry chain's LUTs.
                is_zero = trip_counters.is_small(self.b, self.b.slice(bound, 0, width - 1), 0)
                return self.b.not_(self.b.or_(self.b.slice(bound, width - 1), is_zero))
            case Op(code=Opcode.EQ, args=[Carried() as counter, Const() as end]) if (
                _wraps_at(counter, node)
                and counter not in self._persistent
                and counter not in self._handed_on
            ):
                return self._wraps(counter, end)
        args = self.args(node)
        if isinstance(node, Access) and is_on_chip(node):
            args[1] = self._index(node.memory, args[1])
        if isinstance(node, Effect) and not _is_harmless(node):
            args[0] = self.b.and_(args[0], self._enabled(node))
        if node not in self._sequential:
            return self.copy(node, args)
        args[1] = self._first_value(self._sequential[node])
        copy = self.copy(node, args)
        self.lowered.sequential.update([copy] if copy else [])
        return copy

    def _first_value(self, path: Path) -> Node:
        """What the end of the path is in the loop's first iteration."""
        value = self.value(path[0].args[0])
        for operand, op in pairwise(path):
            assert isinstance(op, Op)
            args = [value if arg is operand else self.value(arg) for arg in op.args]
            value = self.b.op(op.code, op.width, args, op.attr)
        return value

    def _enabled(self, effect: Effect) -> Node:
        enables = self._enables
        if effect in enables.speculated and _may_run_ahead(effect):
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
        is_guarded, varies = loop.hints.label in self._guarded, b.depth_of(entered) > 0
        with b.loop(TRUE, loop.hints) as copy:
            alive = b.carried(TRUE, "alive") if is_guarded else None
            speculated = cone([loop.again]) if is_guarded else set()
            self._enables = _Enables(entered, alive or TRUE, speculated)
            self._number_copies(loop, copy)
            counted = self._count(loop, loop.repeats, entered) if loop.repeats else None
            self.iteration(loop, copy)
            b.span = loop.span
            again = counted or b.and_(copy.again, entered)
            values = [self._outcome(loop, result) for result in loop.results]
            stop = None
            if alive:
                stop = b.and_(alive, b.not_(again))
                again = alive.next = b.and_(alive, again)
                held = {r.value: self._hold(loop, r, alive) for r in _distinct(loop.results)}
                values = [held[result.value] for result in loop.results]
            copy.again = again
            trips = loop.repeats.value + 1 if isinstance(loop.repeats, Const) else None
            bypass = entered if varies and copy not in self.lowered.in_sequence else None
            self.lowered.loops[copy] = Control(
                b.not_(again), stop, trips, loop.pred is TRUE, bypass
            )
        self._enables = outer
        for result, value in zip(loop.results, values, strict=True):
            ran = b.result(copy, value, undef(value.width), result.name)
            owner = self._persistent_of(loop, result)
            if owner is None:
                ran = b.select(pred, ran, self.value(result.skipped))
            elif self._is_always_alike(owner, pred):
                ran = b.select(pred, ran, self._origins[owner.init][1])
            self.bind(result, ran)

    def _is_always_alike(self, persistent: Carried, pred: Node) -> bool:
        """Whether the loop runs either every time or never, from one fresh start to the next.

        The value then needs no select to hold it while the loop is skipped.
        """
        handed = persistent.init
        is_outermost = handed not in self._persistent and persistent not in self._handed_on
        return is_outermost and self.b.depth_of(pred) < self.b.depth_of(self.new[handed])

    def _persistent_of(self, loop: Loop, result: Result) -> Carried | None:
        """The persistent value that the result hands back, right even if the loop is skipped."""
        owners = (each for each in loop.carried if each in self._persistent)
        return next((each for each in owners if each.init.args[1] is result), None)

    def _outcome(self, loop: Loop, result: Result) -> Node:
        owner = self._persistent_of(loop, result)
        return self._nexts[owner] if owner else self.value(result.value)

    def iteration(self, loop: Loop, copy: Loop) -> None:
        b, registers = self.b, {}
        first = None
        if any(old in self._persistent or old in self._handed_on for old in loop.carried):
            self.lowered.in_sequence.add(copy)
            first = b.carried(TRUE, "first")
            first.next = FALSE
        for old in loop.carried:
            b.span = old.span
            afresh, init = self._origins[old.init] if old in self._persistent else (TRUE, None)
            init = init or self.value(old.init)
            if first and old in self._handed_on:
                self._origins[old] = b.and_(afresh, first), init
            if first and old in self._persistent and old not in self._handed_on:
                registers[old] = register = b.carried(undef(old.width), old.name)
                self.lowered.persistent.add(register)
                self.bind(old, b.select(b.and_(afresh, first), init, register))
            else:
                self.new[old] = registers[old] = b.carried(init, old.name)
        self.body(loop.body)
        for old, register in registers.items():
            register.next = self.value(old.next)
            may_skip = register in self.lowered.persistent
            if may_skip and not self._is_always_alike(old, self.value(loop.pred)):
                register.next = b.select(self._enables.entered, register.next, self.new[old])
            self._nexts[old] = register.next
        copy.again = self.value(loop.again)

    def _count(self, loop: Loop, repeats: Node, entered: Node) -> Node:
        """`again` takes at most a LUT, so it is known as soon as an iteration starts."""
        counters = [carried for carried in loop.carried if _counts_down(carried, repeats)]
        b, repeats = self.b, _unextended(self.value(repeats))
        last = trip_counters.last_trip(b, repeats, b.not_(entered), may_load=self._loads_counters)
        self._zero_tests.update(dict.fromkeys(counters, last))
        return b.not_(last)

    def _wraps(self, counter: Carried, end: Const) -> Node:
        """Whether a counter that starts again after `end` is there, found an iteration ahead."""
        b = self.b
        wraps = b.carried(
            b.eq(self.value(counter.init), end), "wraps", b.depth_of(self.new[counter])
        )
        wraps.next = b.eq(self.new[counter], end.value - 1)
        return wraps

    def _hold(self, loop: Loop, result: Result, alive: Node) -> Node:
        """The result's value, kept from the last iteration that was alive."""
        value = self.value(result.value)
        if self.b.depth_of(value) < self.b.depth:
            return value
        speculated = self._enables.speculated
        owner = next((c for c in loop.carried if c.next is result.value), None)
        in_chain = owner and any(c.next is owner or c is owner.next for c in loop.carried)
        holder = self.new[owner] if owner and owner not in speculated and not in_chain else None
        if not isinstance(holder, Carried):
            holder = self.b.carried(undef(value.width), result.name)
        holder.next = self.b.select(alive, value, holder)
        return holder.next

    def _number_copies(self, loop: Loop, copy: Loop) -> None:
        counters: dict[int, Carried] = {}
        for memory, copies in self._copies.items():
            if self._scopes.get(memory) is loop:
                self.lowered.in_sequence.add(copy)
            if self._scopes.get(memory) is loop and copies > 1:
                if copies not in counters:
                    counter = self.b.carried(const(copies.bit_length() - 1, 0), "copy")
                    counter.next = self.b.add(counter, 1)
                    self.lowered.persistent.add(counter)
                    counters[copies] = counter
                self._copy_numbers[memory] = counters[copies]


def _is_harmless(effect: Effect) -> bool:
    return isinstance(effect, Load) and is_on_chip(effect) and not is_cached(effect)


def _may_run_ahead(effect: Effect) -> bool:
    """A walk through a cache that went on past its end would miss."""
    if not isinstance(effect, Load) or effect.volatile:
        return False
    return not (is_cached(effect) and effect in cone([effect.offset]))


def _unextended(value: Node) -> Node:
    while isinstance(value, Op) and value.code is Opcode.ZEXT:
        value = value.args[0]
    return value


def _wraps_at(counter: Carried, test: Op) -> bool:
    """Whether the counter goes up by one, but starts again from another constant on `test`."""
    match counter.next:
        case Op(
            code=Opcode.SELECT,
            args=[condition, Const() as start, Op(code=Opcode.ADD, args=[base, Const(value=1)])],
        ):
            is_wide = counter.width > LUT_INPUTS and isinstance(counter.init, Const)
            return is_wide and condition is test and base is counter and start is not test.args[1]
    return False


def _counts_down(carried: Carried, start: Node) -> bool:
    same_start = _unextended(carried.init) is _unextended(start)
    return same_start and constant_step(carried) == -1


def _distinct(results: list[Result]) -> list[Result]:
    return list({result.value: result for result in results}.values())
