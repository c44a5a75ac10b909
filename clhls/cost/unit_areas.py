"""The area of the memory units and the interconnect, part by part, fitted to synthesis."""

from __future__ import annotations

from collections.abc import Sequence

from clhls.cost.cells import bram_count, logic, lutram_luts, tally_area
from clhls.cost.delays import registers_reads
from clhls.cost.queues import plan_queue, queue_area
from clhls.plan.queues import QueuePlan
from clhls.plan.units import AtomicPlan, CachePlan, LoadPlan, StorePlan
from clhls.rtl_templates.bus.arbiter import routes_needed
from clhls.rtl_templates.bus.ports import Words
from clhls.rtl_templates.lsu.part import Figures, choice_luts
from clhls.target import Family, Resources, Target

MOST_IN_FLIGHT = 128


def _queues(*plans: QueuePlan | None) -> Resources:
    return sum((plan.area for plan in plans if plan is not None), Resources())


def unit_area(plan: LoadPlan | StorePlan | AtomicPlan, target: Target) -> Resources:
    return plan.area if isinstance(plan, AtomicPlan) else priced(plan.figures, target.family)


def cache_area(plan: CachePlan, target: Target) -> Resources:
    figures = plan.shape.figures + plan.loader.figures + plan.storer.figures
    return priced(figures, target.family)


def priced(figures: Figures, family: Family) -> Resources:
    """What some parts of a unit take in one family."""
    areas = [queue_area(x.width, x.depth, x.storage, family) for x in figures.queues]
    areas += [tally_area(family, limit) for limit in figures.tallies]
    for width, depth, storage in figures.rams:
        in_luts = Resources(luts=lutram_luts(width, depth))
        areas.append(
            Resources(brams=bram_count(family, width, depth)) if storage == "bram" else in_luts
        )
    return sum(areas, logic(family, figures.luts, figures.ffs, figures.lone_ffs))


def atomic_area(plan: AtomicPlan, target: Target) -> Resources:
    family = target.family
    queues = _queues(plan.requests, plan.answers, plan.order)
    return queues + tally_area(family, plan.capacity) + logic(family, 8, 2, plan.width)


def _engine_area(sites: Sequence[AtomicPlan], target: Target) -> Resources:
    family, bits = target.family, target.address_bits - 2
    depth = min(sum(site.capacity for site in sites), MOST_IN_FLIGHT)
    groups, word_bits = min(depth, 32), max(site.width for site in sites)
    width = max(site.requests.width for site in sites) + (len(sites) - 1).bit_length()
    area = _queues(
        plan_queue(width, min(depth, 2), target),
        plan_queue(width, depth, target),
        plan_queue(word_bits, groups, target),
    )
    alu_luts = (32 + 40 * min(len({site.kind for site in sites}), 4)) * word_bits // 32
    luts = width * choice_luts(len(sites)) + bits + 3 * groups + alu_luts + 30
    return (
        area + tally_area(family, depth) + logic(family, luts, groups + word_bits + 8, width + bits)
    )


def _direction_area(ports: list[Words], note_bits: int, target: Target) -> Resources:
    """The arbiter, the address register and the routes."""
    count, family = len(ports), target.family
    bits = max(port.index_bits for port in ports) + 3
    if count == 1:  # the rest of the address comes from the unit's own registers
        bits = 0 if ports[0].holds else ports[0].kept_bits + 3
    luts = bits * choice_luts(count) + 7 * count - 4
    area = logic(family, luts, 2 * count + bits * (count > 1), bits * (count == 1))
    if not (note_bits := note_bits + (count - 1).bit_length()):
        return area
    depth, guarded = routes_needed(ports)
    routes = plan_queue(note_bits, depth, target)
    counts_none = not guarded and routes.storage != "registers"
    return area + routes.area - tally_area(family, depth) * counts_none


def interconnect_area(
    readers: Sequence[LoadPlan],
    writers: Sequence[StorePlan],
    atomics: Sequence[AtomicPlan],
    target: Target,
) -> Resources:
    """For the units of all kernels, with each unit once for every compute unit."""
    family, beat_bits = target.family, target.bus_width
    reads, writes = [plan.words for plan in readers], [plan.words for plan in writers]
    area = Resources()
    if atomics:
        area += _engine_area(atomics, target)
        in_flight = sum(site.capacity for site in atomics)
        word_bytes = min(max(site.width for site in atomics), beat_bits) // 8
        reads.append(Words(word_bytes, target.address_bits, outstanding=min(in_flight, 32)))
        writes.append(Words(word_bytes, target.address_bits, outstanding=in_flight))
    if reads:
        widths = sorted({port.word_bits for port in reads})
        ways = beat_bits // widths[0]
        area += _direction_area(reads, ways.bit_length() - 1, target)
        narrow_bits = sum(width for width in widths if width < beat_bits)
        area += logic(
            family,
            widths[0] * choice_luts(ways),
            narrow_bits,
            (beat_bits + 2) * registers_reads(target),
        )
    if writes:
        widths = sorted(port.word_bits for port in writes)
        area += _direction_area(writes, 0, target)
        shared = len(widths) > 1
        luts = sum(widths[1:]) * (1 if len(widths) == 2 else 0.7) + (beat_bits / 16 + 8) * shared
        area += logic(family, luts, widths[-1] * shared + 12, widths[-1] * (not shared))
        if not shared and writers and writers[0].words.holds:  # its own registers drive the bus
            area -= logic(family, 0, 0, widths[0]) + logic(family, 0, 9)
    return area
