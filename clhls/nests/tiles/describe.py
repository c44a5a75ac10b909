"""A tiling in words and in C."""

from __future__ import annotations

from contextlib import ExitStack
from math import prod

from clhls.ir.kernel import Kept, Rewrite
from clhls.ir.nodes import Loop
from clhls.nests.sketch import BY, Sketch, counter_name, trips_name
from clhls.nests.tiles.stages import Segment, Sweep
from clhls.nests.tiles.tiling import Layout, Stage, Staging


def describe(layout: Layout) -> Rewrite:
    lanes = prod(layout.tiling.lanes)
    size = BY.join(str(layout.extents[loop]) for loop in layout.loops)
    laned = [f"{n} along {counter_name(loop)}" for loop, n in layout.lanes.items() if n > 1]
    summary = f"tiles of {size}" + f", with {lanes} lanes ({', '.join(laned)})" * (lanes > 1)
    kept = [_kept(layout, each) for stagings in layout.stagings.values() for each in stagings]
    held = sum(shape.size_bytes for shape, *_ in layout.point_buffers())
    kept += [Kept("results", held, "each point of a tile has a word until it is stored")] * bool(
        held
    )
    return Rewrite(layout.loops[0].span, summary, lanes, tuple(kept), _Writer(layout).write())


def _kept(layout: Layout, staging: Staging) -> Kept:
    footprint = staging.footprint
    size_bytes = sum(staging.shape(size).size_bytes for _, size in footprint.fields)
    shared = [x for x in layout.loops if x not in footprint.strides and layout.extents[x] > 1]
    if shared:
        reason = f"it is the same for each {' and '.join(map(counter_name, shared))} of a tile"
    elif any(len(axis.steps) > 1 and axis.reach > 1 for axis in staging.axes):
        reason = "neighbouring points read the same elements"
    else:
        reason = "it is used in another order than the one that it lies in"
    return Kept(footprint.memory.name, size_bytes, reason)


class _Writer:
    def __init__(self, layout: Layout) -> None:
        self._layout, self._stages, self._sketch = layout, layout.stages, Sketch()
        self._all_loops = [*layout.extents]

    def write(self) -> tuple[str, ...]:
        layout, stages = self._layout, self._stages
        with ExitStack() as opened:
            for depth, loop in enumerate(layout.loops):
                self._copies(stages.all, depth)
                self._tiles(opened, loop)
            for segment, sweep in zip(stages.segments, [*stages.sweeps, None], strict=True):
                if segment.roots:
                    self._segment(segment)
                if sweep:
                    self._sweep(sweep)
        return self._sketch.lines

    def _tiles(self, opened: ExitStack, loop: Loop) -> None:
        if self._layout.is_split(loop):
            name, extent = f"{counter_name(loop)}0", self._layout.extents[loop]
            opened.enter_context(self._sketch.loop(name, trips_name(loop), extent))

    def _copies(self, stages: list[Stage], depth: int) -> None:
        for staging in (x for stage in stages for x in self._layout.stagings[stage]):
            if staging.depth == depth:
                name = staging.footprint.memory.name
                shape = "".join(f"[{axis.extent}]" for axis in reversed(staging.axes))
                beside = "while the last copy is in use" if staging.copies > 1 else ""
                self._sketch.line(f"copy({name}_tile{shape}, {name});", beside)

    def _within(self, opened: ExitStack, loops: list[Loop], *, by_lanes: bool = False) -> None:
        for loop in loops:
            step = self._layout.lanes[loop] if by_lanes else 1
            if (extent := self._layout.extents[loop]) > step:
                name = counter_name(loop) + "1" * self._layout.is_split(loop)
                opened.enter_context(self._sketch.loop(name, extent, step))

    def _segment(self, segment: Segment) -> None:
        self._copies([segment], len(self._layout.loops))
        with ExitStack() as opened:
            self._within(opened, self._layout.tileable.orders[segment])
            self._sketch.statements(segment.nodes, self._all_loops)

    def _sweep(self, sweep: Sweep) -> None:
        first = len(self._layout.loops)
        self._copies([sweep], first)
        with ExitStack() as opened:
            for depth, loop in enumerate(sweep.loops, first + 1):
                self._tiles(opened, loop)
                self._copies([sweep], depth)
            self._chunk(sweep)
            for name in (each.memory.name for each in sweep.stores):
                self._sketch.line(f"copy({name}, {name}_out);", "while the next chunk is worked on")

    def _chunk(self, sweep: Sweep) -> None:
        layout = self._layout
        with ExitStack() as opened:
            self._within(opened, sweep.loops if layout.is_interleaved(sweep) else [])
            self._within(opened, [*layout.loops], by_lanes=True)
            self._within(opened, [] if layout.is_interleaved(sweep) else sweep.loops)
            for loop, count in layout.lanes.items():
                if count > 1:
                    opened.enter_context(self._sketch.lanes(f"{counter_name(loop)}_lane", count))
            self._sketch.statements(sweep.loops[-1].body, self._all_loops)
