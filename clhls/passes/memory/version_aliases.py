"""Gives a loop over pointers that may alias a small, slow twin for when they do.

Unrolling puts one iteration's stores between the loads of the next, so if the buffers might be one,
none of the accesses could merge. And a loop whose bound is in memory would have to load it again
after each store. With a twin to fall back on, the loop itself need not care.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import permutations

from clhls.analysis.counted import varying
from clhls.analysis.overlap import may_alias
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    DISTINCT,
    Access,
    Atomic,
    ChannelAccess,
    Load,
    Loop,
    Node,
    Op,
    Store,
    walk,
)
from clhls.ir.objects import Space
from clhls.ir.rewriter import Rewriter


def version_aliases(kernel: Kernel) -> Kernel:
    """For a task before partial unrolling, or an NDRange kernel once it is loops.

    A nest is doubled whole.
    """
    return _Versioner().run(kernel) if any(map(_gains, kernel.body)) else kernel


def _gains(node: Node) -> bool:
    nodes = list(walk([node]))
    if any(isinstance(each, ChannelAccess) for each in nodes):
        return False
    loops = [each for each in nodes if isinstance(each, Loop)]
    # Twins would both write an array on chip, which would cost it its copies and an arbiter.
    only_global = all(x.memory.space is Space.GLOBAL for x in nodes if isinstance(x, Access))
    return any(map(_cannot_merge, loops)) or (only_global and any(map(_reloads_bound, loops)))


def _cannot_merge(loop: Loop) -> bool:
    if not (isinstance(loop.hints.unroll, int) and loop.hints.unroll > 1):
        return False
    accesses = [each for each in loop.body if isinstance(each, Access)]
    return any(not isinstance(a, Load) and may_alias(a, b) for a, b in permutations(accesses, 2))


def _reloads_bound(loop: Loop) -> bool:
    """Whether the exit test loads from one place, which only an aliasing store could change."""
    writes = [each for each in walk(loop.body) if isinstance(each, Store | Atomic)]
    inside, tested = varying(loop), {loop.again}
    for node in reversed(loop.body):
        if node in tested and isinstance(node, Op):
            tested.update(node.args)
    loads = [each for each in loop.body if each in tested and isinstance(each, Load)]
    return any(may_alias(write, load) for write in writes for load in loads) and all(
        not (load.volatile or load.offset in inside)
        and all(write.memory is not load.memory for write in writes)
        for load in loads
    )


class _Versioner(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self._distinct: bool | None = None
        """Which of the twins is being built, if either."""

    def node(self, node: Node) -> Node | None:
        if self._distinct and isinstance(node, Access) and node.memory.space is Space.GLOBAL:
            return self.copy(replace(node, distinct=True), self.args(node))
        return super().node(node)

    def loop(self, loop: Loop) -> None:
        if self._distinct is None and _gains(loop):
            fast, slow = self._twin(loop, distinct=True), self._twin(loop, distinct=False)
            for result, a, b in zip(loop.results, fast, slow, strict=True):
                self.bind(result, self.b.select(DISTINCT, a, b))
        elif self._distinct is False:
            hints = replace(loop.hints, unroll=None, ii=None, max_concurrency=1, origin="fallback")
            super().loop(replace(loop, hints=hints))
        else:
            super().loop(loop)

    def _twin(self, loop: Loop, *, distinct: bool) -> list[Node]:
        wanted = DISTINCT if distinct else self.b.not_(DISTINCT)
        pred = Node(width=1)
        self.new[pred] = self.b.and_(self.value(loop.pred), wanted)
        self._distinct = distinct
        self.loop(replace(loop, args=[pred, *loop.args[1:]]))
        self._distinct = None
        return [self.new[result] for result in loop.results]
