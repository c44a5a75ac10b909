"""Builds a loop that reads ahead along its `runs`.

The loop runs in strips. Before each, a ring on chip is topped up, and the strip ends when a run
has used that up. Strips start short, so that a loop of a few trips fetches little. What an
iteration may read is in registers, and so are the next few words, which takes the RAM off the
recurrence too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from clhls.analysis.affine import Polynomial
from clhls.analysis.cursors import leads
from clhls.ir.builder import Builder
from clhls.ir.kernel import Kept, Kernel, Rewrite
from clhls.ir.nodes import FALSE, TRUE, Carried, Const, Declare, Load, Loop, Node, Op, const, undef
from clhls.ir.objects import LoopHints, Memory, MemoryHints, Space, Task
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.ir.semantics import bits_for
from clhls.nests.estimate import Amount, Estimate
from clhls.nests.model import Model
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in
from clhls.nests.runs import WINDOW_WORDS, Run, word_elements

_RING_BYTES = 2048
"""A block RAM's worth."""
_FIRST_STRIP = 32
_GROWTH_BITS = 3
_MOST_LANES, _MOST_LANE_BYTES = 8, 16
"""What a ring takes in at once, unless the window's words are longer. Each lane is a bank."""
_DEEPEST_CHOICE = 4
_DELAY = 2
"""The iterations that a word takes from the ring to the window."""


def in_strips(nest: Nest, runs: list[Run], beat_bytes: int, *, is_deep: bool) -> Kernel:
    """Without deep windows it is smaller, but an iteration takes a cycle more."""
    return _Reader(nest, runs, beat_bytes, _DeepWindow if is_deep else _Window).run(nest.kernel)


def estimate(model: Model, trips: Amount, runs: list[Run]) -> Estimate:
    """`model` is of what `in_strips` made, and `trips` are those of the source's loop."""
    (strips,) = loops_in(model.kernel.body)
    *fills, inner = loops_in(strips.body)
    lanes = _lanes(runs[0], model.prices.memory.beat_bytes)
    own, fill, longest = (
        model.as_written(inner),
        model.as_written(fills[0]),
        _length(runs[0], lanes),
    )
    share = trips / model.trips[inner]
    words = trips / lanes / model.trips[fills[0]]
    count = np.log2(np.clip(trips, 1, longest) / _FIRST_STRIP + 8) / _GROWTH_BITS + trips / longest
    strip = fill.time.repeated(words / count).then(own.time.repeated(share / count))
    moved_bytes = own.moved_bytes * share + fill.moved_bytes * words
    return Estimate(strip.drained().repeated(count), model.as_written(strips).size, moved_bytes)


def describe(nest: Nest, runs: list[Run], beat_bytes: int) -> Rewrite:
    kept = tuple(
        Kept(
            run.first.memory.name,
            _length(run, _lanes(run, beat_bytes)) * run.size_bytes,
            f"'{run.cursor.name}' only ever advances, so what it will reach is known",
        )
        for run in runs
    )
    names = ", ".join(dict.fromkeys(f"'{each.name}'" for each in kept))
    return Rewrite(nest.root.span, f"reads ahead in {names}", kept=kept)


def evaluated(b: Builder, value: Polynomial, symbol: Callable[[Node], Node]) -> Node:
    """Builds a polynomial that counts no loop."""
    total: Node = const(32, 0)
    for monomial, factor in value.terms.items():
        term: Node = const(32, factor)
        for each in monomial:
            term = b.mul(term, b.resize(symbol(each), 32))
        total = b.add(total, term)
    return total


def _chosen(b: Builder, options: Sequence[Node], number: Node) -> Node:
    """A number that is a choice among constants is not worked out: its conditions pick."""

    def pick_by(node: Node, then: Callable[[Node], Node], depth: int) -> Node:
        match node:
            case Op(code=Opcode.SELECT, args=[condition, x, y]) if depth:
                return b.select(condition, pick_by(x, then, depth - 1), pick_by(y, then, depth - 1))
            case Op(code=Opcode.ZEXT, args=[flag]) if flag.width == 1:
                return b.select(flag, *(b.pick(then(const(32, k)), options) for k in (1, 0)))
            case Op(args=[x, Const() as y]) if x.width == node.width:
                return pick_by(
                    x, lambda value: then(b.op(node.code, node.width, [value, y], node.attr)), depth
                )
        return b.pick(then(node), options)

    return pick_by(number, lambda value: value, _DEEPEST_CHOICE)


def _lanes(run: Run, beat_bytes: int) -> int:
    lanes = min(min(beat_bytes, _MOST_LANE_BYTES) // run.size_bytes, _MOST_LANES)
    return max(lanes, word_elements(run.step))


def _length(run: Run, lanes: int) -> int:
    """Of a ring, in elements. One with wide words takes several block RAMs in any case."""
    return max(_RING_BYTES // run.size_bytes, 256 * lanes)


class _Ring:
    """Make one inside the loop over strips. Places count elements, in the run's direction."""

    def __init__(self, b: Builder, run: Run, offset: Node, lanes: int) -> None:
        self._b, self.run, self._lanes = b, run, lanes
        size, self._length = run.size_bytes, _length(run, lanes)
        self.word_elements = max(word_elements(run.step), lanes // 2)
        """Of the window's words. After a block RAM, a cycle has time for a choice of two."""
        self._memory = Memory(
            name=f"{run.first.memory.name} ahead",
            space=Space.PRIVATE,
            size_bytes=self._length * size,
            element_bytes=size,
            span=run.first.span,
            hints=MemoryHints(banks=lanes, max_replicas=1),
        )
        b.append(Declare(memory=self._memory), b.depth - 1)
        first = self._directed(b.lshr(offset, size.bit_length() - 1))
        self.place = b.carried(b.slice(first, 0, bits_for(self._length)), "place")
        self._word = b.carried(b.lshr(first, lanes.bit_length() - 1), "next word")
        self.stretch = self._stretch()
        """The strip goes on until the run has advanced this far."""

    def _directed(self, number: Node) -> Node:
        return number if self.run.direction > 0 else self._b.not_(number)

    def _stretch(self) -> Node:
        """The longest leaves room for the last steps, and for two broken words."""
        b, run = self._b, self.run
        wanted = b.carried(const(self.place.width, _FIRST_STRIP - 1), "strip")
        wanted.next = b.or_(b.shl(wanted, _GROWTH_BITS), (1 << _GROWTH_BITS) - 1)
        longest = self._length - 2 * run.step - run.reach - 3 * self._lanes
        return b.select(b.lt(wanted, longest), wanted, longest)

    def top_up(self) -> None:
        b, run, source = self._b, self.run, self.run.first
        shift, word_bytes = self._lanes.bit_length() - 1, self._lanes * source.size_bytes
        b.span, bits = source.span, self.place.width - shift
        last = b.slice(b.add(b.add(self.place, self.stretch), run.step + run.reach), shift, bits)
        count = b.sub(b.add(last, 1), b.slice(self._word, 0, bits))
        hints = LoopHints(origin="generated", task=Task("read ahead", source.memory.name))
        with b.loop(b.ne(count, 0), hints, b.sub(count, 1)):
            word = b.carried(self._word, "word")
            word.next = b.add(word, 1)
            at = b.mul(self._directed(word), word_bytes)
            loaded = b.load(TRUE, source.memory, at, 8 * word_bytes, align_bytes=word_bytes)
            value = b.concat(*self.elements(loaded)[:: run.direction])
            at = b.mul(b.resize(b.slice(word, 0, bits), 32), word_bytes)
            b.store(TRUE, self._memory, at, value, align_bytes=word_bytes)
        self._word.next = b.add(self._word, b.resize(count, 32))

    def elements(self, word: Node) -> list[Node]:
        width = self.run.first.width
        return [self._b.slice(word, low, width) for low in range(0, word.width, width)]

    def read(self, index: Node, elements: int = 1) -> Node:
        """`index` counts in words of so many elements."""
        b, size = self._b, elements * self.run.size_bytes
        offset = b.mul(b.resize(index, 32), size)
        return b.load(TRUE, self._memory, offset, 8 * size, align_bytes=size)


class _Window:
    """The registers of a run. Make one before the strip's loop, and `open` it inside.

    `heads` are what an iteration may read. The elements after them come straight from the ring.
    """

    def __init__(self, b: Builder, ring: _Ring) -> None:
        self._b, self._ring = b, ring
        self._first_heads = [ring.read(b.add(ring.place, k)) for k in range(ring.run.reach)]
        self._lead = ring.run.reach
        """How far past the first head the ring is read."""

    def open(self) -> None:
        self.heads = [self._b.carried(x, self._ring.run.cursor.name) for x in self._first_heads]

    def advance(self, step: Node) -> tuple[Node, Node]:
        """Gives the next place, and whether the ring holds enough for another iteration."""
        b, ring, most = self._b, self._ring, self._ring.run.step
        wanted = b.carried(b.add(ring.place, self._lead), ring.run.cursor.name)
        wanted.next = _chosen(b, [b.add(wanted, k) for k in range(most + 1)], step)
        row = [*self.heads, *self._following(wanted)]
        for k, head in enumerate(self.heads):
            head.next = _chosen(b, row[k : k + most + 1], step)
        return b.sub(wanted.next, self._lead), b.lt(b.sub(wanted, wanted.init), ring.stretch)

    def _following(self, wanted: Node) -> list[Node]:
        return [self._ring.read(self._b.add(wanted, k)) for k in range(self._ring.run.step)]


class _DeepWindow(_Window):
    """The words after the heads rotate through a register file, which hides the ring's latency."""

    def __init__(self, b: Builder, ring: _Ring) -> None:
        super().__init__(b, ring)
        self._lead += (WINDOW_WORDS - 1) * ring.word_elements
        slot, lap = self._split(b.add(ring.place, ring.run.reach))
        laps = (b.select(b.lt(k, slot), b.add(lap, 1), lap) for k in range(WINDOW_WORDS))
        indices = (b.concat(const(slot.width, k), each) for k, each in enumerate(laps))
        self._first_words = [ring.read(each, ring.word_elements) for each in indices]

    def _split(self, place: Node) -> tuple[Node, Node]:
        """The low bits of the number of its word, which say where that is held, and the rest."""
        b, low, bits = self._b, self._ring.word_elements.bit_length() - 1, bits_for(WINDOW_WORDS)
        return b.slice(place, low, bits), b.slice(place, low + bits, place.width - low - bits)

    def _following(self, wanted: Node) -> list[Node]:
        b, ring, words = self._b, self._ring, self._file(wanted)
        # The element after the heads is one word past `wanted`, if the file is seen as a circle.
        file = [each for word in [*words[1:], words[0]] for each in ring.elements(word)]
        return [b.pick(wanted, file[k:] + file[:k]) for k in range(ring.run.step)]

    def _file(self, wanted: Node) -> list[Carried]:
        b, (slot, lap) = self._b, self._split(wanted)
        word = self._ring.read(b.concat(slot, lap), self._ring.word_elements)
        enables = b.concat(*(b.eq(slot, k) for k in range(WINDOW_WORDS)))
        for _ in range(_DELAY):
            held = b.carried(undef(word.width), "ahead"), b.carried(const(WINDOW_WORDS, 0), "slot")
            held[0].next, held[1].next = word, enables
            word, enables = held
        file = [b.carried(each, "ahead") for each in self._first_words]
        for k, register in enumerate(file):
            register.next = b.select(b.slice(enables, k), word, register)
        return file


class _Reader(Rewriter):
    def __init__(self, nest: Nest, runs: list[Run], beat_bytes: int, window: type[_Window]) -> None:
        super().__init__()
        self._window = window
        self._runs, self._beat_bytes, self._leads = runs, beat_bytes, leads(nest.root)
        self._windows: dict[Node, tuple[Run, _Window]] = {}
        self._distances: dict[Node, Node] = {run.cursor: const(32, 0) for run in runs}
        """For the values that keep near a cursor: what they would be if it were 0."""

    def node(self, node: Node) -> Node | None:
        if (
            isinstance(node, Op)
            and node in self._leads
            and self._leads[node].cursor in self._distances
        ):
            args = [self._distance(arg) for arg in node.args]
            self._distances[node] = self.b.op(node.code, node.width, args)
        if not (isinstance(node, Load) and node in self._windows):
            return super().node(node)
        run, window = self._windows[node]
        return _chosen(self.b, window.heads, self._elements(run, run.loads[node]))

    def _distance(self, node: Node) -> Node:
        return self._distances.get(node) or self.value(node)

    def _elements(self, run: Run, distance: Polynomial) -> Node:
        return self.b.lshr(
            evaluated(self.b, distance, self._distance), run.size_bytes.bit_length() - 1
        )

    def loop(self, loop: Loop) -> None:
        b, pred = self.b, self.value(loop.pred)
        inits: dict[Node, Node] = {old: self.value(old.init) for old in loop.carried}
        offsets = [
            evaluated(b, run.origin, lambda x: inits.get(x) or self.value(x)) for run in self._runs
        ]
        hints = LoopHints(origin="generated", task=Task("strips"), max_concurrency=1)
        with b.loop(pred, hints) as strips:
            state = {old: b.carried(inits[old], old.name) for old in loop.carried}
            left = b.carried(self.value(loop.repeats), "trips left") if loop.repeats else None
            rings = [
                _Ring(b, run, offset, _lanes(run, self._beat_bytes))
                for run, offset in zip(self._runs, offsets, strict=True)
            ]
            for ring in rings:
                ring.top_up()
            values = self._strip(loop, strips, state, left, rings)
        for result, value in zip(loop.results, values, strict=True):
            self.new[result] = b.result(strips, value, self.value(result.skipped), result.name)

    def _strip(
        self,
        loop: Loop,
        strips: Loop,
        state: dict[Carried, Carried],
        left: Carried | None,
        rings: list[_Ring],
    ) -> list[Node]:
        """Builds the source's loop, cut short. Gives the values of its results."""
        b = self.b
        windows, places = {ring: self._window(b, ring) for ring in rings}, dict[Carried, Node]()
        b.span = loop.span
        with b.loop(TRUE, loop.hints) as copy:
            resumed: dict[Carried, Carried] = {}
            for old, outer in state.items():
                self.new[old] = resumed[outer] = b.carried(outer, old.name)
            for ring, window in windows.items():
                window.open()
                self._windows |= dict.fromkeys(ring.run.loads, (ring.run, window))
            self.body(loop.body)
            b.span = loop.span
            for old, outer in state.items():
                resumed[outer].next = self.value(old.next)
            goes_on = self.value(loop.again)
            if left:
                resumed[left] = count = b.carried(left, "trips left")
                count.next, goes_on = b.sub(count, 1), b.ne(count, 0)
            copy.again = goes_on
            for ring, window in windows.items():
                step = Polynomial({(ring.run.cursor.next,): ring.run.scale})
                places[ring.place], has_more = window.advance(self._elements(ring.run, step))
                copy.again = b.and_(copy.again, has_more)
        for outer, value in [*((x, y.next) for x, y in resumed.items()), *places.items()]:
            outer.next = b.result(copy, value, outer)
        strips.again = b.result(copy, goes_on, FALSE)
        return [b.result(copy, self.value(x.value), self.value(x.skipped)) for x in loop.results]
