"""Gives bounds checks their own loop counters. It belongs after the last `simplify`.

A check needs every bit of an offset, and only simulators build it. With a counter of its own, it
does not keep the real one wide, nor keep a sum that is shared with it from being regrouped.
"""

from __future__ import annotations

from clhls.analysis.counted import constant_step
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Carried, Check, Loop, Node, Op, walk
from clhls.ir.rewriter import Rewriter
from clhls.passes.scalar.dead_code import dead_code


def separate_checks(kernel: Kernel) -> Kernel:
    return dead_code(_Separator(kernel).run(kernel))


class _Separator(Rewriter):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self._for_checks: dict[Node, Node] = {}
        self._checked: set[Node] = set()
        for node in reversed(list(walk(kernel.body))):
            if isinstance(node, Check) or (isinstance(node, Op) and node in self._checked):
                self._checked.update(node.args)
            elif isinstance(node, Carried) and node in self._checked:
                self._checked.add(node.init)

    def node(self, node: Node) -> Node | None:
        if isinstance(node, Check):
            return self.copy(node, [self._checked_value(arg) for arg in node.args])
        if isinstance(node, Op) and node in self._checked:
            args = [self._checked_value(arg) for arg in node.args]
            self._for_checks[node] = self.b.op(node.code, node.width, args, node.attr)
        return super().node(node)

    def _checked_value(self, node: Node) -> Node:
        return self._for_checks.get(node) or self.value(node)

    def iteration(self, loop: Loop, copy: Loop) -> None:
        for old in loop.carried:
            if old in self._checked and (step := constant_step(old)):
                counter = self.b.carried(self._checked_value(old.init), old.name)
                counter.next = self.b.add(counter, step)
                self._for_checks[old] = counter
        super().iteration(loop, copy)
