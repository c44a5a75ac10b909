"""Every way that the optimiser has of rewriting each loop of a kernel."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from clhls.analysis.overlap import may_overlap
from clhls.ir.kernel import Kernel, Rewrite
from clhls.ir.nodes import Load, Loop, Node, Store, walk
from clhls.nests import read_ahead, streams
from clhls.nests.band import Band, find_band
from clhls.nests.estimate import Estimate, Size
from clhls.nests.interchange import interchanged
from clhls.nests.model import Given, Model
from clhls.nests.nest import Nest
from clhls.nests.option import Option, frontier
from clhls.nests.outline import Outline, loops_in, outline, root_of, tidied
from clhls.nests.prices import Prices
from clhls.nests.restrictions import left_alone
from clhls.nests.sketch import Sketch, counter_name, trips_name
from clhls.nests.tiles.search import tilings
from clhls.nests.triangles import squared
from clhls.nests.unrolling import copies, unrolled_inside, widened, widest
from clhls.nests.windows.build import Sliding, build_windows
from clhls.nests.windows.describe import describe
from clhls.nests.windows.taps import MOST_DIMENSIONS, find_windows

_LANES = (2, 4, 8, 16, 32, 64)
_GAIN = 1.05
"""Lanes are doubled for as long as that gains this much."""


@dataclass(frozen=True)
class Site:
    """A loop that can be rewritten as a whole."""

    outline: Outline
    cheap: list[Option]
    """These keep the order of the iterations, and make one at a time."""
    options: list[Option]


class Choices:
    """With `widely`, loops may also be reordered, tiled and given lanes."""

    def __init__(self, kernel: Kernel, prices: Prices, *, widely: bool, may_assume: bool) -> None:
        self.kernel, self._prices = kernel, prices
        self._widely, self._may_assume = widely, may_assume
        self._is_aliased = may_overlap(kernel)
        self._left_alone = left_alone(kernel)
        self._order = {node: k for k, node in enumerate(walk(kernel.body))}
        self.sites: dict[Loop, Site] = {}
        self._visit(kernel.body, 0)

    @cached_property
    def model(self) -> Model:
        return Model(self.kernel, self._prices)

    def _visit(self, body: list[Node], tiled_levels: int) -> None:
        """`tiled_levels` of the loops from here inwards are in a band that is tiled already."""
        for loop in loops_in(body):
            levels = tiled_levels
            if (self._widely or _may_gain_cheaply(loop)) and loop not in self._left_alone:
                levels = self._survey(loop, tiled_levels)
            self._visit(loop.body, max(levels - 1, 0))

    def _survey(self, loop: Loop, tiled_levels: int) -> int:
        outlined = outline(self.kernel, loop, self._order)
        kernel = outlined.kernel
        given = [
            (each.size, {leaf: each.value(value) for leaf, value in outlined.parameters.items()})
            for each in self.model.values
        ]
        options = list(self._unrollings(kernel, given))
        if not self._is_aliased:
            options += self._windows(kernel, given)
            options += read_ahead.options(kernel, self._prices, given)
            options += self._sharing_units(kernel, given)
        cheap = [each for each in options if each.lanes == 1]
        may_tile = self._widely and not (self._is_aliased or tiled_levels)
        for band in self._bands(kernel) if may_tile else ():
            model = Model(band.nest.kernel, self._prices, given)
            written = model if band.nest.kernel is kernel else Model(kernel, self._prices, given)
            options += tilings(band, model, written.operations())
            tiled_levels = max(tiled_levels, len(band.loops))
        if options := frontier(options, self._prices):
            self.sites[loop] = Site(outlined, frontier(cheap, self._prices), options)
        return tiled_levels

    def _bands(self, kernel: Kernel) -> Iterator[Band]:
        """Of the nest as it is, made rectangular, and in another order."""
        square = squared(kernel, may_assume=self._may_assume)
        for shape, least in (kernel, 1), (square, 1), interchanged(kernel) or (None, 0):
            band = shape and find_band(shape, may_assume=self._may_assume)
            if band and len(band.loops) >= least:
                yield band

    def _estimate(self, kernel: Kernel, given: Given) -> Estimate:
        model = Model(kernel, self._prices, given)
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
        if self._widely and not self._is_aliased:
            most = widest(flat)
            yield from self._while_gaining(option(each) for each in _LANES if each <= most)

    def _windows(self, kernel: Kernel, given: Given) -> Iterator[Option]:
        inner = loops_in(kernel.body)
        for depth in range(1, MOST_DIMENSIONS + 1):
            if len(inner) != 1:
                return
            inner = loops_in(inner[0].body)
            flat = unrolled_inside(kernel, depth) if _may_have_taps(kernel, inner) else None
            band = flat and find_band(flat, may_assume=self._may_assume)
            if band and len(band.loops) == depth and (windows := find_windows(band)):
                most = band.nest.most_trips(band.loops[-1]) if self._widely else 1
                slidings = (Sliding(band, windows, x) for x in (1, *_LANES) if x <= most)
                yield from self._while_gaining(self._window(each, given) for each in slidings)

    def _sharing_units(self, kernel: Kernel, given: Given) -> Iterator[Option]:
        root = root_of(kernel)
        if root and (found := streams.find_streams(nest := Nest(kernel, root))):
            yield Option(
                streams.estimate(Model(kernel, self._prices, given), root, found),
                lambda: tidied(streams.share_units(nest, found)),
                partial(streams.describe, nest, found),
                lanes=1,
            )

    def _window(self, sliding: Sliding, given: Given) -> Option:
        built = tidied(build_windows(sliding, self._prices.hints))
        estimate = self._estimate(built, given)
        return Option(estimate, lambda: built, partial(describe, sliding), sliding.lanes)

    def _while_gaining(self, options: Iterator[Option]) -> Iterator[Option]:
        best = float("inf")
        for option in options:
            if option.cycles * _GAIN > best or not self._fits(option.estimate.size):
                return
            best = option.cycles
            yield option

    def _fits(self, size: Size) -> bool:
        return self._prices.area(size).fits(self._prices.budget)


def _may_have_taps(kernel: Kernel, unrolled: list[Loop]) -> bool:
    """Whether something that is only read would be read in several places."""
    nodes = list(walk(kernel.body))
    written = {node.memory for node in nodes if isinstance(node, Store)}
    loads = (node for node in (*nodes, *walk(unrolled)) if isinstance(node, Load))
    read = [load.memory for load in loads if load.memory not in written]
    return len(set(read)) < len(read)


def _may_gain_cheaply(loop: Loop) -> bool:
    """Whether it has only short loops in it, reads one array in several places, or has runs."""
    inner = loops_in(loop.body)
    if (inner and all(copies(each) for each in inner)) or read_ahead.may_gain(loop):
        return True
    if len(inner) == 1:
        return _may_gain_cheaply(inner[0])
    read = [node.memory for node in loop.body if isinstance(node, Load)]
    return not inner and len(set(read)) < len(read)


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
