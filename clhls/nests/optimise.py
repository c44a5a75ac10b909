"""The pass: chooses a design for each kernel within one budget, and builds it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import product
from math import inf, prod

from clhls.analysis.affine import Affine
from clhls.analysis.overlap import may_overlap
from clhls.cost.budget import shares
from clhls.cost.memory import Transfer
from clhls.cost.trips import TYPICAL, Trips, typical_size
from clhls.ir.kernel import Forecast, Kernel, Limit, Module, Rewrite
from clhls.ir.nodes import FALSE, Access, Load, Loop, Node
from clhls.ir.rewriter import Rewriter
from clhls.nests import residency, speculation
from clhls.nests.buffers import BufferShape
from clhls.nests.choices import Choices
from clhls.nests.distribution import distributed
from clhls.nests.fusion import fused
from clhls.nests.outline import inline
from clhls.nests.prices import Prices
from clhls.nests.residency import Resident
from clhls.nests.restrictions import is_tuned
from clhls.nests.search import Design, Search
from clhls.oplib.lsu.traffic import power_of_two
from clhls.passes.manager import Context
from clhls.target import Resources

_LEAST_REUSE = 1
"""A buffer is worth copying only if that takes less time than its uses would."""
_FEWEST_TRIED_WORDS, _MOST_TRIED_WORDS = 256, 1 << 15
_SPECULATION_GAIN = 3
"""An attempt that is given up is time lost, so one that ends must be this much faster."""
_BUSY = 0.8
"""A memory or a resource that is used to this share is what limits a design."""


def optimise_nests(module: Module, context: Context) -> Module:
    widely = context.options.level == "3"
    prices = Prices(context.target, context.budget)
    search = Search(prices)
    variants = [_variants(each, prices, widely=widely) for each in module.kernels]
    if not (widely or any(len(each) > 1 or next(iter(each)).sites for each in variants)):
        return module
    designs = [search.design(next(iter(each)), {}) for each in variants]
    plain = list(designs)
    for k, each in enumerate(variants):
        cheap = [choices for choices, kept in each.items() if not any(x.is_written for x in kept)]
        designs[k] = search.cheapest(cheap, _room(designs, k, context.budget))
    if widely:
        rooms = [_room(designs, k, context.budget) for k in range(len(designs))]
        ladders = list(map(search.ladder, variants, designs, rooms))
        designs = search.divide(ladders, context.budget)
    area = sum((each.area for each in designs), Resources())
    kernels = []
    for design, before, each in zip(designs, plain, variants, strict=True):
        kernel = _built(design, each[design.choices])
        if widely and (tried := _speculated(before, design, kernel, context.budget - area, search)):
            kernel, area = tried[0], area + tried[1]
        if kernel.notes.rewrites or widely:
            forecast = _forecast(design, before, area, context)
            kernel = replace(kernel, notes=replace(kernel.notes, forecast=forecast))
        kernels.append(kernel)
    return replace(module, kernels=tuple(kernels))


def _room(designs: list[Design], k: int, budget: Resources) -> Resources:
    return budget - sum((each.area for each in designs), Resources()) + designs[k].area


def _variants(kernel: Kernel, prices: Prices, *, widely: bool) -> dict[Choices, list[Resident]]:
    """The kernel as it is, with some buffers kept on chip, and with loops fused or split."""
    is_free = not is_tuned(kernel)
    residents = _worth_keeping(kernel, prices) if is_free and not may_overlap(kernel) else []
    tables = [each for each in residents if not each.is_written]
    sets = [[], *[tables] * bool(tables), *[residents] * (widely and residents != tables)]
    if widely and not sum(map(partial(_replicated, prices), residents), Resources()).fits(
        prices.budget.scaled(_BUSY)
    ):
        sets.append([replace(each, is_lean=True) for each in residents])
    found = [(residency.keep_on_chip(kernel, each) if each else kernel, each) for each in sets]
    if widely and is_free and not may_overlap(kernel):
        changes = product(found, (fused, distributed))
        found += [(new, each) for (old, each), change in changes if (new := change(old))]
    may_assume = kernel.kind != "autorun"
    return {
        Choices(variant, prices, widely=widely and is_free, may_assume=may_assume): each
        for variant, each in found
    }


def _replicated(prices: Prices, resident: Resident) -> Resources:
    loads = sum(isinstance(each, Load) for each in resident.sites)
    return prices.buffer(BufferShape(8 * resident.word_bytes, resident.words, readers=loads))


def _worth_keeping(kernel: Kernel, prices: Prices) -> list[Resident]:
    """Those that are used more often than they have words, the busiest first, while they fit."""
    bounded = residency.bounded_buffers(kernel, prices.ram_bytes(prices.budget))
    if not bounded:
        return []
    affine, trips = Affine(kernel.body), Trips(kernel.body, typical_size(kernel.body))

    def uses(site: Access) -> float:
        """In the words that could be copied in the same time."""
        is_regular = all(isinstance(each, Loop) for each in affine[site.offset].symbols)
        size = site.size_bytes
        alone, streamed = (prices.memory.cycles([Transfer(size, run_bytes=x)]) for x in (size, inf))
        return prod(trips[loop] for loop in affine.nest(site)) * (is_regular or alone / streamed)

    def reuse(resident: Resident) -> float:
        return sum(map(uses, resident.sites)) / (resident.words * (1 + resident.is_written))

    kept, area = [], Resources()
    for each in sorted((x for x in bounded if reuse(x) > _LEAST_REUSE), key=reuse, reverse=True):
        bits = 8 * (each.word_bytes + each.is_written)
        more = area + prices.buffer(BufferShape(8, each.words * bits // 8))
        if more.fits(prices.budget.scaled(_BUSY)):
            kept.append(each)
            area = more
    return kept


def _speculated(
    plain: Design, chosen: Design, built: Kernel, room: Resources, search: Search
) -> tuple[Kernel, Resources] | None:
    """`built` after an attempt on chip, and the attempt's area, if that is much faster."""
    kernel, prices = plain.choices.kernel, plain.choices.model.prices
    buffers = [] if may_overlap(kernel) else speculation.updated_buffers(kernel)
    bounded = {each.memory for each in residency.bounded_buffers(kernel, prices.ram_bytes(room))}
    if bounded.issuperset(each.memory for each in buffers):
        return None
    # Each place that loads may need a replica, and the RAM is not to be used up.
    word_bytes = sum(x.word_bytes * sum(isinstance(y, Load) for y in x.sites) + 1 for x in buffers)
    words = power_of_two(min(prices.ram_bytes(room) // word_bytes, _MOST_TRIED_WORDS) + 1) // 2
    if words < _FEWEST_TRIED_WORDS:
        return None
    residents = [replace(each, words=words) for each in buffers]
    attempted, fits = speculation.attempts(kernel, residents, prices.memory.beat_bytes)
    if fits is FALSE:
        return None
    design = search.design(Choices(attempted, prices, widely=False, may_assume=False), {})
    if design.cycles * _SPECULATION_GAIN > chosen.cycles or not design.area.fits(room):
        return None
    rewrites = speculation.describe(kernel, residents), *built.notes.rewrites
    joined = speculation.or_else(attempted, fits, built)
    return replace(joined, notes=replace(joined.notes, rewrites=rewrites)), design.area


def _built(design: Design, residents: list[Resident]) -> Kernel:
    kernel = design.choices.kernel
    rewrites: list[Rewrite] = [residency.describe(kernel, residents)] if residents else []
    rewrites += kernel.notes.rewrites
    if design.chosen:
        inliner = _Inliner(design)
        kernel = inliner.run(kernel)
        kernel = replace(kernel, assumptions=(*kernel.assumptions, *inliner.assumptions))
        rewrites += inliner.rewrites
    if not rewrites:
        return kernel
    return replace(kernel, notes=replace(kernel.notes, rewrites=tuple(rewrites)))


class _Inliner(Rewriter):
    def __init__(self, design: Design) -> None:
        super().__init__()
        self._design = design
        self.assumptions: list[Node] = []
        self.rewrites: list[Rewrite] = []

    def loop(self, loop: Loop) -> None:
        if (option := self._design.chosen.get(loop)) is None:
            super().loop(loop)
            return
        built = option.build()
        inline(self, loop, replace(self._design.choices.sites[loop].outline, kernel=built))
        self.assumptions += built.assumptions
        if not loop.hints.task:
            self.rewrites.append(option.describe())


def _forecast(design: Design, plain: Design, area: Resources, context: Context) -> Forecast:
    time = design.estimate.time
    cycles, bus_cycles = time.duration_cycles[TYPICAL], time.bus_cycles[TYPICAL]
    used = shares(area, context.budget)
    scarcest = max(used, key=used.__getitem__)
    limit: Limit = "order"
    if bus_cycles >= _BUSY * cycles:
        limit = "memory"
    elif context.options.level != "3":
        limit = "level"
    elif used[scarcest] >= _BUSY**2:
        limit = "budget"
    return Forecast(
        size=int(plain.choices.model.values[TYPICAL].size),
        cycles=float(cycles),
        cycles_as_written=float(plain.estimate.time.duration_cycles[TYPICAL]),
        bus_cycles=float(bus_cycles),
        moved_bytes=float(design.estimate.moved_bytes[TYPICAL]),
        moved_bytes_as_written=float(plain.estimate.moved_bytes[TYPICAL]),
        operations=float(plain.choices.model.operations()[TYPICAL]),
        limit=limit,
        scarcest=scarcest,
        area=area,
    )
