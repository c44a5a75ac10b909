"""Merges stores that never happen together, such as those of an `if` and its `else`, into one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from clhls.analysis.affine import Affine
from clhls.analysis.ordering import ordered
from clhls.analysis.overlap import Carry, Overlap
from clhls.analysis.predicates import exclusive
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Access, Effect, Fence, Node, Store, walk
from clhls.ir.objects import Space
from clhls.ir.rewriter import Rewriter


def merge_exclusive_stores(kernel: Kernel) -> Kernel:
    """They then need one write port; or one store unit, which keeps its own writes in order."""
    return _Merger(Affine(kernel.body)).run(kernel)


class _Merger(Rewriter):
    def __init__(self, affine: Affine) -> None:
        super().__init__()
        self._affine = affine
        self._overlap = Overlap(affine)
        self._groups: dict[Node, list[Store]] = {}

    def body(self, nodes: Iterable[Node]) -> None:
        nodes = list(nodes)
        groups: list[list[Store]] = []
        for node in (node for node in nodes if isinstance(node, Effect)):
            joined = next((g for g in groups if all(self._may_join(s, node) for s in g)), None)
            if isinstance(node, Store):
                self._groups[node] = joined or []
                self._groups[node].append(node)
            # A group is built where its last store stands, so the others must get that far.
            groups = [g for g in groups if g is joined or not self._is_blocked(g, node)]
            if isinstance(node, Store) and joined is None and node.pred is not TRUE:
                groups.append(self._groups[node])
        super().body(nodes)

    def _may_join(self, store: Store, other: Node) -> bool:
        if not (isinstance(other, Store) and other.memory is store.memory):
            return False
        alike = (other.size_bytes, other.mask.width) == (store.size_bytes, store.mask.width)
        alike &= (other.volatile, other.handover) == (store.volatile, store.handover)
        if not (alike and exclusive(store.pred, other.pred)) or store.atomic or other.atomic:
            return False
        # Two separate streams to global memory are faster apart, if nothing ties them together.
        return store.memory.space is not Space.GLOBAL or any(
            self._overlap.carried(a, b, loop) == Carry(None)
            for loop in self._affine.nest(store)[-1:]
            if loop.hints.origin == "source" and not loop.hints.ivdep
            for a, b in ((store, other), (other, store))
        )

    def _is_blocked(self, group: list[Store], node: Node) -> bool:
        def stops(store: Store, inner: Node) -> bool:
            is_related = isinstance(inner, Access) and self._overlap.conflict(store, inner)
            if not (isinstance(inner, Effect) and (is_related or ordered(store, inner))):
                return isinstance(inner, Fence)
            return not (inner is node and exclusive(store.pred, inner.pred))

        return any(stops(store, inner) for inner in walk([node]) for store in group)

    def node(self, node: Node) -> Node | None:
        group = self._groups.get(node)
        if group is None:
            return super().node(node)
        if node is group[-1]:
            b, args = self.b, self.args(group[-1])
            for store in group[:-1]:
                pred, *rest = self.args(store)
                picked = (b.select(pred, x, y) for x, y in zip(rest, args[1:], strict=True))
                args = [b.or_(pred, args[0]), *picked]
            align = min(store.align_bytes for store in group)
            self.copy(replace(group[-1], align_bytes=align), args)
        return None
