"""Every way that the optimiser has of rewriting one loop."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from clhls.cost.budget import shares
from clhls.ir.kernel import Kernel, Rewrite
from clhls.ir.nodes import Load, Loop, Store, walk
from clhls.nests import read_ahead, streams
from clhls.nests.band import Band, find_band
from clhls.nests.estimate import Estimate, typical
from clhls.nests.gathers import Gathers, find_gathers
from clhls.nests.interchange import interchanged
from clhls.nests.lanes import runs_unevenly, widened, widest
from clhls.nests.model import Given, Model
from clhls.nests.nest import Nest
from clhls.nests.option import Option, frontier
from clhls.nests.outline import loops_in, root_of, tidied
from clhls.nests.prices import Prices
from clhls.nests.sinking import sunk
from clhls.nests.sketch import Sketch, counter_name, trips_name
from clhls.nests.tallies import Tallies, find_tallies
from clhls.nests.thrift import with_fewer_dsps
from clhls.nests.tiles.search import tilings
from clhls.nests.triangles import squared
from clhls.nests.unrolling import unrolled_inside
from clhls.nests.windows.borders import unbent
from clhls.nests.windows.build import Sliding, build_windows
from clhls.nests.windows.chain import Chain, build_chain
from clhls.nests.windows.describe import describe
from clhls.nests.windows.taps import MOST_DIMENSIONS, find_windows, loads_left
from clhls.nests.windows.time_loops import find_time_loop

_LANES = (2, 4, 8, 16, 32, 64)
_MOST_UNITS = 16
"""Each has loops of its own, which take time to plan."""
_MOST_STAGES = 16
"""Each makes a pass longer by its halo, however few time steps the launch has."""
_GAIN = 1.05
"""Lanes are doubled for as long as that gains this much."""


@dataclass(frozen=True)
class Findings:
    cheap: list[Option]
    """These keep the order of the iterations, and make one at a time."""
    options: list[Option]
    tiled_levels: int
    """How many loops, from this one inwards, are in a band that is tiled."""


@dataclass(frozen=True)
class Survey:
    """With `widely`, loops may also be reordered, tiled and given lanes."""

    prices: Prices
    widely: bool
    may_assume: bool
    is_aliased: bool
    is_overlapped: bool = False
    """Whether the loop round the surveyed one lets its invocations interleave."""

    def of(self, kernel: Kernel, given: Given, tiled_levels: int) -> Findings:
        """Takes an outlined loop, and the levels of it that are in a band round it."""
        options = list(self._unrollings(kernel, given))
        square = (
            squared(kernel, may_assume=self.may_assume)
            if self.widely and not self.is_aliased
            else None
        )
        if not self.is_aliased:
            options += self._windows(kernel, given)
            options += self._windows(square, given) if square else ()
            options += read_ahead.options(kernel, self.prices, given)
            options += self._sharing_units(kernel, given)
            options += self._replications(kernel, given) if self.widely else ()
        cheap = [each for each in options if each.lanes == 1]
        if self.widely and not self.is_aliased:
            options += self._scattered(kernel, given)
            options += self._chains(kernel, given)
        may_tile = self.widely and not (self.is_aliased or tiled_levels)
        for band in self._bands(kernel, square) if may_tile else ():
            options += self._tilings(kernel, band, given)
            tiled_levels = max(tiled_levels, len(band.loops))
        return Findings(frontier(cheap, self.prices), frontier(options, self.prices), tiled_levels)

    def _tilings(self, kernel: Kernel, band: Band, given: Given) -> list[Option]:
        """If the fastest runs out of DSPs, also those that outdo it with thriftier multipliers."""
        prices = self.prices
        model = Model(band.nest.kernel, prices, given)
        written = model if band.nest.kernel is kernel else Model(kernel, prices, given)
        found = tilings(band, model, written.operations())
        if found and self._lacks_dsps(found[-1].estimate):
            thrifty = with_fewer_dsps(band.nest.kernel, prices)
            if other := thrifty and find_band(thrifty, may_assume=self.may_assume):
                more = tilings(other, Model(other.nest.kernel, prices, given), written.operations())
                found += [each for each in more if each.cycles * _GAIN < found[-1].cycles]
        return found

    def _lacks_dsps(self, estimate: Estimate) -> bool:
        """Whether the bus has time to spare, and more lanes would run out of DSPs before LUTs."""
        used, time = shares(self.prices.area(estimate.size), self.prices.budget), estimate.time
        has_time = typical(time.bus_cycles) * _GAIN < typical(time.duration_cycles)
        return has_time and used["dsps"] > used["luts"] * _GAIN

    def _bands(self, kernel: Kernel, square: Kernel | None) -> Iterator[Band]:
        """Of the nest as it is, made rectangular, made perfect, and in another order."""
        shapes = [(each, 1) for each in (kernel, square, sunk(square or kernel))]
        for shape, least in *shapes, interchanged(kernel) or (None, 0):
            band = shape and find_band(shape, may_assume=self.may_assume)
            if band and len(band.loops) >= least:
                yield band

    def _estimate(self, kernel: Kernel, given: Given) -> Estimate:
        model = Model(kernel, self.prices, given, is_overlapped=self.is_overlapped)
        root = root_of(kernel)
        return model.as_written(root) if root else model.whole({})

    def _unrollings(self, kernel: Kernel, given: Given) -> Iterator[Option]:
        root, flat = root_of(kernel), unrolled_inside(kernel)
        if root is None or flat is None:
            return

        def option(lanes: int) -> Option:
            built = widened(flat, lanes) if lanes > 1 else flat
            words = partial(_describe_unrolling, root, lanes)
            return Option(self._estimate(built, given), lambda: built, words, lanes)

        if flat is not kernel:
            yield option(1)
        if self.widely and not self.is_aliased:
            most = widest(flat)
            yield from self._while_gaining(option(each) for each in _LANES if each <= most)

    def _scattered(self, kernel: Kernel, given: Given) -> Iterator[Option]:
        """Lanes for updates and gathers at addresses that the data choose."""
        if (root := root_of(kernel)) is None:
            return

        def option(found: Tallies | Gathers, lanes: int) -> Option:
            built, words = found.build(lanes), partial(found.describe, lanes)
            return Option(self._estimate(built, given), lambda: built, words, lanes)

        nest = Nest(kernel, root)
        kinds: list[Tallies | Gathers | None]
        kinds = [find_tallies(nest, self.prices), find_gathers(nest, self.prices)]
        for found in filter(None, kinds):
            counts = [each for each in (1, *_LANES) if each <= found.most_lanes]
            yield from self._while_gaining(map(partial(option, found), counts))

    def _replications(self, kernel: Kernel, given: Given) -> Iterator[Option]:
        """Copies of inner loops that no sweep can hold, since the data decide how long they run."""
        root = root_of(kernel)
        if root is None or not runs_unevenly(root):
            return
        time, most = self._estimate(kernel, given).time, min(widest(kernel), _MOST_UNITS)
        if typical(time.bus_cycles) * _GAIN > typical(time.duration_cycles):
            return

        def option(units: int) -> Option:
            built = widened(kernel, units)
            words = partial(_describe_replication, root, units)
            return Option(self._estimate(built, given), lambda: built, words, units)

        found = list(self._while_gaining(option(each) for each in _LANES if each <= most))
        between = (each.lanes * 3 // 2 for each in found[-1:])
        yield from (*found, *(option(each) for each in between if each <= most))

    def _windows(self, kernel: Kernel, given: Given) -> Iterator[Option]:
        inner = loops_in(kernel.body)
        for depth in range(1, MOST_DIMENSIONS + 1):
            if len(inner) != 1:
                return
            inner = loops_in(inner[0].body)
            flat = unrolled_inside(kernel, depth) if _may_have_taps(kernel, inner) else None
            band = flat and find_band(flat, may_assume=self.may_assume)
            if band and len(band.loops) == depth:
                yield from self._slidings(band, given)

    def _slidings(self, band: Band, given: Given) -> Iterator[Option]:
        """Also with its borders as choices among taps, if that leaves fewer loads."""
        found = [(band, find_windows(band))]
        read = {each.memory for each in band.accesses if isinstance(each, Load)}
        if loads_left(*found[0]) > len(read) and (plain := unbent(band)):
            other = find_band(plain, may_assume=self.may_assume)
            if other and len(other.loops) == len(band.loops):
                found.append((other, find_windows(other)))
        band, windows = min(found, key=lambda pair: loads_left(*pair))
        most = band.nest.most_trips(band.loops[-1]) if self.widely else 1
        slidings = (Sliding(band, windows, x) for x in (1, *_LANES) if windows and x <= most)
        yield from self._while_gaining(self._window(each, given) for each in slidings)

    def _chains(self, kernel: Kernel, given: Given) -> Iterator[Option]:
        def option(chain: Chain) -> Option:
            built, rewrite = build_chain(chain, self.prices)
            built = tidied(built)
            return Option(
                self._estimate(built, given), lambda: built, lambda: rewrite, chain.stages
            )

        if found := find_time_loop(kernel, may_assume=self.may_assume):
            chains = (Chain(found, steps) for steps in _LANES)
            sensible = (x for x in chains if x.stages <= _MOST_STAGES and x.is_sensible)
            yield from self._while_gaining(map(option, sensible))

    def _sharing_units(self, kernel: Kernel, given: Given) -> Iterator[Option]:
        root = root_of(kernel)
        if root and (found := streams.find_streams(nest := Nest(kernel, root))):
            yield Option(
                streams.estimate(Model(kernel, self.prices, given), root, found),
                lambda: tidied(streams.share_units(nest, found)),
                partial(streams.describe, nest, found),
                lanes=1,
            )

    def _window(self, sliding: Sliding, given: Given) -> Option:
        built = tidied(build_windows(sliding, self.prices.hints))
        estimate = self._estimate(built, given)
        return Option(estimate, lambda: built, partial(describe, sliding), sliding.lanes)

    def _while_gaining(self, options: Iterator[Option]) -> Iterator[Option]:
        """Each has twice the lanes of the last. Two of them show if the next is worth building."""
        prices, last = self.prices, None
        for option in options:
            area = prices.area(option.estimate.size)
            if (last and option.cycles * _GAIN > last.cycles) or not area.fits(prices.budget):
                return
            yield option
            if last:
                before, bus = (typical(each.estimate.time.bus_cycles) for each in (last, option))
                next_bus = bus * bus / before
                next_area = area + (area - prices.area(last.estimate.size)) * 2
                if next_bus * _GAIN > option.cycles or not next_area.fits(prices.budget):
                    return
            last = option


def _may_have_taps(kernel: Kernel, unrolled: list[Loop]) -> bool:
    """Whether something that is only read would be read in several places."""
    nodes = list(walk(kernel.body))
    written = {node.memory for node in nodes if isinstance(node, Store)}
    loads = (node for node in (*nodes, *walk(unrolled)) if isinstance(node, Load))
    read = [load.memory for load in loads if load.memory not in written]
    return len(set(read)) < len(read)


def _describe_unrolling(root: Loop, lanes: int) -> Rewrite:
    inner = loops_in(walk(root.body))
    done = ["unrolls its inner loops"] * bool(inner) + [f"{lanes} lanes"] * (lanes > 1)
    sketch = Sketch()
    with sketch.loop(counter_name(root), trips_name(root), lanes):
        if lanes > 1:
            with sketch.lanes("lane", lanes):
                sketch.unrolled(root)
        else:
            sketch.unrolled(root)
    return Rewrite(root.span, ", with ".join(done), lanes, code=sketch.lines)


def _describe_replication(root: Loop, units: int) -> Rewrite:
    sketch = Sketch()
    with sketch.loop(counter_name(root), trips_name(root), units), sketch.lanes("unit", units):
        sketch.statements(root.body, [root])
    return Rewrite(
        root.span, f"{units} compute units, each with its inner loops", units, code=sketch.lines
    )
