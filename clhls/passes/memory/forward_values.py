"""Within an iteration, loads a place at most once and stores it at most once.

A load takes the value that was just stored or loaded at its address. A store that nothing else can
see before the next one to the same place is dropped, or if the next is conditional, joins it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from clhls.analysis.access_sets import AccessSet
from clhls.analysis.affine import Affine
from clhls.analysis.ordering import exposes
from clhls.analysis.overlap import Overlap
from clhls.analysis.places import Place, ends_holding, is_boundary, is_plain, place_of
from clhls.analysis.predicates import common_literals, conjunction, implies
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Access, Load, Node, Op, Store, walk
from clhls.ir.rewriter import Rewriter


def forward_values(kernel: Kernel) -> Kernel:
    return _Forwarder(Affine(kernel.body)).run(kernel)


@dataclass(eq=False)
class _Chain:
    """The accesses of one body to one place, with no other write to its bytes between them."""

    accesses: list[Access] = field(default_factory=list)
    last_store: Store | None = None
    overwritten: set[Store] = field(default_factory=set)

    def loads_to_keep(self) -> set[Access] | None:
        """Those whose value may not be at hand. None if one of them follows a store."""
        kept, preds, stored = set(), list[Node](), False
        for access in self.accesses:
            if isinstance(access, Store):
                preds.append(access.pred)
                stored = True
            elif not any(implies(access.pred, pred) for pred in reversed(preds)):
                if stored:
                    return None
                kept.add(access)
                preds = [access.pred]
        return kept


class _Chains:
    """Sorts the accesses of one body into chains."""

    def __init__(self, affine: Affine, overlap: Overlap, body: list[Node]) -> None:
        self.found: list[_Chain] = []
        self._affine = affine
        self._open: dict[Place, _Chain] = {}
        self._firsts = AccessSet(affine, overlap)
        """The first access of each open chain."""
        self._unseen = AccessSet(affine, overlap)
        """The last store of each open chain, while nothing outside the chain can have seen it."""
        for node in body:
            if isinstance(node, Access) and is_plain(node):
                self._extend(node)
            elif not isinstance(node, Op):
                for inner in walk([node]):
                    self._pass(inner)

    def _place(self, access: Access) -> Place:
        return place_of(access, self._affine[access.offset])

    def _extend(self, access: Access) -> None:
        chain = self._open.get(self._place(access))
        self._cross(access, chain)
        if chain is None:
            chain = self._open[self._place(access)] = _Chain()
            self.found.append(chain)
            self._firsts.add(access)
        chain.accesses.append(access)
        if isinstance(access, Store):
            if chain.last_store and chain.last_store in self._unseen:
                self._unseen.remove(chain.last_store)
                chain.overwritten.add(chain.last_store)
            chain.last_store = access
            self._unseen.add(access)

    def _pass(self, node: Node) -> None:
        if isinstance(node, Access):
            self._cross(node, None)
        if is_boundary(node):
            for memory in [m for m in self._unseen.memories if ends_holding(node, m)]:
                self._show(self._unseen.of(memory))
            for memory in [m for m in self._firsts.memories if exposes(node, m)]:
                self._close(self._firsts.of(memory))

    def _cross(self, access: Access, own: _Chain | None) -> None:
        """Notes what the access may see or change of the other chains."""
        spared = (own.accesses[0], own.last_store) if own else ()
        self._show(each for each in self._unseen.meeting(access) if each not in spared)
        if not isinstance(access, Load):
            self._close(each for each in self._firsts.meeting(access) if each not in spared)

    def _show(self, stores: Iterable[Access]) -> None:
        for store in list(stores):
            self._unseen.remove(store)

    def _close(self, firsts: Iterable[Access]) -> None:
        for first in list(firsts):
            self._firsts.remove(first)
            del self._open[self._place(first)]


@dataclass
class _Cell:
    """A chain while it is being copied."""

    chain: _Chain
    kept: set[Access] | None
    value: Node | None = None
    unwritten: tuple[Node, Node] | None = None
    """The predicate and the value of the stores that have been put off."""


class _Forwarder(Rewriter):
    def __init__(self, affine: Affine) -> None:
        super().__init__()
        self._affine = affine
        self._overlap = Overlap(affine)
        self._cells: dict[Node, _Cell] = {}

    def body(self, nodes: Iterable[Node]) -> None:
        nodes = list(nodes)
        for chain in _Chains(self._affine, self._overlap, nodes).found:
            if len(chain.accesses) > 1:
                cell = _Cell(chain, chain.loads_to_keep())
                self._cells.update(dict.fromkeys(chain.accesses, cell))
        super().body(nodes)

    def node(self, node: Node) -> Node | None:
        if (cell := self._cells.get(node)) is None:
            return super().node(node)
        if cell.kept is None and node is cell.chain.accesses[0]:
            cell.value = self._load_ahead(cell.chain.accesses)
        if isinstance(node, Store):
            self._store(node, cell)
            return None
        if node in (cell.kept or ()):
            cell.value = super().node(node)
        return cell.value

    def _load_ahead(self, accesses: list[Access]) -> Node:
        """One load for them all, before any store: it then need not wait for one."""
        first, loads = accesses[0], [each for each in accesses if isinstance(each, Load)]
        common = common_literals(each.pred for each in (first, *loads))
        pred = conjunction(self.b, [(self.value(node), truth) for node, truth in common])
        align = min(load.align_bytes for load in loads)  # each promises it only if it happens
        args = [pred, self.value(first.offset)]
        return self.b.append(replace(loads[0], args=args, align_bytes=align))

    def _store(self, store: Store, cell: _Cell) -> None:
        b = self.b
        pred, offset, value, mask = self.args(store)
        cell.value = b.select(pred, value, cell.value or value)
        if cell.unwritten:
            earlier, earlier_value = cell.unwritten
            pred, value = b.or_(earlier, pred), b.select(pred, value, earlier_value)
        cell.unwritten = (pred, value) if store in cell.chain.overwritten else None
        if cell.unwritten is None:
            self.copy(store, [pred, offset, value, mask])
