"""What the report says of a chosen design: its likely time, and what limits that."""

from __future__ import annotations

from clhls.cost.budget import shares
from clhls.cost.time import Time
from clhls.cost.trips import TYPICAL
from clhls.ir.kernel import Forecast, Limit
from clhls.nests.estimate import Amount, Estimate
from clhls.nests.search import Design
from clhls.passes.manager import Context
from clhls.target import Resources

_BUSY = 0.8
"""A memory or a resource that is used to this share is what limits a design."""


def forecast_of(estimate: Estimate, plain: Design, area: Resources, context: Context) -> Forecast:
    time = estimate.time
    units = plain.choices.kernel.attributes.compute_units
    cycles, bus_cycles = _shared_out(time, units), time.bus_cycles[TYPICAL]
    used = shares(area, context.budget)
    scarcest = max(used, key=used.__getitem__)
    limit: Limit = "order"
    if bus_cycles >= _BUSY * cycles:
        limit = "memory"
    elif context.options.level != "3":
        limit = "level"
    elif used[scarcest] >= _BUSY**2:
        limit = "budget"
    return Forecast(
        size=int(plain.choices.model.values[TYPICAL].size),
        cycles=cycles,
        cycles_as_written=_shared_out(plain.estimate.time, units),
        bus_cycles=float(bus_cycles),
        moved_bytes=float(estimate.moved_bytes[TYPICAL]),
        moved_bytes_as_written=float(plain.estimate.moved_bytes[TYPICAL]),
        operations=float(plain.choices.model.operations()[TYPICAL]),
        limit=limit,
        scarcest=scarcest,
        area=area,
    )


def _shared_out(time: Time[Amount], compute_units: int) -> float:
    """The units divide the work-groups between them, but have one bus."""
    busy = min(
        max(time.cycles[TYPICAL] / compute_units, time.bus_cycles[TYPICAL]), time.cycles[TYPICAL]
    )
    return float(busy + time.fill_cycles[TYPICAL])
