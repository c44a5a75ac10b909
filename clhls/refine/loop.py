"""Plans each attempt of the search again and again, until its decisions stand.

A kernel is planned, its `Tuner` sees the outcome, and if that revises the decisions, it is planned
once more.
"""

from __future__ import annotations

from functools import cache
from typing import Protocol

from clhls.cost.queues import plan_queue
from clhls.ir.kernel import Kernel, Module
from clhls.options import Options
from clhls.plan.decisions import Decisions, Needs
from clhls.plan.design import KernelPlan, Plan
from clhls.plan.verifier import verify_plan
from clhls.refine.attempts import Attempt, Trial, Version
from clhls.refine.search import best_trial
from clhls.refine.tuning import Tuner
from clhls.schedule.planner import plan_kernel
from clhls.target import Target


class Passes(Protocol):
    def optimise(self, version: Version, /) -> Module:
        """Runs all but the last passes. Requests that come to the same code give one object."""

    def expand(self, kernel: Kernel, decisions: Decisions, device: Target, /) -> Kernel:
        """Runs the last passes, which depend on what is shared."""


def plan_program(passes: Passes, options: Options, target: Target) -> tuple[Module, Plan]:
    """Also gives the module, of those that the passes made, that the Plan is for."""
    best = best_trial(_Planner(passes, options, target).trial, options, target)
    for each in best.plan.kernels:
        verify_plan(each)
    return best.module, best.plan


class _Planner:
    """Nothing is planned twice."""

    def __init__(self, passes: Passes, options: Options, target: Target) -> None:
        self._optimise, self._options, self._target = passes.optimise, options, target
        self._expand, self._outcome = cache(passes.expand), cache(self._plan)

    def trial(self, attempt: Attempt) -> Trial:
        module, target = self._optimise(attempt.version), self._target
        tuners = [Tuner(kernel, attempt, k) for k, kernel in enumerate(module.kernels)]
        plans = [self._settle(each, attempt.version.device) for each in tuners]
        channels = {x: plan_queue(x.width, x.capacity, target) for x in module.channels}
        unshared = tuple(x.unshared or own for x, own in zip(tuners, plans, strict=True))
        decisions = tuple(each.decisions for each in tuners)
        return Trial(module, decisions, Plan(module.name, target, plans, channels), unshared)

    def _settle(self, tuner: Tuner, device: Target) -> KernelPlan:
        while True:
            if plan := tuner.revise(self._outcome(tuner.kernel, tuner.decisions, device)):
                return plan

    def _plan(self, kernel: Kernel, decisions: Decisions, device: Target) -> KernelPlan | Needs:
        expanded = self._expand(kernel, Decisions(decisions.ii_budgets), device)
        return plan_kernel(expanded, decisions, self._options, device)
