"""Unrolls a counted loop with no guards, and leaves the iterations that remain to a second loop.

A guarded loop must choose its results among those of all its lanes. Where the lanes are merged into
one network, as a CRC's are, each such result would need a network of its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Loop, Node
from clhls.ir.objects import LoopHints
from clhls.passes.loops.iterations import IterationCopier
from clhls.passes.loops.unroll import unrolled_hints


def with_tail(kernel: Kernel, lanes: int) -> Kernel:
    """For an outlined loop that has no inner loops. `lanes` is a power of two."""
    return _Splitter(lanes).run(kernel)


class _Splitter(IterationCopier):
    def __init__(self, lanes: int) -> None:
        super().__init__()
        self._lanes = lanes

    def loop(self, loop: Loop) -> None:
        assert loop.repeats is not None
        b, lanes, bits = self.b, self._lanes, self._lanes.bit_length() - 1
        pred = self.value(loop.pred)
        repeats = b.resize(self.value(loop.repeats), max(loop.repeats.width, bits + 1))
        left = b.slice(b.add(repeats, 1), 0, bits)
        values = [self.value(each.init) for each in loop.carried]
        values += (self.value(each.skipped) for each in loop.results)
        runs = b.and_(pred, b.le(lanes - 1, repeats))
        groups = b.lshr(b.sub(repeats, lanes - 1), bits)
        values = self._part(loop, runs, unrolled_hints(loop.hints, lanes), groups, values)
        runs, hints = b.and_(pred, b.ne(left, 0)), replace(loop.hints, likely_trips=lanes // 2)
        values = self._part(loop, runs, hints, b.sub(left, 1), values)
        self.new.update(zip(loop.results, values[len(loop.carried) :], strict=True))

    def _part(
        self, loop: Loop, pred: Node, hints: LoopHints, repeats: Node, before: Sequence[Node]
    ) -> list[Node]:
        """Takes and gives the values that the loop carries, followed by its results."""
        b = self.b
        with b.loop(pred, hints, repeats) as copy:
            carried = [b.carried(x, old.name) for old, x in zip(loop.carried, before, strict=False)]
            values: list[Node] = [*carried]
            for _ in range(hints.unrolled // loop.hints.unrolled):
                values = self.copy_iteration(loop, values, TRUE)
            for each, value in zip(carried, values, strict=True):
                each.next = value
        values += (self.value(each.value) for each in loop.results)
        return [b.result(copy, *pair) for pair in zip(values, before, strict=True)]
