"""Works out where a counted loop leaves a counter, so that the loop round it need not wait to see.

After `for (k = 0; k < n; k++) out[at++] = x;`, `at` is simply `n` more than before.
"""

from __future__ import annotations

from clhls.analysis.counted import constant_step
from clhls.analysis.recurrences import recurrences
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import Carried, Loop, Result, cone, walk
from clhls.ir.rewriter import Rewriter


def final_counters(kernel: Kernel) -> Kernel:
    """A count that the counter itself says where to load is left, to be read ahead."""
    loops = [node for node in walk(kernel.body) if isinstance(node, Loop)]
    recurrent = recurrences(kernel.body) if any(map(_counters, loops)) else {}
    waited_for = [node for node in recurrent if is_global(node)]
    handed = {
        result: (carried, step)
        for loop in loops
        for result, (carried, step) in _counters(loop).items()
        if result in recurrent or isinstance(carried.init, Carried)
        if cone(loop.args[2:]).isdisjoint(waited_for)
    }
    return _Closer(handed).run(kernel) if handed else kernel


def _counters(loop: Loop) -> dict[Result, tuple[Carried, int]]:
    """The results that are counters, with their steps."""
    found: dict[Result, tuple[Carried, int]] = {}
    for carried in loop.carried if loop.repeats else ():
        if step := constant_step(carried):
            ends = (x for x in loop.results if x.args == [carried.next, carried.init])
            found |= dict.fromkeys(ends, (carried, step))
    return found


class _Closer(Rewriter):
    def __init__(self, counters: dict[Result, tuple[Carried, int]]) -> None:
        super().__init__()
        self._counters = counters

    def loop(self, loop: Loop) -> None:
        super().loop(loop)
        b = self.b
        for result in (each for each in loop.results if each in self._counters):
            carried, step = self._counters[result]
            assert loop.repeats is not None
            trips = b.add(b.resize(self.value(loop.repeats), carried.width), 1)
            moved = b.select(self.value(loop.pred), b.mul(trips, step), 0)
            self.bind(result, b.add(self.value(carried.init), moved))
