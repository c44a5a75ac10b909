"""Moves a store to an array below the loads that follow it, and forwards its value to them.

`line[w] = x; y = line[r];` needs two cycles as it stands: the load must come after this store and
before the next. With the load first, the RAM's bypass keeps it right at an iteration a cycle.
"""

from __future__ import annotations

from collections.abc import Iterator

from clhls.analysis.affine import Affine
from clhls.analysis.overlap import Overlap
from clhls.analysis.places import are_whole_words
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_on_chip
from clhls.ir.nodes import Declare, Load, Loop, Node, Store, accesses_by_memory, walk
from clhls.ir.rewriter import Rewriter

_MOST_COMPARISONS = 4
"""Each takes a comparator and a multiplexer."""


def sink_stores(kernel: Kernel) -> Kernel:
    """Gives the same kernel if no store gains."""
    loops = [x for x in walk(kernel.body) if isinstance(x, Loop) and x.hints.origin == "source"]
    groups = [(loop, group) for loop in loops for group in _stores_then_loads(loop)]
    if not groups:
        return kernel
    overlap = Overlap(Affine(kernel.body))
    passed: dict[Load, list[Store]] = {}
    sunk: dict[Load, list[Store]] = {}
    for loop, (stores, loads) in groups:
        needs = {load: [x for x in stores if overlap.conflict(x, load)] for load in loads}
        pairs = [(store, load) for load, each in needs.items() for store in each]
        carries = (overlap.carried(load, store, loop) for store, load in pairs)
        if len(pairs) <= _MOST_COMPARISONS and any(x and (x.distance or 1) == 1 for x in carries):
            passed |= needs
            sunk[loads[-1]] = stores
    return _Sinker(passed, sunk).run(kernel) if sunk else kernel


def _stores_then_loads(loop: Loop) -> Iterator[tuple[list[Store], list[Load]]]:
    """Of each array whose accesses in an innermost loop are all its stores and then its loads."""
    if any(isinstance(node, Loop | Declare) for node in loop.body):
        return
    for memory, accesses in accesses_by_memory(filter(is_on_chip, loop.body)).items():
        stores = [each for each in accesses if isinstance(each, Store)]
        loads = [each for each in accesses[len(stores) :] if isinstance(each, Load)]
        size = accesses[0].size_bytes
        alike = memory.reuse_distance is None and are_whole_words(accesses)
        is_all = len(stores) + len(loads) == len(accesses) and size.bit_count() == 1
        if alike and is_all and loads and 0 < len(stores) <= _MOST_COMPARISONS:
            yield stores, loads


class _Sinker(Rewriter):
    def __init__(self, passed: dict[Load, list[Store]], sunk: dict[Load, list[Store]]) -> None:
        """For each load: the stores that it may need, and those that come to stand after it."""
        super().__init__()
        self._passed, self._sunk = passed, sunk
        self._stores = {store for each in sunk.values() for store in each}

    def node(self, node: Node) -> Node | None:
        if node in self._stores:
            return None
        value = super().node(node)
        if not isinstance(node, Load) or node not in self._passed or value is None:
            return value
        b = self.b
        for store in self._passed[node]:
            pred, offset, stored, _ = self.args(store)
            value = b.select(b.and_(pred, b.eq(offset, self.value(node.offset))), stored, value)
        for store in self._sunk.get(node, ()):
            self.copy(store, self.args(store))
        return value
