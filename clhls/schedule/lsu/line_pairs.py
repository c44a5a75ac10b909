"""Lets two slow streams keep their lines in one LUT RAM, which is most of a load unit's area.

A LUT RAM has 16 words at the least. A stream that takes eight cycles over a line needs half that.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from clhls.cost.cells import LUTRAM_WORDS, logic
from clhls.cost.queues import cheapest, plan_queue
from clhls.cost.unit_areas import load_area
from clhls.ir.nodes import Access
from clhls.plan.queues import QueuePlan
from clhls.plan.units import AtomicPlan, LoadPlan, StorePlan
from clhls.target import Resources, Target

_LINES = LUTRAM_WORDS // 2 + 1
_LATENCY_CYCLES = 4
_LEAST_PLACES = 8
"""Half a line must last until the other half has been read."""


def pair_loads(
    units: Mapping[Access, LoadPlan | StorePlan | AtomicPlan], target: Target
) -> dict[Access, LoadPlan]:
    """New plans for those that gain. The first goes with the second, and so on."""
    loads = {access: plan for access, plan in units.items() if isinstance(plan, LoadPlan)}
    fit = [access for access, plan in loads.items() if _gains(plan, target)]
    return {access: paired(loads[access], target) for access in fit[: len(fit) // 2 * 2]}


def paired(plan: LoadPlan, target: Target) -> LoadPlan:
    shelf = _shelf(plan, target)
    plan = replace(
        plan,
        paired=True,
        arrivals=shelf,
        latency_cycles=plan.latency_cycles - plan.arrivals.latency_cycles + shelf.latency_cycles,
        outstanding=min(plan.outstanding, _LINES),
    )
    return replace(plan, area=load_area(plan, target))


def _gains(plan: LoadPlan, target: Target) -> bool:
    is_slow_stream = plan.steady and plan.in_place and plan.shape.places >= _LEAST_PLACES
    fits = plan.kind == "burst-coalesced" and plan.words_needed <= _LINES
    if not (is_slow_stream and fits and target.family.has_lutram):
        return False
    return cheapest([plan.arrivals, _shelf(plan, target)]) is not plan.arrivals


def _shelf(plan: LoadPlan, target: Target) -> QueuePlan:
    width = plan.arrivals.width
    ram = plan_queue(width, LUTRAM_WORDS, target, "lutram").area
    area = Resources(luts=ram.luts // 2) + logic(target.family, 12, 14, width)
    return QueuePlan(width, _LINES, "lutram", _LATENCY_CYCLES, area)
