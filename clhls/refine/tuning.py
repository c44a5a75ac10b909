"""Revises the decisions about each kernel: to its fastest design, then the smallest as fast."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from clhls.cost.area import kernel_area, total
from clhls.cost.budget import clear_excess
from clhls.cost.queues import plan_queue
from clhls.ir.kernel import Kernel, Module
from clhls.plan.decisions import Decisions, Needs
from clhls.plan.design import KernelPlan, Plan
from clhls.refine import persistence
from clhls.refine.attempts import Attempt, Trial
from clhls.refine.slowing import slowest
from clhls.refine.spare_time import SpareTime
from clhls.target import Target


class Draft:
    """An attempt whose decisions may still be revised."""

    def __init__(self, attempt: Attempt, module: Module, target: Target) -> None:
        self.attempt, self._module, self._target = attempt, module, target
        self.tuners = [Tuner(kernel, attempt, k) for k, kernel in enumerate(module.kernels)]

    def revise(self, outcomes: Sequence[KernelPlan | Needs]) -> Trial | None:
        """Takes what each tuner's decisions gave. Gives the trial once all of them stand."""
        for tuner, outcome in zip(self.tuners, outcomes, strict=True):
            tuner.revise(outcome)
        plans = [each.plan for each in self.tuners if each.plan]
        if len(plans) < len(self.tuners):
            return None
        module, target = self._module, self._target
        channels = {x: plan_queue(x.width, x.capacity, target) for x in module.channels}
        unshared = tuple(x.unshared or own for x, own in zip(self.tuners, plans, strict=True))
        decisions = tuple(each.decisions for each in self.tuners)
        return Trial(module, decisions, Plan(module.name, target, plans, channels), unshared)


class Tuner:
    """For the attempt's kernel `k`. Of imposed decisions it revises only what would be wrong."""

    def __init__(self, kernel: Kernel, attempt: Attempt, k: int) -> None:
        self.kernel, self._target = kernel, attempt.version.device
        self._bound = attempt.budget if attempt.must_fit else None
        imposed = attempt.decisions[k] if attempt.decisions else None
        imposed = slowest(kernel) if attempt.origin == "probe" else imposed
        self.decisions, self._is_imposed = imposed or Decisions(), imposed is not None
        self._plain: KernelPlan | None = None
        self._spare: SpareTime | None = None
        self.unshared: KernelPlan | None = None
        self.plan: KernelPlan | None = None
        """Once the decisions stand."""

    def revise(self, outcome: KernelPlan | Needs) -> None:
        """Takes what `decisions` gave, and changes them unless they stand."""
        if isinstance(outcome, Needs):
            self.decisions = replace(self.decisions, needs=outcome)
        elif not self.plan and (revised := self._revised(outcome)) != self.decisions:
            self.decisions = replace(revised, needs=Needs())  # other choices have other needs
        else:
            self.plan = outcome

    def _revised(self, plan: KernelPlan) -> Decisions:
        decisions = self.decisions
        if self._is_imposed:
            return replace(decisions, persistent=persistence.sound(decisions.persistent, plan))
        if self._plain is None:
            self._plain = plan
            if labels := persistence.candidates(plan):
                return replace(decisions, persistent=labels)
        if self._spare is None:
            labels = persistence.gainful(decisions.persistent, plan, self._plain)
            if labels != decisions.persistent:
                return replace(decisions, persistent=labels)
            self.unshared = plan
            self._spare = SpareTime(self.kernel, plan, self._target)
        else:
            lost = decisions.persistent - persistence.sound(decisions.persistent, plan)
            self._spare.judge(plan, lost, minds_speed=not self._will_be_slowed(plan))
        return replace(decisions, ii_budgets=self._spare.budgets)

    def _will_be_slowed(self, plan: KernelPlan) -> bool:
        if self._bound is None:
            return False
        return "luts" in clear_excess(total(kernel_area(plan, self._target)), self._bound)
