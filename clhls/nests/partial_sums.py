"""Starts an inner loop's integer sum from 0, and adds it to the running total afterwards.

The inner loop then takes nothing from the iteration before, as in a count over all pairs.
"""

from __future__ import annotations

from clhls.analysis.reductions import Family, Path, accumulations, family, terms
from clhls.ir.nodes import Carried, Loop, Node, Op, const, walk
from clhls.ir.rewriter import Rewriter
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in


def with_partial_sums(nest: Nest) -> Nest:
    sums = {
        carried: path
        for loop in loops_in(nest.root.body)
        for carried, path in accumulations(loop).items()
        if carried.init in nest.root.carried and _only_sums(loop, carried, path)
    }
    if not sums:
        return nest
    kernel = _Restarter(sums).run(nest.kernel)
    return Nest(kernel, *loops_in(kernel.body))


def _only_sums(loop: Loop, carried: Carried, path: Path) -> bool:
    """Whether nothing looks at the running total before the loop has ended."""
    running: set[Node] = {carried, *path}
    for node in walk([loop]):
        used = node.args
        if isinstance(node, Op) and node in path:
            term = path[node]
            used = node.args[:1] if term is None else [terms(node)[term]]
        elif node is carried or (node in loop.results and node.args[0] is carried.next):
            continue
        if not running.isdisjoint(used):
            return False
    return all(term is None or family(op) is Family.SUM for op, term in path.items())


class _Restarter(Rewriter):
    def __init__(self, sums: dict[Carried, Path]) -> None:
        super().__init__()
        self._sums = sums
        self._ops = {op for path in sums.values() for op in path}

    def node(self, node: Node) -> Node | None:
        """A partial sum may overflow where the source's total does not."""
        if isinstance(node, Op) and node in self._ops:
            return self.b.op(node.code, node.width, self.args(node), node.attr)
        return super().node(node)

    def iteration(self, loop: Loop, copy: Loop) -> None:
        super().iteration(loop, copy)
        for each in (x for x in loop.carried if x in self._sums):
            self.value(each).args[0] = const(each.width, 0)

    def loop(self, loop: Loop) -> None:
        b, totals = self.b, {x.next: x.init for x in loop.carried if x in self._sums}
        pred = self.value(loop.pred)
        with b.loop(pred, loop.hints, loop.repeats and self.value(loop.repeats)) as copy:
            self.iteration(loop, copy)
        for result in loop.results:
            value, skipped = self.args(result)
            if result.value in totals:
                part = b.result(copy, value, const(value.width, 0), result.name)
                whole = b.add(self.value(totals[result.value]), part)
                self.new[result] = b.select(pred, whole, skipped)
            else:
                self.new[result] = b.result(copy, value, skipped, result.name)
