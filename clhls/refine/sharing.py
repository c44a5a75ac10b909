"""Which operators the decisions share. Those stay circuits, and all others are expanded."""

from __future__ import annotations

from clhls.analysis.ready_made import ready_made
from clhls.analysis.recurrences import recurrences
from clhls.arith.operators import composites
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Loop, Op, walk
from clhls.plan.decisions import OUTERMOST, Decisions, IIBudget
from clhls.schedule.sharing.binding import worth_keeping
from clhls.target import Target


def loops_by_label(kernel: Kernel) -> dict[int, Loop]:
    return {node.hints.label: node for node in walk(kernel.body) if isinstance(node, Loop)}


def kept(loop: Loop, budget: IIBudget, target: Target) -> list[Op]:
    """The operations of the loop's own body that share circuits."""
    ops = composites(loop.body)
    if ops and not budget.on_recurrences:
        recurrent = recurrences([loop])
        ops = [op for op in ops if op not in recurrent]
    return worth_keeping(ops, budget, target)


def shared_operators(kernel: Kernel, decisions: Decisions, target: Target) -> set[Op]:
    found = set(worth_keeping(composites(kernel.body), decisions.ii_budget(OUTERMOST), target))
    found |= ready_made(kernel).difference(kernel.body)
    for label, loop in loops_by_label(kernel).items():
        if label in decisions.ii_budgets:
            found.update(kept(loop, decisions.ii_budgets[label], target))
    return found
