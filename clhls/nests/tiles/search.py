"""Looks for good tilings of a band, by descent from a small one at several prices for area."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterator
from functools import partial
from itertools import permutations
from math import ceil, inf, log, prod

import numpy as np

from clhls.cost.budget import largest_share
from clhls.cost.trips import TYPICAL
from clhls.ir.nodes import Const, Loop
from clhls.ir.objects import Space
from clhls.nests.band import Band
from clhls.nests.estimate import Amount, Estimate, typical
from clhls.nests.model import Model
from clhls.nests.option import Option, frontier
from clhls.nests.outline import loops_in
from clhls.nests.tiles.build import build_tiles
from clhls.nests.tiles.describe import describe
from clhls.nests.tiles.model import TileModel, accumulator_cycles
from clhls.nests.tiles.stages import Stages
from clhls.nests.tiles.tiling import Layout, Tileable, Tiling
from clhls.oplib.lsu.traffic import power_of_two
from clhls.target import OnChipMemory

_LANES = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 52, 64)
_EXTENTS = (1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 192, 256, 512, 1024, 2048)
_COPY_BYTES = (2, 4, 8, 16, 32)
_AREA_PRICES = (30.0, 10.0, 3.0, 1.0, 0.3, 0.05)
"""What the whole of one resource's budget is worth, in powers of e of the time."""
_OVERDRAFT_PRICE = 20.0

_Point = tuple[int, ...]
"""A place on each of the search's scales."""


def tilings(band: Band, model: Model, operations: Amount) -> list[Option]:
    """Empty if tiles would neither stage anything nor have lanes. `operations` are the source's."""
    prices = model.prices
    bus_bytes = power_of_two(ceil(prices.memory.peak_bytes_per_cycle))
    tileable = Tileable(Stages(band), partial(accumulator_cycles, prices=prices), bus_bytes)
    if not (tileable.stages.sweeps or any(tileable.footprints.values())):
        return []
    search = _Search(tileable, model, np.minimum(operations / model.operations(), 1))
    search.run()

    def option(layout: Layout, estimate: Estimate) -> Option:
        build = partial(build_tiles, layout, prices, model.values[TYPICAL])
        return Option(estimate, build, partial(describe, layout), prod(layout.tiling.lanes))

    return frontier((option(*pair) for pair in search.tried.values()), prices)


class _Search:
    def __init__(self, tileable: Tileable, model: Model, fullness: Amount) -> None:
        self._tileable, self._prices = tileable, model.prices
        self._model = TileModel(tileable, model, fullness)
        self.tried: dict[Tiling, tuple[Layout, Estimate]] = {}
        self._scores: dict[_Point, tuple[float, float, float]] = {}
        loops, sweeps, most = tileable.band.loops, tileable.stages.sweeps, tileable.most_trips
        self._scales = [
            *([x for x in _LANES if x <= most[loop]] if sweeps else [1] for loop in loops),
            *map(self._extents, loops),
            *(self._chunks(each) for each in tileable.chunked),
            self._copy_widths(),
            [0, 1] if isinstance(self._prices.target.memory, OnChipMemory) else [0],
            [0, 1] if sweeps else [0],
        ]

    def _extents(self, loop: Loop) -> list[int]:
        """A constant count is best cut into equal parts."""
        most = self._tileable.most_trips[loop]
        extents = {min(each, most) for each in _EXTENTS}
        if isinstance(loop.repeats, Const):
            extents = {-(-most // -(-most // each)) for each in extents} | {
                most // parts for parts in (2, 3, 4, 6) if most % parts == 0
            }
        return sorted(extents)

    def _chunks(self, loops: list[Loop]) -> list[int]:
        is_innermost = not loops_in(loops[-1].body)
        return [*_EXTENTS[2 * is_innermost :]]

    def _copy_widths(self) -> list[int]:
        found = [each for stage in self._tileable.footprints.values() for each in stage]
        least = min((each.record_bytes for each in found), default=inf)
        is_on_chip = any(each.memory.space is not Space.GLOBAL for each in found)
        most = inf if is_on_chip else self._tileable.bus_bytes
        return [1, *(each for each in _COPY_BYTES if least < each <= most)]

    def run(self) -> None:
        count = len(self._tileable.band.loops)
        sizes = (min(4, len(scale) - 1) for scale in self._scales[count:-3])
        point = (*[0] * count, *sizes, 0, 0, len(self._scales[-1]) - 1)
        for price in _AREA_PRICES:
            cost = partial(self._cost, price=price)
            while True:
                better = min(self._near(point), key=cost)
                better = better if better != point else min(self._across(point), key=cost)
                if better == point:
                    break
                point = better

    def _near(self, point: _Point) -> Iterator[_Point]:
        yield point
        for k, scale in enumerate(self._scales):
            for place in range(max(point[k] - 4, 0), min(point[k] + 5, len(scale))):
                yield *point[:k], place, *point[k + 1 :]

    def _across(self, point: _Point) -> Iterator[_Point]:
        """Two changes at once, for where one must make room for the other or feed it."""
        yield point
        for up, other in permutations(range(len(point)), 2):
            for rise, move in (1, -1), (2, -2), (2, -1), (1, 1):
                moved = list(point)
                moved[up] += rise
                moved[other] += move
                if all(0 <= x < len(scale) for x, scale in zip(moved, self._scales, strict=True)):
                    yield tuple(moved)
        for up, down in permutations(range(len(self._tileable.band.loops)), 2):
            for factor in 2, 3, 4, 5:
                moved, more, fewer = list(point), self._scales[up], self._scales[down]
                moved[up] = bisect(more, more[point[up]] * factor) - 1
                moved[down] = max(bisect(fewer, fewer[point[down]] / factor) - 1, 0)
                yield tuple(moved)

    def _cost(self, point: _Point, price: float) -> float:
        if point not in self._scores:
            estimate = self._estimate(self._tiling(point))
            area = self._prices.area(estimate.size)
            overdraft = max(largest_share(area, self._prices.budget) - 1, 0)
            cycles = typical(estimate.time.duration_cycles)
            self._scores[point] = log(cycles), self._prices.weight(area), overdraft
        time, weight, overdraft = self._scores[point]
        return time + price * weight + _OVERDRAFT_PRICE * overdraft + (overdraft > 0)

    def _tiling(self, point: _Point) -> Tiling:
        values = [scale[place] for scale, place in zip(self._scales, point, strict=True)]
        count = len(self._tileable.band.loops)
        lanes, extents, chunks = values[:count], values[count : 2 * count], values[2 * count : -3]
        groups = (-(-extent // each) for each, extent in zip(lanes, extents, strict=True))
        copy_bytes, is_lean, overlaps = values[-3:]
        sizes = tuple(lanes), tuple(groups), tuple(chunks)
        return Tiling(*sizes, copy_bytes, bool(overlaps), bool(is_lean))

    def _estimate(self, tiling: Tiling) -> Estimate:
        if tiling not in self.tried:
            layout = Layout(self._tileable, tiling)
            self.tried[tiling] = layout, self._model.estimate(layout)
        return self.tried[tiling][1]
