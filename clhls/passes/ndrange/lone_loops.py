"""Finds the loops that only one work-item runs, as under `if (get_global_id(0) == 0)`."""

from __future__ import annotations

from dataclasses import replace

from clhls.analysis.predicates import literals
from clhls.analysis.uniformity import follow_from_launch
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Input, Loop, Node, Op, Role, walk
from clhls.ir.opcodes import Opcode
from clhls.passes.loops.iterations import IterationCopier

_ITEM_IDS = (Role.GLOBAL_ID, Role.LOCAL_ID)


def lone_loops(kernel: Kernel) -> Kernel:
    """Such a loop has no other invocations to take turns with, so it is not to wait for any."""
    loops = (node for node in walk(kernel.body) if isinstance(node, Loop))
    lone = {x for x in loops if x.hints.max_interleaving is None and _picks_one(x.pred)}
    return _Marker(lone).run(kernel) if lone else kernel


def _picks_one(pred: Node) -> bool:
    tests = (x for x, truth in literals(pred) if truth and isinstance(x, Op))
    pairs = (each.args for each in tests if each.code is Opcode.EQ)
    return any(
        _is_id(x) and follow_from_launch([y], _ITEM_IDS)
        for pair in pairs
        for x, y in (pair, pair[::-1])
    )


def _is_id(node: Node) -> bool:
    return isinstance(node, Input) and node.role in _ITEM_IDS and node.index == 0


class _Marker(IterationCopier):
    def __init__(self, lone: set[Loop]) -> None:
        super().__init__()
        self._lone = lone

    def loop(self, loop: Loop) -> None:
        hints = replace(loop.hints, max_interleaving=1) if loop in self._lone else loop.hints
        self.rebuild(loop, hints, loop.repeats and self.value(loop.repeats))
