"""Takes the inner loops that need no order out of a loop whose iterations do need one.

A search for the best match must compare the scores in order, but may work them out in any. So the
loop goes in strips. One loop over the strip makes the scores, and can have tiles and lanes. They
wait in a RAM for a second loop, which does all the rest.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from clhls.analysis.counted import constant_step
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    TRUE,
    Carried,
    Load,
    Loop,
    Node,
    Op,
    Print,
    Result,
    const,
    undef,
    walk,
)
from clhls.ir.objects import LoopHints, MemoryHints, Task
from clhls.ir.opcodes import Opcode
from clhls.ir.semantics import bits_for
from clhls.nests.band import only_counts
from clhls.nests.buffers import Buffer, BufferShape
from clhls.nests.copier import PointCopier, Preamble
from clhls.nests.counters import Tile, iteration_number, likely_tiles
from clhls.nests.independence import Independence
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in, tidied
from clhls.nests.sketch import counter_name

_STRIP_TRIPS = 256
"""Two strips of words fill a block RAM."""


def is_unordered(nest: Nest, *, may_assume: bool) -> bool:
    """Whether the loop can have tiles as it is."""
    root = nest.root
    return only_counts(nest, root) and Independence(nest, may_assume=may_assume).holds(root)


def expanded(nest: Nest) -> Kernel | None:
    """None if no inner loop gives a result that follows from the loop's counters alone."""
    root, free = nest.root, _unordered_nodes(nest)
    moved = [each for each in loops_in(free) if each.results]
    nexts = {each.next for each in root.carried}
    if not (moved and nest.is_rectangular(root) and all(x.value in nexts for x in root.results)):
        return None
    return tidied(_Expander(nest, free, moved).build())


def _unordered_nodes(nest: Nest) -> list[Node]:
    """Those of the body that store nothing, and take nothing from an earlier iteration."""
    ordered: set[Node] = {each for each in nest.root.carried if constant_step(each) is None}
    free = []
    for node in nest.root.body:
        inside = list(walk([node]))
        if all(_is_pure(nest, x) and ordered.isdisjoint(x.args) for x in inside):
            free.append(node)
        else:
            ordered.update(inside)
    return free


def _is_pure(nest: Nest, node: Node) -> bool:
    return nest.may_repeat(node) or isinstance(node, Loop | Carried | Result)


class _Expander:
    def __init__(self, nest: Nest, free: list[Node], moved: list[Loop]) -> None:
        self._nest, self._free, self._moved = nest, free, moved
        self._values = Preamble(nest)
        self._b = self._values.b

    def build(self) -> Kernel:
        b, root, values = self._b, self._nest.root, self._values
        assert root.repeats is not None
        hints = LoopHints(id=root.hints.id, origin="generated", task=Task("strips"))
        hints = replace(
            hints, ii=1, ii_is_goal=True, likely_trips=likely_tiles(root, _STRIP_TRIPS)[0]
        )
        count = b.resize(values.value(root.repeats), 32)
        size = min(_STRIP_TRIPS, self._nest.most_trips(root))
        with b.loop(values.value(root.pred), hints, b.binary(Opcode.UDIV, count, size)) as strips:
            origin = b.carried(const(32, 0), "strip")
            origin.next, left = b.add(origin, size), b.sub(count, origin)
            last = b.resize(b.select(b.lt(left, size), left, size - 1), bits_for(size))
            states = {x: b.carried(values.value(x.init), x.name) for x in root.carried}
            buffers = {x: self._buffer(x, size) for each in self._moved for x in each.results}
            self._produce(Tile(origin, last), buffers)
            self._consume(Tile(origin, last), buffers, states)
        lasts = {old.next: new.next for old, new in states.items()}
        if root.results:
            results = [
                b.result(strips, lasts[x.value], values.value(x.skipped), x.name)
                for x in root.results
            ]
            b.append(Print(args=[TRUE, *results], format=""))
        return replace(self._nest.kernel, body=b.body)

    def _buffer(self, result: Node, words: int) -> Buffer:
        shape = BufferShape(result.width, words)
        buffer = Buffer(self._b, result.name or "result", result.span, shape, MemoryHints())
        buffer.declare()
        return buffer

    @contextmanager
    def _over(self, strip: Tile) -> Iterator[tuple[Loop, Node, PointCopier]]:
        """Opens a loop over the strip. Also gives its count, and what copies that iteration."""
        b, root = self._b, self._nest.root
        b.span = root.span
        hints = LoopHints(id=root.hints.id, likely_trips=likely_tiles(root, _STRIP_TRIPS)[1])
        with b.loop(TRUE, hints, strip.last) as loop:
            count = iteration_number(b, counter_name(root))
            yield loop, count, PointCopier(self._values, {root: b.add(strip.origin, count)})

    def _produce(self, strip: Tile, buffers: dict[Result, Buffer]) -> None:
        with self._over(strip) as (_, count, copier):
            copier.body(x for x in self._free if x in self._moved or isinstance(x, Op | Load))
            for result, buffer in buffers.items():
                buffer.write((), count, copier.value(result))

    def _consume(
        self, strip: Tile, buffers: dict[Result, Buffer], states: dict[Carried, Carried]
    ) -> None:
        b = self._b
        with self._over(strip) as (loop, count, copier):
            carried = {old: b.carried(new, old.name) for old, new in states.items()}
            copier.new |= {x: new for x, new in carried.items() if constant_step(x) is None}
            copier.new |= {result: x.read((), count) for result, x in buffers.items()}
            copier.body(node for node in self._nest.root.body if node not in self._moved)
            for old, new in carried.items():
                new.next = copier.value(old.next)
        for old, new in states.items():
            new.next = b.result(loop, carried[old].next, undef(old.width), old.name)
