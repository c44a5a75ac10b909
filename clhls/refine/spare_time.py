"""Finds the time that each loop has to spare, and spends it on sharing operators.

A first plan, in which no loop shares anything, shows how fast each loop can go. The kernel is then
planned again with operators shared at those rates. A loop that has become slower shares less.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Mapping

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Access, Loop, Node, Op
from clhls.ir.opcodes import Opcode
from clhls.oplib.signature import kind_of
from clhls.plan.decisions import IIBudget
from clhls.plan.design import Body, KernelPlan, LoopPlan
from clhls.refine.expansion import kept, loops_by_label
from clhls.target import Target

_LOSS = 1.05
"""Sharing may lengthen a loop's interval by this factor, and so one below 20 cycles not at all."""
_SERIAL_LOSS = 2
"""Likewise for a loop that was asked to be small rather than fast."""


def missed_pragmas(plan: KernelPlan) -> list[LoopPlan]:
    """The loops that are slower than their `#pragma ii` asks."""
    return [x for x in plan.body.all_loops() if x.body.ii > (x.loop.hints.ii or x.body.ii)]


def _to_blame(slowed: list[LoopPlan], budgets: Mapping[int, IIBudget]) -> set[int]:
    """Of the innermost loops that have slowed: each itself if it shares, or else those in it."""
    blamed = set()
    for plan in slowed:
        inner = plan.body.all_loops()
        if not any(each in slowed for each in inner):
            suspects = [plan] if plan.loop.hints.label in budgets else inner
            blamed |= {each.loop.hints.label for each in suspects}
    return blamed.intersection(budgets)


class SpareTime:
    def __init__(self, kernel: Kernel, fastest: KernelPlan, target: Target) -> None:
        self._target, self._loops = target, loops_by_label(kernel)
        self._before = fastest.body.loops_by_label()
        self._ladders = {label: self._ladder(loop) for label, loop in self._before.items()}

    @property
    def budgets(self) -> dict[int, IIBudget]:
        """Those to try next."""
        return {label: ladder[0] for label, ladder in self._ladders.items() if ladder}

    def judge(self, trial: KernelPlan, broken: Container[int]) -> None:
        """Takes the plan of `budgets`, and the loops whose other decisions no longer hold in it."""
        after, budgets = trial.body.loops_by_label(), self.budgets
        missed = {each.loop.hints.label for each in missed_pragmas(trial)}
        slowed = [
            before
            for label, before in self._before.items()
            if label in missed
            or label in broken
            or self._is_slower(after.get(label, before), before)
        ]
        for label in (_to_blame(slowed, budgets) or budgets) if slowed else ():
            del self._ladders[label][0]

    def _ladder(self, plan: LoopPlan) -> list[IIBudget]:
        """The ways for the loop to share, from the smallest to the likeliest to keep its speed."""
        if (interval := self._least_interval(plan)) == 1:
            return []
        loop = self._loops[plan.loop.hints.label]
        nodes = (node for cluster in plan.body.clusters for node in cluster.nodes)
        dsps = Counter(kind_of(n) for n in nodes if isinstance(n, Op) and n.code is Opcode.PRODUCT)
        has_dsps = max(dsps.values(), default=0) > 1
        ladder = [IIBudget(interval), IIBudget(interval, on_recurrences=False)]
        if kept(loop, ladder[1], self._target):
            ladder.append(IIBudget(interval, on_recurrences=False, iterative=False))
        return [budget for budget in ladder if has_dsps or kept(loop, budget, self._target)]

    def _is_slower(self, after: LoopPlan, before: LoopPlan) -> bool:
        loss = _SERIAL_LOSS if before.loop.hints.max_concurrency == 1 else _LOSS
        return (
            after.ii > loss * before.ii
            or after.iteration_cycles > loss * before.iteration_cycles
            or self._least_interval(after) > loss * self._least_interval(before)
        )

    def _least_interval(self, plan: LoopPlan) -> int:
        """Between iterations, if each inner loop is as short as it can be."""
        body = plan.body
        if body.single:
            return self._least_lap(body)
        bounds = [cluster.ii for cluster in body.clusters]
        if not body.loops:
            bounds.append(body.ii // 2)  # memory may answer sooner than the plan allows for
        for inner in body.loops.values():
            running = self._least_trips(inner) * self._least_interval(inner)
            bounds.append(self._least_duration(inner) if inner.exclusive else running)
        return max(bounds)

    def _least_trips(self, plan: LoopPlan) -> int:
        is_never_skipped = self._loops[plan.loop.hints.label].pred is TRUE
        return plan.trips if plan.trips and is_never_skipped else 1

    def _least_duration(self, plan: LoopPlan) -> int:
        repeats = self._least_trips(plan) - 1
        return self._least_lap(plan.body) + repeats * self._least_interval(plan)

    def _least_lap(self, body: Body) -> int:
        """For one token to pass."""

        def answer_cycles(call: Node) -> int:
            if isinstance(call, Access):
                return body.units[call].latency_cycles // 2
            assert isinstance(call, Loop)
            return self._least_duration(body.loops[call])

        return sum(
            cluster.stages + max(map(answer_cycles, cluster.variable_latency), default=0)
            for cluster in body.clusters
        )
