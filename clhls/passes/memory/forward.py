"""Replaces a load by the value that was just stored or loaded at its address."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

from clhls.analysis.affine import ZERO, Affine, Polynomial
from clhls.analysis.ordering import exposes, hands_over
from clhls.analysis.overlap import Overlap
from clhls.analysis.predicates import implies
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    TRUE,
    Access,
    Atomic,
    Carried,
    Load,
    Loop,
    Node,
    Op,
    Store,
    walk,
)
from clhls.ir.objects import Memory
from clhls.ir.rewriter import Rewriter

_LONGEST_DISTANCE = 4
"""Each iteration of distance costs a register, and a load before the loop."""

_Place = tuple[Memory, Polynomial, int]


def forward_values(kernel: Kernel) -> Kernel:
    """Within one iteration."""
    return _Within(Affine(kernel.body)).run(kernel)


def forward_across_iterations(kernel: Kernel) -> Kernel:
    """A value stored for the next iterations to load becomes a carried value. The store stays."""
    return _Across(Affine(kernel.body)).run(kernel)


def _place(access: Access, offset: Polynomial) -> _Place:
    return access.memory, offset, access.size_bytes


def _is_plain(access: Access) -> bool:
    whole = not isinstance(access, Store) or access.mask is TRUE
    return whole and not (access.volatile or access.atomic or isinstance(access, Atomic))


class _Within(Rewriter):
    def __init__(self, affine: Affine) -> None:
        super().__init__()
        self._affine = affine
        self._overlap = Overlap(affine)

    def body(self, nodes: Iterable[Node]) -> None:
        known: dict[_Place, Access] = {}
        for node in nodes:
            for inner in walk([node]):
                if hands_over(inner):
                    known = {k: a for k, a in known.items() if not exposes(inner, a.memory)}
                if isinstance(inner, Store | Atomic):
                    known = {k: a for k, a in known.items() if not self._overlap.conflict(a, inner)}
            if isinstance(node, Access) and _is_plain(node):
                key = _place(node, self._affine[node.offset])
                source = known.get(key)
                if isinstance(node, Load) and source and implies(node.pred, source.pred):
                    self.bind(
                        node, self.value(source.value if isinstance(source, Store) else source)
                    )
                    continue
                known[key] = node
            super().body([node])


class _Across(Rewriter):
    def __init__(self, affine: Affine) -> None:
        super().__init__()
        self._affine = affine
        self._overlap = Overlap(affine)
        self._stored: dict[Carried, Store] = {}
        """The new carried values, each with the store that feeds it."""
        self._stores: dict[tuple[Loop, _Place], Store] = {}

    def iteration(self, loop: Loop, copy: Loop) -> None:
        for node in loop.body if loop.hints.origin not in ("groups", "items") else ():
            if isinstance(node, Store) and _is_plain(node):
                self._stores[loop, _place(node, self._affine[node.offset])] = node
        super().iteration(loop, copy)
        for carried in copy.carried:
            if store := self._stored.get(carried):
                pred, _, value, _ = self.args(store)
                carried.next = self.b.select(pred, value, carried)

    def node(self, node: Node) -> Node | None:
        nest = self._affine.nest(node)
        if not (isinstance(node, Load) and _is_plain(node) and nest):
            return super().node(node)
        loop, read = nest[-1], self._affine[node.offset]
        if (stride := self._affine.stride(read, loop)) is not None:
            for distance in range(1, _LONGEST_DISTANCE + 1):
                store = self._stores.get((loop, _place(node, read + stride * distance)))
                if store and self._reaches(store, node, loop, distance):
                    return self._carry(store, node, loop, distance)
        return super().node(node)

    def _reaches(self, store: Store, load: Load, loop: Loop, distance: int) -> bool:
        """Whether the store that wrote the load's place `distance` iterations ago did so last."""
        stride = self._affine[store.offset].stride(loop)
        # Where the stores may overlap each other, only the latest is sure to stand.
        is_latest = distance == 1 and self._affine.order[load] < self._affine.order[store]
        return (
            (is_latest or abs(stride.constant or 0) >= store.size_bytes)
            and (store.pred is TRUE or stride == ZERO)
            and all(isinstance(node, Op | Carried) for node in self._makers(load.offset, loop))
            and not self._overlap.disturbed(load, loop, ignored=store)
        )

    def _carry(self, store: Store, load: Load, loop: Loop, distance: int) -> Node:
        first = self._first_value(load.offset, loop)
        stride = self._affine[load.offset].stride(loop).offset
        chain = []
        for k in range(distance):
            args = [self.value(loop.pred), self.b.add(first, k * stride)]
            init = self.b.append(replace(load, args=args), self.b.depth - 1)
            chain.append(self.b.carried(init, load.memory.name))
        for older, newer in pairwise(chain):
            older.next = newer
        self._stored[chain[-1]] = store
        return chain[0]

    def _makers(self, value: Node, loop: Loop) -> list[Node]:
        """The nodes that one iteration of the loop makes the value from, in program order."""
        found: set[Node] = set()
        pending = [value]
        while pending:
            node = pending.pop()
            if node not in found and loop in self._affine.nest(node):
                found.add(node)
                pending += node.args if isinstance(node, Op) else ()
        return sorted(found, key=self._affine.order.__getitem__)

    def _first_value(self, value: Node, loop: Loop) -> Node:
        """What the value is in the first iteration, computed before the loop."""
        first: dict[Node, Node] = {}
        for node in self._makers(value, loop):
            if isinstance(node, Op):
                args = [first.get(arg) or self.value(arg) for arg in node.args]
                first[node] = self.b.op(node.code, node.width, args, node.attr)
            elif isinstance(node, Carried):
                first[node] = self.value(node.init)
        return first.get(value) or self.value(value)
