"""Moves a load out of each loop in which neither its address nor its data can change."""

from __future__ import annotations

from dataclasses import replace

from clhls.analysis.affine import Affine
from clhls.analysis.overlap import Overlap
from clhls.analysis.predicates import conjunction, literals
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Load, Node
from clhls.ir.rewriter import Rewriter


def hoist_loads(kernel: Kernel) -> Kernel:
    """A hoisted load may run when the source's would not. Its `Check` stays, so it cannot fault."""
    return _Hoister(Affine(kernel.body)).run(kernel)


class _Hoister(Rewriter):
    def __init__(self, affine: Affine) -> None:
        super().__init__()
        self._affine = affine
        self._overlap = Overlap(affine)

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Load) or node.volatile or node.atomic:
            return super().node(node)
        pred, offset = self.args(node)
        nest = self._affine.nest(node)
        depth = len(nest)
        while depth > self.b.depth_of(offset) and not self._overlap.disturbed(
            node, nest[depth - 1]
        ):
            depth -= 1
        if depth == len(nest):
            return super().node(node)
        conditions = literals(pred, *(self.value(loop.pred) for loop in nest[depth:]))
        known = [literal for literal in conditions if self.b.depth_of(literal[0]) <= depth]
        return self.b.append(replace(node, args=[conjunction(self.b, known), offset]), depth)
