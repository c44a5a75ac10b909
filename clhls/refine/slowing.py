"""The decisions that trade a kernel's time for area, from the mildest to the smallest design.

One figure decides them all: the *allowance*, the cycles that any one loop may add to a launch. A
loop that seldom runs can afford much for each iteration, so the cold code shrinks first.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from clhls.cost.duration import likely_durations, likely_trips
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Loop, Node
from clhls.plan.decisions import ONCE, OUTERMOST, Decisions, IIBudget, Needs
from clhls.plan.design import Body, KernelPlan, LoopPlan
from clhls.target import OnChipMemory, Target

_INTERVALS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 1024)
_GAP_CYCLES = 2
"""Between two invocations of a loop whose queues have one slot."""
_LEAN_CYCLES = 4
"""For each access: a unit that makes no bursts and keeps no line takes about this much longer."""


def slowest(kernel: Kernel) -> Decisions:
    """What an endless allowance gives. That needs no plan to start from."""
    labels = frozenset(_labels(kernel.body))
    return Decisions(
        ii_budgets=dict.fromkeys(sorted(labels), IIBudget(_INTERVALS[-1], slowing="area")),
        state_machines=labels | {OUTERMOST},
        lean=labels | {OUTERMOST},
        unbuffered=labels,
        share_operators=True,
        dsps_are_scarce=True,
    )


def _labels(body: list[Node]) -> Iterator[int]:
    for node in body:
        if isinstance(node, Loop) and _may_slow(node):
            yield from (node.hints.label, *_labels(node.body))


def _may_slow(loop: Loop) -> bool:
    """One that asks for an II is left as it is, with all in it."""
    return loop.hints.ii is None or loop.hints.ii_is_goal


class Slower:
    """`fastest` is the plan of `decisions`."""

    def __init__(self, fastest: KernelPlan, decisions: Decisions, target: Target) -> None:
        self._decisions, self._target = decisions, target
        self._durations = likely_durations(target)
        self._iterations = dict(_iterations(fastest.body, 1))

    def within(self, allowance_cycles: float, *, dsps_are_scarce: bool) -> Decisions:
        budgets = dict(self._decisions.ii_budgets)
        machines, lean, unbuffered = {OUTERMOST}, {OUTERMOST}, set()
        for plan, iterations in self._iterations.items():
            label, own = plan.loop.hints.label, self._durations.iteration(plan).cycles
            allowed = own + allowance_cycles / iterations if iterations else _INTERVALS[-1]
            if allowed >= self._durations.alone(plan) or not iterations:
                machines.add(label)
            if self._affords_lean_units(plan, allowed - own):
                lean.add(label)
            if not iterations or _GAP_CYCLES * iterations <= allowance_cycles * likely_trips(plan):
                unbuffered.add(label)
            interval = max((each for each in _INTERVALS if each <= allowed), default=1)
            if label in machines:
                budgets[label] = IIBudget(max(interval, ONCE.interval_cycles), slowing="area")
            elif interval > max(own, self._decisions.ii_budget(label).interval_cycles):
                budgets[label] = IIBudget(interval, slowing="area")
        if not self._overlap_is_cheap(allowance_cycles):
            machines.remove(OUTERMOST)
        return replace(
            self._decisions,
            ii_budgets=budgets,
            persistent=self._decisions.persistent - machines,
            state_machines=frozenset(machines),
            lean=frozenset(lean),
            unbuffered=frozenset(unbuffered),
            share_operators=True,
            dsps_are_scarce=dsps_are_scarce,
            needs=Needs(),
        )

    def _affords_lean_units(self, plan: LoopPlan, spare_cycles: float) -> bool:
        is_on_chip = isinstance(self._target.memory, OnChipMemory)
        return is_on_chip or spare_cycles >= len(plan.body.units) * _LEAN_CYCLES

    def _overlap_is_cheap(self, allowance_cycles: float) -> bool:
        """Whether the outermost loops may run in turn."""
        inner = {each for plan in self._iterations for each in plan.body.loops.values()}
        times = [self._durations.invocation(x).cycles for x in self._iterations if x not in inner]
        return sum(times) - max(times, default=0) <= allowance_cycles


def _iterations(body: Body, invocations: float) -> Iterator[tuple[LoopPlan, float]]:
    """Those of each loop in a launch."""
    for plan in body.loops.values():
        if _may_slow(plan.loop):
            yield plan, invocations * likely_trips(plan)
            yield from _iterations(plan.body, invocations * likely_trips(plan))
