"""The facts of load-store units, with their reasons."""

from __future__ import annotations

from clhls.ir.nodes import Access, Apart
from clhls.plan.design import Body, LoopPlan
from clhls.plan.units import AtomicPlan
from clhls.report.data import Facts, place, places
from clhls.report.names import effect
from clhls.report.traffic import Traffic

_APART: dict[Apart, str] = {
    "volatile": "volatile accesses merge only if they follow each other at rising addresses",
    "address": "their addresses do not differ by a constant",
    "gap": "their addresses are too far apart",
    "width": "one port for all would be too wide",
    "order": "an access or a fence between them may concern the same bytes",
    "overlap": "an access between them is to a buffer that may overlap this one: see 'restrict'",
}


def lsu_facts(access: Access, body: Body, loop: LoopPlan | None, traffic: Traffic) -> Facts:
    unit = body.units[access]
    stride = loop and traffic.stride(loop, access)
    use = loop and stride != "unknown" and traffic.bus_use(loop, access)
    return {
        **place(access.span),
        "buffer": access.memory.name,
        "direction": effect(access)[0],
        "kind": "atomic" if isinstance(unit, AtomicPlan) else unit.kind,
        "reason": "all atomics share one engine" if isinstance(unit, AtomicPlan) else unit.reason,
        "width": 8 * access.size_bytes,
        "stride": stride,
        "bus_use": float(use) if use else None,
        "latency": unit.latency_cycles,
        "accesses": len(access.merged) or 1,
        "merged_from": places(access.merged),
        "not_merged": _APART[access.apart] if access.apart else None,
    }
