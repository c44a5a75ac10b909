"""A sliding window in words and in C."""

from __future__ import annotations

from contextlib import ExitStack

from clhls.ir.kernel import Kept, Rewrite
from clhls.nests.sketch import BY, Sketch, counter_name, trips_name
from clhls.nests.windows.build import Sliding
from clhls.nests.windows.taps import Window


def describe(sliding: Sliding) -> Rewrite:
    windows = (f"{_size(each)} on '{each.first.memory.name}'" for each in sliding.windows)
    summary = f"a sliding window of {', and of '.join(windows)}"
    summary += f", with {sliding.lanes} lanes" * (sliding.lanes > 1)
    kept = []
    for window in sliding.windows:
        if size_bytes := sum(shape.size_bytes for shape in sliding.shapes(window).values()):
            reason = f"line buffers let {len(window.shifts)} reads share one load"
            kept.append(Kept(window.first.memory.name, size_bytes, reason))
    return Rewrite(sliding.band.loops[0].span, summary, sliding.lanes, tuple(kept), _code(sliding))


def _size(window: Window) -> str:
    return BY.join(str(span + 1) for span in window.span)


def _code(sliding: Sliding) -> tuple[str, ...]:
    band, sketch = sliding.band, Sketch()
    is_split = [
        x < band.nest.most_trips(y) for x, y in zip(sliding.extents, band.loops, strict=True)
    ]
    with ExitStack() as opened:
        for k, loop in enumerate(band.loops):
            if is_split[k]:
                name = f"{counter_name(loop)}0"
                opened.enter_context(sketch.loop(name, trips_name(loop), sliding.extents[k]))
        for k, loop in enumerate(band.loops):
            end = sliding.extents[k] if is_split[k] else trips_name(loop)
            name, stride = counter_name(loop) + "1" * is_split[k], sliding.strides[k]
            opened.enter_context(sketch.loop(name, end, stride, start=-sliding.halo[k] * stride))
        for window in sliding.windows:
            name = window.first.memory.name
            shape = "".join(f"[{span + 1}]" for span in window.span)
            sketch.line(f"slide({name}_window{shape}, {name});", "one load for each lane")
        if sliding.lanes > 1:
            opened.enter_context(sketch.lanes("lane", sliding.lanes))
        sketch.statements(band.nodes, band.loops)
    return sketch.lines
