"""The area of the memory units and the interconnect, part by part, fitted to synthesis."""

from __future__ import annotations

from collections.abc import Sequence

from clhls.cost.cells import bram_count, logic, tally_area
from clhls.cost.queues import plan_queue
from clhls.plan.queues import QueuePlan
from clhls.plan.units import AtomicPlan, LoadPlan, StorePlan, UnitPlan
from clhls.target import Family, Resources, Target

MOST_IN_FLIGHT = 128
WIDE_WORD_BITS = 128
"""A store unit with words this wide has a second register for the one that waits for the bus."""
COMPARE_LUTS_PER_BIT = 0.8


def _queues(*plans: QueuePlan | None) -> Resources:
    return sum((plan.area for plan in plans if plan is not None), Resources())


def _choice_luts(ways: int) -> float:
    """For each bit of a multiplexer."""
    return 0 if ways < 2 else max(1, 0.75 * ways - 0.5)


def _gatherer(plan: UnitPlan, family: Family) -> Resources:
    if plan.burst_words == 1:
        return logic(family, 2, 1, plan.shape.index_bits) * plan.buffered
    return logic(family, 22 if plan.linger_cycles else 12, 8, plan.shape.index_bits)


def _walker(plan: UnitPlan, family: Family) -> Resources:
    bits = plan.shape.aligned_bits
    return logic(family, bits + 8, bits + 3, bits) * plan.sequential


def _selector(plan: LoadPlan, family: Family) -> Resources:
    shape = plan.shape
    granule_bits = 8 * shape.granule_bytes
    window_bits = granule_bits * (shape.granules + shape.places - 1)
    levels = [granule_bits * (shape.granules + (1 << bit) - 1) for bit in range(shape.place_bits)]
    luts = granule_bits * _choice_luts(shape.places) if shape.granules == 1 else sum(levels)
    luts *= 0.65 if plan.in_place else 1
    return logic(family, luts + 6, sum(levels[::3]) + 2, window_bits + shape.place_bits)


def load_area(plan: LoadPlan, target: Target) -> Resources:
    family, shape = target.family, plan.shape
    bits = shape.index_bits
    area = _queues(plan.requests, plan.steps, plan.arrivals, plan.notes, plan.responses)
    area += _gatherer(plan, family) + _walker(plan, family) + logic(family, 4, 0)
    if plan.steps is not None:
        area += _selector(plan, family)
    if shape.span > 1:
        area += logic(family, (2 if plan.kind == "pipelined" else 4.5) * bits + 50, bits + 16, bits)
    elif plan.kind != "pipelined" and not plan.sequential:
        area += logic(family, COMPARE_LUTS_PER_BIT * bits + 10, 4, bits + shape.place_bits)
    if plan.backwards:
        area += logic(family, shape.aligned_bits, shape.aligned_bits)
    if plan.ahead_words:
        area += logic(family, bits + 70, bits + 20, 2 * bits)
    if plan.cache_lines:
        tag_bits = bits + 2 - plan.cache_lines.bit_length()
        brams = sum(
            bram_count(family, w, plan.cache_lines) for w in (tag_bits, 8 * shape.word_bytes)
        )
        area += logic(family, 3 * bits + 50, bits + 16, 5 * bits) + Resources(brams=brams)
    return area


def _cutter(plan: StorePlan, family: Family) -> Resources:
    shape, bits = plan.shape, plan.shape.index_bits
    grains = shape.granule_bytes // shape.grain_bytes(plan.lanes)
    granules = min(shape.granules, shape.places)
    chunks = -(-shape.granules // shape.places)
    area = logic(family, grains * shape.places if shape.places > 1 else 0, 0)
    if chunks > 1:
        word_bits = 8 * shape.word_bytes
        area += logic(family, word_bits * _choice_luts(chunks) + bits + 10, word_bits + bits + 8)
    if granules > 1:
        turn_bits = (granules - 1).bit_length()
        turned_bits = 8 * shape.granule_bytes << turn_bits
        spill_bits = 8 * shape.granule_bytes * (granules - 1)
        luts = turned_bits * turn_bits + spill_bits + 3 * bits + 3 * grains * shape.places
        area += logic(family, luts, turned_bits + spill_bits + bits, spill_bits + 2 * bits)
    return area


def store_area(plan: StorePlan, target: Target) -> Resources:
    family, shape = target.family, plan.shape
    bits, word_bits = shape.index_bits, 8 * shape.word_bytes
    strobes = shape.word_bytes // shape.grain_bytes(plan.lanes)
    area = _queues(plan.requests, plan.beats, plan.bursts, plan.counts) + _gatherer(plan, family)
    area += _cutter(plan, family) + tally_area(family, plan.outstanding) + logic(family, 8, 1)
    area += _walker(plan, family)
    compares = (plan.combine_cycles or plan.beats) and not plan.sequential
    if compares or plan.count_bits:
        area += logic(family, 4, strobes + 4, bits + min(8 * plan.size_bytes, word_bits))
    if compares:
        area += logic(family, COMPARE_LUTS_PER_BIT * bits + 6, 0)
    if plan.combine_cycles:
        area += logic(family, 2 * strobes + 20, strobes + 6, word_bits + bits)
    if plan.buffered:
        skid_bits = word_bits + bits if word_bits >= WIDE_WORD_BITS and not plan.sparse else 0
        area += logic(family, skid_bits, skid_bits, word_bits + strobes)
    if plan.backwards:
        area += logic(family, shape.aligned_bits, shape.aligned_bits, 8 * plan.size_bytes)
    return area + logic(family, 6 * plan.count_bits, 4 * plan.count_bits, 3 * plan.count_bits)


def atomic_area(plan: AtomicPlan, target: Target) -> Resources:
    family = target.family
    queues = _queues(plan.requests, plan.answers, plan.order)
    return queues + tally_area(family, plan.capacity) + logic(family, 8, 2, 32)


def _engine_area(sites: Sequence[AtomicPlan], target: Target) -> Resources:
    family, bits = target.family, target.address_bits - 2
    depth = min(sum(site.capacity for site in sites), MOST_IN_FLIGHT)
    groups = min(depth, 32)
    width = max(site.requests.width for site in sites) + (len(sites) - 1).bit_length()
    area = _queues(
        plan_queue(width, min(depth, 2), target),
        plan_queue(width, depth, target),
        plan_queue(32, groups, target),
    )
    alu_luts = 32 + 40 * min(len({site.kind for site in sites}), 4)
    luts = width * _choice_luts(len(sites)) + bits + 3 * groups + alu_luts + 30
    return area + tally_area(family, depth) + logic(family, luts, groups + 40, width + bits)


def _direction_area(ports: list[tuple[int, int]], note_bits: int, target: Target) -> Resources:
    """The arbiter, the address register and the routes of ports (word bytes, outstanding)."""
    count = len(ports)
    bits = target.address_bits + 1 - min(word for word, _ in ports).bit_length() + 3
    luts = bits * _choice_luts(count) + 7 * count - 4
    area = logic(target.family, luts, 2 * count, 0) + logic(
        target.family, 0, bits * (count > 1), bits * (count == 1)
    )
    note_bits += (count - 1).bit_length()
    depth = min(sum(outstanding for _, outstanding in ports), MOST_IN_FLIGHT)
    return area + plan_queue(note_bits, depth, target).area if note_bits else area


def interconnect_area(
    readers: Sequence[LoadPlan],
    writers: Sequence[StorePlan],
    atomics: Sequence[AtomicPlan],
    target: Target,
) -> Resources:
    """For the units of all kernels, with each unit once for every compute unit."""
    family, beat_bits = target.family, target.bus_width
    reads = [(plan.shape.word_bytes, plan.outstanding) for plan in readers]
    writes = [(plan.shape.word_bytes, plan.outstanding) for plan in writers]
    area = Resources()
    if atomics:
        area += _engine_area(atomics, target)
        in_flight = sum(site.capacity for site in atomics)
        reads.append((4, min(in_flight, 32)))
        writes.append((4, in_flight))
    if reads:
        widths = sorted({8 * word for word, _ in reads})
        ways = beat_bits // widths[0]
        area += _direction_area(reads, ways.bit_length() - 1, target)
        narrow_bits = sum(width for width in widths if width < beat_bits)
        area += logic(family, widths[0] * _choice_luts(ways), narrow_bits, beat_bits + 2)
    if writes:
        widths = sorted(8 * word for word, _ in writes)
        area += _direction_area(writes, 0, target)
        shared = len(widths) > 1
        luts = sum(widths[1:]) * (1 if len(widths) == 2 else 0.7) + (beat_bits / 16 + 8) * shared
        area += logic(family, luts, widths[-1] * shared + 12, widths[-1] * (not shared))
    return area
