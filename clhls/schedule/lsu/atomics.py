"""Sizes the queues of an atomic site."""

from __future__ import annotations

import math
from dataclasses import replace

from clhls.cost.queues import plan_queue
from clhls.cost.unit_areas import atomic_area
from clhls.ir.nodes import AtomicKind
from clhls.oplib.lsu.traffic import BUS_CYCLES, CONTENTION_CYCLES, roomy_queue, stage
from clhls.plan.units import AtomicPlan
from clhls.target import Target

ATOMIC_CYCLES = 11
"""What a site and the engine add to a read and a write."""


def plan_atomic(
    kind: AtomicKind, target: Target, *, width: int = 32, interval: int = 1, least: bool = False
) -> AtomicPlan:
    """One site. Its latency is that of a read and then a write, with the engine to itself."""
    cycles = 2 * (target.memory_latency_cycles + BUS_CYCLES) + ATOMIC_CYCLES
    in_flight = 1 if least else math.ceil((cycles + CONTENTION_CYCLES) / interval)
    answers = roomy_queue(width, in_flight, target)
    request_bits = target.address_bits - 1 + width * (2 if kind == "cmpxchg" else 1)
    plan = AtomicPlan(
        kind=kind,
        address_bits=target.address_bits,
        latency_cycles=cycles,
        capacity=answers.depth,
        requests=stage(request_bits, least or interval > 1, target),
        answers=answers,
        order=plan_queue(1, answers.depth, target),
    )
    return replace(plan, area=atomic_area(plan, target))
