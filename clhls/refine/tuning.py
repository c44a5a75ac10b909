"""Finds a kernel's fastest design, and then the smallest one that is as fast."""

from __future__ import annotations

from dataclasses import replace

from clhls.diagnostics import error
from clhls.ir.kernel import Kernel
from clhls.options import Options
from clhls.plan.decisions import Decisions, Needs
from clhls.plan.design import KernelPlan
from clhls.refine import persistence
from clhls.refine.expansion import expanded
from clhls.refine.spare_time import SpareTime, missed_pragmas
from clhls.schedule.explain import cause
from clhls.schedule.planner import plan_kernel
from clhls.target import Target


class Tuner:
    """The decisions about one kernel. They are planned and revised until they stand."""

    def __init__(self, kernel: Kernel, options: Options, target: Target) -> None:
        self.kernel, self._options, self._target = kernel, options, target
        self.decisions = Decisions()
        self._is_imposed = False
        self._plain: KernelPlan | None = None
        self._spare: SpareTime | None = None
        self._planned: list[tuple[Decisions, KernelPlan | Needs]] = []
        self._expansions: list[tuple[Decisions, Kernel]] = []

    def impose(self, decisions: Decisions) -> None:
        """From now on, only what would be wrong is revised."""
        self.decisions, self._is_imposed = decisions, True

    def settle(self) -> KernelPlan:
        while True:
            outcome = self._outcome(self.decisions)
            if isinstance(outcome, Needs):
                self.decisions = replace(self.decisions, needs=outcome)
            elif (revised := self._revised(outcome)) != self.decisions:
                self.decisions = replace(revised, needs=Needs())  # other choices have other needs
            else:
                return outcome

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
            _refuse_missed_pragmas(plan)
            self._spare = SpareTime(self.kernel, plan, self._target)
        else:
            lost = decisions.persistent - persistence.sound(decisions.persistent, plan)
            self._spare.judge(plan, lost)
        return replace(decisions, ii_budgets=self._spare.budgets)

    def _outcome(self, decisions: Decisions) -> KernelPlan | Needs:
        outcome = next((known for key, known in self._planned if key == decisions), None)
        if outcome is None:
            outcome = plan_kernel(self._expanded(decisions), decisions, self._options, self._target)
            self._planned.append((decisions, outcome))
        return outcome

    def _expanded(self, decisions: Decisions) -> Kernel:
        sharing = Decisions(decisions.ii_budgets)
        kernel = next((known for key, known in self._expansions if key == sharing), None)
        if kernel is None:
            kernel = expanded(self.kernel, sharing, self._target)
            self._expansions.append((sharing, kernel))
        return kernel


def _refuse_missed_pragmas(plan: KernelPlan) -> None:
    for each in missed_pragmas(plan):
        assert each.bottleneck is not None
        asked, least = each.loop.hints.ii, each.body.ii
        raise error(
            each.loop.span,
            f"this loop cannot have II={asked}: its least initiation interval is {least}, "
            f"because {cause(each.bottleneck)}",
            f"ask for '#pragma ii {least}' or more, or lower the clock",
        )
