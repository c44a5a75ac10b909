"""Sends a loop's stores to one buffer through one unit, where nothing else can keep their order.

AXI4 does not order the writes of two units, so one would wait for the other's acknowledgement in
every iteration. A unit keeps its own writes in order at no cost.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from math import gcd

from clhls.analysis.affine import Affine
from clhls.analysis.cases import Cases, Fork, Step, lengths
from clhls.analysis.conditions import assuming
from clhls.analysis.overlap import Carry, Overlap, may_alias
from clhls.analysis.places import is_boundary, is_plain
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import FALSE, TRUE, Loop, Node, Store, accesses_by_memory, const, walk
from clhls.ir.objects import LoopHints, Task
from clhls.ir.rewriter import Rewriter
from clhls.ir.semantics import bits_for

_MOST_STORES = 8


def gather_stores(kernel: Kernel) -> Kernel:
    """For `if (p) out[n++] = x; if (q) out[n++] = y;`, ahead of `coalesce`.

    Each place that such stores may go to gets one store, at a constant distance from the others.
    """
    if not (groups := list(_groups(kernel))):
        return kernel
    affine, distances = Affine(kernel.body), dict[Store, dict[Store, Step]]()
    for loop, stores in groups:
        cases = Cases(affine, set(loop.body))
        base = affine[stores[0].offset]
        gaps = {x: cases.split(affine[x.offset] - base, assuming(x.pred)) for x in stores}
        steps = {store: gap for store, gap in gaps.items() if gap is not None}
        places = {each for step in steps.values() for each in lengths(step)}
        size = stores[0].size_bytes
        if len(steps) == len(stores) and any(isinstance(each, Fork) for each in steps.values()):
            is_near = max(places) - min(places) < _MOST_STORES * size
            if is_near and not any(each % size for each in places):
                distances |= dict.fromkeys(stores, steps)
    return _Gatherer(distances).run(kernel) if distances else kernel


def serialise_stores(kernel: Kernel) -> Kernel:
    """For `out[p[i]] = x; out[q[i]] = y;`. They become a loop round one store."""
    if not (groups := list(_groups(kernel))):
        return kernel
    overlap, tied = Overlap(Affine(kernel.body)), dict[Store, list[Store]]()
    for loop, stores in groups:
        if any(overlap.carried(x, y, loop) == Carry(None) for x, y in permutations(stores, 2)):
            tied |= dict.fromkeys(stores, stores)
    return _Serialiser(tied).run(kernel) if tied else kernel


def _groups(kernel: Kernel) -> Iterator[tuple[Loop, list[Store]]]:
    """The like stores of an innermost loop to a buffer that it reaches in no other way."""
    for loop in walk(kernel.body):
        if not isinstance(loop, Loop) or loop.hints.origin != "source" or loop.hints.ivdep:
            continue
        if any(isinstance(node, Loop) or is_boundary(node) for node in loop.body):
            continue
        buffers = accesses_by_memory(filter(is_global, loop.body))
        for first, *others in buffers.values():
            stores = [x for x in (first, *others) if isinstance(x, Store) and is_plain(x)]
            is_alike = all((x.size_bytes, x.lsu) == (first.size_bytes, first.lsu) for x in others)
            is_alone = not any(may_alias(first, each[0]) for each in buffers.values())
            if is_alike and is_alone and 1 < len(stores) == 1 + len(others) <= _MOST_STORES:
                yield loop, stores


class _Gatherer(Rewriter):
    def __init__(self, distances: dict[Store, dict[Store, Step]]) -> None:
        super().__init__()
        self._distances = distances

    def node(self, node: Node) -> Node | None:
        if not (isinstance(node, Store) and (steps := self._distances.get(node))):
            return super().node(node)
        first, *_, last = steps
        places: dict[int, tuple[Node, Node]] = {}
        for store, step in steps.items() if node is last else ():
            self._place(step, self.value(store.pred), self.value(store.value), places)
        like = replace(node, align_bytes=gcd(node.size_bytes, *(x.align_bytes for x in steps)))
        for distance, (pred, value) in sorted(places.items()):
            self.copy(like, [pred, self.b.add(self.value(first.offset), distance), value, TRUE])
        return None

    def _place(
        self, step: Step, pred: Node, value: Node, places: dict[int, tuple[Node, Node]]
    ) -> None:
        b = self.b
        if isinstance(step, Fork):
            condition = self.value(step.condition)
            self._place(step.if_true, b.and_(pred, condition), value, places)
            self._place(step.if_false, b.and_(pred, b.not_(condition)), value, places)
        else:
            earlier, before = places.get(step, (FALSE, value))
            places[step] = b.or_(earlier, pred), b.select(pred, value, before)


class _Serialiser(Rewriter):
    def __init__(self, tied: dict[Store, list[Store]]) -> None:
        super().__init__()
        self._tied = tied

    def node(self, node: Node) -> Node | None:
        if not (isinstance(node, Store) and (stores := self._tied.get(node))):
            return super().node(node)
        if node is stores[-1]:
            b, bits = self.b, bits_for(len(stores))
            hints = LoopHints(origin="generated", task=Task("store in turn", node.memory.name))
            with b.loop(TRUE, hints, const(bits, len(stores) - 1)):
                turn = b.carried(const(bits, 0), "turn")
                turn.next, args = b.add(turn, 1), self.args(node)
                for k, store in enumerate(stores[:-1]):
                    pairs = zip(self.args(store), args, strict=True)
                    args = [b.select(b.eq(turn, k), x, y) for x, y in pairs]
                self.copy(replace(node, align_bytes=min(x.align_bytes for x in stores)), args)
        return None
