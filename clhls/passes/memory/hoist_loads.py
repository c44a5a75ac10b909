"""Moves a load out of each loop in which neither its address nor its data can change."""

from __future__ import annotations

from dataclasses import replace

from clhls.analysis.access_sets import AccessSet
from clhls.analysis.affine import Affine
from clhls.analysis.ordering import exposes
from clhls.analysis.overlap import Overlap
from clhls.analysis.places import is_boundary
from clhls.analysis.predicates import conjunction, literals
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Atomic, Declare, Load, Loop, Node, Store, walk
from clhls.ir.rewriter import Rewriter


def hoist_loads(kernel: Kernel) -> Kernel:
    """A hoisted load may run when the source's would not. Its `Check` stays, so it cannot fault."""
    return _Hoister(Affine(kernel.body)).run(kernel)


class _Hoister(Rewriter):
    def __init__(self, affine: Affine) -> None:
        super().__init__()
        self._affine = affine
        self._overlap = Overlap(affine)
        self._changes: dict[Loop, tuple[AccessSet, list[Node]]] = {}
        """The writes of each loop, and the nodes at which others may write."""

    def _is_disturbed(self, load: Load, loop: Loop) -> bool:
        """Whether anything in the loop, in any iteration, can change what the load reads."""
        if loop not in self._changes:
            nodes = list(walk(loop.body))
            stores = (node for node in nodes if isinstance(node, Store | Atomic))
            others = [node for node in nodes if is_boundary(node)]
            self._changes[loop] = AccessSet(self._affine, self._overlap, stores), others
        writes, others = self._changes[loop]
        return any(writes.meeting(load, self._affine.depth(loop) - 1)) or any(
            node.memory is load.memory if isinstance(node, Declare) else exposes(node, load.memory)
            for node in others
        )

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Load) or node.volatile or node.atomic:
            return super().node(node)
        pred, offset = self.args(node)
        nest = self._affine.nest(node)
        depth = len(nest)
        while depth > self.b.depth_of(offset) and not self._is_disturbed(node, nest[depth - 1]):
            depth -= 1
        if depth == len(nest):
            return super().node(node)
        conditions = literals(pred, *(self.value(loop.pred) for loop in nest[depth:]))
        known = [literal for literal in conditions if self.b.depth_of(literal[0]) <= depth]
        return self.b.append(replace(node, args=[conjunction(self.b, known), offset]), depth)
