"""Gives a kernel a second version, for the launches whose buffers are small enough for the chip.

Where the launch's sizes bound the addresses, it tests them, and that version has every rewrite.
Where they do not, the kernel gets a cache if that pays. Otherwise `speculation.py` finds out by
trying.
"""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from math import ceil

from clhls.analysis.affine import Affine
from clhls.analysis.overlap import may_overlap
from clhls.ir.kernel import Kept, Kernel, Rewrite
from clhls.ir.nodes import FALSE, TRUE, Load, Node, Op, const
from clhls.ir.rewriter import Rewriter
from clhls.nests import residency, speculation
from clhls.nests.break_even import break_even
from clhls.nests.choices import Choices
from clhls.nests.copier import total
from clhls.nests.estimate import Estimate
from clhls.nests.extents import Extent, extent
from clhls.nests.reshaping import reshaped
from clhls.nests.residency import Mover, Resident
from clhls.nests.restrictions import may_assume
from clhls.nests.search import Design, Search
from clhls.nests.selections import select_loaded
from clhls.nests.variants import built, reuses
from clhls.nests.write_back import may_come_back, with_caches
from clhls.oplib.lsu.traffic import power_of_two
from clhls.passes.loops.iterations import IterationCopier
from clhls.target import Resources

_FEWEST_WORDS, _MOST_WORDS = 256, 1 << 15
_RAM_SHARE = 0.8
"""The most for one copy of each buffer. Line buffers and replicas need RAM too."""
_QUEUE_BRAMS = 4
"""The model leaves out the deepest queues, which each of the two versions has."""
_TESTED_GAIN = 1.5
_TRIED_GAIN = 3
"""An attempt that is given up is time lost, so one that ends must be this much faster."""


@dataclass(frozen=True)
class OnChip:
    """A kernel that gives a bit, which says that it has done the launch's work."""

    kernel: Kernel
    is_done: Node
    design: Design
    rewrites: tuple[Rewrite, ...]


@dataclass(frozen=True)
class Extended:
    """A kernel after a version on chip, or with caches."""

    kernel: Kernel
    more_area: Resources
    estimate: Estimate
    """Of the version that runs the launches too large for the chip, or of the one with caches."""


def with_small_launches(
    plain: Choices, chosen: Design, kernel: Kernel, room: Resources, search: Search
) -> Extended | None:
    """`kernel` is `chosen` as it was built. None if nothing pays."""
    buffers = _unbounded(plain.kernel, search.prices.ram_bytes(room))
    shape = (buffers and reshaped(plain.kernel)) or plain.kernel
    extents = _extents(shape) if buffers and may_assume(shape) else {}
    found = _tested(shape, chosen, extents, room, search) if extents else None
    if found and found.design.cycles * _TESTED_GAIN <= chosen.cycles:
        return _joined(found, kernel, chosen)
    spare = replace(room, brams=room.brams - _QUEUE_BRAMS)
    if cached := with_caches(kernel, plain.sizes, spare, search.prices):
        return Extended(*cached)
    sites = [site for each in buffers for site in each.sites]
    if extents or not (sites and may_come_back(sites, Affine(plain.kernel.body))):
        return None
    found = _tried(plain, buffers, room, search)
    is_faster = found and found.design.cycles * _TRIED_GAIN <= chosen.cycles
    return _joined(found, kernel, chosen) if found and is_faster else None


def _unbounded(kernel: Kernel, ram_bytes: int) -> list[Resident]:
    """The buffers that it updates, unless all are known to fit."""
    if may_overlap(kernel) or not (buffers := speculation.updated_buffers(kernel)):
        return []
    bounded = {each.memory for each in residency.bounded_buffers(kernel, ram_bytes)}
    return [] if bounded.issuperset(each.memory for each in buffers) else buffers


def _joined(found: OnChip, kernel: Kernel, chosen: Design) -> Extended:
    joined = speculation.or_else(found.kernel, found.is_done, kernel)
    notes = replace(joined.notes, rewrites=(*found.rewrites, *kernel.notes.rewrites))
    assumptions = *joined.assumptions, *found.kernel.assumptions
    joined = replace(joined, notes=notes, assumptions=assumptions)
    return Extended(joined, found.design.area, chosen.estimate)


def _tried(
    plain: Choices, buffers: list[Resident], room: Resources, search: Search
) -> OnChip | None:
    prices = search.prices
    # Each place that loads may need a replica, and the RAM is not to be used up.
    word_bytes = sum(x.word_bytes * sum(isinstance(y, Load) for y in x.sites) + 1 for x in buffers)
    words = power_of_two(min(prices.ram_bytes(room) // word_bytes, _MOST_WORDS) + 1) // 2
    if words < _FEWEST_WORDS:
        return None
    residents = [replace(each, words=words) for each in buffers]
    attempted, fits = speculation.attempts(plain.kernel, residents, prices.memory.beat_bytes)
    if fits is FALSE:
        return None
    design = search.design(Choices(attempted, prices, plain.sizes, {}, widely=False), {})
    rewrites = (speculation.describe(plain.kernel, residents),)
    return OnChip(attempted, fits, design, rewrites) if design.area.fits(room) else None


def _extents(kernel: Kernel) -> dict[Resident, Extent]:
    """Of the buffers that it loads from. Empty if one that is updated has no extent."""
    affine, found = Affine(kernel.body), {}
    for memory, sites in residency.global_sites(kernel).items():
        resident = Resident(memory, tuple(sites), 0, 0, residency.word_bytes(sites))
        if not any(isinstance(each, Load) for each in sites):
            continue
        if known := extent(affine, sites):
            found[resident] = known
        elif resident.is_written:
            return {}
    return found


def _tested(
    shape: Kernel,
    rival: Design,
    extents: dict[Resident, Extent],
    room: Resources,
    search: Search,
) -> OnChip | None:
    """Its copies are made smaller for as long as the RAM that is freed gains more than that."""
    prices, room = search.prices, replace(room, brams=room.brams - _QUEUE_BRAMS)
    best: tuple[float, Design, dict[Resident, Extent]] | None = None
    for size in _sizes(extents, prices.ram_bytes(room)):
        residents = {_sized(x, end, size): end for x, end in extents.items()}
        reuse = reuses(shape, residents, prices, size)
        residents = {x: end for x, end in residents.items() if reuse[x.memory] > _TESTED_GAIN}
        if not any(each.is_written and each.words >= _FEWEST_WORDS for each in residents):
            break
        choices = Choices(_moved(shape, residents), prices, rival.choices.sizes, {}, widely=True)
        start = search.cheapest([choices], room)
        if start.area.fits(room):
            (design,) = search.divide([search.ladder([choices], start, room)], room)
            merit = sum(each.size_bytes for each in residents) / design.cycles
            if design.cycles > rival.cycles or (best and merit <= best[0]):
                break
            best = merit, design, residents
    return best and _guarded(*best[1:], rival)


def _guarded(design: Design, residents: dict[Resident, Extent], rival: Design) -> OnChip:
    guard = IterationCopier()
    largest = residents[max(residents, key=lambda each: each.size_bytes)]
    fits = guard.b.and_(_fits(guard, residents), _pays(guard, design, rival, largest))
    with guard.guarded(fits):
        kernel = guard.run(built(design))
    own = (replace(each, summary=f"on chip, {each.summary}") for each in kernel.notes.rewrites)
    return OnChip(kernel, fits, design, (_describe(kernel, [*residents]), *own))


def _sizes(extents: dict[Resident, Extent], ram_bytes: int) -> Iterator[int]:
    """For all sizes at once: the greatest at which a copy of each fits, and then powers of two."""

    def needed_bytes(size: int) -> int:
        sized = (_sized(*pair, size) for pair in extents.items())
        return sum(each.words * (each.word_bytes + each.is_written) for each in sized)

    size = bisect(range(1, _MOST_WORDS + 1), _RAM_SHARE * ram_bytes, key=needed_bytes)
    while size:
        yield size
        size = power_of_two(size) // 2


def _sized(resident: Resident, known: Extent, size: int) -> Resident:
    end_bytes = sum(c * size ** len(m) for m, c in known.end_bytes.terms.items() if c > 0)
    return replace(resident, words=max(ceil(end_bytes / resident.word_bytes), 1))


def _describe(kernel: Kernel, residents: list[Resident]) -> Rewrite:
    reason = "each launch tests whether its sizes keep the kernel within this much of it"
    kept = tuple(Kept(each.memory.name, each.size_bytes, reason) for each in residents)
    limits = ", ".join(f"{each.words:,} words of '{each.memory.name}'" for each in residents)
    return Rewrite(kernel.span, f"works on chip, if the launch stays within {limits}", kept=kept)


def _moved(kernel: Kernel, residents: dict[Resident, Extent]) -> Kernel:
    mover = Mover([*residents])
    b, lasts = mover.b, {}
    for each, known in residents.items():
        lasts[each] = b.lshr(b.sub(_end(mover, known), 1), each.word_bytes.bit_length() - 1)
        mover.copy_in(each, TRUE, lasts[each])
    mover.body(select_loaded(kernel, mover.residents).body)
    for each in (x for x in residents if x.is_written):
        mover.write_back(each, TRUE, lasts[each])
    return replace(kernel, body=b.body)


def _fits(values: Rewriter, residents: dict[Resident, Extent]) -> Node:
    b, tests = values.b, []
    for each, known in residents.items():
        tests.append(b.lt(b.sub(_end(values, known), 1), each.size_bytes))
        tests += (b.lt(_size(values, x), 1 << _size_bits(known)) for x in known.sizes)
    return reduce(b.and_, tests)


def _pays(values: Rewriter, design: Design, rival: Design, largest: Extent) -> Node:
    """Whether the launch goes over its buffers often enough to make up for copying them."""
    if (least := break_even(design, rival, largest)) is None or least.passes == 1:
        return TRUE
    b, repeats = values.b, _size(values, least.repeats)
    is_small = b.lt(b.lshr(_end(values, largest), least.shift), repeats)
    return b.or_(b.le(least.passes - 1, repeats), is_small)


def _end(values: Rewriter, known: Extent) -> Node:
    b, bits = values.b, _size_bits(known)
    sizes = {x: b.resize(b.resize(_size(values, x), bits), 32) for x in known.end_bytes.symbols}
    terms = known.end_bytes.terms.items()
    return total(b, [reduce(b.mul, [*map(sizes.__getitem__, m), const(32, c)]) for m, c in terms])


def _size_bits(known: Extent) -> int:
    """With sizes of so many bits, the extent does not overflow."""
    terms = known.end_bytes.terms
    spare_bits = 31 - sum(map(abs, terms.values())).bit_length()
    return max(spare_bits // max([1, *map(len, terms)]), 1)


def _size(values: Rewriter, node: Node) -> Node:
    pending = [node]
    while pending:
        each = pending.pop()
        if not isinstance(each, Op) or each in values.new:
            continue
        if missing := [x for x in each.args if isinstance(x, Op) and x not in values.new]:
            pending += each, *missing
        else:
            values.new[each] = values.b.op(each.code, each.width, values.args(each), each.attr)
    return values.b.resize(values.value(node), 32)
