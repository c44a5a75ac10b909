"""Gives an operand of many multipliers a whole stage in which to reach them.

A large array of lanes covers the chip, because the DSPs lie in long rows. No placement then brings
an operand close to all the multipliers that share it. Synthesis copies the second register to each
of them, so that the long wires lie between the two.
"""

from __future__ import annotations

from collections import Counter

from clhls.analysis.recurrences import recurrences
from clhls.cost.delays import is_wiring, spans_the_chip
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Loop, Node, Op, walk
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.target import Target

_NEIGHBOURS = 4
"""The multipliers that can lie side by side."""


def stage_broadcasts(kernel: Kernel, target: Target) -> Kernel:
    loops = (node for node in walk(kernel.body) if isinstance(node, Loop))
    shared = {operand for loop in loops for operand in _shared_operands(loop, target)}
    return _Stager(shared).run(kernel) if shared else kernel


def _is(node: Node, code: Opcode) -> bool:
    return isinstance(node, Op) and node.code is code


def _shared_operands(loop: Loop, target: Target) -> list[Node]:
    """Those that change in each iteration. A loop round others has no pipeline worth the stage."""
    products = [node for node in loop.body if _is(node, Opcode.PRODUCT)]
    if not spans_the_chip(len(products), target) or any(isinstance(x, Loop) for x in loop.body):
        return []
    uses = Counter(operand for product in products for operand in product.args)
    shared = [node for node in (*loop.carried, *loop.body) if uses[node] > _NEIGHBOURS]
    # A stage would lengthen a recurrence that has a product on it.
    return shared if recurrences([loop]).keys().isdisjoint(products) else []


def _is_registered(node: Node) -> bool:
    while is_wiring(node) and len(node.args) == 1:
        node = node.args[0]
    return _is(node, Opcode.REG)


class _Stager(Rewriter):
    def __init__(self, shared: set[Node]) -> None:
        super().__init__()
        self._shared = shared

    def node(self, node: Node) -> Node | None:
        if not _is(node, Opcode.PRODUCT):
            return super().node(node)
        return self.copy(node, [*map(self._operand, node.args)])

    def _operand(self, operand: Node) -> Node:
        value = self.value(operand)
        if operand in self._shared:
            for _ in range(1 if _is_registered(operand) else 2):
                value = self.b.op(Opcode.REG, value.width, [value])
        return value
