"""Makes one loop of a nest that has `walks`, with an iteration for each state that it is in.

The pipeline then no longer empties at the end of each inner loop, and each walk is a run of that
one loop, which can be read ahead.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from clhls.analysis.cases import Fork, Step
from clhls.analysis.recurrences import recurrences
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global, is_on_chip
from clhls.ir.nodes import FALSE, TRUE, Access, Carried, Load, Loop, Node, Store, const, undef, walk
from clhls.nests.estimate import NOTHING, Amount, Estimate
from clhls.nests.model import Model
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in, tidied
from clhls.nests.strips import evaluated
from clhls.nests.units import likely_unit
from clhls.nests.walks import Move, State, Walk, find_walks, states_of, waits_for_loads
from clhls.passes.loops.iterations import IterationCopier
from clhls.passes.loops.recurrence_cycles import is_integer_logic

_LIKELY_TRIPS = 8
"""Of an inner loop that takes a word or a field."""


def as_state_machine(nest: Nest) -> Kernel | None:
    """None if it has no walk, or if it loads from a buffer that it stores to."""
    loads = (node for node in walk(nest.root.body) if isinstance(node, Load) and is_global(node))
    if not (waits_for_loads(nest.root) and all(nest.is_read_only(x.memory) for x in loads)):
        return None
    states = states_of(nest.root)
    walks = find_walks(nest, states)
    return tidied(_Machine(states, walks).run(nest.kernel)) if walks else None


def estimate(written: Model, built: Model) -> Estimate | None:
    """`built` is of the machine as it reads ahead. None if a slow operation would hold it up."""
    (root,), (strips,) = loops_in(written.kernel.body), loops_in(built.kernel.body)
    machine, loops = loops_in(strips.body)[-1], len(loops_in(root.body))
    if not is_integer_logic(x for x in recurrences([machine]) if not is_on_chip(x)):
        return None
    before, waits = written.as_written(root), _waiting_cycles(written, root)
    interval = built.as_written(machine).time.cycles / built.trips[machine]
    share = interval * (loops * (_LIKELY_TRIPS + 1) + 1) / (loops * _LIKELY_TRIPS + waits)
    cycles = before.time.cycles * share
    return replace(
        before, time=replace(before.time, cycles=cycles), size=built.as_written(strips).size
    )


def _waiting_cycles(model: Model, root: Loop) -> Amount:
    """Of an outer iteration as written: its inner loops drain, and it may wait for memory."""
    own = [node for node in root.body if isinstance(node, Access) and is_global(node)]
    inner = loops_in(root.body)
    stored = {node.memory for node in walk(inner) if isinstance(node, Store)}
    recurrent, prices = recurrences([root]), model.prices
    awaited = (each for each in own if each in recurrent or each.memory in stored)
    trip = max((prices.unit_cycles(likely_unit(x, prices.memory)) for x in awaited), default=0)
    return sum((model.as_written(each).time.fill_cycles for each in inner), NOTHING + trip)


class _Machine(IterationCopier):
    """Every state's values are worked out in each iteration, and only one state's are kept."""

    def __init__(self, states: list[State], walks: list[Walk]) -> None:
        super().__init__()
        self._states, self._walks = states, walks
        self._bits: list[Carried] = []
        self._positions: list[Carried] = []
        self._lengths: list[dict[int, Node]] = [{} for _ in walks]
        """For each walk: when it takes a step of each length."""
        self._places: dict[Node, tuple[Node, Step]] = {}
        """For each load of a walk: the position, and its distance from that."""

    def node(self, node: Node) -> Node | None:
        if node in self._places:
            return self.copy(node, [self.value(node.args[0]), self._offset(*self._places[node])])
        return super().node(node)

    def _offset(self, position: Node, distance: Step) -> Node:
        if isinstance(distance, int):
            return self.b.add(position, distance)
        arms = (self._offset(position, each) for each in (distance.if_true, distance.if_false))
        return self.b.select(self.value(distance.condition), *arms)

    def loop(self, loop: Loop) -> None:
        b, inits = self.b, dict[Node, Node]({x: self.value(x.init) for x in loop.carried})
        with b.loop(
            self.value(loop.pred), replace(loop.hints, ivdep=(), likely_trips=None)
        ) as copy:
            self._open(lambda x: inits.get(x) or self.value(x))
            registers = {old: b.carried(inits[old], old.name) for old in loop.carried}
            self.new.update(registers.items())
            repeats = loop.repeats and self.value(loop.repeats)
            left = b.carried(repeats, "trips left") if repeats else None
            for number, state in enumerate(self._states):
                if state.loop:
                    self._inner(number, state.loop)
                else:
                    self._enter(number)
            b.span, last = loop.span, len(self._states) - 1
            self._move((last, 0), TRUE)
            for position, lengths in zip(self._positions, self._lengths, strict=True):
                for length, happens in lengths.items():
                    position.next = b.select(happens, b.add(position, length), position.next)
            for old, register in registers.items():
                register.next = b.select(self._bits[last], self.value(old.next), register)
            if left:
                left.next = b.select(self._bits[last], b.sub(left, 1), left)
            again = b.ne(left, 0) if left else self.value(loop.again)
            copy.again = b.or_(b.not_(self._bits[last]), again)
        for result in loop.results:
            value, skipped = self.args(result)
            self.new[result] = b.result(copy, value, skipped, result.name)

    def _open(self, first_value: Callable[[Node], Node]) -> None:
        """The state takes the name of the first cursor, which is what remarks then blame."""
        b = self.b
        for each in self._walks:
            name = next((x.name for x in each.start.symbols if isinstance(x, Carried)), "")
            position = b.carried(evaluated(b, each.start, first_value), name)
            self._positions.append(position)
            self._places |= {load: (position, gap) for load, gap in each.loads.items()}
        name = self._positions[0].name
        self._bits = [b.carried(const(1, k == 0), name) for k in range(len(self._states))]
        for bit in self._bits:
            bit.next = FALSE

    def _enter(self, number: int) -> None:
        """Its guard names the earlier states too, so that later passes see them to be exclusive."""
        guard: Node = self._bits[number]
        for other in self._bits[:number]:
            guard = self.b.and_(guard, self.b.not_(other))
        with self.guarded(guard):
            self.body(self._states[number].nodes)

    def _move(self, move: Move, condition: Node) -> None:
        b, target = self.b, self._bits[move[1]]
        happens = b.and_(self._bits[move[0]], condition)
        target.next = b.or_(target.next, happens)
        for each, lengths in zip(self._walks, self._lengths, strict=True):
            self._step(each.steps.get(move, 0), happens, lengths)

    def _step(self, step: Step, happens: Node, lengths: dict[int, Node]) -> None:
        b = self.b
        if isinstance(step, Fork):
            condition = self.value(step.condition)
            self._step(step.if_true, b.and_(happens, condition), lengths)
            self._step(step.if_false, b.and_(happens, b.not_(condition)), lengths)
        elif step:
            lengths[step] = b.or_(lengths.get(step, FALSE), happens)

    def _inner(self, number: int, loop: Loop) -> None:
        b, (before, running) = self.b, self._bits[number - 1 : number + 1]
        b.span, pred = loop.span, self.value(loop.pred)
        self._move((number - 1, number), pred)
        self._move((number - 1, number + 1), b.not_(pred))
        inits = {old: self.value(old.init) for old in loop.carried}
        skipped = [self.value(result.skipped) for result in loop.results]
        repeats = loop.repeats and self.value(loop.repeats)
        for node in self._states[number - 1].nodes:
            if node.width and b.depth_of(value := self.value(node)) == b.depth:
                self.new[node] = register = b.carried(undef(node.width), node.name)
                register.next = b.select(before, value, register)
        registers = {old: b.carried(undef(old.width), old.name) for old in loop.carried}
        self.new.update(registers.items())
        self._enter(number)
        b.span, again = loop.span, self.value(loop.again)
        if repeats:
            left = b.carried(undef(repeats.width), "trips left")
            left.next, again = b.select(running, b.sub(left, 1), repeats), b.ne(left, 0)
        self._move((number, number), again)
        self._move((number, number + 1), b.not_(again))
        for old, register in registers.items():
            register.next = b.select(running, self.value(old.next), inits[old])
        for result, unrun in zip(loop.results, skipped, strict=True):
            self.new[result] = register = b.carried(undef(result.width), result.name)
            earlier = b.select(before, unrun, register)
            register.next = b.select(running, self.value(result.value), earlier)
