"""Finds the time that each loop has to spare, and spends it on sharing operators.

A first plan, in which no loop shares anything, shows how fast each loop can go. The kernel is then
planned again with operators shared at those paces. A loop that has become slower shares less.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

from clhls.analysis.ready_made import ready_made
from clhls.analysis.recurrences import recurrences
from clhls.arith.operators import composites
from clhls.errors import CompileError
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Access, Loop, Node, Op, walk
from clhls.ir.objects import Pace
from clhls.ir.opcodes import Opcode
from clhls.passes.lower.clean_up import clean_up, lower_math
from clhls.passes.lower.expand import expand_operators
from clhls.plan.design import Body, KernelPlan, LoopPlan
from clhls.schedule.sharing.binding import ONCE, worth_keeping
from clhls.schedule.sharing.circuits import kind_of
from clhls.target import Target

_LOSS = 1.05
"""Sharing may lengthen a loop's interval by this factor, and so one below 20 cycles not at all."""
_SERIAL_LOSS = 2
"""Likewise for a loop that was asked to be small rather than fast."""


def plan_with_sharing(
    kernel: Kernel, target: Target, plan: Callable[[Kernel], KernelPlan]
) -> KernelPlan:
    """Expands the operators that are not to be shared, and plans the result."""
    choices = _Choices(kernel, target)
    draft = plan(choices.lower({}))
    before = draft.body.loops_by_label()
    ladders = {label: choices.ladder(loop) for label, loop in before.items()}
    while paces := {label: ladder[0] for label, ladder in ladders.items() if ladder}:
        try:
            trial = plan(choices.lower(paces))
        except CompileError:  # a `#pragma ii` that the draft met
            slowed = [loop for loop in before.values() if loop.loop.hints.ii]
        else:
            after = trial.body.loops_by_label()
            slowed = [x for k, x in before.items() if choices.is_slower(after.get(k, x), x)]
            if not slowed:
                return trial
        for label in _to_blame(slowed, paces) or paces:
            del ladders[label][0]
    return draft


def _loops(kernel: Kernel) -> dict[int, Loop]:
    return {node.hints.label: node for node in walk(kernel.body) if isinstance(node, Loop)}


def _to_blame(slowed: list[LoopPlan], paces: Mapping[int, Pace]) -> set[int]:
    """Of the innermost loops that have slowed: each itself if it shares, or else those in it."""
    blamed = set()
    for plan in slowed:
        inner = plan.body.all_loops()
        if not any(each in slowed for each in inner):
            suspects = [plan] if plan.loop.hints.label in paces else inner
            blamed |= {each.loop.hints.label for each in suspects}
    return blamed.intersection(paces)


class _Choices:
    def __init__(self, kernel: Kernel, target: Target) -> None:
        self._kernel, self._target = kernel, target
        self._loops = _loops(kernel)

    def lower(self, paces: Mapping[int, Pace]) -> Kernel:
        kernel = lower_math(self._kernel, self._all_kept(self._kernel, paces))
        kernel = clean_up(expand_operators(kernel, self._target, self._all_kept(kernel, paces)))
        for label, loop in _loops(kernel).items():
            loop.hints = replace(loop.hints, pace=paces.get(label, Pace()))
        return kernel

    def ladder(self, plan: LoopPlan) -> list[Pace]:
        """The ways for the loop to share, from the smallest to the likeliest to keep its speed."""
        if (interval := self._least_interval(plan)) == 1:
            return []
        loop = self._loops[plan.loop.hints.label]
        nodes = (node for cluster in plan.body.clusters for node in cluster.nodes)
        dsps = Counter(kind_of(n) for n in nodes if isinstance(n, Op) and n.code is Opcode.PRODUCT)
        has_dsps = max(dsps.values(), default=0) > 1
        ladder = [Pace(interval), Pace(interval, on_recurrences=False)]
        if self._kept(loop, ladder[1]):
            ladder.append(Pace(interval, on_recurrences=False, iterative=False))
        return [pace for pace in ladder if has_dsps or self._kept(loop, pace)]

    def _all_kept(self, kernel: Kernel, paces: Mapping[int, Pace]) -> set[Op]:
        kept = set(worth_keeping(composites(kernel.body), ONCE, self._target))
        kept |= ready_made(kernel).difference(kernel.body)
        for label, loop in _loops(kernel).items():
            kept.update(self._kept(loop, paces[label]) if label in paces else ())
        return kept

    def _kept(self, loop: Loop, pace: Pace) -> list[Op]:
        ops = composites(loop.body)
        if ops and not pace.on_recurrences:
            recurrent = recurrences([loop])
            ops = [op for op in ops if op not in recurrent]
        return worth_keeping(ops, pace, self._target)

    def is_slower(self, after: LoopPlan, before: LoopPlan) -> bool:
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
