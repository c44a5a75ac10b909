"""Holds what a sweep stores for one chunk, and then writes it back in the order that it lies in."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack

from clhls.ir.nodes import TRUE, Loop, Node, Store
from clhls.ir.objects import LoopHints, Task
from clhls.nests.buffers import Lane
from clhls.nests.copier import total
from clhls.nests.counters import Position, positions
from clhls.nests.tiles.stages import Sweep
from clhls.nests.tiles.tile import TileContext


class Outgoing:
    """Make one in the loop over chunks. A store has a word for each iteration of each point."""

    def __init__(self, context: TileContext, sweep: Sweep) -> None:
        self._context, self._sweep, layout = context, sweep, context.layout
        self._values = {
            x: context.allocate(f"{x.memory.name} out", x, layout.outgoing(sweep, x.value.width))
            for x in sweep.stores
        }
        self._flags = {
            x: context.allocate(f"{x.memory.name} stored", x, layout.outgoing(sweep, 1))
            for x in sweep.stores
            if layout.may_skip(sweep, x)
        }

    def put(
        self, store: Store, lane: Lane, groups: Mapping[Loop, Node], pred: Node, value: Node
    ) -> None:
        index = self._index(groups)
        self._values[store].write(lane, index, value)
        if store in self._flags:
            self._flags[store].write(lane, index, pred)

    def write_back(self, pred: Node) -> None:
        """The stores have no bounds checks. The source's own stay in the sweep."""
        context, sweep, b = self._context, self._sweep, self._context.b
        layout, depth = context.layout, b.depth
        names = "', '".join(each.memory.name for each in sweep.stores)
        task = Task("write back", names, is_lean=layout.tiling.is_lean)
        hints = LoopHints(origin="generated", task=task)
        b.span = sweep.stores[0].span
        with ExitStack() as loops:
            at: dict[Loop, Position] = {}
            for loop in layout.tileable.store_orders[sweep]:
                outer, last = pred if b.depth == depth else TRUE, context.tiles[loop].last
                places = positions(b, outer, hints, last, layout.lanes.get(loop, 1))
                at[loop] = loops.enter_context(places)
            if self._falls(inner := sweep.loops[-1]):
                count = b.sub(b.resize(context.tiles[inner].last, 32), at[inner].count)
                at[inner] = Position(count, count, at[inner].lane)
            for store in sweep.stores:
                self._store(store, at, pred if b.depth == depth else TRUE)

    def _falls(self, loop: Loop) -> bool:
        """Whether no store meets itself in the loop, and all would rise if it ran backwards."""
        affine = self._context.nest.affine
        strides = ((affine[x.offset].stride(loop).constant, x) for x in self._sweep.stores)
        return all((stride or 0) <= -store.size_bytes for stride, store in strides)

    def _store(self, store: Store, at: Mapping[Loop, Position], pred: Node) -> None:
        context, b = self._context, self._context.b
        b.span = store.span
        lane = [at[loop].lane for loop in context.layout.loops]
        index = self._index({loop: each.group for loop, each in at.items()})
        numbers = {x: b.add(context.tiles[x].origin, each.count) for x, each in at.items()}
        offset = context.values.polynomial(context.nest.affine[store.offset], numbers)
        if store in self._flags:
            pred = b.and_(pred, self._flags[store].read_any(lane, index))
        value = self._values[store].read_any(lane, index)
        b.store(pred, store.memory, offset, value, align_bytes=store.align_bytes)

    def _index(self, groups: Mapping[Loop, Node]) -> Node:
        context, b, layout = self._context, self._context.b, self._context.layout
        terms, pitch = [], 1
        for loop in reversed(self._sweep.loops):
            terms.append(b.mul(groups[loop], pitch))
            pitch *= layout.extents[loop]
        point = context.point_index([groups[loop] for loop in layout.loops])
        return total(b, [*terms, b.mul(point, pitch)])
