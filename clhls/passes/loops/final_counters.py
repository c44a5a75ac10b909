"""Works out where a counted loop leaves a counter, so that the loop round it need not wait to see.

After `for (k = 0; k < n; k++) out[at++] = x;`, `at` is simply `n` more than before.
"""

from __future__ import annotations

from clhls.analysis.counted import constant_step
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Carried, Loop, Result, walk
from clhls.ir.rewriter import Rewriter


def final_counters(kernel: Kernel) -> Kernel:
    loops = (node for node in walk(kernel.body) if isinstance(node, Loop))
    return _Closer().run(kernel) if any(_counters(each) for each in loops) else kernel


def _counters(loop: Loop) -> dict[Result, tuple[Carried, int]]:
    """The results that are counters which an outer loop carries, with their steps."""
    found: dict[Result, tuple[Carried, int]] = {}
    for carried in loop.carried if loop.repeats else ():
        if isinstance(carried.init, Carried) and (step := constant_step(carried)):
            ends = (x for x in loop.results if x.args == [carried.next, carried.init])
            found |= dict.fromkeys(ends, (carried, step))
    return found


class _Closer(Rewriter):
    def loop(self, loop: Loop) -> None:
        super().loop(loop)
        b = self.b
        for result, (carried, step) in _counters(loop).items():
            assert loop.repeats is not None
            trips = b.add(b.resize(self.value(loop.repeats), carried.width), 1)
            moved = b.select(self.value(loop.pred), b.mul(trips, step), 0)
            self.bind(result, b.add(self.value(carried.init), moved))
