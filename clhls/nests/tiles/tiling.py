"""One way to tile a band, and the buffers that follow from it.

The builder and the estimate both read `Layout`, so they cannot disagree on what is built.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from math import prod
from typing import NamedTuple

from clhls.analysis.affine import Polynomial
from clhls.ir.nodes import TRUE, Access, Const, Load, Loop, Store, walk
from clhls.ir.objects import Space
from clhls.nests.buffers import BufferShape
from clhls.nests.motion import NEAR_ELEMENTS
from clhls.nests.tiles.footprint import Axis, Footprint, footprints, words_in
from clhls.nests.tiles.stages import Segment, Stages, Sweep

Stage = Segment | Sweep

RAM_CYCLES = 3
"""To read an accumulator, choose between that and its init, and write it back."""


@dataclass(frozen=True)
class Tiling:
    lanes: tuple[int, ...]
    groups: tuple[int, ...]
    """A tile has `lanes * groups` iterations of each loop of the band."""
    chunks: tuple[int, ...]
    """For each of `Tileable.chunked`, the most iterations whose operands are staged at once."""
    copy_bytes: int
    """What the largest copies move in a cycle, if that is more than an element."""
    overlaps: bool
    """Whether the segments of one tile run beside the sweeps of another, which takes more RAM."""
    is_lean: bool = False
    """Whether the load-store units move an element at a time, and all sums are kept in RAM."""


def _chunked(sweep: Sweep) -> Iterator[list[Loop]]:
    cuts = [k for k, loop in enumerate(sweep.loops) if not (k and isinstance(loop.repeats, Const))]
    return (sweep.loops[start:end] for start, end in pairwise([0, *cuts[1:], len(sweep.loops)]))


class Tileable:
    """What all the tilings of one band have in common."""

    def __init__(self, stages: Stages, distance_of: Callable[[Sweep], int], bus_bytes: int) -> None:
        """`bus_bytes` is a power of two that global memory can give in a cycle."""
        self.bus_bytes = bus_bytes
        self.stages, self.band, self.nest = stages, stages.band, stages.nest
        loops = [*self.band.loops, *(loop for sweep in stages.sweeps for loop in sweep.loops)]
        self.most_trips = {loop: self.nest.most_trips(loop) for loop in loops}
        self.chunked = [each for sweep in stages.sweeps for each in _chunked(sweep)]
        """The sweeps' loops, cut above each one whose count only the run knows."""
        self.distances = {sweep: distance_of(sweep) for sweep in stages.sweeps}
        self.orders = {each: self._order(each) for each in stages.segments}
        """The band's loops as each segment nests them."""
        self.store_orders = {each: self._store_order(each) for each in stages.sweeps}
        """The band's loops and a sweep's own, as they are nested to write its stores back."""
        self.footprints: dict[Stage, list[Footprint]] = {
            stage: footprints(self.nest, {x: stages.motions[x] for x in self._worth_staging(stage)})
            for stage in stages.all
        }

    def _order(self, segment: Segment) -> list[Loop]:
        """Innermost is the loop along which the segment stores, or else loads, most closely."""
        accesses = [
            node
            for node in segment.nodes
            if isinstance(node, Load | Store) and node.memory.space is Space.GLOBAL
        ]

        def closeness(loop: Loop) -> tuple[int, ...]:
            close = [each for each in accesses if self._is_consecutive(each, loop)]
            return sum(isinstance(each, Store) for each in close), len(close)

        inner = max(reversed(self.band.loops), key=closeness)
        return [*(loop for loop in self.band.loops if loop is not inner), inner]

    def _store_order(self, sweep: Sweep) -> list[Loop]:
        """The sweep's own loops keep their order, since their stores may meet."""

        def closeness(loop: Loop) -> int:
            return sum(self._is_consecutive(each, loop) for each in sweep.stores)

        inner = max([sweep.loops[-1], *self.band.loops], key=closeness)
        return [*(x for x in (*self.band.loops, *sweep.loops) if x is not inner), inner]

    def offset(self, access: Access) -> Polynomial:
        """As it moves where no clamp holds it."""
        found = self.stages.motions.get(access) if isinstance(access, Load) else None
        return found.offset if found else self.nest.affine[access.offset]

    def _is_consecutive(self, access: Load | Store, loop: Loop) -> bool:
        stride = self.offset(access).stride(loop).constant
        return stride is not None and 0 < abs(stride) <= NEAR_ELEMENTS * access.size_bytes

    def _worth_staging(self, stage: Stage) -> Iterator[Load]:
        stages = self.stages
        for node in stage.nodes:
            is_built = isinstance(node, Load) and not stages.is_read(node, stage)
            if not (isinstance(node, Load) and is_built and stages.is_stageable(node)):
                continue
            if isinstance(stage, Sweep) or self._is_costly(node, stage):
                yield node

    def _is_costly(self, load: Load, segment: Segment) -> bool:
        """Whether the segment's own order would load it again and again, or out of sequence."""
        *outer, inner = self.orders[segment]
        offset, order = self.offset(load), self.nest.affine.order
        follows_a_store = any(
            isinstance(node, Store) and node.memory is load.memory and order[node] < order[load]
            for node in walk(segment.roots)
        )
        if load.memory.space is not Space.GLOBAL or follows_a_store or inner not in offset.symbols:
            return False
        if self._is_consecutive(load, inner):
            return any(loop not in offset.symbols for loop in outer)
        return bool(outer)


@dataclass(frozen=True, eq=False)
class Staging:
    """A footprint's copy on chip."""

    footprint: Footprint
    axes: list[Axis]
    depth: int
    """How many of the loops over tiles, and then over the stage's chunks, are round the copy."""
    copies: int
    is_lean: bool

    @property
    def banked_axes(self) -> list[Axis]:
        return [axis for axis in self.axes if axis.banks > 1]

    @property
    def packed(self) -> int:
        """The elements in a word."""
        return self.axes[0].packed if self.axes else 1

    def shape(self, size_bytes: int) -> BufferShape:
        lanes = tuple(axis.banks for axis in self.banked_axes)
        rotated = [axis for axis in self.axes if axis.reach > 1]
        spread = rotated[0].reach if rotated else 1
        readers = prod(axis.reach for axis in rotated[1:])
        width = 8 * size_bytes * self.packed
        return BufferShape(width, words_in(self.axes), lanes, self.copies, spread, readers)


class PointBuffer(NamedTuple):
    """A buffer with words for each point."""

    shape: BufferShape
    in_step: bool = False
    """Whether its banks are always written together, and so can share block RAMs."""
    is_picked: bool = True
    """Whether some loop reads one of its lanes at a time."""


class Layout:
    def __init__(self, tileable: Tileable, tiling: Tiling) -> None:
        self.tileable, self.tiling, self.stages = tileable, tiling, tileable.stages
        self.loops = loops = tileable.band.loops
        self.lanes = dict(zip(loops, tiling.lanes, strict=True))
        self.groups = dict(zip(loops, tiling.groups, strict=True))
        most = tileable.most_trips
        self.extents = {x: min(self.lanes[x] * self.groups[x], most[x]) for x in loops}
        """The most iterations of each loop in a tile, or in a chunk."""
        self.needs_whole: dict[Loop, list[Loop]] = {}
        """A chunk is consecutive, to keep sums in order. So it has one iteration of such a loop
        unless these, which are inside it, have a single chunk each."""
        for loops_inwards, room in zip(tileable.chunked, tiling.chunks, strict=True):
            for loop in reversed(loops_inwards):
                self.extents[loop] = min(room, most[loop])
                room = max(room // most[loop], 1)
        for sweep in self.stages.sweeps:
            for k, loop in enumerate(sweep.loops, 1):
                unsure = [each for each in sweep.loops[k:] if self.extents[each] < most[each]]
                if unsure and self.extents[loop] > 1:
                    self.needs_whole[loop] = unsure

    def is_split(self, loop: Loop) -> bool:
        """Whether there may be several tiles or chunks of it."""
        return self.extents[loop] < self.tileable.most_trips[loop] or loop in self.needs_whole

    def points(self, width: int, copies: int | None = None) -> BufferShape:
        """Of a buffer with a word for each point of a tile."""
        copies = copies or 1 + self.tiling.overlaps
        return BufferShape(width, prod(self.tiling.groups), self.tiling.lanes, copies)

    def outgoing(self, sweep: Sweep, width: int) -> BufferShape:
        """Of a buffer with a word for each iteration that each point makes in a chunk."""
        words = prod(self.tiling.groups) * prod(self.extents[loop] for loop in sweep.loops)
        copies = 1 + any(map(self.is_split, (*self.loops, *sweep.loops)))
        return BufferShape(width, words, self.tiling.lanes, copies)

    def may_skip(self, sweep: Sweep, store: Store) -> bool:
        """Whether some iteration of a chunk that runs may not make the store."""
        return store.pred is not TRUE or sweep.holds_inits or self.waits_for_points(sweep)

    def is_interleaved(self, sweep: Sweep) -> bool:
        """Whether the points interleave in the lanes, to give a slow accumulator time."""
        return self.distance(sweep) > 1

    def distance(self, sweep: Sweep) -> int:
        """The iterations that an accumulator has to come round. A lean one has no register."""
        least = 1 + RAM_CYCLES if self.tiling.is_lean and sweep.accumulators else 1
        return max(self.tileable.distances[sweep], least)

    def keeps_state(self, sweep: Sweep) -> bool:
        """Whether the accumulators wait in RAM between some iterations."""
        return self.is_interleaved(sweep) or any(map(self.is_split, sweep.loops))

    def least_groups(self, sweep: Sweep) -> dict[Loop, int]:
        """A ragged tile is padded to these, so that an accumulator always has time to return."""
        least, wanted = {}, self.distance(sweep)
        for loop in sorted(self.loops, key=lambda each: -self.groups[each]):
            least[loop] = min(self.groups[loop], wanted)
            wanted = -(-wanted // least[loop])
        return least

    @cached_property
    def stagings(self) -> dict[Stage, list[Staging]]:
        return {
            stage: self._packed([self._staging(stage, x) for x in found if self._is_copied(x)])
            for stage, found in self.tileable.footprints.items()
        }

    def _packed(self, stagings: list[Staging]) -> list[Staging]:
        """A copy of less than half the largest has the time to go an element at a time."""
        if self.tiling.copy_bytes == 1:
            return stagings
        sizes = [prod(axis.extent for axis in each.axes) for each in stagings]
        return [
            replace(each, axes=each.footprint.packed(each.axes, self._word_bytes(each)))
            if 2 * size >= max(sizes)
            else each
            for each, size in zip(stagings, sizes, strict=True)
        ]

    def _word_bytes(self, staging: Staging) -> int:
        """There is no use in copying faster than global memory gives."""
        is_global = staging.footprint.memory.space is Space.GLOBAL
        return min(
            self.tiling.copy_bytes, self.tileable.bus_bytes if is_global else self.tiling.copy_bytes
        )

    def _is_copied(self, footprint: Footprint) -> bool:
        """An array that is on chip already is copied only to give lanes their banks."""
        is_laned = any(self.lanes.get(loop, 1) > 1 for loop in footprint.strides)
        is_plain = all(scale.constant for scale, _ in footprint.strides.values())
        return footprint.memory.space is Space.GLOBAL or is_laned or not is_plain

    def _staging(self, stage: Stage, footprint: Footprint) -> Staging:
        """It is copied outside all the loops that do not move it, unless the nest writes it."""
        round_it = [*self.loops, *(stage.loops if isinstance(stage, Sweep) else [])]
        depth = len(round_it)
        if self.tileable.nest.is_read_only(footprint.memory):
            moving = (k for k, x in enumerate(round_it, 1) if x in footprint.strides)
            depth = max((k for k in moving if self.is_split(round_it[k - 1])), default=0)
        if isinstance(stage, Sweep) and self.waits_for_points(stage):
            depth = max(depth, len(self.loops))
        lanes = self.lanes if isinstance(stage, Sweep) else {}
        copies = 2 if any(map(self.is_split, round_it[:depth])) else 1
        return Staging(
            footprint, footprint.axes(self.extents, lanes), depth, copies, self.tiling.is_lean
        )

    def waits_for_points(self, sweep: Sweep) -> bool:
        """Whether it runs only in tiles where the segment before finds a point that needs it."""
        return not all(self.tileable.nest.is_invariant(node) for node, _ in sweep.conditions)

    def point_buffers(self) -> Iterator[PointBuffer]:
        for node in self.stages.crossing:
            yield PointBuffer(self.points(node.width))
        for sweep in self.stages.sweeps:
            finals = dict.fromkeys(sweep.finals.values(), True)
            for each in sweep.accumulators:
                is_stored, width = each in sweep.stored_inits, each.carried.width
                own = partial(PointBuffer, is_picked=False)
                if self.tiling.overlaps:
                    yield from [own(self.points(width), False)] * is_stored
                    yield from [own(self.points(width, 1), True)] * self.keeps_state(sweep)
                elif each.carried.next in finals:
                    finals[each.carried.next] = not is_stored
                elif is_stored or self.keeps_state(sweep):
                    yield own(self.points(width), not is_stored)
            yield from (PointBuffer(self.points(x.width), in_step) for x, in_step in finals.items())
            for store in sweep.stores:
                widths = [store.value.width] + [1] * self.may_skip(sweep, store)
                yield from (PointBuffer(self.outgoing(sweep, each)) for each in widths)
