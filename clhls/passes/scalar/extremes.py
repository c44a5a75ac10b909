"""Leaves one step on the recurrence of an unrolled or conditional float minimum or maximum.

The candidates of one iteration meet in a tree first. No result changes, whatever NaNs and zeros
there are, so this needs no option.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, replace

from clhls.analysis.predicates import Literal, conjunction, literals
from clhls.analysis.recurrences import recurrences
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Carried, Node, Op
from clhls.ir.opcodes import Attribute, Opcode
from clhls.ir.rewriter import Rewriter


@dataclass(frozen=True)
class _Rule:
    """How the best so far, m, meets a candidate x: FMIN, FMAX, or a choice by FLT or FLE."""

    code: Opcode
    mode: Attribute
    best_first: bool = True
    """Whether m is the comparison's first operand."""
    keeps: bool = False
    """Whether m stays when the comparison holds, as in `m > x ? m : x`. A NaN then displaces it."""


@dataclass(frozen=True)
class _Step:
    rule: _Rule
    previous: Node
    candidate: Node
    conditions: tuple[Literal, ...] = ()


def regroup_extremes(kernel: Kernel) -> Kernel:
    cycles = recurrences(kernel.body)
    members: dict[Node, set[Node]] = {}
    for node, leader in cycles.items():
        members.setdefault(leader, set()).add(node)
    chains = {
        node.next: steps
        for node, leader in cycles.items()
        if isinstance(node, Carried) and _is_long(steps := _chain(node, members[leader]))
    }
    return _Regrouper(chains).run(kernel) if chains else kernel


def _is_long(steps: list[_Step]) -> bool:
    return len(steps) > 1 or any(step.conditions for step in steps)


def _chain(carried: Carried, cycle: Container[Node]) -> list[_Step]:
    """The steps from a carried value to its next, if they all follow one rule."""
    steps: list[_Step] = []
    node = carried.next
    while node is not carried:
        step = _step(node, cycle)
        if step is None or (steps and step.rule != steps[0].rule):
            return []
        steps.append(step)
        node = step.previous
    return steps[::-1]


def _step(node: Node, cycle: Container[Node]) -> _Step | None:
    if arms := _arms(node, cycle):
        return _skipped_to(arms[1], node, cycle) or _skipped_to(arms[0], node, cycle)
    return _plain_step(node, cycle)


def _arms(node: Node, cycle: Container[Node]) -> tuple[Node, Node] | None:
    """Those of a select that takes a step or skips it, by a condition from outside the cycle."""
    match node:
        case Op(code=Opcode.SELECT, args=[condition, x, y]) if condition not in cycle:
            return (x, y) if x in cycle and y in cycle else None
    return None


def _skipped_to(previous: Node, node: Node, cycle: Container[Node]) -> _Step | None:
    """A step from `previous`, under selects that each give `previous` when it is skipped."""
    conditions: list[Literal] = []
    while (arms := _arms(node, cycle)) and previous in arms:
        conditions.append((node.args[0], arms[1] is previous))
        node = arms[0] if arms[1] is previous else arms[1]
    step = _plain_step(node, cycle)
    if step and step.previous is previous and not step.rule.keeps:
        return replace(step, conditions=(*step.conditions, *reversed(conditions)))
    return None


def _plain_step(node: Node, cycle: Container[Node]) -> _Step | None:
    match node:
        case Op(code=Opcode.FMIN | Opcode.FMAX, args=[x, y]) if (x in cycle) != (y in cycle):
            return _Step(_Rule(node.code, node.attr), *((x, y) if x in cycle else (y, x)))
        case Op(code=Opcode.SELECT, args=[condition, x, y]) if (x in cycle) != (y in cycle):
            return _choice(condition, *((x, y) if x in cycle else (y, x)), x in cycle, cycle)
    return None


def _choice(
    condition: Node, best: Node, candidate: Node, keeps: bool, cycle: Container[Node]
) -> _Step | None:
    others = tuple(each for each in literals(condition) if each[0] not in cycle)
    match [each for each in literals(condition) if each[0] in cycle]:
        case [(Op(code=Opcode.FLT | Opcode.FLE) as test, True)] if not (keeps and others):
            if set(test.args) == {best, candidate}:
                rule = _Rule(test.code, test.attr, test.args[0] is best, keeps)
                return _Step(rule, best, candidate, others)
    return None


_Winner = tuple[Node, Node]
"""Of some steps: the best candidate, and whether to compare with it. If not, the steps change
nothing, or under a rule that keeps they hold a NaN and so forget all that came before."""


class _Regrouper(Rewriter):
    def __init__(self, chains: dict[Node, list[_Step]]) -> None:
        super().__init__()
        self._chains = chains

    def node(self, node: Node) -> Node | None:
        if (steps := self._chains.get(node)) is None:
            return super().node(node)
        return self._met(steps[0].rule, self.value(steps[0].previous), self._winner(steps))

    def _winner(self, steps: list[_Step]) -> _Winner:
        b, rule = self.b, steps[0].rule
        if len(steps) == 1:
            candidate = self.value(steps[0].candidate)
            counts = conjunction(b, ((self.value(c), truth) for c, truth in steps[0].conditions))
            if rule.code in (Opcode.FMIN, Opcode.FMAX):
                # This NaN loses to every other pattern.
                loser = -1 if rule.code is Opcode.FMAX else (1 << candidate.width - 1) - 1
                return b.select(counts, candidate, loser), TRUE
            return candidate, b.and_(counts, b.op(Opcode.FEQ, 1, [candidate] * 2, rule.mode))
        half = len(steps) // 2
        (first, first_counts), second = self._winner(steps[:half]), self._winner(steps[half:])
        met = self._met(rule, first, second)
        if rule.keeps:
            return met, b.and_(first_counts, second[1])
        return b.select(first_counts, met, second[0]), b.or_(first_counts, second[1])

    def _met(self, rule: _Rule, best: Node, winner: _Winner) -> Node:
        b, (candidate, counts) = self.b, winner
        if rule.code in (Opcode.FMIN, Opcode.FMAX):
            return b.op(rule.code, best.width, [best, candidate], rule.mode)
        pair = [best, candidate] if rule.best_first else [candidate, best]
        holds = b.and_(b.op(rule.code, 1, pair, rule.mode), counts)
        return b.select(holds, best, candidate) if rule.keeps else b.select(holds, candidate, best)
