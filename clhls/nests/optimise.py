"""The pass: chooses a design for each kernel within one budget, and builds it."""

from __future__ import annotations

from dataclasses import replace

from clhls.cost.budget import shares
from clhls.cost.time import Time
from clhls.cost.trips import TYPICAL
from clhls.ir.kernel import Forecast, Limit, Module
from clhls.nests.choices import Choices
from clhls.nests.estimate import Amount, Estimate
from clhls.nests.guesses import guessed
from clhls.nests.prices import Prices
from clhls.nests.search import Design, Search
from clhls.nests.small_launches import with_small_launches
from clhls.nests.variants import built, variants
from clhls.passes.manager import Context
from clhls.target import Resources

_BUSY = 0.8
"""A memory or a resource that is used to this share is what limits a design."""
_BEYOND_REWRITES = 1.5
"""Rewrites save only the odd multiplier, so none lets so many times the DSPs of a device fit."""


def optimise_nests(module: Module, context: Context) -> Module:
    return _optimised(module, context, widely=context.options.level == "3")


def _optimised(module: Module, context: Context, *, widely: bool) -> Module:
    prices = Prices(context.target, context.budget)
    search = Search(prices)
    given = map(guessed, module.kernels) if widely else module.kernels
    forms = [variants(each, prices, widely=widely) for each in given]
    if not (widely or any(len(each) > 1 or next(iter(each)).sites for each in forms)):
        return module
    designs = [search.design(next(iter(each)), {}) for each in forms]
    if (
        widely
        and sum(x.area.dsps for x in designs) > _BEYOND_REWRITES * context.target.free.dsps > 0
    ):
        return _optimised(module, context, widely=False)
    plain = list(designs)
    for k, each in enumerate(forms):
        cheap = [choices for choices, kept in each.items() if not any(x.is_written for x in kept)]
        designs[k] = search.cheapest(cheap, _room(designs, k, context.budget))
    area = sum((_unseen(each.choices) for each in plain if widely), Resources())
    if widely:
        rooms = [_room(designs, k, context.budget - area) for k in range(len(designs))]
        ladders = list(map(search.ladder, forms, designs, rooms))
        designs = search.divide(ladders, context.budget - area)
    area = sum((each.area for each in designs), area)
    kernels = []
    for design, before, each in zip(designs, plain, forms, strict=True):
        kernel, room = built(design, each[design.choices]), context.budget - area
        estimate = design.estimate
        if widely and (more := with_small_launches(before.choices, design, kernel, room, search)):
            kernel, area, estimate = more.kernel, area + more.more_area, more.estimate
        if kernel.notes.rewrites or widely:
            forecast = _forecast(estimate, before, area, context)
            kernel = replace(kernel, notes=replace(kernel.notes, forecast=forecast))
        kernels.append(kernel)
    return replace(module, kernels=tuple(kernels))


def _unseen(plain: Choices) -> Resources:
    """What the finished kernel has and the optimiser's code does not."""
    has_fallback = plain.kernel.notes.assumes_distinct
    return plain.model.fallback_area() if has_fallback else Resources()


def _room(designs: list[Design], k: int, budget: Resources) -> Resources:
    return budget - sum((each.area for each in designs), Resources()) + designs[k].area


def _shared_out(time: Time[Amount], compute_units: int) -> float:
    """The units divide the work-groups between them, but have one bus."""
    busy = min(
        max(time.cycles[TYPICAL] / compute_units, time.bus_cycles[TYPICAL]), time.cycles[TYPICAL]
    )
    return float(busy + time.fill_cycles[TYPICAL])


def _forecast(estimate: Estimate, plain: Design, area: Resources, context: Context) -> Forecast:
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
