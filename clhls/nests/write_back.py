"""Puts a write-back cache before each buffer whose updates would otherwise wait for memory.

The kernel keeps its loops. Its accesses are scheduled as those of a RAM, and a miss stalls them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod

from clhls.analysis.affine import Affine
from clhls.analysis.counted import constant_step
from clhls.analysis.overlap import may_overlap
from clhls.cost.memory import Transfer
from clhls.cost.unit_areas import cache_area
from clhls.ir.kernel import Kept, Kernel, Rewrite
from clhls.ir.kinds import is_cached
from clhls.ir.nodes import Access, Carried, Load, Node, Store, cone, walk
from clhls.ir.objects import Memory, MemoryHints, Space
from clhls.ir.rewriter import Rewriter
from clhls.nests import residency
from clhls.nests.estimate import NOTHING, Amount, Size, typical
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
) -> tuple[Kernel, Resources] | None:
    """The kernel with the largest caches that fit, and the area that they add, if they pay."""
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
    misses = _miss_cycles(model, plans)
    if _GAIN * typical(hits) > slow or typical(hits + misses) > _LOSS * slow:
        return None
    cached = _through(kernel, buffers, plans, prices)
    rewrites = (_describe(kernel, plans), *kernel.notes.rewrites)
    return replace(cached, notes=replace(kernel.notes, rewrites=rewrites)), area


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


def _miss_cycles(model: Model, plans: Mapping[Memory, CachePlan]) -> Amount:
    """If the data is much larger than the caches. Neighbours in one loop miss together."""
    affine, cycles = Affine(model.kernel.body), {}
    by_argument = {memory.argument: plan for memory, plan in plans.items()}
    for site in (x for x in walk(model.kernel.body) if isinstance(x, Access) and is_cached(x)):
        nest, offset = affine.nest(site), affine[site.offset]
        moving = (x for x in offset.symbols if x not in nest and affine.nest(x) == nest)
        stride = offset.stride(nest[-1]).constant if nest and not any(moving) else None
        each = _mean_miss_cycles(site, stride, by_argument[site.memory.argument], model.prices)
        count = prod((model.trips[loop] for loop in nest), start=NOTHING + 1)
        cycles[type(site), site.memory, nest, offset - offset.offset] = count * each
    return sum(cycles.values(), NOTHING)


def _mean_miss_cycles(site: Access, stride: int | None, plan: CachePlan, prices: Prices) -> float:
    """A store costs the time to write its word back."""
    shape, is_store = plan.shape, isinstance(site, Store)
    block_bytes = shape.block_words * shape.word_bytes
    words, rate = 1 if is_store else shape.line_words, _MISS_RATE
    if stride and abs(stride) < block_bytes:
        words, rate = shape.block_words, abs(stride) / block_bytes
    size = words * shape.word_bytes
    busy = prices.memory.cycles([Transfer(size, is_store, size)])
    return rate * (busy if is_store else max(busy, words) + plan.miss_cycles)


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
