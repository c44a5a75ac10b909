"""The one loop of the planner. Nothing else in the compiler asks for a plan.

In each turn, every kernel is planned once. If an outcome makes a kernel's `Tuner` revise its
decisions, the next turn plans those. Otherwise the design is recorded as a trial, and the first of
the `moves` that has something to propose gives the next attempt.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Protocol

from clhls.ir.kernel import Kernel, Module
from clhls.options import Options
from clhls.plan.decisions import Decisions, Needs
from clhls.plan.design import KernelPlan, Plan
from clhls.plan.verifier import verify_plan
from clhls.refine.attempts import Version
from clhls.refine.choice import choose
from clhls.refine.moves import next_attempt
from clhls.refine.search import Search
from clhls.refine.tuning import Draft
from clhls.schedule.planner import plan_kernel
from clhls.target import Target


class Passes(Protocol):
    def optimise(self, version: Version, /) -> Module:
        """Runs all but the last passes. Requests that come to the same code give one object."""

    def expand(self, kernel: Kernel, decisions: Decisions, device: Target, /) -> Kernel:
        """Runs the last passes, which depend on what is shared."""


def plan_program(passes: Passes, options: Options, target: Target) -> tuple[Module, Plan]:
    """Also gives the module, of those that the passes made, that the Plan is for."""
    search, plan = Search(options, target), _planner(passes, options)
    draft = None
    while attempt := draft.attempt if draft else next_attempt(search):
        draft = draft or Draft(attempt, passes.optimise(attempt.version), target)
        outcomes = [plan(x.kernel, x.decisions, attempt.version.device) for x in draft.tuners]
        if trial := draft.revise(outcomes):
            search.record(attempt, trial)
            draft = None
    best = choose(search)
    for each in best.plan.kernels:
        verify_plan(each)
    return best.module, best.plan


def _planner(
    passes: Passes, options: Options
) -> Callable[[Kernel, Decisions, Target], KernelPlan | Needs]:
    """Nothing is planned twice."""
    expand = cache(passes.expand)

    @cache
    def plan(kernel: Kernel, decisions: Decisions, device: Target) -> KernelPlan | Needs:
        expanded = expand(kernel, Decisions(decisions.ii_budgets), device)
        return plan_kernel(expanded, decisions, options, device)

    return plan
