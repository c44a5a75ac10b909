"""From the passes to the Plan of the fastest design that fits the budget."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import inf

from clhls.cost.area import program_area
from clhls.cost.budget import budget, largest_share, shares
from clhls.cost.duration import launch_cycles
from clhls.cost.queues import plan_queue
from clhls.ir.kernel import Module
from clhls.ir.text import dump
from clhls.options import Level, Options
from clhls.plan.decisions import Decisions
from clhls.plan.design import Plan, Shrunk
from clhls.plan.verifier import verify_plan
from clhls.refine.refusal import refuse_if_too_large
from clhls.refine.slowing import Slower
from clhls.refine.tuning import Tuner
from clhls.target import Resources, Target

Optimise = Callable[[Level, Resources], Module]
"""Runs the passes at a level, with so much for the loop-nest optimiser to spend."""

_MOST_BACK_OFFS = 4
_BACK_OFF = 0.97
"""On top of what the optimiser's estimate was out by."""
_ALLOWANCES = (*(2.0**k for k in range(-8, 14)), inf)
"""As shares of the fastest design's time."""
_FEW_ALLOWANCES = (2.0**-6, 2.0**-2, 4.0, inf)
_SLOW_TO_PLAN_LUTS = 80_000
"""Each trial of a larger design takes some ten seconds, so fewer are made."""
_LARGE = 0.4
"""A design with less of the device has room for any rewrite that `-O2` would make."""
_HARMLESS = 1.05
_TRIMS = (0.001, 0.01, _HARMLESS - 1)


@dataclass(frozen=True, eq=False)
class Trial:
    module: Module
    decisions: list[Decisions]
    plan: Plan

    @cached_property
    def area(self) -> Resources:
        return program_area(self.plan)

    @cached_property
    def cycles(self) -> float:
        return sum(launch_cycles(each.body, self.plan.target) for each in self.plan.kernels)


def plan_program(optimise: Optimise, options: Options, target: Target) -> tuple[Module, Plan]:
    """Also gives the module, of those that `optimise` made, that the Plan is for."""
    trial = _Refiner(optimise, options, target).best()
    if options.level == "3" and _is_cramped(trial, options, target):
        usual = _Refiner(optimise, replace(options, level="2"), target).best()
        trial = usual if usual.cycles * _HARMLESS < trial.cycles else trial
    for each in trial.plan.kernels:
        verify_plan(each)
    return trial.module, trial.plan


def _is_cramped(trial: Trial, options: Options, target: Target) -> bool:
    """Whether `-O3` may have lost by its smaller budget, and gained nothing by its rewrites."""
    if budget(options, target) == budget(replace(options, level="2"), target):
        return False
    is_plain = not any(each.notes.rewrites for each in trial.module.kernels)
    is_large = largest_share(trial.area, target.free) > _LARGE
    return trial.plan.shrunk is not None or (is_plain and is_large)


def _is_slow_to_plan(trial: Trial) -> bool:
    return trial.area.luts > _SLOW_TO_PLAN_LUTS


class _Refiner:
    def __init__(self, optimise: Optimise, options: Options, target: Target) -> None:
        self._optimise, self._options, self._target = optimise, options, target
        self._budget = budget(options, target)
        # Replicas and private copies take their shares of what the program may have.
        self._device = replace(target, capacity=self._budget) if options.limits else target

    def best(self) -> Trial:
        tuners, fastest = self._fastest()
        level = self._options.level
        if level != "s" and (self._fits(fastest) or not self._options.must_fit):
            return fastest
        if level == "1":
            refuse_if_too_large(fastest.plan, self._options, self._budget)
            return fastest
        best = self._choose(self._smaller(tuners, fastest), fastest)
        if not self._fits(best):
            if self._options.must_fit:
                refuse_if_too_large(best.plan, self._options, self._budget)
            if self._target.baud is None and not self._options.limits and level != "s":
                return fastest  # it can only be meant for a larger device than the target's
        used = shares(fastest.area, self._budget)
        shrunk = Shrunk(best.cycles / fastest.cycles, max(used, key=used.__getitem__), fastest.area)
        return best if level == "s" else replace(best, plan=replace(best.plan, shrunk=shrunk))

    def _fastest(self) -> tuple[list[Tuner], Trial]:
        """While the optimiser's rewrites turn out too large, it is given less to spend.

        That may leave it too little for any, when the last that was too large need only be slowed.
        """
        allowed, too_large = self._budget, None
        back_offs = _MOST_BACK_OFFS if self._options.level == "3" else 1
        for left in reversed(range(back_offs + 1)):
            module = self._optimise(self._options.level, allowed)
            tuners = self._tuners(module, self._device)
            trial = self._trial(module, tuners)
            forecasts = [x.notes.forecast for x in module.kernels if x.notes.rewrites]
            if self._fits(trial) or not forecasts or not left:
                break
            if self._fits(trimmed := self._trimmed(tuners, trial)):
                return tuners, trimmed
            too_large = tuners, trial
            expected = next(each.area for each in forecasts if each)
            allowed = _backed_off(allowed, expected, trimmed.area, self._budget)
            allowed = allowed if left > 1 else Resources()
        if too_large and not forecasts:
            slowed = self._slowed(*too_large)
            if self._fits(slowed) and slowed.cycles * _HARMLESS < trial.cycles:
                return too_large[0], slowed
        return tuners, trial

    def _trimmed(self, tuners: list[Tuner], fastest: Trial) -> Trial:
        """With its cold code made small, and no more of it than it takes to fit."""
        for step in self._steps(fastest, _TRIMS):
            if self._fits(trial := self._imposed(fastest.module, tuners, step)):
                break
        return trial

    def _smaller(self, tuners: list[Tuner], fastest: Trial) -> Iterator[Trial]:
        """The best of the module as it is, of the passes' smallest, and of that with no DSPs."""
        yield (best := self._slowed(tuners, fastest))
        module = fastest.module
        if self._options.level != "s":
            is_good = best.cycles <= _HARMLESS * fastest.cycles or _is_slow_to_plan(fastest)
            if self._fits(best) and is_good:
                return
            module = self._optimise("s", Resources())
            if [*map(dump, module.kernels)] != [*map(dump, fastest.module.kernels)]:
                tuners = self._tuners(module, self._device)
                yield (best := self._slowed(tuners, self._trial(module, tuners)))
        if best.area.dsps > self._budget.dsps:
            family = replace(self._device.family, dsp_bits=0)
            tuners = self._tuners(module, replace(self._device, family=family))
            yield self._slowed(tuners, self._trial(module, tuners))

    def _slowed(self, tuners: list[Tuner], fastest: Trial) -> Trial:
        """With the least allowance that fits, found by bisection; or else with the greatest."""
        is_small = self._options.level == "s"
        if self._fits(fastest) and not is_small:
            return fastest
        steps = self._steps(fastest, _FEW_ALLOWANCES if _is_slow_to_plan(fastest) else _ALLOWANCES)

        @cache
        def trial(k: int) -> Trial:
            return self._imposed(fastest.module, tuners, steps[k])

        last = len(steps) - 1
        if is_small or not self._fits(trial(last)):
            return min(trial(last), trial(0), fastest, key=self._rank_by_size)
        return trial(bisect_left(range(last), True, key=lambda k: self._fits(trial(k))))

    def _steps(self, fastest: Trial, allowances: Iterable[float]) -> list[list[Decisions]]:
        """For each allowance that makes a difference, the decisions about each kernel."""
        pairs = zip(fastest.plan.kernels, fastest.decisions, strict=True)
        slowers = [Slower(plan, decisions, self._target) for plan, decisions in pairs]
        is_scarce = self._options.level == "s" or fastest.area.dsps > self._budget.dsps
        steps: list[list[Decisions]] = []
        for share in allowances:
            step = [x.within(share * fastest.cycles, dsps_are_scarce=is_scarce) for x in slowers]
            steps += [step] if step not in steps else []
        return steps

    def _imposed(self, module: Module, tuners: list[Tuner], step: list[Decisions]) -> Trial:
        for tuner, decisions in zip(tuners, step, strict=True):
            tuner.impose(decisions)
        return self._trial(module, tuners)

    def _choose(self, trials: Iterator[Trial], fastest: Trial) -> Trial:
        found = [*trials]
        fitting = [each for each in found if self._fits(each)]
        if self._options.level == "s" or not fitting:
            return min(*found, fastest, key=self._rank_by_size)
        return min(fitting, key=lambda each: each.cycles)

    def _rank_by_size(self, trial: Trial) -> tuple[float, float]:
        excess = max(largest_share(trial.area, self._budget), 1)
        return excess, sum(shares(trial.area, self._budget).values())

    def _fits(self, trial: Trial) -> bool:
        return trial.area.fits(self._budget)

    def _tuners(self, module: Module, device: Target) -> list[Tuner]:
        return [Tuner(kernel, self._options, device) for kernel in module.kernels]

    def _trial(self, module: Module, tuners: list[Tuner]) -> Trial:
        target = self._target
        channels = {x: plan_queue(x.width, x.capacity, target) for x in module.channels}
        plan = Plan(module.name, target, [each.settle() for each in tuners], channels)
        return Trial(module, [each.decisions for each in tuners], plan)


def _backed_off(
    allowed: Resources, expected: Resources, planned: Resources, room: Resources
) -> Resources:
    """Less than the optimiser meant to spend, of each kind that the plan has too much of."""
    amounts = {}
    for kind, amount in vars(planned).items():
        fitting = _BACK_OFF * getattr(expected, kind) * getattr(room, kind) / max(amount, 1)
        amounts[kind] = int(fitting) if amount > getattr(room, kind) else getattr(allowed, kind)
    return Resources(**amounts)
