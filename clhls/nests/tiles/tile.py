"""What the stages of one tile share while they are built: its place, its RAMs and its operands."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from math import ceil

from clhls.cost.trips import Trips
from clhls.ir.nodes import TRUE, Carried, Load, Loop, Node, Result
from clhls.ir.objects import Ivdep, LoopHints, Task, TaskKind
from clhls.nests.buffers import Buffer, BufferShape
from clhls.nests.copier import PointCopier, Preamble, total
from clhls.nests.counters import Tile, tiles
from clhls.nests.prices import Prices
from clhls.nests.tiles.stages import Accumulator, Sweep
from clhls.nests.tiles.staging import Place, Staged
from clhls.nests.tiles.tiling import Layout, Stage
from clhls.passes.loops.cap_counts import capped, count_bits


class TileContext:
    def __init__(self, layout: Layout, prices: Prices, trips: Trips) -> None:
        self._trips, self.prices = trips, prices
        self.layout, self.stages, self.nest = layout, layout.stages, layout.stages.nest
        self.values = Preamble(self.nest)
        self.b = self.values.b
        self.tiles: dict[Loop, Tile] = {}
        self.crossing: dict[Node, Buffer] = {}
        self.inits: dict[Accumulator, Buffer] = {}
        self.states: dict[Accumulator, Buffer] = {}
        self.finals: dict[Node, Buffer] = {}
        """By the value in the sweep's innermost loop. One buffer may be in all three tables."""
        self._staged: dict[tuple[Stage, Load], Staged] = {}
        self._count_bits = count_bits(self.nest.kernel, prices.target)
        self._entry = self.values.all_of(self.stages.band.entry)

    @property
    def entry(self) -> Node:
        """The predicate for what is built now. Inside a loop, that loop has tested it."""
        return TRUE if self.b.depth else self._entry

    def hints(self, loop: Loop, kind: TaskKind) -> LoopHints:
        """For a loop over points or over chunks, which the source's memories do not order."""
        promise = Ivdep(memories=tuple(self.nest.written))
        task = Task(kind, is_lean=self.layout.tiling.is_lean)
        return LoopHints(id=loop.hints.id, ivdep=(promise,), task=task)

    def likely_extent(self, loop: Loop) -> int:
        """The iterations in a tile or a chunk, at the typical size."""
        return ceil(self._trips[loop] / self._likely_count(loop))

    def _likely_count(self, loop: Loop) -> int:
        extents, trips = self.layout.extents, self._trips
        is_full = all(trips[x] <= extents[x] for x in self.layout.needs_whole.get(loop, ()))
        return max(ceil(trips[loop] / (extents[loop] if is_full else 1)), 1)

    def allocate(self, name: str, source: Node, shape: BufferShape) -> Buffer:
        buffer = Buffer(self.b, name, source.span, shape, self.prices.hints(shape))
        buffer.declare()
        return buffer

    @contextmanager
    def over_tiles(
        self, loops: Sequence[Loop], stages: Sequence[Stage], pred: Node, repeats: Sequence[Node]
    ) -> Iterator[None]:
        """Opens the loops over tiles or chunks, and stages each footprint as early as it can be."""
        b, layout = self.b, self.layout
        is_band = loops is layout.loops
        first = 0 if is_band else len(layout.loops)
        with ExitStack() as opened:
            for k, (loop, count) in enumerate(zip(loops, repeats, strict=True)):
                if is_band:
                    self.stage(stages, k, pred)
                b.span = loop.span
                hints = self.hints(loop, "tiles" if is_band else "chunks")
                hints = replace(hints, likely_trips=self._likely_count(loop))
                if self._is_double_buffered(stages, is_band):
                    hints = replace(hints, ii=1, ii_is_goal=True)
                most, size = layout.tileable.most_trips[loop], layout.extents[loop]
                most = max(most, size + layout.is_split(loop))
                is_full: Node = TRUE
                for inner in layout.needs_whole.get(loop, ()):
                    last = b.resize(repeats[loops.index(inner)], 32)
                    is_full = b.and_(is_full, b.lt(last, layout.extents[inner]))
                cut = tiles(b, pred, hints, count, most, size, is_full, is_counted=False)
                self.tiles[loop] = opened.enter_context(cut)
                pred = TRUE if layout.is_split(loop) else pred
                if not is_band:
                    self.stage(stages, first + k + 1, pred)
            yield

    def _is_double_buffered(self, stages: Sequence[Stage], is_band: bool) -> bool:
        """Then its iterations must overlap, however short the scheduler takes them to be."""
        layout = self.layout
        stagings = (each for stage in stages for each in layout.stagings[stage])
        own = (each for each in stagings if (each.depth <= len(layout.loops)) == is_band)
        stores = any(isinstance(each, Sweep) and each.stores for each in stages)
        overlaps = layout.tiling.overlaps if is_band else stores
        return overlaps or any(each.copies > 1 for each in own)

    def note_whole_loops(self) -> None:
        """A loop that is never split has one tile, which a copy from outside it may need."""
        layout = self.layout
        for loop, most in layout.tileable.most_trips.items():
            if not layout.is_split(loop):
                count = self.repeats(loop)
                with tiles(self.b, TRUE, LoopHints(), count, most, most) as tile:
                    self.tiles[loop] = tile

    def repeats(self, loop: Loop) -> Node:
        assert loop.repeats is not None
        repeats, bits = self.values.value(loop.repeats), self._count_bits.get(loop)
        return capped(self.b, repeats, bits) if bits else repeats

    def stage(self, stages: Sequence[Stage], depth: int, pred: Node) -> None:
        """Copies the footprints that belong inside so many loops over tiles and chunks."""
        for stage in stages:
            for staging in self.layout.stagings[stage]:
                if staging.depth == depth:
                    staged = Staged(staging, self.values, dict(self.tiles), self.allocate)
                    staged.fill(self.b.and_(pred, self.invariant_conditions(stage)))
                    self._staged |= {(stage, load): staged for load in staging.footprint.loads}

    def invariant_conditions(self, stage: Stage) -> Node:
        conditions = stage.conditions if isinstance(stage, Sweep) else []
        return self.values.all_of(each for each in conditions if self.nest.is_invariant(each[0]))

    def point_index(self, groups: Sequence[Node]) -> Node:
        """Where a point's word lies in the bank of its lane."""
        b, terms, pitch = self.b, [], 1
        for group, count in zip(groups[::-1], self.layout.tiling.groups[::-1], strict=True):
            terms.append(b.mul(group, pitch))
            pitch *= count
        return total(b, terms)

    def copier(self, place: Place) -> PointCopier:
        b = self.b
        numbers = {
            loop: b.add(b.add(self.tiles[loop].origin, first), place.lanes.get(loop, 0))
            for loop, first in place.firsts.items()
        }
        return PointCopier(self.values, numbers)

    def build(
        self,
        stage: Stage,
        node: Node,
        copier: PointCopier,
        place: Place,
        read: Callable[[Buffer], Node],
    ) -> None:
        """Builds one of the stage's nodes at a point. `read` gives its word of a buffer."""
        b = self.b
        b.span = node.span
        if self.stages.is_read(node, stage):
            copier.bind(node, read(self.crossing[node]))
        elif isinstance(node, Result) and node in self.stages.sweep_of:
            sweep = self.stages.sweep_of[node]
            value = read(self.finals[sweep.finals[node]])
            for pred, other in sweep.fallbacks(node):
                value = b.select(copier.value(pred), value, copier.value(other))
            copier.bind(node, value)
        elif isinstance(node, Load) and (staged := self._staged.get((stage, node))):
            copier.bind(node, staged.read(node, place))
        elif isinstance(node, Load) and isinstance(stage, Sweep) and self.stages.is_stageable(node):
            offset = self.values.polynomial(self.nest.affine[node.offset], copier.numbers)
            load = b.load(TRUE, node.memory, offset, node.width, align_bytes=node.align_bytes)
            copier.bind(node, load)
        elif not isinstance(node, Carried | Result):
            copier.body([node])
