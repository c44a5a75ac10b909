"""A loop keeps its persistent values only if that lets its invocations overlap at no cost."""

from __future__ import annotations

from clhls.plan.design import KernelPlan, LoopPlan
from clhls.schedule.loops.persistent import persistent_values


def candidates(plain: KernelPlan) -> frozenset[int]:
    """From a plan in which no loop keeps any."""
    loops = plain.body.loops_by_label()
    labels = (loop.hints.label for loop in persistent_values(plain.kernel.body).values())
    return frozenset(k for k in labels if _is_plain_stream(loops[k]) or loops[k].body.loops)


def sound(labels: frozenset[int], plan: KernelPlan) -> frozenset[int]:
    """Those whose controllers, in this plan, carry values from one invocation into the next."""
    loops = plan.body.loops_by_label()
    return frozenset(k for k in labels if _is_plain_stream(loops[k]) and not loops[k].exclusive)


def gainful(labels: frozenset[int], trial: KernelPlan, plain: KernelPlan) -> frozenset[int]:
    before, after = plain.body.loops_by_label(), trial.body.loops_by_label()
    return frozenset(k for k in sound(labels, trial) if after[k].body.ii <= before[k].body.ii)


def _is_plain_stream(plan: LoopPlan) -> bool:
    return plan.controller == "stream" and not plan.runs_on
