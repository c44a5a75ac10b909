"""Gives a second write port to an array that a loop both reads and stores to twice, as an FFT does.

A block RAM has no port left for that. So the array becomes two, and an element is the XOR of its
word in each. One store writes the first, and the other the second, each so that the XOR comes out
right. This is the multi-ported memory of LaForest, Liu, Rapati and Steffan.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from clhls.analysis.affine import Affine
from clhls.analysis.overlap import Overlap
from clhls.analysis.places import are_whole_words
from clhls.analysis.recurrences import recurrences
from clhls.cost.cells import ram_area
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_on_chip
from clhls.ir.nodes import (
    TRUE,
    Access,
    Declare,
    Load,
    Loop,
    Node,
    Store,
    accesses_by_memory,
    cone,
    const,
    walk,
)
from clhls.ir.objects import Memory, MemoryHints, Space
from clhls.passes.loops.iterations import IterationCopier
from clhls.passes.loops.recurrence_cycles import is_integer_logic
from clhls.passes.memory.forward_values import forward_values
from clhls.target import Family, Resources

_RAM_SHARE = 0.5
"""Of the budget. Each half needs a replica for every address of an iteration."""
_MOST_ACCESSES = 12


@dataclass(frozen=True)
class _Update:
    """One iteration's accesses to an array."""

    accesses: list[Access]
    rivals: dict[Store, Store]
    """For the first of two stores that no banks could part, the second."""


def split_writes(kernel: Kernel, family: Family, budget: Resources) -> Kernel:
    """Only for loops that nothing else keeps from an iteration a cycle."""
    loops = [x for x in walk(kernel.body) if isinstance(x, Loop) and _is_candidate(x)]
    if not loops:
        return kernel
    affine, sites = Affine(kernel.body), _sites(list(walk(kernel.body)))
    overlap, updates, blocks = Overlap(affine), list[_Update](), 0
    for loop in loops:
        found = list(_updates(loop, affine, overlap))
        memories = [each.accesses[0].memory for each in found if each]
        if None in found or not all(_may_split(sites[each], kernel) for each in memories):
            continue
        wanted = [each for each in found if each]
        more = sum(_blocks(each, family) for each in wanted)
        if blocks + more <= _RAM_SHARE * budget.brams:
            updates, blocks = updates + wanted, blocks + more
    return forward_values(_Splitter(updates, overlap).run(kernel)) if updates else kernel


def _sites(nodes: list[Node]) -> dict[Memory, list[Access]]:
    return accesses_by_memory(filter(is_on_chip, nodes))


def _is_candidate(loop: Loop) -> bool:
    hints = loop.hints
    if hints.origin != "source" or (hints.ii or 1) > 1 or hints.max_concurrency:
        return False
    counts = (sum(isinstance(x, Store) for x in each) for each in _sites(loop.body).values())
    if max(counts, default=0) < 2 or any(isinstance(node, Loop | Declare) for node in loop.body):
        return False
    return is_integer_logic(recurrences([loop]))


def _updates(loop: Loop, affine: Affine, overlap: Overlap) -> Iterator[_Update | None]:
    """Gives None for an array that would hold the loop up in any case."""
    for accesses in _sites(loop.body).values():
        stores = [each for each in accesses if isinstance(each, Store)]
        if len(accesses) > _MOST_ACCESSES:
            yield None
            return
        pairs = [
            (x, y)
            for k, x in enumerate(stores)
            for y in stores[k + 1 :]
            if (affine[x.offset] - affine[y.offset]).constant is None
            and not overlap.plainly_apart(x, y, 0)
        ]
        is_chained = not cone(each.offset for each in accesses).isdisjoint(accesses)
        if (pairs and is_chained) or len({x for pair in pairs for x in pair}) < 2 * len(pairs):
            yield None
        elif pairs and len(stores) < len(accesses):
            yield _Update(accesses, dict(pairs))


def _may_split(sites: list[Access], kernel: Kernel) -> bool:
    """Work-items that race to store one value would spoil it, so they must not share the array."""
    memory = sites[0].memory
    is_own = memory.space is Space.PRIVATE or (kernel.kind == "task" and memory.argument is None)
    is_free = memory.hints == MemoryHints() and memory.reuse_distance is None
    return is_own and is_free and are_whole_words(sites)


def _blocks(update: _Update, family: Family) -> int:
    first = update.accesses[0]
    words = (first.memory.size_bytes or 0) // first.size_bytes
    replicas = -(-len({each.offset for each in update.accesses}) // len(update.rivals))
    return 2 * replicas * ram_area(family, "bram", 8 * first.size_bytes, words).brams


class _Splitter(IterationCopier):
    """An update's stores wait until its last access, and its loads compare addresses with them."""

    def __init__(self, updates: list[_Update], overlap: Overlap) -> None:
        super().__init__()
        self._overlap = overlap
        self._updates = {access: each for each in updates for access in each.accesses}
        memories = (each.accesses[0].memory for each in updates)
        self._seconds = {x: replace(x, name=f"{x.name} second half") for x in memories}

    def loop(self, loop: Loop) -> None:
        hints = loop.hints.with_memories(lambda x: {x: None, self._seconds.get(x, x): None})
        self.rebuild(loop, hints, loop.repeats and self.value(loop.repeats))

    def node(self, node: Node) -> Node | None:
        if not (isinstance(node, Access | Declare) and node.memory in self._seconds):
            return super().node(node)
        update, value = self._updates.get(node) if isinstance(node, Access) else None, None
        if isinstance(node, Load):
            value = self._load(node, update)
        elif update is None:
            args = self.args(node)
            self.copy(node, args)
            zero = [*args[:2], const(args[2].width, 0), TRUE] if args else []
            self.copy(replace(node, memory=self._seconds[node.memory]), zero)
        if update and node is update.accesses[-1]:
            self._store(update)
        return value

    def _read(self, access: Access, memory: Memory) -> Node:
        offset, width = self.value(access.offset), 8 * access.size_bytes
        self.b.span = access.span
        return self.b.load(TRUE, memory, offset, width, align_bytes=access.align_bytes)

    def _load(self, load: Load, update: _Update | None) -> Node:
        b = self.b
        value = b.xor(self._read(load, load.memory), self._read(load, self._seconds[load.memory]))
        for store in update.accesses[: update.accesses.index(load)] if update else ():
            if isinstance(store, Store) and self._overlap.together(store, load):
                value = b.select(self._hits(store, load), self.value(store.value), value)
        return value

    def _hits(self, store: Store, other: Access) -> Node:
        is_same = self.b.eq(self.value(store.offset), self.value(other.offset))
        return self.b.and_(self.value(store.pred), is_same)

    def _store(self, update: _Update) -> None:
        b, first = self.b, update.accesses[0].memory
        halves, seconds = (first, self._seconds[first]), set(update.rivals.values())
        stores = [each for each in update.accesses if isinstance(each, Store)]
        others = [self._read(each, halves[each not in seconds]) for each in stores]
        for k, (store, other) in enumerate(zip(stores, others, strict=True)):
            pred, offset, value, mask = self.args(store)
            for later in (x for x in stores[k + 1 :] if self._overlap.together(store, x)):
                pred = b.and_(pred, b.not_(self._hits(later, store)))
            half = replace(store, memory=halves[store in seconds])
            self.copy(half, [pred, offset, b.xor(value, other), mask])
