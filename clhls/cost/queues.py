"""The area and latency of a queue in each kind of storage, and the cheapest kind."""

from __future__ import annotations

from collections.abc import Iterable

from clhls.arith.multiply import DSP_WORTH_LUTS
from clhls.cost.cells import bram_count, logic, lutram_luts, ram_area, tally_area
from clhls.ir.objects import Storage as RamStorage
from clhls.plan.queues import QueuePlan, Storage
from clhls.target import Family, Resources, Target

LATENCY_CYCLES: dict[Storage, int] = {"registers": 1, "lutram": 2, "bram": 3, "counter": 2}
"""A chain's is its depth."""
REORDER_CYCLES = 3
LUTS_PER_BRAM = 120
"""What a block RAM is worth, where either would do."""
FAST_LUTRAM_WORDS = 256
"""Beyond this, the multiplexer after a LUT RAM makes it no faster than a block RAM."""


def plan_queue(width: int, depth: int, target: Target, storage: Storage | None = None) -> QueuePlan:
    """A queue of exactly `depth`, in `storage` or else the cheapest that runs at full rate.

    LUT RAM becomes registers in a family that has none.
    """
    family = target.family
    choices: list[Storage] = ["registers"]
    if width and storage is None:
        choices += _fast_rams(depth, target)
    elif width and storage is not None and (storage != "lutram" or family.has_lutram):
        choices = [storage]
    return cheapest(
        QueuePlan(
            width,
            depth,
            kind,
            LATENCY_CYCLES.get(kind, depth),
            queue_area(width, depth, kind, family),
        )
        for kind in choices
    )


def plan_reorder_buffer(width: int, depth: int, target: Target) -> QueuePlan:
    """A RAM with a bit more in each word, which says that its result has come, and four tags."""
    family, bits = target.family, max(depth.bit_length(), 2)
    control = tally_area(family, depth) + logic(family, 4 * bits + 10, 4 * bits + 4, width)
    rams: list[RamStorage] = ["bram", "lutram" if family.has_lutram else "registers"]
    areas = {kind: ram_area(family, kind, width + 1, 1 << bits) + control for kind in rams}
    return cheapest(QueuePlan(width, depth, x, REORDER_CYCLES, area) for x, area in areas.items())


def cheapest(plans: Iterable[QueuePlan]) -> QueuePlan:
    return min(plans, key=lambda plan: worth(plan.area))


def worth(area: Resources) -> float:
    """In LUTs, for choosing between parts that take different kinds of resource."""
    return area.luts + area.ffs / 4 + area.dsps * DSP_WORTH_LUTS + area.brams * LUTS_PER_BRAM


def _fast_rams(depth: int, target: Target) -> list[Storage]:
    """The RAMs that pass a token a cycle at this depth and, if any does, at the target's clock."""
    family = target.family
    rams: list[Storage] = ["lutram", "bram"] if family.has_lutram else ["bram"]
    bram_ps = family.delays.register_ps + family.delays.bram_read_ps
    if bram_ps > target.period_ps and family.has_lutram and depth <= FAST_LUTRAM_WORDS:
        rams.remove("bram")
    return [kind for kind in rams if depth > LATENCY_CYCLES[kind]]


def queue_area(width: int, depth: int, storage: Storage, family: Family) -> Resources:
    if not width:
        return tally_area(family, depth)
    if storage == "chain":
        return logic(family, 2 * depth, depth, depth * width)
    if storage == "counter":
        return tally_area(family, depth - 1) + logic(family, 4, 3)
    if storage == "registers":
        return logic(
            family, (depth - 1) * (width + 1) + depth + 1, (depth - 1) * width + depth, width
        )
    pointer_bits = max(2, (depth - 1 - (storage == "bram")).bit_length())
    control = tally_area(family, depth) + logic(
        family, pointer_bits + 6, 2, 2 * pointer_bits + width
    )
    if storage == "bram":
        return control + Resources(brams=bram_count(family, width, 1 << pointer_bits))
    return control + Resources(luts=lutram_luts(width, 1 << pointer_bits))
