"""The pass: chooses a design for each kernel within one budget, and builds it."""

from __future__ import annotations

from dataclasses import replace

from clhls.ir.kernel import Module
from clhls.nests.choices import Choices
from clhls.nests.forecast import forecast_of
from clhls.nests.guesses import guessed
from clhls.nests.prices import Prices
from clhls.nests.search import Design, Search
from clhls.nests.small_launches import with_small_launches
from clhls.nests.variants import built, variants
from clhls.passes.manager import Context
from clhls.target import Resources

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
            forecast = forecast_of(estimate, before, area, context)
            kernel = replace(kernel, notes=replace(kernel.notes, forecast=forecast))
        kernels.append(kernel)
    return replace(module, kernels=tuple(kernels))


def _unseen(plain: Choices) -> Resources:
    """What the finished kernel has and the optimiser's code does not."""
    has_fallback = plain.kernel.notes.assumes_distinct
    return plain.model.fallback_area() if has_fallback else Resources()


def _room(designs: list[Design], k: int, budget: Resources) -> Resources:
    return budget - sum((each.area for each in designs), Resources()) + designs[k].area
