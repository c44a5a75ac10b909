"""Puts a write-back cache before each buffer whose updates would otherwise wait for memory.

The kernel keeps its loops. Its accesses are scheduled as those of a RAM, and a miss stalls them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from clhls.analysis.affine import Affine
from clhls.analysis.counted import constant_step
from clhls.analysis.overlap import may_overlap
from clhls.cost.memory import Transfer
from clhls.cost.time import Time
from clhls.cost.traffic import miss_transfer
from clhls.cost.unit_areas import cache_area
from clhls.ir.kernel import Kept, Kernel, Rewrite
from clhls.ir.kinds import is_cached
from clhls.ir.nodes import Access, Carried, Load, Node, Store, cone, walk
from clhls.ir.objects import Memory, MemoryHints, Space
from clhls.ir.rewriter import Rewriter
from clhls.nests import residency
from clhls.nests.estimate import NOTHING, Amount, Estimate, Size, typical
from clhls.nests.extents import extent
from clhls.nests.model import Model
from clhls.nests.prices import Prices
from clhls.nests.restrictions import is_tuned, left_alone
from clhls.nests.selections import select_loaded
from clhls.oplib.lsu.caches import plan_cache
from clhls.plan.units import CachePlan
from clhls.target import Resources

_SIZES = tuple(1 << bits for bits in range(14, 7, -1))
"""The words that a cache may have, the most first."""
_MOST_READERS = 2
"""Each takes a replica, so a third would halve the cache more often than it would save a cycle."""
_GAIN = 2
"""How many times as fast the kernel must be while its data fits."""
_MISS_RATE = 1 / 2
"""Of an irregular access to data that does not fit."""
_LOSS = 1.25
"""How many times as slow the kernel may then be."""

Buffers = Mapping[Memory, Sequence[Access]]


def with_caches(
    kernel: Kernel, sizes: Sequence[int], room: Resources, prices: Prices
) -> tuple[Kernel, Resources, Estimate] | None:
    """The kernel with the largest caches that fit, the area that they add, and its estimate.

    None unless they pay.
    """
    affine = Affine(kernel.body)
    if is_tuned(kernel) or may_overlap(kernel) or not (buffers := _candidates(kernel, affine)):
        return None
    given = [(each, dict[Node, float]()) for each in sizes]
    before = Model(kernel, prices, given).whole({})
    trial = _through(kernel, buffers, _plans(buffers, _SIZES[-1], affine, prices), prices)
    model = Model(trial, prices, given)
    after = model.whole({})
    arrays = {x: ports for x, ports in after.size.arrays.items() if x.space is not Space.CACHED}
    logic = prices.area(Size(after.size.area, arrays)) - prices.area(before.size)
    for words in _SIZES:
        plans = _plans(buffers, words, affine, prices)
        area = sum((cache_area(each, prices.target) for each in plans.values()), logic)
        if area.fits(room):
            break
    else:
        return None
    hits, slow = after.time.duration_cycles, typical(before.time.duration_cycles)
    misses = _misses(model, plans)
    if _GAIN * typical(hits) > slow or typical(hits + misses[0]) > _LOSS * slow:
        return None
    cycles, bus_cycles, moved_bytes = _likely(model, plans, misses)
    time = after.time.then(Time(cycles, bus_cycles, NOTHING))
    estimate = Estimate(time, after.size, after.moved_bytes + moved_bytes)
    cached = _through(kernel, buffers, plans, prices)
    rewrites = (_describe(kernel, plans), *kernel.notes.rewrites)
    return replace(cached, notes=replace(kernel.notes, rewrites=rewrites)), area, estimate


def may_come_back(sites: Sequence[Access], affine: Affine) -> bool:
    """One pass whose addresses follow from its counter is taken to visit each word once."""
    return any(len(affine.nest(each)) > 1 for each in sites) or any(
        isinstance(x, Load) or (isinstance(x, Carried) and constant_step(x) is None)
        for x in cone(each.offset for each in sites)
    )


def _candidates(kernel: Kernel, affine: Affine) -> Buffers:
    """The buffers that the source's own loops update, if no pragma has tuned those."""
    settled = left_alone(kernel)

    def is_free(site: Access) -> bool:
        return not any(each.hints.task or each in settled for each in affine.nest(site))

    return {
        memory: sites
        for memory, sites in residency.own_buffers(kernel).items()
        if any(isinstance(each, Store) for each in sites)
        and all(map(is_free, sites))
        and may_come_back(sites, affine)
    }


def _plans(buffers: Buffers, words: int, affine: Affine, prices: Prices) -> dict[Memory, CachePlan]:
    plans = {}
    for memory, sites in buffers.items():
        size = residency.word_bytes(sites)
        loads = (each for each in sites if isinstance(each, Load))
        nests = [affine.nest(each) for each in loads for _ in range(each.size_bytes // size)]
        readers = min(max(map(nests.count, nests)), _MOST_READERS)
        size_bytes = min(words * size, 1 << prices.target.address_bits)
        plans[memory] = plan_cache(size, size_bytes, readers, len(nests), prices.target)
    return plans


def _misses(model: Model, plans: Mapping[Memory, CachePlan]) -> Amount:
    """If the data is much larger than the caches: the stall, the bus's cycles and the bytes moved.

    Neighbours in one loop miss together.
    """
    affine, costs = Affine(model.kernel.body), {}
    for plan, sites in _sites(model, plans):
        for site in sites:
            nest, offset = affine.nest(site), affine[site.offset]
            moving = (x for x in offset.symbols if x not in nest and affine.nest(x) == nest)
            stride = offset.stride(nest[-1]).constant if nest and not any(moving) else None
            count = prod((model.trips[loop] for loop in nest), start=NOTHING + 1)
            each = _mean_miss(site, stride, plan, model.prices)
            costs[type(site), site.memory, nest, offset - offset.offset] = np.outer(each, count)
    return sum(costs.values(), NOTHING)


def _mean_miss(site: Access, stride: int | None, plan: CachePlan, prices: Prices) -> list[float]:
    """A store costs the time to write its word back."""
    moved = miss_transfer(site, plan, stride)
    is_irregular = not stride or abs(stride) >= plan.shape.block_words * plan.shape.word_bytes
    rate = moved.size_bytes / moved.run_bytes * (_MISS_RATE if is_irregular else 1)
    busy = prices.memory.cycles([replace(moved, size_bytes=moved.run_bytes)])
    fill = max(busy, moved.run_bytes / plan.shape.word_bytes) + plan.miss_cycles
    return [rate * x for x in (busy if moved.write else fill, busy, moved.run_bytes)]


def _likely(model: Model, plans: Mapping[Memory, CachePlan], misses: Amount) -> Amount:
    """The like of `misses` at the assumed sizes. Data that fits comes in and goes back once.

    A buffer whose addresses no size bounds is taken to have as many words as the assumed size.
    """
    affine, memory = Affine(model.kernel.body), model.prices.memory
    once, spilt = np.zeros_like(misses), NOTHING
    for plan, sites in _sites(model, plans):
        known, word = extent(affine, sites), plan.shape.word_bytes
        size = np.array(
            [x.evaluate(known.end_bytes) if known else x.size * word for x in model.values]
        )
        busy = size * memory.cycles([Transfer(1), Transfer(1, write=True)])
        waits = size / word * (2 + plan.miss_cycles / plan.shape.block_words)
        once += [np.maximum(busy, waits), busy, 2 * size]
        spilt = np.maximum(spilt, 1 - plan.shape.words * word / np.maximum(size, 1))
    return once + spilt * np.maximum(misses - once, 0)


def _sites(model: Model, plans: Mapping[Memory, CachePlan]) -> list[tuple[CachePlan, list[Access]]]:
    sites = [x for x in walk(model.kernel.body) if isinstance(x, Access) and is_cached(x)]
    return [
        (plan, [x for x in sites if x.memory.argument == memory.argument])
        for memory, plan in plans.items()
    ]


def _through(
    kernel: Kernel, buffers: Buffers, plans: Mapping[Memory, CachePlan], prices: Prices
) -> Kernel:
    views = {
        memory: replace(
            memory,
            space=Space.CACHED,
            size_bytes=1 << prices.target.address_bits,
            cache_bytes=plan.shape.words * plan.shape.word_bytes,
            hints=MemoryHints(banks=1, max_replicas=plan.shape.readers),
        )
        for memory, plan in plans.items()
    }
    return _Redirector(views).run(select_loaded(kernel, buffers))


class _Redirector(Rewriter):
    """The bounds checks stay with the buffer."""

    def __init__(self, views: Mapping[Memory, Memory]) -> None:
        super().__init__()
        self._views = views

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Access) or node.memory not in self._views:
            return super().node(node)
        pred, offset, *rest = self.args(node)
        if isinstance(node, Load) and node not in cone([node.offset]):
            # A loop that runs ahead below 0 would reach the cache's far end, and make a flush long.
            pred = self.b.and_(pred, self.b.not_(self.b.slice(offset, 31)))
        return self.copy(replace(node, memory=self._views[node.memory]), [pred, offset, *rest])


def _describe(kernel: Kernel, plans: Mapping[Memory, CachePlan]) -> Rewrite:
    reason = "its updates would wait for memory, so a write-back cache holds this much of it"
    sizes = {memory.name: plan.shape for memory, plan in plans.items()}
    kept = tuple(Kept(name, x.words * x.word_bytes, reason) for name, x in sizes.items())
    parts = (f"{x.words:,} words of '{name}'" for name, x in sizes.items())
    return Rewrite(kernel.span, f"caches {' and '.join(parts)}", kept=kept)
