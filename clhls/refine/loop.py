"""The one loop that plans a program again and again, until its design is right, fast and fits.

Each round plans every kernel once. If a kernel's `Tuner` revises its decisions, the next round
plans those. Once they all stand, the `Search` sees the design, and names the next attempt.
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
from clhls.refine.search import Search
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
    search, planner = Search(options, target), _Planner(passes, options)
    attempt: Attempt | None = search.first()
    tuners: list[Tuner] = []
    while attempt:
        version = attempt.version
        module = passes.optimise(version)
        tuners = tuners or [Tuner(x, attempt, k) for k, x in enumerate(module.kernels)]
        plans = [x.revise(planner.plan(x.kernel, x.decisions, version.device)) for x in tuners]
        if all(plans):
            channels = {x: plan_queue(x.width, x.capacity, target) for x in module.channels}
            plan = Plan(module.name, target, list(filter(None, plans)), channels)
            unshared = tuple(x.unshared or own for x, own in zip(tuners, plan.kernels, strict=True))
            attempt = search.after(
                Trial(module, tuple(x.decisions for x in tuners), plan, unshared)
            )
            tuners = []
    best = search.best
    for each in best.plan.kernels:
        verify_plan(each)
    return best.module, best.plan


class _Planner:
    """From decisions to a Plan, or to what they still need. Nothing is planned twice."""

    def __init__(self, passes: Passes, options: Options) -> None:
        self.plan = cache(self._plan)
        self._expand, self._options = cache(passes.expand), options

    def _plan(self, kernel: Kernel, decisions: Decisions, device: Target) -> KernelPlan | Needs:
        expanded = self._expand(kernel, Decisions(decisions.ii_budgets), device)
        return plan_kernel(expanded, decisions, self._options, device)
