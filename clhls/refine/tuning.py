"""Revises the decisions about one kernel: to its fastest design, then the smallest as fast."""

from __future__ import annotations

from dataclasses import replace

from clhls.cost.area import kernel_area, total
from clhls.cost.budget import clear_excess
from clhls.ir.kernel import Kernel
from clhls.plan.decisions import Decisions, Needs
from clhls.plan.design import KernelPlan
from clhls.refine import persistence
from clhls.refine.attempts import Attempt
from clhls.refine.slowing import slowest
from clhls.refine.spare_time import SpareTime


class Tuner:
    """For the attempt's kernel `k`. Of imposed decisions it revises only what would be wrong."""

    def __init__(self, kernel: Kernel, attempt: Attempt, k: int) -> None:
        self.kernel, self._target, self._bound = kernel, attempt.version.device, attempt.bound
        imposed = attempt.decisions[k] if attempt.decisions else None
        imposed = slowest(kernel) if attempt.is_probe else imposed
        self.decisions, self._is_imposed = imposed or Decisions(), imposed is not None
        self._plain: KernelPlan | None = None
        self._spare: SpareTime | None = None
        self.unshared: KernelPlan | None = None

    def revise(self, outcome: KernelPlan | Needs) -> KernelPlan | None:
        """Takes what `decisions` gave. Gives the plan if they stand, and otherwise changes them."""
        if isinstance(outcome, Needs):
            self.decisions = replace(self.decisions, needs=outcome)
        elif (revised := self._revised(outcome)) != self.decisions:
            self.decisions = replace(revised, needs=Needs())  # other choices have other needs
        else:
            return outcome
        return None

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
            area = total(kernel_area(plan, self._target))
            is_large = self._bound and "luts" in clear_excess(area, self._bound)
            self._spare.judge(plan, lost, minds_speed=not is_large)
        return replace(decisions, ii_budgets=self._spare.budgets)
