"""Lets the many streams that a loop reads from one buffer share a load unit.

Where memory is so slow that it sets the loop's rate, one unit can keep it just as busy. It fetches
a chunk of each stream in turn into a RAM, while the loop works on the last chunks. The RAM has one
read port, so the loop takes a cycle for each stream, and can share its operators to match.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np

from clhls.analysis.counted import constant_step
from clhls.ir.kernel import Kept, Kernel, Rewrite
from clhls.ir.kinds import is_global
from clhls.ir.nodes import TRUE, Carried, Load, Loop, Node, Op, const
from clhls.ir.objects import LoopHints, Memory, MemoryHints, Task
from clhls.ir.rewriter import Rewriter
from clhls.ir.semantics import bits_for
from clhls.nests.buffers import Buffer, BufferShape
from clhls.nests.counters import Tile, positions, tiles
from clhls.nests.estimate import Estimate
from clhls.nests.model import Model
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in
from clhls.nests.units import stream_unit

_CHUNK = 32
"""Iterations. A shorter chunk would spend much of its time opening a row of SDRAM."""
_FEWEST_STREAMS = 3

Streams = list[Load]
"""Of one buffer and one width. Each moves to the next element in every iteration."""


def find_streams(nest: Nest) -> list[Streams]:
    """Loads that lie close together are left to be merged, or to slide through a window."""
    root = nest.root
    if loops_in(root.body) or not nest.is_rectangular(root):
        return []
    groups: dict[tuple[Memory, int], Streams] = defaultdict(list)
    for node in root.body:
        if isinstance(node, Load) and is_global(node) and _is_stream(node, nest):
            groups[node.memory, node.width].append(node)
    found = []
    for loads in groups.values():
        loads.sort(key=lambda each: nest.affine[each.offset].offset)
        offsets = [nest.affine[each.offset] for each in loads]
        gaps = [(y - x).constant for k, x in enumerate(offsets) for y in offsets[k + 1 :]]
        reach = _CHUNK * loads[0].size_bytes
        if len(loads) >= _FEWEST_STREAMS and all(x is None or abs(x) >= reach for x in gaps):
            found.append(loads)
    return found


def _is_stream(load: Load, nest: Nest) -> bool:
    def is_counted(node: Node) -> bool:
        if isinstance(node, Carried) and not nest.is_invariant(node):
            return constant_step(node) is not None
        return nest.is_invariant(node) or (isinstance(node, Op) and all(map(is_counted, node.args)))

    stride = nest.affine.stride(nest.affine[load.offset], nest.root)
    is_consecutive = stride is not None and stride.constant == load.size_bytes
    return is_consecutive and nest.is_read_only(load.memory) and is_counted(load.offset)


def share_units(nest: Nest, groups: list[Streams]) -> Kernel:
    return _Chunker(nest, groups).run(nest.kernel)


def estimate(model: Model, root: Loop, groups: list[Streams]) -> Estimate:
    """`model` is of the loop as it is written."""
    before, prices = model.as_written(root), model.prices
    cycles = np.maximum(before.time.cycles, model.trips[root] * max(map(len, groups)))
    first_chunk = before.time.bus_cycles / np.maximum(model.trips[root] / _CHUNK, 1)
    time = replace(before.time, cycles=cycles, fill_cycles=before.time.fill_cycles + first_chunk)
    more = prices.loop
    for loads in groups:
        saved = prices.unit(stream_unit(loads[0].size_bytes, loads[0].align_bytes)) * (
            len(loads) - 1
        )
        more += prices.buffer(_shape(loads)) + prices.loop * 2 - saved
    return replace(before, time=time, size=replace(before.size, area=before.size.area + more))


def describe(nest: Nest, groups: list[Streams]) -> Rewrite:
    kept = tuple(
        Kept(x[0].memory.name, _shape(x).size_bytes, f"its {len(x)} streams are fetched in turn")
        for x in groups
    )
    names = ", ".join(f"'{each.name}'" for each in kept)
    return Rewrite(nest.root.span, f"shares a load unit among the streams of {names}", kept=kept)


def _shape(loads: Streams) -> BufferShape:
    return BufferShape(loads[0].width, len(loads) * _CHUNK, copies=2)


class _Chunker(Rewriter):
    def __init__(self, nest: Nest, groups: list[Streams]) -> None:
        super().__init__()
        self._nest, self._groups = nest, groups
        self._places: dict[Node, tuple[Buffer, int]] = {}
        self._position: Node = const(32, 0)

    def node(self, node: Node) -> Node | None:
        if node not in self._places:
            return super().node(node)
        buffer, stream = self._places[node]
        return buffer.read((), self._index(const(32, stream), self._position))

    def loop(self, loop: Loop) -> None:
        assert loop.repeats is not None
        b, pred, most = self.b, self.value(loop.pred), self._nest.most_trips(loop)
        hints = LoopHints(origin="generated", task=Task("chunks"))
        with tiles(b, pred, hints, self.value(loop.repeats), max(most, _CHUNK + 1), _CHUNK) as tile:
            starts = {old: b.carried(self.value(old.init), old.name) for old in loop.carried}
            self.new.update(starts.items())
            for loads in self._groups:
                self._fetch(loads, tile)
            values = self._chunk(loop, starts, tile)
        chunks = loops_in(b.body)[-1]
        for result, value in zip(loop.results, values, strict=True):
            self.new[result] = b.result(chunks, value, self.value(result.skipped), result.name)

    def _chunk(self, loop: Loop, starts: dict[Carried, Carried], tile: Tile) -> list[Node]:
        """Builds the source's loop, cut short. Gives the values of its results."""
        b = self.b
        b.span = loop.span
        with b.loop(TRUE, replace(loop.hints, likely_trips=_CHUNK), tile.last) as copy:
            self._position = position = b.carried(const(bits_for(_CHUNK), 0), "position")
            position.next = b.add(position, 1)
            inner = {old: b.carried(start, old.name) for old, start in starts.items()}
            self.new.update(inner.items())
            self.body(loop.body)
            for old, new in inner.items():
                new.next = self.value(old.next)
        for old, start in starts.items():
            step = constant_step(old)  # a counter must not make the next chunk wait for this one
            if step is None:
                start.next = b.result(copy, inner[old].next, start)
            else:
                start.next = b.add(start, step * _CHUNK)
        return [b.result(copy, self.value(x.value), self.value(x.skipped)) for x in loop.results]

    def _fetch(self, loads: Streams, tile: Tile) -> None:
        b, first = self.b, loads[0]
        b.span, name = first.span, first.memory.name
        ports = MemoryHints("ram", banks=1, max_replicas=1, private_copies=2)
        buffer = Buffer(b, f"{name} chunks", first.span, _shape(loads), ports)
        buffer.declare()
        self._places |= {load: (buffer, k) for k, load in enumerate(loads)}
        start, alignment = self._offset(first.offset), min(each.align_bytes for each in loads)
        hints = LoopHints(origin="generated", task=Task("fetch streams", name))
        with positions(b, TRUE, hints, const(bits_for(len(loads)), len(loads) - 1)) as stream:
            start = b.add(start, self._distance(loads, stream.count))
            with positions(b, TRUE, replace(hints, likely_trips=_CHUNK), tile.last) as at:
                offset = b.add(start, b.mul(at.count, first.size_bytes))
                value = b.load(TRUE, first.memory, offset, first.width, align_bytes=alignment)
                buffer.write((), self._index(stream.count, at.count), value)

    def _distance(self, loads: Streams, stream: Node) -> Node:
        """From the first stream to another, in bytes. Call it in the loop over the streams."""
        b, offsets = self.b, [self._nest.affine[each.offset] for each in loads]

        def to(k: int) -> Node:
            if (known := (offsets[k] - offsets[0]).constant) is not None:
                return const(32, known)
            return b.sub(self._offset(loads[k].offset), self._offset(loads[0].offset))

        if len({y - x for x, y in pairwise(offsets)}) > 1:
            return b.pick(stream, [to(k) for k in range(len(loads))])
        distance = b.carried(const(32, 0), "stream")
        distance.next = b.add(distance, to(1))
        return distance

    def _offset(self, node: Node) -> Node:
        """At the start of the chunk."""
        if self._nest.is_invariant(node) or not isinstance(node, Op):
            return self.value(node)
        return self.b.op(node.code, node.width, [*map(self._offset, node.args)], node.attr)

    def _index(self, stream: Node, position: Node) -> Node:
        b, bits = self.b, bits_for(_CHUNK)
        return b.concat(b.slice(position, 0, bits), b.slice(stream, 0, 32 - bits))
