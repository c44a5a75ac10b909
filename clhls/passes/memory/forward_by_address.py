"""Compares addresses at run time where a load may need a store of its own iteration.

The stores move down past the loads, and a load takes the value of the last one whose address is
its own. It then waits only for earlier iterations, which a scoreboard or an interlock can judge.
"""

from __future__ import annotations

from collections.abc import Iterator

from clhls.analysis.affine import Affine
from clhls.analysis.overlap import Carry, Overlap, may_alias
from clhls.analysis.places import are_whole_words, is_boundary
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import Access, Load, Loop, Node, Op, Store, accesses_by_memory, cone, walk
from clhls.ir.rewriter import Rewriter
from clhls.passes.loops.recurrence_cycles import is_integer_logic
from clhls.passes.memory.forward_values import forward_values

_MOST_COMPARISONS = 32
"""For one buffer. Each takes a comparator and a multiplexer, and their number is quadratic."""


def forward_by_address(kernel: Kernel) -> Kernel:
    runs = [run for loop in walk(kernel.body) if isinstance(loop, Loop) for run in _runs(loop)]
    if not runs:
        return kernel
    affine = Affine(kernel.body)
    overlap = Overlap(affine)
    runs = [run for run in runs if _gains(run, affine.nest(run[0])[-1], overlap)]
    return forward_values(_Forwarder(runs, overlap).run(kernel)) if runs else kernel


def _runs(loop: Loop) -> Iterator[list[Access]]:
    """The accesses to each buffer, up to its last load, if any two are the same word or apart."""
    if loop.hints.origin != "source" or loop.hints.ivdep:
        return
    if any(isinstance(node, Loop) or is_boundary(node) for node in loop.body):
        return
    buffers = accesses_by_memory(loop.body)
    for run in buffers.values():
        is_alike = are_whole_words(run)
        is_alone = not any(may_alias(run[0], each[0]) for each in buffers.values())
        stores = comparisons = end = 0
        for place, access in enumerate(run, 1):
            if isinstance(access, Store):
                stores += 1
            else:
                comparisons, end = comparisons + stores, place
        is_slow = is_global(run[0]) or _feeds_a_late_store(run[:end], run[end:])
        if is_alike and is_alone and 0 < comparisons <= _MOST_COMPARISONS and is_slow:
            yield run[:end]


def _feeds_a_late_store(run: list[Access], stores: list[Access]) -> bool:
    """On chip a wait is short. But a store that is slowly made from the last load would hold up the
    next iteration's first store, which that load follows."""
    if not (run and stores) or run[0].memory.reuse_distance is not None:
        return False
    sources = cone(stores)
    slow = (node for node in sources if not is_integer_logic([node]) and isinstance(node, Op))
    return any(isinstance(each, Store) for each in run) and run[-1] in cone(slow)


def _gains(run: list[Access], loop: Loop, overlap: Overlap) -> bool:
    """Otherwise the wait for the store adds only to the latency."""
    return any(
        overlap.together(store, load) and overlap.carried(store, load, loop) == Carry(None)
        for place, load in enumerate(run)
        for store in run[:place]
        if isinstance(store, Store) and isinstance(load, Load)
    )


class _Forwarder(Rewriter):
    def __init__(self, runs: list[list[Access]], overlap: Overlap) -> None:
        super().__init__()
        self._overlap = overlap
        self._runs = {access: run for run in runs for access in run}

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Access) or (run := self._runs.get(node)) is None:
            return super().node(node)
        if isinstance(node, Store):
            return None
        b, value = self.b, super().node(node)
        assert value is not None
        stores = [each for each in run[: run.index(node)] if isinstance(each, Store)]
        for store in (each for each in stores if self._overlap.together(each, node)):
            pred, offset, data, _ = self.args(store)
            value = b.select(b.and_(pred, b.eq(offset, self.value(node.offset))), data, value)
        for store in stores if node is run[-1] else ():
            super().node(store)
        return value
