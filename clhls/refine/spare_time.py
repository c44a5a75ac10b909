"""Finds the time that each loop has to spare, and spends it on sharing operators.

A first plan, in which no loop shares anything, shows how fast each loop can go. The kernel is then
planned again with operators shared at those rates. A loop that has become slower shares less.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import replace
from math import ceil

from clhls.arith.operators import composites
from clhls.cost.area import kernel_area, total
from clhls.cost.budget import largest_share
from clhls.cost.duration import (
    Durations,
    bus_cost,
    least_durations,
    likely_durations,
    short_trips,
    sure_trips,
)
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Access, Op, walk
from clhls.ir.opcodes import Opcode
from clhls.oplib import operator_cost
from clhls.oplib.signature import kind_of
from clhls.plan.decisions import IIBudget
from clhls.plan.design import KernelPlan, LoopPlan
from clhls.refine.sharing import kept, loops_by_label
from clhls.target import Target

_LOSS = 1.05
"""Sharing may lengthen a loop's interval by this factor, and so one below 20 cycles not at all."""
_SERIAL_LOSS = 2
"""Likewise for a loop that was asked to be small rather than fast."""
_LARGE_SHARE = 0.05
"""Of the device."""


def missed_pragmas(plan: KernelPlan) -> list[LoopPlan]:
    """The loops that are slower than their `#pragma ii` asks."""
    bound = (each for each in plan.body.all_loops() if not each.loop.hints.ii_is_goal)
    return [each for each in bound if each.body.ii > (each.loop.hints.ii or each.body.ii)]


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
        self._fastest = fastest
        self._least, self._short = least_durations(), Durations(short_trips)
        self._likely = likely_durations(target)
        accesses = [node for node in walk(kernel.body) if isinstance(node, Access)]
        self._conditional = {each.site for each in accesses if each.pred is not TRUE}
        self._allowed: dict[int, int] = {}
        """What an iteration of each loop may take before the loop round it has to wait."""
        self._ladders: dict[int, list[IIBudget]] = {}
        for loop in fastest.body.loops.values():
            self._find_ladders(loop, 1)

    @property
    def budgets(self) -> dict[int, IIBudget]:
        """Those to try next."""
        return {label: ladder[0] for label, ladder in self._ladders.items() if ladder}

    def judge(self, trial: KernelPlan, broken: Container[int], *, minds_speed: bool) -> None:
        """Takes the plan of `budgets`, and the loops whose other decisions no longer hold in it."""
        after, budgets = trial.body.loops_by_label(), self.budgets
        missed = {each.loop.hints.label for each in missed_pragmas(trial)}
        slowed = [
            before
            for label, before in self._before.items()
            if label in missed
            or label in broken
            or (minds_speed and self._is_slower(after.get(label, before), before, budgets))
        ]
        for label in (_to_blame(slowed, budgets) or budgets) if slowed else ():
            del self._ladders[label][0]

    def _find_ladders(self, plan: LoopPlan, allowed_cycles: int) -> None:
        self._allowed[plan.loop.hints.label] = allowed_cycles
        own, bus = self._least_interval(plan), int(self._sure_bus_cycles(plan))
        ladder, interval = self._ladder(plan, IIBudget(own)), own
        is_free = plan.loop.hints.ii is None and not plan.body.single
        if is_free and allowed_cycles > max(own, bus) and self._is_large(plan):
            interval = allowed_cycles
            ladder = self._ladder(plan, IIBudget(interval, slowing="slack"))[:1] + ladder
        elif is_free and bus > own and not plan.body.loops:
            ladder = self._ladder(plan, IIBudget(bus, slowing="bus")) + ladder
        elif self._is_paced_to_the_bus(plan):
            ladder = self._ladder(plan, IIBudget(own, slowing="bus")) + ladder
        self._ladders[plan.loop.hints.label] = ladder
        # Its inner loops might overlap even if they do not yet: sharing frees RAM for copies.
        inner = plan.body.loops.values()
        slowest = max((int(sure_trips(x)) * self._least_interval(x) for x in inner), default=0)
        overlaps = plan.loop.hints.max_concurrency != 1
        for each in inner:
            cycles = max(slowest, bus, allowed_cycles) if overlaps else 0
            self._find_ladders(each, cycles // each.trips if each.trips else 1)

    def _is_paced_to_the_bus(self, plan: LoopPlan) -> bool:
        """Whether its goal is an II that its accesses would hold it to, if all were enabled."""
        goal = plan.loop.hints.ii if plan.loop.hints.ii_is_goal else None
        return 1 < (goal or 1) <= ceil(bus_cost(plan, plan.body.units, self._target).cycles)

    def _is_large(self, plan: LoopPlan) -> bool:
        """A slower loop delays the end of the launch, so it must save something for that."""
        if not self._ladder(plan, IIBudget(2, slowing="slack")):
            return False
        ops = composites(self._loops[plan.loop.hints.label].body)
        if sum(operator_cost(op, self._target).area.luts for op in ops) > self._target.free.luts:
            return True  # which spares the count of a very large plan
        area = total([x for x in kernel_area(self._fastest, self._target) if x.body is plan.body])
        return largest_share(area, self._target.free) > _LARGE_SHARE

    def _ladder(self, plan: LoopPlan, budget: IIBudget) -> list[IIBudget]:
        """The ways for the loop to share, from the smallest to the likeliest to keep its speed."""
        if budget.interval_cycles == 1:
            return []
        loop = self._loops[plan.loop.hints.label]
        nodes = [node for cluster in plan.body.clusters for node in cluster.nodes]
        dsps = Counter(kind_of(n) for n in nodes if isinstance(n, Op) and n.code is Opcode.PRODUCT)
        has_ports = any(any(each.read_ports.values()) for each in plan.body.clusters)
        gains = max(dsps.values(), default=0) > 1 or (budget.slowing and has_ports)
        ladder = [budget, replace(budget, on_recurrences=False)]
        if kept(loop, ladder[1], self._target):
            ladder.append(replace(ladder[1], iterative=False))
        return [each for each in ladder if gains or kept(loop, each, self._target)]

    def _is_slower(
        self, after: LoopPlan, before: LoopPlan, budgets: Mapping[int, IIBudget]
    ) -> bool:
        loss = _SERIAL_LOSS if before.loop.hints.max_concurrency == 1 else _LOSS
        budget = budgets.get(before.loop.hints.label, IIBudget())
        allowed = budget.interval_cycles if budget.slowing else 0
        inner = (budgets.get(each.loop.hints.label) for each in before.body.all_loops())
        if any(each and each.slowing for each in inner):
            # The loops inside have slowed to the rate of the memory, or of their neighbours.
            was, now = (self._likely.iteration(each).cycles for each in (before, after))
            return now > loss * max(was, allowed, self._allowed[before.loop.hints.label])
        pairs = zip(self._intervals(before), self._intervals(after), strict=True)
        return any(now > loss * max(was, allowed) for was, now in pairs)

    def _intervals(self, plan: LoopPlan) -> tuple[float, ...]:
        """Its own, and what it comes to with short inner loops and with the shortest."""
        return plan.ii, self._short.iteration(plan).cycles, self._least.busiest(plan.body)

    def _sure_bus_cycles(self, plan: LoopPlan) -> float:
        """Of the accesses that every iteration makes, and whose strides are known."""
        sure = (
            each
            for each in plan.body.units
            if each.site not in self._conditional
            and "unknown" not in each.strides[: 1 + (plan.interleaving > 1)]
        )
        inner = (each for each in plan.body.loops.values() if each.is_never_skipped)
        nested = sum(sure_trips(each) * self._sure_bus_cycles(each) for each in inner)
        return bus_cost(plan, sure, self._target).data + nested

    def _least_interval(self, plan: LoopPlan) -> int:
        return int(self._least.interval(plan.body))
