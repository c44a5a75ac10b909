"""Unrolls a loop that swaps two pointers, so that each copy of its body knows which is which.

A stencil's time loop often does that with its two grids. As it is written, every access may go to
either, so none is a tap of a window and each has two load-store units.
"""

from __future__ import annotations

from dataclasses import replace

from clhls.analysis.counted import constant_step
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Access, Carried, Const, Loop, Node, Op, walk
from clhls.ir.opcodes import Opcode
from clhls.nests.lanes import with_lanes
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in, tidied
from clhls.passes.loops.iterations import IterationCopier


def in_pairs(nest: Nest) -> Kernel | None:
    """None unless something that alternates decides which accesses the inner loops make."""
    root = nest.root
    inner = loops_in(root.body)
    deciding = [x.pred for x in walk(inner) if isinstance(x, Access | Loop)]
    alternating = _swapped(root) + [x for x in root.body if _is_parity(x, root)]
    if not _follows_from(deciding, set(alternating)):
        return None
    return tidied(_Settler().run(with_lanes(nest.kernel, [root], 2)))


def _swapped(loop: Loop) -> list[Node]:
    others = (x for x in loop.carried if x.next in loop.carried and x.next is not x)
    return [each for each in others if each.next.args[1] is each]


def _is_parity(node: Node, loop: Loop) -> bool:
    """As `t & 1` and `t % 2` are."""
    match node:
        case (
            Op(code=Opcode.AND, args=[Carried() as counter, Const(value=1)])
            | Op(code=Opcode.SREM | Opcode.UREM, args=[Carried() as counter, Const(value=2)])
            | Op(code=Opcode.SLICE, attr=0, width=1, args=[Carried() as counter])
        ):
            return counter in loop.carried and constant_step(counter) in (1, -1)
    return False


def _follows_from(values: list[Node], sources: set[Node]) -> bool:
    seen: set[Node] = set()
    while values and sources.isdisjoint(values):
        seen.update(values)
        values = [*{x for op in values if isinstance(op, Op) for x in op.args} - seen]
    return bool(values)


class _Settler(IterationCopier):
    """The unrolling is the optimiser's own, so the loop must not look as if the source tuned it."""

    def loop(self, loop: Loop) -> None:
        hints, likely = loop.hints, loop.hints.likely_trips
        if not self.b.depth:
            hints = replace(hints, unrolled=1, likely_trips=likely and -(-likely // 2))
        self.rebuild(loop, hints, loop.repeats and self.value(loop.repeats))
