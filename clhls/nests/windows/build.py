"""Rewrites a band so that each element is loaded once, and slides past the taps that read it.

The loops start early by the *halo*, to fill the window. Earlier rows and planes wait in line
buffers, and earlier columns in registers. Rows that are longer than the buffers go in strips.
"""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Const, Load, Loop, Node, undef
from clhls.ir.objects import Ivdep, LoopHints, Task
from clhls.ir.semantics import bits_for
from clhls.nests.band import Band
from clhls.nests.buffers import Buffer, BufferShape, HintsOf
from clhls.nests.copier import PointCopier, Preamble, total
from clhls.nests.counters import Tile, iteration_number, likely_tiles, tiles
from clhls.nests.windows.taps import Shift, Window

_STRIP_STEPS = {1: (), 2: (512,), 3: (32, 64)}
"""By dimensions: the words of a buffer along each loop but the outermost. A block RAM has 512."""
_WHOLE_ROW_GAIN = 4
"""A row whose length is known is kept whole, unless it would take this many strips."""


@dataclass(frozen=True)
class Sliding:
    """A *step* is an iteration of the new loops. Along the innermost it covers `lanes` points."""

    band: Band
    windows: list[Window]
    lanes: int

    @property
    def strides(self) -> Shift:
        """The points of a step, along each loop."""
        return *[1] * (len(self.band.loops) - 1), self.lanes

    @cached_property
    def halo(self) -> Shift:
        """In steps."""
        spans = map(max, zip(*(window.span for window in self.windows), strict=True))
        return tuple(-(-span // each) for span, each in zip(spans, self.strides, strict=True))

    @cached_property
    def extents(self) -> Shift:
        """The most points of a strip, along each loop."""
        most = [self.band.nest.most_trips(loop) for loop in self.band.loops]
        for k, steps in enumerate(_STRIP_STEPS[len(most)], 1):
            points = (steps - self.halo[k]) * self.strides[k]
            is_buffered = any(any(window.span[:k]) for window in self.windows)
            most[k] = points if is_buffered and most[k] > _WHOLE_ROW_GAIN * points else most[k]
        return tuple(most)

    def steps(self, k: int) -> int:
        return -(-self.extents[k] // self.strides[k]) + self.halo[k]

    def shapes(self, window: Window) -> dict[Shift, BufferShape]:
        """For the ages along some outer loops: the buffer of the taps older along the next."""
        oldest: dict[Shift, int] = {}
        for age in window.ages.values():
            for k in (k for k in range(len(age) - 1) if age[k]):
                oldest[age[:k]] = max(oldest.get(age[:k], 0), age[k])
        inner = range(len(self.band.loops))
        return {
            outer: BufferShape(
                window.first.width,
                prod(map(self.steps, inner[len(outer) + 1 :])),
                (count, self.lanes),
            )
            for outer, count in sorted(oldest.items(), key=lambda pair: len(pair[0]))
        }


def build_windows(sliding: Sliding, hints_of: HintsOf) -> Kernel:
    return _Slider(sliding, hints_of).build()


class _Slider:
    def __init__(self, sliding: Sliding, hints_of: HintsOf) -> None:
        self._sliding, self._band, self._hints_of = sliding, sliding.band, hints_of
        self._nest = sliding.band.nest
        self._values = Preamble(self._nest)
        self._b = self._values.b
        self._strips: list[Tile] = []
        self._steps: list[Node] = []

    def build(self) -> Kernel:
        b, band, sliding = self._b, self._band, self._sliding
        entry = self._values.all_of(band.entry)
        with ExitStack() as opened:
            for loop, extent in zip(band.loops, sliding.extents, strict=True):
                assert loop.repeats is not None
                b.span, count = loop.span, self._values.value(loop.repeats)
                hints = self._hints(loop, likely_tiles(loop, extent)[0])
                hints = replace(hints, origin="generated", task=Task("strips"))
                most = self._nest.most_trips(loop)
                strips = tiles(b, TRUE if b.depth else entry, hints, count, most, extent)
                self._strips.append(opened.enter_context(strips))
            for k, loop in enumerate(band.loops):
                b.span = loop.span
                points, stride = likely_tiles(loop, sliding.extents[k])[1], sliding.strides[k]
                hints = self._hints(loop, points and points + stride * sliding.halo[k])
                hints = replace(hints, unrolled=stride)
                opened.enter_context(b.loop(TRUE if b.depth else entry, hints, self._last_step(k)))
                self._steps.append(iteration_number(b, "step"))
            taps = {load: x for each in sliding.windows for load, x in self._slide(each).items()}
            for lane in range(sliding.lanes):
                self._point(lane, taps)
        return replace(self._nest.kernel, body=b.body, assumptions=band.assumptions)

    def _hints(self, loop: Loop, likely_trips: int | None) -> LoopHints:
        promise = Ivdep(memories=tuple(self._nest.written))
        return LoopHints(id=loop.hints.id, ivdep=(promise,), likely_trips=likely_trips)

    def _last_step(self, k: int) -> Node:
        b, sliding = self._b, self._sliding
        last = b.lshr(b.resize(self._strips[k].last, 32), sliding.strides[k].bit_length() - 1)
        return b.resize(b.add(last, sliding.halo[k]), min(bits_for(sliding.steps(k)), 32))

    def _copier(self, shift: Shift) -> PointCopier:
        """At `shift` from the first point of this step."""
        b, sliding = self._b, self._sliding
        numbers = {}
        for k, loop in enumerate(self._band.loops):
            stride = sliding.strides[k]
            start = b.add(self._strips[k].origin, b.mul(self._steps[k], stride))
            numbers[loop] = b.add(start, shift[k] - sliding.halo[k] * stride)
        return PointCopier(self._values, numbers)

    def _newest(self, window: Window, lane: int) -> Node:
        """The load has no bounds check. Those of the taps stay where the taps were."""
        first, (*outer, inner) = window.first, window.lead
        align_bytes = min(load.align_bytes for load in window.shifts)
        offset = self._copier((*outer, inner + lane)).arithmetic(first.offset)
        return self._b.load(
            TRUE, first.memory, offset, first.width, span=first.span, align_bytes=align_bytes
        )

    def _slide(self, window: Window) -> dict[Load, list[Node]]:
        """Each tap's value in each lane."""
        b, lanes, first = self._b, range(self._sliding.lanes), window.first
        newest = [self._newest(window, lane) for lane in lanes]
        b.span, outer_loops = first.span, len(self._steps) - 1
        rows: dict[Shift, list[Node]] = {(0,) * outer_loops: newest}

        def row(ages: Shift) -> Shift:
            return *ages, *[0] * (outer_loops - len(ages))

        for outer, shape in self._sliding.shapes(window).items():
            name = f"{first.memory.name} lines"
            buffer = Buffer(b, name, first.span, shape, self._hints_of(shape))
            index = self._index(len(outer) + 1)
            for age in range(shape.lanes[0]):
                rows[row((*outer, age + 1))] = [buffer.read((age, x), index) for x in lanes]
            for age in range(shape.lanes[0]):
                for lane, value in enumerate(rows[row((*outer, age))]):
                    buffer.write((age, lane), index, value)
        columns = {ages: dict(enumerate(values)) for ages, values in rows.items()}
        return {
            load: [self._column(columns[age[:-1]], lane - age[-1], first) for lane in lanes]
            for load, age in window.ages.items()
        }

    def _index(self, first: int) -> Node:
        """Of this step, among those of the loops from the `first` inwards."""
        terms, pitch = [], 1
        for k in reversed(range(first, len(self._steps))):
            terms.append(self._b.mul(self._steps[k], pitch))
            pitch *= self._sliding.steps(k)
        return total(self._b, terms)

    def _column(self, known: dict[int, Node], place: int, tap: Load) -> Node:
        """The places below 0 are those of earlier steps."""
        if place not in known:
            younger = self._column(known, place + self._sliding.lanes, tap)
            known[place] = register = self._b.carried(undef(tap.width), f"{tap.memory.name} window")
            register.next = younger
        return known[place]

    def _point(self, lane: int, taps: dict[Load, list[Node]]) -> None:
        b, sliding = self._b, self._sliding
        b.span = self._band.loops[-1].span
        guard: Node = TRUE
        for step, halo in zip(self._steps, sliding.halo, strict=True):
            guard = b.and_(guard, b.le(halo, step))
        last = b.resize(self._strips[-1].last, 32)
        if lane and not (isinstance(last, Const) and lane <= last.value % sliding.lanes):
            has_point = b.le(lane, b.and_(last, sliding.lanes - 1))
            is_last = b.eq(self._steps[-1], b.resize(self._last_step(len(self._steps) - 1), 32))
            guard = b.and_(guard, b.or_(has_point, b.not_(is_last)))
        copier = self._copier((*[0] * (len(self._steps) - 1), lane))
        copier.guard = guard
        for node in self._band.nodes:
            if isinstance(node, Load) and node in taps:
                copier.bind(node, taps[node][lane])
            else:
                copier.body([node])
