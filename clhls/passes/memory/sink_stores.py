"""Moves a store to an array below the loads that follow it, and forwards its value to them.

`line[w] = x; y = line[r];` needs two cycles as it stands: the load must come after this store and
before the next. With the load first, the RAM's bypass keeps it right at an iteration a cycle.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from clhls.analysis.affine import Affine
from clhls.analysis.overlap import Overlap
from clhls.analysis.places import is_plain
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_on_chip
from clhls.ir.nodes import Access, Declare, Load, Loop, Node, Store, walk
from clhls.ir.objects import Memory
from clhls.ir.rewriter import Rewriter

_MOST_COMPARISONS = 4
"""With more accesses than this allows, the ports would set the interval anyway."""


def sink_stores(kernel: Kernel) -> Kernel:
    """Gives the same kernel if no store gains."""
    loops = [x for x in walk(kernel.body) if isinstance(x, Loop) and x.hints.origin == "source"]
    groups = [(loop, group) for loop in loops for group in _stores_then_loads(loop)]
    if not groups:
        return kernel
    overlap = Overlap(Affine(kernel.body))
    passed: dict[Load, list[Store]] = {}
    for loop, (stores, loads) in groups:
        pairs = [(store, load) for store in stores for load in loads]
        carries = (overlap.carried(x, y, loop) for y, x in pairs if overlap.conflict(y, x))
        if any(each and (each.distance or 1) == 1 for each in carries):
            passed |= dict.fromkeys(loads, stores)
    return _Sinker(passed).run(kernel) if passed else kernel


def _stores_then_loads(loop: Loop) -> Iterator[tuple[list[Store], list[Load]]]:
    """Of each array whose accesses in an innermost loop are all its stores and then its loads."""
    sites: dict[Memory, list[Access]] = defaultdict(list)
    for node in loop.body:
        if isinstance(node, Loop | Declare):
            return
        if isinstance(node, Access) and is_on_chip(node) and node.memory.reuse_distance is None:
            sites[node.memory].append(node)
    for accesses in sites.values():
        stores = [each for each in accesses if isinstance(each, Store)]
        loads = [each for each in accesses[len(stores) :] if isinstance(each, Load)]
        size = accesses[0].size_bytes
        alike = all(is_plain(x) and size == x.size_bytes <= x.align_bytes for x in accesses)
        is_all = len(stores) + len(loads) == len(accesses) and size.bit_count() == 1
        if alike and is_all and 0 < len(stores) * len(loads) <= _MOST_COMPARISONS:
            yield stores, loads


class _Sinker(Rewriter):
    def __init__(self, passed: dict[Load, list[Store]]) -> None:
        super().__init__()
        self._passed = passed
        self._last_loads = {store: load for load, stores in passed.items() for store in stores}

    def node(self, node: Node) -> Node | None:
        if node in self._last_loads:
            return None
        value = super().node(node)
        if not isinstance(node, Load) or node not in self._passed or value is None:
            return value
        b = self.b
        for store in self._passed[node]:
            pred, offset, stored, _ = args = self.args(store)
            value = b.select(b.and_(pred, b.eq(offset, self.value(node.offset))), stored, value)
            if self._last_loads[store] is node:
                self.copy(store, args)
        return value
