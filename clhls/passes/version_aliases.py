"""Gives an unrolled loop over pointers that may alias a small, slow twin for when they do.

Unrolling puts one iteration's stores between the loads of the next, so if the buffers might be one,
none of the accesses could merge. With a twin to fall back on, the loop itself need not care.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import permutations

from clhls.analysis.overlap import may_alias
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import DISTINCT, Access, ChannelAccess, Load, Loop, Node, walk
from clhls.ir.objects import Space
from clhls.ir.rewriter import Rewriter


def version_aliases(kernel: Kernel) -> Kernel:
    """Runs before partial unrolling. A nest is doubled whole, and only in a task."""
    if kernel.kind != "task" or not any(map(_gains, kernel.body)):
        return kernel
    return _Versioner().run(kernel)


def _gains(node: Node) -> bool:
    nodes = list(walk([node]))
    if any(isinstance(each, ChannelAccess) for each in nodes):
        return False
    for loop in nodes:
        if isinstance(loop, Loop) and isinstance(loop.hints.unroll, int) and loop.hints.unroll > 1:
            accesses = [each for each in loop.body if isinstance(each, Access)]
            if any(
                not isinstance(a, Load) and may_alias(a, b) for a, b in permutations(accesses, 2)
            ):
                return True
    return False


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
