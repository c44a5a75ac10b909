"""Reads ahead along runs that only ever advance, as the two inputs of a merge do.

The loop runs in strips. Before each, a ring on chip is topped up with all that the strip could
reach. Strips start short, so that a loop of a few trips fetches little. The head of each run and
the element after it are held in registers, which takes the RAM out of the recurrence too.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from clhls.analysis.recurrences import recurrences
from clhls.ir.builder import Builder
from clhls.ir.kernel import Kept, Kernel, Rewrite
from clhls.ir.kinds import is_global
from clhls.ir.nodes import FALSE, TRUE, Carried, Const, Declare, Load, Loop, Node, Op, cone, const
from clhls.ir.objects import LoopHints, Memory, Space, Task
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.ir.semantics import bits_for
from clhls.nests.estimate import Amount, Estimate
from clhls.nests.model import Model
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in

_RING_ELEMENTS = 512
_FIRST_STRIP = 8
_GROWTH_BITS = 2
_HELD = 2
"""The elements of a run that are in registers."""
_MOST_LANES = 4
"""The elements that a ring takes in at once. Each needs a bank."""


@dataclass(frozen=True)
class Run:
    """Loads of one address, which moves to the next element whenever `cursor` changes."""

    cursor: Carried
    loads: list[Load]

    @property
    def size_bytes(self) -> int:
        return self.loads[0].size_bytes


def may_have_runs(loop: Loop) -> bool:
    steps = (_steps(each.next, each) for each in loop.carried)
    return any(len(each) == 2 and 0 in each and None not in each for each in steps)


def find_runs(nest: Nest) -> list[Run]:
    """Those whose data decide when they advance. A load unit reads ahead for the others."""
    if loops_in(nest.root.body):
        return []
    places: dict[tuple[Memory, Node, int], list[Load]] = defaultdict(list)
    for node in nest.root.body:
        if isinstance(node, Load) and is_global(node) and nest.is_read_only(node.memory):
            places[node.memory, node.offset, node.width].append(node)
    recurrent = recurrences([nest.root])
    runs = []
    for loads in places.values():
        first, sources = loads[0], cone([loads[0].offset])
        size = first.size_bytes
        if size.bit_count() > 1 or first.align_bytes < size or recurrent.keys().isdisjoint(loads):
            continue
        for cursor in (each for each in nest.root.carried if each in sources):
            steps = _steps(cursor.next, cursor) - {0}
            if len(steps) == 1 and (step := steps.pop()) and size % step == 0:
                rest = nest.affine[first.offset] - nest.affine[cursor] * (size // step)
                if nest.affine.is_fixed(rest, 0) and _moves_only_with(first.offset, cursor, nest):
                    runs.append(Run(cursor, loads))
    return runs


def _choices(value: Node) -> set[Node]:
    """The selects that `value` comes through, and all that they choose among."""
    pending, found = [value], {value}
    while pending:
        if isinstance(node := pending.pop(), Op) and node.code is Opcode.SELECT:
            pending += (arm for arm in node.args[1:] if arm not in found)
            found.update(node.args[1:])
    return found


def _steps(value: Node, cursor: Carried) -> set[int | None]:
    """What `value` may be more than the cursor by. None stands for anything else."""
    steps: set[int | None] = set()
    for node in _choices(value):
        match node:
            case Op(code=Opcode.SELECT):
                continue
            case Op(code=Opcode.ADD, args=[x, Const(signed=step)]) if x is cursor and step > 0:
                steps.add(step)
            case Op(code=Opcode.ADD, args=args) if cursor in args and _flag(node, cursor):
                steps |= {0, 1}
            case _:
                steps.add(0 if node is cursor else None)
    return steps


def _flag(total: Node, cursor: Carried) -> Node | None:
    """The `x < y` of `cursor + (x < y)`."""
    match next((arg for arg in total.args if arg is not cursor), None):
        case Op(code=Opcode.ZEXT, args=[flag]) if flag.width == 1:
            return flag
    return None


def _moves_only_with(node: Node, cursor: Carried, nest: Nest) -> bool:
    pending, seen = [node], {cursor, node}
    while pending:
        if (each := pending.pop()) is not cursor and not nest.is_invariant(each):
            if not isinstance(each, Op):
                return False
            pending += (arg for arg in each.args if arg not in seen)
            seen.update(each.args)
    return True


def read_ahead(nest: Nest, runs: list[Run], beat_bytes: int) -> Kernel:
    return _Reader(nest, runs, beat_bytes).run(nest.kernel)


def estimate(model: Model, trips: Amount, runs: list[Run]) -> Estimate:
    """`model` is of what `read_ahead` made, and `trips` are those of the source's loop."""
    (strips,) = loops_in(model.kernel.body)
    *fills, inner = loops_in(strips.body)
    own, fill = model.as_written(inner), model.as_written(fills[0])
    share = trips / model.trips[inner]
    words = trips / _lanes(runs[0], model.prices.memory.beat_bytes) / model.trips[fills[0]]
    count = np.log2(np.clip(trips, 1, _RING_ELEMENTS) + 1) / _GROWTH_BITS + trips / _RING_ELEMENTS
    strip = fill.time.repeated(words / count).then(own.time.repeated(share / count))
    moved_bytes = own.moved_bytes * share + fill.moved_bytes * words
    return Estimate(strip.drained().repeated(count), model.as_written(strips).size, moved_bytes)


def describe(nest: Nest, runs: list[Run]) -> Rewrite:
    kept = tuple(
        Kept(
            run.loads[0].memory.name,
            _RING_ELEMENTS * run.size_bytes,
            f"'{run.cursor.name}' only ever advances, so what it will reach is known",
        )
        for run in runs
    )
    names = ", ".join(dict.fromkeys(f"'{each.name}'" for each in kept))
    return Rewrite(nest.root.span, f"reads ahead in {names}", kept=kept)


def _lanes(run: Run, beat_bytes: int) -> int:
    return max(min(beat_bytes // run.size_bytes, _MOST_LANES), 1)


class _Ring:
    """Make one inside the loop over strips. Places are counted in elements."""

    def __init__(self, b: Builder, run: Run, offset: Node, lanes: int) -> None:
        self._b, self._source, self._lanes = b, run.loads[0], lanes
        size = run.size_bytes
        self._memory = Memory(
            name=f"{self._source.memory.name} ahead",
            space=Space.PRIVATE,
            size_bytes=_RING_ELEMENTS * size,
            element_bytes=size,
            span=self._source.span,
        )
        b.append(Declare(memory=self._memory), b.depth - 1)
        first = b.lshr(offset, size.bit_length() - 1)
        self.place = b.carried(b.slice(first, 0, bits_for(_RING_ELEMENTS)), "place")
        self._word = b.carried(b.lshr(first, lanes.bit_length() - 1), "next word")

    def top_up(self, last_trip: Node) -> None:
        b, source, shift = self._b, self._source, self._lanes.bit_length() - 1
        word_bytes, bits = self._lanes * source.size_bytes, self.place.width - shift
        b.span = source.span
        last = b.slice(b.add(b.add(self.place, last_trip), _HELD), shift, bits)
        count = b.sub(b.add(last, 1), b.slice(self._word, 0, bits))
        hints = LoopHints(origin="generated", task=Task("read ahead", source.memory.name))
        with b.loop(b.ne(count, 0), hints, b.sub(count, 1)):
            word = b.carried(self._word, "word")
            word.next = b.add(word, 1)
            at = b.mul(word, word_bytes)
            value = b.load(TRUE, source.memory, at, 8 * word_bytes, align_bytes=word_bytes)
            at = b.mul(b.resize(b.slice(word, 0, bits), 32), word_bytes)
            b.store(TRUE, self._memory, at, value, align_bytes=word_bytes)
        self._word.next = b.add(self._word, b.resize(count, 32))

    def read(self, place: Node) -> Node:
        b, size = self._b, self._source.size_bytes
        offset = b.mul(b.resize(place, 32), size)
        return b.load(TRUE, self._memory, offset, 8 * size, align_bytes=size)


class _Reader(Rewriter):
    def __init__(self, nest: Nest, runs: list[Run], beat_bytes: int) -> None:
        super().__init__()
        self._nest, self._runs, self._beat_bytes = nest, runs, beat_bytes
        self._heads: dict[Node, Node] = {}

    def node(self, node: Node) -> Node | None:
        return self._heads.get(node) or super().node(node)

    def loop(self, loop: Loop) -> None:
        b, pred = self.b, self.value(loop.pred)
        inits = {old: self.value(old.init) for old in loop.carried}
        offsets = [self._at_start(run.loads[0].offset) for run in self._runs]
        hints = LoopHints(origin="generated", task=Task("strips"), max_concurrency=1)
        with b.loop(pred, hints) as strips:
            state = {old: b.carried(init, old.name) for old, init in inits.items()}
            left = b.carried(self.value(loop.repeats), "trips left") if loop.repeats else None
            rings = [
                _Ring(b, run, offset, _lanes(run, self._beat_bytes))
                for run, offset in zip(self._runs, offsets, strict=True)
            ]
            last_trip = self._last_trip()
            for ring in rings:
                ring.top_up(last_trip)
            values = self._strip(loop, strips, state, left, rings, last_trip)
        for result, value in zip(loop.results, values, strict=True):
            self.new[result] = b.result(strips, value, self.value(result.skipped), result.name)

    def _at_start(self, node: Node) -> Node:
        if self._nest.is_invariant(node):
            return self.value(node)
        if isinstance(node, Carried):
            return self.value(node.init)
        assert isinstance(node, Op)
        return self.b.op(node.code, node.width, [*map(self._at_start, node.args)], node.attr)

    def _last_trip(self) -> Node:
        """Of each strip. The longest leaves room for what is held, and for two broken words."""
        b = self.b
        reach = b.carried(const(bits_for(_RING_ELEMENTS), _FIRST_STRIP - 1), "strip")
        reach.next = b.or_(b.shl(reach, _GROWTH_BITS), (1 << _GROWTH_BITS) - 1)
        longest = _RING_ELEMENTS - _HELD - 3 * _MOST_LANES
        return b.select(b.lt(reach, longest), reach, longest)

    def _strip(
        self,
        loop: Loop,
        strips: Loop,
        state: dict[Carried, Carried],
        left: Carried | None,
        rings: list[_Ring],
        last_trip: Node,
    ) -> list[Node]:
        """Builds the source's loop, cut short. Gives the values of its results."""
        b = self.b
        held = [[ring.read(b.add(ring.place, k)) for k in range(_HELD)] for ring in rings]
        b.span = loop.span
        with b.loop(TRUE, loop.hints) as copy:
            resumed: dict[Carried, Carried] = {}
            for old, outer in state.items():
                self.new[old] = resumed[outer] = b.carried(outer, old.name)
            registers = [[b.carried(value, "ahead") for value in each] for each in held]
            for run, (head, *_) in zip(self._runs, registers, strict=True):
                self._heads |= dict.fromkeys(run.loads, head)
            self.body(loop.body)
            b.span = loop.span
            for old, outer in state.items():
                resumed[outer].next = self.value(old.next)
            for run, ring, chain in zip(self._runs, rings, registers, strict=True):
                resumed[ring.place] = self._advance(run, ring, chain)
            goes_on = self.value(loop.again)
            if left:
                resumed[left] = self._countdown(left)
                goes_on = b.ne(resumed[left], 0)
            copy.again = b.and_(goes_on, b.ne(self._countdown(last_trip), 0))
        for outer, inner in resumed.items():
            outer.next = b.result(copy, inner.next, outer)
        strips.again = b.result(copy, goes_on, FALSE)
        return [b.result(copy, self.value(x.value), self.value(x.skipped)) for x in loop.results]

    def _countdown(self, first: Node) -> Carried:
        count = self.b.carried(first, "trips left")
        count.next = self.b.sub(count, 1)
        return count

    def _advance(self, run: Run, ring: _Ring, chain: list[Carried]) -> Carried:
        b, moves = self.b, self._moves(run.cursor)
        place = b.carried(ring.place, "place")
        place.next = b.select(moves, b.add(place, 1), place)
        following = [*chain[1:], ring.read(b.add(place, _HELD))]
        for register, value in zip(chain, following, strict=True):
            register.next = b.select(moves, value, register)
        return place

    def _moves(self, cursor: Carried) -> Node:
        choices, moves = _choices(cursor.next), dict[Node, Node]({cursor: FALSE})
        for node in (each for each in self._nest.root.body if each in choices):
            if isinstance(node, Op) and node.code is Opcode.SELECT:
                choice, *arms = node.args
                moves[node] = self.b.select(self.value(choice), *(moves[arm] for arm in arms))
            else:
                moves[node] = self.value(_flag(node, cursor) or TRUE)
        return moves[cursor.next]
