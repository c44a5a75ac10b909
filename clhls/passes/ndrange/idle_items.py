"""Ends a loop over work-items after the last one that does anything.

In a tree reduction, `if (id < reach)` leaves most of a group idle, and `if (id == 0)` all but one.
"""

from __future__ import annotations

from clhls.analysis.affine import Affine
from clhls.analysis.counted import constant_step
from clhls.analysis.predicates import Literal, common_literals
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Carried, Const, Effect, Loop, Node, Op, const, walk
from clhls.ir.opcodes import Opcode
from clhls.passes.loops.iterations import IterationCopier

_Last = tuple[Carried, Node, int]
"""No work-item does anything once the counter is past this value less this amount."""


def skip_idle_items(kernel: Kernel) -> Kernel:
    loops = [x for x in walk(kernel.body) if isinstance(x, Loop) and _counts_items(x)]
    if not loops:
        return kernel
    affine = Affine(kernel.body)
    lasts = {loop: last for loop in loops if (last := _last_busy(loop, affine))}
    return _Shortener(lasts).run(kernel) if lasts else kernel


def _last_busy(loop: Loop, affine: Affine) -> _Last | None:
    preds = [x.pred for x in loop.body if isinstance(x, Effect)]
    if not (preds and loop.repeats) or loop.results:
        return None
    found = (_last_under(each, loop, affine) for each in common_literals(preds))
    return next(filter(None, found), None)


def _last_under(literal: Literal, loop: Loop, affine: Affine) -> _Last | None:
    """A bound that moves with other work-items is left, since their nest would no longer be a box.

    So is one that the launch gives, as in `id < n`, which usually spares only a few.
    """
    test, holds = literal
    if not (isinstance(test, Op) and test.code in (Opcode.EQ, Opcode.ULT, Opcode.SLT)):
        return None
    for counter, bound in test.args, test.args[::-1]:
        if not (isinstance(counter, Carried) and counter in loop.carried):
            continue
        around = affine.nest(loop)[: affine.depth(bound)]
        is_outside = affine.depth(bound) <= len(affine.nest(loop))
        if constant_step(counter) != 1 or not is_outside or any(map(_counts_items, around)):
            continue
        if test.code is Opcode.EQ:
            return (counter, bound, 0) if holds else None
        is_upper = holds == (counter is test.args[0])
        if is_upper and (around or isinstance(bound, Const)) and _never_wraps(counter, loop):
            return counter, bound, int(holds)
    return None


def _counts_items(loop: Loop) -> bool:
    return loop.hints.origin == "items"


def _never_wraps(counter: Carried, loop: Loop) -> bool:
    assert loop.repeats is not None
    most = loop.repeats.value if isinstance(loop.repeats, Const) else (1 << loop.repeats.width) - 1
    return isinstance(counter.init, Const) and counter.init.value + most < 1 << counter.width - 1


class _Shortener(IterationCopier):
    """The guard stays, so any count is right if no work-item passes it."""

    def __init__(self, lasts: dict[Loop, _Last]) -> None:
        super().__init__()
        self._lasts = lasts

    def loop(self, loop: Loop) -> None:
        b, repeats = self.b, loop.repeats and self.value(loop.repeats)
        if repeats and loop in self._lasts:
            counter, bound, less = self._lasts[loop]
            last = b.sub(b.sub(self.value(bound), self.value(counter.init)), less)
            width = max(last.width, repeats.width)
            is_sooner = b.lt(b.resize(last, width), b.resize(repeats, width))
            is_sooner = TRUE if last is const(last.width, 0) else is_sooner
            repeats = b.select(is_sooner, b.resize(last, repeats.width), repeats)
        self.rebuild(loop, loop.hints, repeats)
