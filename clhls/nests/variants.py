"""The forms of a kernel whose loops are then rewritten one by one, and how a design is built."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from math import inf, prod

from clhls.analysis.affine import Affine
from clhls.analysis.overlap import may_overlap
from clhls.cost.memory import Transfer
from clhls.cost.trips import Trips, assumed_sizes, typical_size
from clhls.ir.kernel import Kernel, Rewrite
from clhls.ir.nodes import Access, Load, Loop, Node
from clhls.ir.objects import Memory
from clhls.ir.rewriter import Rewriter
from clhls.nests import residency
from clhls.nests.buffers import BufferShape
from clhls.nests.choices import Choices, Known
from clhls.nests.distribution import distributed
from clhls.nests.fusion import fused
from clhls.nests.local_tallies import with_local_tallies
from clhls.nests.outline import Outline, inline
from clhls.nests.prices import Prices
from clhls.nests.registers import in_registers
from clhls.nests.reshaping import reshaped
from clhls.nests.residency import Resident
from clhls.nests.restrictions import is_tuned
from clhls.nests.search import Design
from clhls.target import Resources

_LEAST_REUSE = 1
"""A buffer is worth copying only if that takes less time than its uses would."""
_RAM_SHARE = 0.8
"""Of the budget. The rest is for queues and for the rewrites of loops."""

Variants = dict[Choices, list[Resident]]
"""Each with the buffers that it keeps on chip. The first is the kernel as it is."""


def variants(kernel: Kernel, prices: Prices, *, widely: bool) -> Variants:
    """The kernel as it is, reshaped, with some buffers on chip, with loops fused or split, and with
    small arrays in registers."""
    found = [(kernel, list[Resident]())]
    if not (is_tuned(kernel) or may_overlap(kernel)):
        found = latest = _with_residents(kernel, prices, widely=widely)
        if widely and (shape := reshaped(kernel)):
            found = found + (latest := _with_residents(shape, prices, widely=widely))
        # Of the sets between none and all, what these would gain is too little to search for.
        changes = product([latest[0], *latest[1:][-1:]], (fused, distributed) if widely else ())
        found = found + [(new, each) for (old, each), change in changes if (new := change(old))]
        if widely and (local := with_local_tallies(kernel, prices.ram_bytes(prices.budget))):
            found.append((local, []))
    for flat in () if is_tuned(kernel) else in_registers(kernel):
        found += [(flat, [])] if may_overlap(flat) else _with_residents(flat, prices, widely=widely)
    sizes, widely = assumed_sizes(kernel.body), widely and not is_tuned(kernel)
    known: Known = {}
    return {Choices(variant, prices, sizes, known, widely=widely): each for variant, each in found}


def _with_residents(
    kernel: Kernel, prices: Prices, *, widely: bool
) -> list[tuple[Kernel, list[Resident]]]:
    residents = _worth_keeping(kernel, prices)
    tables = [each for each in residents if not each.is_written]
    sets = [[], *[tables] * bool(tables), *[residents] * (widely and residents != tables)]
    area = sum(map(partial(_replicated, prices), residents), Resources())
    if widely and not area.fits(prices.budget.scaled(_RAM_SHARE)):
        sets.append([replace(each, is_lean=True) for each in residents])
    return [(residency.keep_on_chip(kernel, each) if each else kernel, each) for each in sets]


def _replicated(prices: Prices, resident: Resident) -> Resources:
    loads = sum(isinstance(each, Load) for each in resident.sites)
    return prices.buffer(BufferShape(8 * resident.word_bytes, resident.words, readers=loads))


def reuses(
    kernel: Kernel, residents: Iterable[Resident], prices: Prices, size: float
) -> dict[Memory, float]:
    """The time that each one's accesses take at that size, over the time to copy it."""
    affine, trips = Affine(kernel.body), Trips(kernel.body, size)

    def uses(site: Access) -> float:
        """In the words that could be copied in the same time."""
        offset = affine[site.offset]
        is_affine = all(isinstance(x, Loop) or not affine.depth(x) for x in offset.symbols)
        steps = (offset.stride(loop).constant for loop in affine.nest(site)[-1:])
        is_regular = is_affine and None not in steps
        width = site.size_bytes
        alone, streamed = (
            prices.memory.cycles([Transfer(width, run_bytes=x)]) for x in (width, inf)
        )
        return prod(trips[loop] for loop in affine.nest(site)) * (is_regular or alone / streamed)

    return {x.memory: sum(map(uses, x.sites)) / (x.words * (1 + x.is_written)) for x in residents}


def _worth_keeping(kernel: Kernel, prices: Prices) -> list[Resident]:
    """Those that are used more often than they have words, the busiest first, while they fit."""
    bounded = residency.bounded_buffers(kernel, prices.ram_bytes(prices.budget))
    if not bounded:
        return []
    reuse = reuses(kernel, bounded, prices, typical_size(kernel.body))
    worthy = (each for each in bounded if reuse[each.memory] > _LEAST_REUSE)
    kept, area = [], Resources()
    for each in sorted(worthy, key=lambda each: -reuse[each.memory]):
        bits = 8 * (each.word_bytes + each.is_written)
        more = area + prices.buffer(BufferShape(8, each.words * bits // 8))
        if more.fits(prices.budget.scaled(_RAM_SHARE)):
            kept.append(each)
            area = more
    return kept


def built(design: Design, residents: Sequence[Resident] = ()) -> Kernel:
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
        inline(self, loop, Outline(built, self._design.choices.sites[loop].parameters))
        self.assumptions += built.assumptions
        if not loop.hints.task:
            self.rewrites.append(option.describe())
