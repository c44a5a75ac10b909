"""Predicts what the scheduler will find for the recurrences of integer logic in innermost loops."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import ceil
from typing import NamedTuple

from clhls.analysis.recurrences import recurrences
from clhls.arith.operators import composites
from clhls.cost.chaining import Chain
from clhls.cost.delays import Clock
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_on_chip
from clhls.ir.nodes import Carried, Const, Loop, Node, Op, walk
from clhls.ir.opcodes import Opcode
from clhls.passes.lower.expand import expand_operators
from clhls.passes.scalar.balance import balance
from clhls.passes.scalar.narrow import narrow
from clhls.target import Target


class Cycles(NamedTuple):
    """Of a loop's slowest recurrence."""

    plain: int = 1
    persistent: int = 1
    """If the values that the loop round it hands back stay in this loop."""


def recurrence_cycles(kernel: Kernel, target: Target) -> dict[int, Cycles]:
    """By label, and only for the loops that take more than a cycle either way."""
    clock, groups = Clock(target, {}), list(_groups(kernel))
    if all(not composites(x) and _cycles(x, clock) == Cycles() for _, x in groups):
        return {}
    kernel = narrow(balance(kernel))
    if scaling := [op for _, group in _groups(kernel) for op in composites(group)]:
        kernel = expand_operators(kernel, target, {*composites(walk(kernel.body))} - {*scaling})
    found: dict[int, Cycles] = {}
    for loop, group in _groups(kernel):
        both = zip(_cycles(group, clock), found.get(loop.hints.label, Cycles()), strict=True)
        found[loop.hints.label] = Cycles(*map(max, both))
    return {label: cycles for label, cycles in found.items() if cycles != Cycles()}


def is_integer_logic(nodes: Iterable[Node]) -> bool:
    """Whether they are what `recurrence_cycles` can judge. Products by constants count."""
    return all(
        isinstance(node, Op | Carried) and (not composites([node]) or _is_scaling(node))
        for node in nodes
    )


def _is_scaling(node: Node) -> bool:
    return isinstance(node, Op) and node.code is Opcode.MUL and isinstance(node.args[1], Const)


def _groups(kernel: Kernel) -> Iterator[tuple[Loop, list[Node]]]:
    leaders = recurrences(kernel.body)
    for loop in walk(kernel.body):
        if isinstance(loop, Loop) and not any(isinstance(x, Loop) for x in loop.body):
            groups: dict[Node, list[Node]] = {}
            for node in (each for each in [*loop.carried, *loop.body] if each in leaders):
                groups.setdefault(leaders[node], []).append(node)
            logic = map(_without_delayed, groups.values())
            yield from ((loop, group) for group in logic if is_integer_logic(group))


def _without_delayed(group: list[Node]) -> list[Node]:
    """Leaves out what nothing needs until the second iteration after, if a RAM is read for it."""
    if not any(map(is_on_chip, group)):
        return group
    carried = [node for node in group if isinstance(node, Carried)]
    read = {arg for node in group if not isinstance(node, Carried) for arg in node.args}
    needed = {each.next for each in carried if each in read}
    for node in reversed(group):
        needed.update(node.args if node in needed and not isinstance(node, Carried) else ())
    return [node for node in group if node in needed or isinstance(node, Carried)]


def _cycles(group: list[Node], clock: Clock) -> Cycles:
    chain = Chain(clock)
    ops = [node for node in group if isinstance(node, Op)]
    for op in ops:
        chain.place(op, clock.timing(op), op.args, chain.earliest(op.args))
    ends = (each.stage * clock.budget_ps + each.time_ps for each in chain.ready.values())
    logic_ps = max(ends, default=0)
    loaded = [x for x in group if isinstance(x, Carried) and not isinstance(x.init, Const)]
    plain_ps = persistent_ps = logic_ps + bool(loaded) * clock.lut_ps
    if handed := [each for each in loaded if isinstance(each.init, Carried)]:
        # One select starts the value afresh, and another holds it while the loop is skipped.
        persistent_ps += clock.fanout_ps(handed[0]) + clock.lut_ps
    return Cycles(*(max(ceil(each / clock.budget_ps), 1) for each in (plain_ps, persistent_ps)))
