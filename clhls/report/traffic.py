"""What an iteration asks of the bus to global memory."""

from __future__ import annotations

from clhls.ir.nodes import Access, Store
from clhls.schedule.plan import LoopPlan
from clhls.schedule.units import AtomicPlan
from clhls.target import Target


def beats(plan: LoopPlan, access: Access, target: Target) -> float:
    """The beats that an access takes in an iteration, if it is enabled and no cache hits."""
    unit, beat_bytes = plan.body.units[access], target.bus_width // 8
    whole = -(-access.size_bytes // beat_bytes)
    if isinstance(unit, AtomicPlan) or unit.kind == "pipelined":
        return whole
    stride = (*access.strides, "unknown")[plan.interleaving > 1]
    if isinstance(stride, int):
        return min(whole, abs(stride) / beat_bytes)
    return whole if stride == "scattered" else access.size_bytes / beat_bytes


def bus_cycles(plan: LoopPlan, target: Target) -> float:
    """The least cycles for an iteration that the bus allows. It reads and writes at once."""
    totals = {False: 0.0, True: 0.0}
    for access in plan.body.units:
        totals[isinstance(access, Store)] += beats(plan, access, target)
    return max(totals.values())
