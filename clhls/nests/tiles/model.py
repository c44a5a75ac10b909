"""The time and area of a tiling, from its layout alone. Nothing is built to find them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from math import ceil, inf, prod

import numpy as np

from clhls.cost.memory import Transfer
from clhls.cost.time import Time, side_by_side
from clhls.ir.kinds import is_global
from clhls.ir.nodes import Access, Carried, Check, Load, Loop, Node, Op, Result, Store, Stride, cone
from clhls.ir.objects import Space
from clhls.nests.estimate import NOTHING, Amount, Estimate, Ports, Size
from clhls.nests.model import Model
from clhls.nests.prices import Prices, arrivals
from clhls.nests.tiles.stages import Segment, Sweep
from clhls.nests.tiles.tiling import RAM_CYCLES, Layout, Stage, Staging, Tileable
from clhls.nests.units import Unit, stream_unit, strided_unit
from clhls.target import Resources

_START_CYCLES = 12
"""For a loop to start, and its first iteration to pass its queues."""


def accumulator_cycles(sweep: Sweep, prices: Prices) -> int:
    """The iterations that the slowest accumulator takes to come round; 1 if a register will do."""
    ops, slowest = [node for node in sweep.nodes if isinstance(node, Op)], 1
    for each in (x.carried for x in sweep.accumulators):
        done, makers = arrivals(ops, prices.operator_cycles, {each: 0}), cone([each.next])
        if not prices.fit_one_stage(each, [op for op in ops if op in done and op in makers]):
            slowest = max(slowest, ceil(done.get(each.next, 1)) + RAM_CYCLES)
    return slowest


def operand_cycles(sweep: Sweep, prices: Prices) -> int:
    """How much later than its operands an accumulator is needed. It is cheaper to read it then."""
    loads: dict[Node, float] = {node: 0.0 for node in sweep.nodes if isinstance(node, Load)}
    if not (loads and sweep.accumulators):
        return 0
    ops = [node for node in sweep.nodes if isinstance(node, Op)]
    ready = arrivals(ops, prices.operator_cycles, loads)
    waiting = arrivals(ops, prices.operator_cycles, {x.carried: 0 for x in sweep.accumulators})
    inputs = (arg for op in ops if op in waiting for arg in op.args if arg not in waiting)
    return int(min((ready[each] for each in inputs if each in ready), default=0))


@dataclass(frozen=True)
class _Traffic:
    """A `Transfer` for each of the assumed sizes."""

    size_bytes: Amount
    run_bytes: Amount
    like: Transfer

    def at(self, k: int) -> Transfer:
        like, size, run = self.like, float(self.size_bytes[k]), float(self.run_bytes[k])
        return Transfer(size, like.write, run, like.stride_bytes, align_bytes=like.align_bytes)


@dataclass
class _Tally:
    """The cycles of a whole nest, as they are added up."""

    beside: list[Amount] = field(default_factory=list)
    """Of the loops that run beside all the others."""
    in_turn: Amount = field(default_factory=lambda: NOTHING)
    """Of those that wait for each other within each tile."""
    start: Amount = field(default_factory=lambda: NOTHING)
    """Until the first sweep has its operands."""
    first_copies: list[_Traffic] = field(default_factory=list)
    ends: Amount = field(default_factory=lambda: NOTHING)
    """The segments of one tile, which nothing hides at the nest's ends."""
    traffic: list[_Traffic] = field(default_factory=list)
    """All but the first copies."""
    inner_bus: Amount = field(default_factory=lambda: NOTHING)
    inner_moved: Amount = field(default_factory=lambda: NOTHING)
    """Both of the loops that stand in the segments."""


class TileModel:
    def __init__(self, tileable: Tileable, model: Model, fullness: Amount) -> None:
        """`fullness` is the share of the iterations that are the source's, in a triangular nest."""
        self._fullness = fullness
        self._tileable, self._model, self._prices = tileable, model, model.prices
        self._stages, self._trips = tileable.stages, model.trips
        self._wait_cycles = model.prices.unit_cycles(stream_unit(1, 1)) + _START_CYCLES
        self._per_lane = {each: self._lane_areas(each) for each in self._stages.sweeps}
        self._latency = {each: self._latency_cycles(each) for each in self._stages.all}
        self._inner = {
            each: [model.as_written(x) for x in each.nodes if isinstance(x, Loop)]
            for each in self._stages.segments
        }
        self._direct = {each: self._direct_accesses(each) for each in self._stages.segments}
        self._fixed = sum(map(self._segment_size, self._stages.segments), Size())
        self._units = [*self._unstaged_units()]

    def estimate(self, layout: Layout) -> Estimate:
        tally = self._tally(layout)
        moved = sum((x.size_bytes for x in tally.first_copies + tally.traffic), tally.inner_moved)
        return Estimate(self._time(layout, tally), self._size(layout), moved)

    def _built(self, stage: Stage) -> list[Node]:
        """Without what only checks and affine addresses need."""
        stages = self._stages
        needed = {x for x in stage.nodes if not isinstance(x, Op | Check | Carried)}
        needed |= set(stages.outputs(stage))
        for node in reversed(stage.nodes):
            if node in needed and not stages.is_read(node, stage) and not stages.is_stageable(node):
                needed.update(node.args[2:] if isinstance(node, Store) else node.args)
        return [x for x in stage.nodes if x in needed and not stages.is_read(x, stage)]

    def _latency_cycles(self, stage: Stage) -> float:
        done = arrivals(self._built(stage), self._prices.operator_cycles, {})
        return max(done.values(), default=0) + _START_CYCLES

    def _lane_areas(self, sweep: Sweep) -> dict[frozenset[Loop], Resources]:
        """By the loops of the band in whose lanes the operations differ."""
        band, affine = frozenset(self._tileable.band.loops), self._tileable.nest.affine
        varies: dict[Node, frozenset[Loop]] = {}
        areas: dict[frozenset[Loop], Resources] = {}
        built = set(self._built(sweep))
        for node in sweep.nodes:
            if self._stages.is_read(node, sweep) or isinstance(node, Result):
                varies[node] = band
            elif isinstance(node, Load) and self._stages.is_stageable(node):
                varies[node] = band.intersection(self._tileable.offset(node).symbols)
            elif isinstance(node, Carried):
                is_counter = self._tileable.nest.step(node) is not None
                varies[node] = band.intersection(affine[node].symbols) if is_counter else band
            else:
                varies[node] = frozenset().union(*(varies.get(arg, ()) for arg in node.args))
            if isinstance(node, Op) and node in built:
                area = areas.get(varies[node], Resources())
                areas[varies[node]] = area + self._prices.operator_area(node)
        bits = sum(each.carried.width for each in sweep.accumulators)
        choices = 1 + sweep.holds_inits
        areas[band] = areas.get(band, Resources()) + Resources(choices * bits, 2 * bits)
        return areas

    def _direct_accesses(self, segment: Segment) -> list[Access]:
        staged = {load for each in self._tileable.footprints[segment] for load in each.loads}
        return [
            node
            for node in self._built(segment)
            if isinstance(node, Access) and not (node in staged and is_global(node))
        ]

    def _segment_size(self, segment: Segment) -> Size:
        if not segment.roots:
            return Size()
        prices, direct = self._prices, self._direct[segment]
        areas = [prices.operator_area(x) for x in self._built(segment) if isinstance(x, Op)]
        reads = Counter(x.memory for x in direct if isinstance(x, Load) and not is_global(x))
        arrays = {x.memory: Ports(1, reads[x.memory] or 1) for x in direct if not is_global(x)}
        own = Size(sum(areas, Resources()), arrays)
        return sum((each.size for each in self._inner[segment]), own)

    def _unstaged_units(self) -> Iterator[Unit]:
        memory = self._prices.memory
        for segment in (each for each in self._stages.segments if each.roots):
            inner = self._tileable.orders[segment][-1]
            for access in filter(is_global, self._direct[segment]):
                yield strided_unit(access, self._stride(access, inner), memory)
        for sweep in self._stages.sweeps:
            yield from (strided_unit(each, each.size_bytes, memory) for each in sweep.stores)

    def _unit_area(self, layout: Layout, unit: Unit) -> Resources:
        is_plain = unit.size_bytes <= min(unit.align_bytes, self._prices.memory.beat_bytes)
        is_lean = layout.tiling.is_lean and is_plain
        return self._prices.unit(replace(unit, kind="pipelined") if is_lean else unit)

    def _stride(self, access: Access, loop: Loop) -> Stride:
        offset = self._tileable.offset(access)
        stride = offset.stride(loop).constant if self._tileable.nest.is_affine(offset) else None
        return "scattered" if stride is None else stride

    def _size(self, layout: Layout) -> Size:
        prices, stages = self._prices, self._stages
        loops = sum(map(layout.is_split, layout.extents)) + 2 * len(stages.sweeps)
        moving = sum(layout.extents[each] > 1 for each in layout.loops)
        loops += moving * sum(bool(each.roots) for each in stages.segments)
        area = sum((self._unit_area(layout, each) for each in self._units), Resources())
        arrays = {}
        for stagings in layout.stagings.values():
            for staging in stagings:
                footprint = staging.footprint
                loops += len(staging.axes)
                for _, size_bytes in footprint.fields:
                    area += prices.buffer(staging.shape(size_bytes), in_step=False)
                if footprint.memory.space is Space.GLOBAL:
                    size_bytes = footprint.record_bytes * staging.packed
                    area += self._unit_area(layout, stream_unit(size_bytes, footprint.align_bytes))
                else:
                    arrays[footprint.memory] = Ports(banks=staging.packed)
                area += self._unpacking(staging)
        for sweep in stages.sweeps:
            loops += len(self._tileable.store_orders[sweep]) * bool(sweep.stores)
            for varying, each in self._per_lane[sweep].items():
                area += each * prod(layout.lanes[loop] for loop in varying)
        for shape, in_step, is_picked in layout.point_buffers():
            area += prices.buffer(shape, in_step=in_step)
            area += prices.selector(shape.width, shape.banks if is_picked else 1)
        return self._fixed + Size(area + prices.loop * loops, arrays)

    def _unpacking(self, staging: Staging) -> Resources:
        """Each read picks its element from the word, unless the lanes have one each."""
        if staging.packed == 1 or staging.axes[0].lanes > 1:
            return Resources()
        reads = prod(axis.banks * axis.reach for axis in staging.axes)
        return self._prices.selector(8 * staging.footprint.record_bytes, staging.packed) * reads

    def _tally(self, layout: Layout) -> _Tally:
        counts = {x: np.ceil(self._trips[x] / self._extent(layout, x)) for x in layout.extents}
        means = {loop: self._trips[loop] / count for loop, count in counts.items()}
        tiles = prod(counts[loop] for loop in layout.loops) + NOTHING
        tally = _Tally()
        for segment in (each for each in self._stages.segments if each.roots):
            known = len(tally.traffic)
            copying = self._copies(layout, segment, counts, means, tally, NOTHING + 1)
            cycles = self._segment(layout, segment, means, tally)
            cycles = np.maximum(cycles, self._bus(tally.traffic[known:]))
            wait = self._latency[segment] + self._wait_cycles
            tally.beside += [cycles, *copying]
            tally.in_turn = tally.in_turn + cycles + tiles * wait
            tally.ends = tally.ends + cycles / tiles + wait
        for sweep in self._stages.sweeps:
            self._sweep(layout, sweep, counts, means, tally)
        return tally

    def _extent(self, layout: Layout, loop: Loop) -> Amount | int:
        if loop not in layout.needs_whole:
            return layout.extents[loop]
        fits = [self._trips[each] <= layout.extents[each] for each in layout.needs_whole[loop]]
        return np.where(np.all(fits, axis=0), float(layout.extents[loop]), 1)

    def _sweep(
        self,
        layout: Layout,
        sweep: Sweep,
        counts: dict[Loop, Amount],
        means: dict[Loop, Amount],
        tally: _Tally,
    ) -> None:
        """The tiles that run are those within a triangle, and those on its edge."""
        tiles, chunks = (
            prod(counts[x] for x in each) + NOTHING for each in (layout.loops, sweep.loops)
        )
        run = self._fullness + (1 - self._fullness) / np.sqrt(tiles)
        known = len(tally.traffic)
        copying = self._copies(layout, sweep, counts, means, tally, run)
        copying += self._write_back(layout, sweep, means, tally)
        copying += [self._bus(tally.traffic[known:])] * bool(copying)
        steps = run * self._sweep_steps(layout, sweep, counts)
        cycles = steps + run * tiles * chunks * self._latency[sweep]
        first_chunk, uncovered = NOTHING, NOTHING
        if copying and (split := next(filter(layout.is_split, reversed(sweep.loops)), None)):
            # A tile's first chunk is copied beside the last of the tile before, which may be short.
            whole = np.minimum(layout.extents[split], self._trips[split]) / means[split]
            last = counts[split] - (counts[split] - 1) * whole
            first_chunk = whole * reduce(np.maximum, copying) / chunks + tiles * self._wait_cycles
            uncovered = np.maximum(first_chunk - last * steps / chunks, 0) * (chunks > 1)
        tally.beside += [cycles + uncovered, *copying]
        own = side_by_side(cycles, copying) + first_chunk + tiles * self._latency[sweep]
        tally.in_turn = tally.in_turn + own

    def _time(self, layout: Layout, tally: _Tally) -> Time[Amount]:
        first, bus = self._bus(tally.first_copies), self._bus(tally.traffic) + tally.inner_bus
        start = Time(np.maximum(tally.start, first) + self._wait_cycles, first, NOTHING)
        if layout.tiling.overlaps or not self._stages.sweeps:
            steady = side_by_side(bus, tally.beside) + tally.ends * bool(self._stages.sweeps)
        else:
            steady = np.maximum(bus, tally.in_turn)
        return start.then(Time(steady, bus, NOTHING + self._wait_cycles))

    def _bus(self, traffic: list[_Traffic]) -> Amount:
        each_size = (tuple(each.at(k) for each in traffic) for k in range(len(NOTHING)))
        return np.array([*map(self._prices.bus_cycles, each_size)])

    def _sweep_steps(self, layout: Layout, sweep: Sweep, counts: dict[Loop, Amount]) -> Amount:
        least = layout.least_groups(sweep)
        steps = NOTHING + ceil(layout.distance(sweep) / prod(least.values()))
        for loop in layout.loops:
            lanes, extent = layout.lanes[loop], layout.extents[loop]
            ragged = np.ceil((self._trips[loop] - (counts[loop] - 1) * extent) / lanes)
            whole = max(ceil(extent / lanes), least[loop])
            steps = steps * ((counts[loop] - 1) * whole + np.maximum(ragged, least[loop]))
        return steps * prod(self._trips[loop] for loop in sweep.loops)

    def _copies(
        self,
        layout: Layout,
        stage: Stage,
        counts: dict[Loop, Amount],
        means: dict[Loop, Amount],
        tally: _Tally,
        share: Amount,
    ) -> list[Amount]:
        """The cycles of each copying loop that runs more than once, for a share of the tiles."""
        found = []
        round_it = [*layout.loops, *(stage.loops if isinstance(stage, Sweep) else [])]
        for staging in layout.stagings[stage]:
            fills = np.maximum(share * prod(counts[x] for x in round_it[: staging.depth]), 1)
            lengths = [
                1 + sum((abs(k) * (means[x] - 1) for x, k in axis.steps.items()), NOTHING)
                for axis in staging.axes
            ]
            elements = prod(lengths) + NOTHING
            words = elements / staging.packed
            tally.start = np.maximum(tally.start, words)
            found += [fills * (words + 1)] if staging.copies > 1 else []
            if staging.footprint.memory.space is Space.GLOBAL:
                size = elements * staging.footprint.record_bytes
                run, stride = self._runs(staging, lengths)
                if staging.is_lean:
                    run, stride = NOTHING + staging.footprint.record_bytes * staging.packed, inf
                like = Transfer(0, stride_bytes=stride, align_bytes=staging.footprint.align_bytes)
                tally.first_copies.append(_Traffic(size, run, like))
                tally.traffic.append(_Traffic((fills - 1) * size, run, like))
        return found

    def _runs(self, staging: Staging, lengths: list[Amount]) -> tuple[Amount, float]:
        """The consecutive bytes that a copy reads at a time, and how far apart the runs are."""
        run = NOTHING + staging.footprint.record_bytes
        for axis, length in zip(staging.axes, lengths, strict=True):
            step = axis.unit if axis.scale.constant else inf
            if step > max(run.min(), self._prices.memory.beat_bytes):
                return run, step
            run = length * step
        return run, inf

    def _write_back(
        self, layout: Layout, sweep: Sweep, means: dict[Loop, Amount], tally: _Tally
    ) -> list[Amount]:
        """The cycles of the loop that does it, if the sweep stores."""
        order = self._tileable.store_orders[sweep]
        count = prod(self._trips[loop] for loop in order) + NOTHING
        tally.traffic += (
            self._traffic(layout, each, order[-1], count, means) for each in sweep.stores
        )
        return [count] * bool(sweep.stores)

    def _traffic(
        self, layout: Layout, access: Access, inner: Loop, count: Amount, means: dict[Loop, Amount]
    ) -> _Traffic:
        """Of an access that comes so often, in a nest whose innermost loop is `inner`."""
        size, stride = access.size_bytes, self._stride(access, inner)
        count, run = count / means[inner] if stride == 0 else count, NOTHING + size
        is_near = isinstance(stride, int) and 0 < abs(stride) <= self._prices.memory.beat_bytes
        if is_near and not layout.tiling.is_lean:
            run = means[inner] * size
        like = Transfer(0, isinstance(access, Store), align_bytes=access.align_bytes)
        return _Traffic(count * self._fullness * size, run, like)

    def _segment(
        self, layout: Layout, segment: Segment, means: dict[Loop, Amount], tally: _Tally
    ) -> Amount:
        points = prod(self._trips[loop] for loop in layout.loops) + NOTHING
        order = [x for x in self._tileable.orders[segment] if layout.extents[x] > 1]
        inner = (order or self._tileable.orders[segment])[-1]
        for access in filter(is_global, self._direct[segment]):
            tally.traffic.append(self._traffic(layout, access, inner, points, means))
        for each in self._inner[segment]:
            tally.inner_bus = tally.inner_bus + points * each.time.bus_cycles
            tally.inner_moved = tally.inner_moved + points * each.moved_bytes
        return points * side_by_side(NOTHING + 1, (x.time.cycles for x in self._inner[segment]))
