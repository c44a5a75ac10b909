"""Narrows the count of a loop that would run off the end of a small global memory.

Each iteration of such a loop moves an access on, so no launch that stays within its buffers makes
more iterations than the memory has bytes. A count above that is cut to one that still faults.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

from clhls.analysis.affine import Affine, Polynomial
from clhls.analysis.predicates import Literal, literals
from clhls.ir.builder import Builder
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Check, Const, Effect, Loop, Node, Op, const, walk
from clhls.ir.objects import Space
from clhls.ir.opcodes import Opcode
from clhls.passes.loops.iterations import IterationCopier
from clhls.target import Target

_MOST_BITS = 20
"""A longer count saves less than the logic that cuts it."""


def cap_counts(kernel: Kernel, target: Target) -> Kernel:
    bits = count_bits(kernel, target)
    return _Capper(bits).run(kernel) if bits else kernel


def count_bits(kernel: Kernel, target: Target) -> dict[Loop, int]:
    """The loops whose counts may be cut, each with the bits that it needs."""
    bits = target.address_bits + 1
    if bits > _MOST_BITS:
        return {}
    affine = Affine(kernel.body)
    loops = (x for x in walk(kernel.body) if isinstance(x, Loop) and _is_long(x, bits))
    return {each: bits for each in loops if _runs_off(each, affine)}


def capped(b: Builder, repeats: Node, bits: int) -> Node:
    high = b.slice(repeats, bits, repeats.width - bits)
    return b.select(b.eq(high, 0), b.resize(repeats, bits), const(bits, -1))


def _is_long(loop: Loop, bits: int) -> bool:
    return bool(loop.repeats and loop.repeats.width > bits and not isinstance(loop.repeats, Const))


def _runs_off(loop: Loop, affine: Affine) -> bool:
    """Whether each iteration moves an access on, unless the whole loop does nothing."""
    known = literals(*(each.pred for each in (*affine.nest(loop), loop))).keys()
    effects = [literals(each.pred).keys() for each in loop.body if isinstance(each, Effect)]
    for check in _checks(loop):
        inner = affine.nest(check)[affine.depth(loop) :]
        needs = literals(check.pred, *(each.pred for each in inner)).keys() - known
        is_fixed = all(affine.depth(node) < affine.depth(loop) for node, _ in needs)
        is_all = not needs or (not loop.results and all(needs <= each for each in effects))
        offset = affine[check.args[1]]
        stride = affine.stride(reduce(Polynomial.start, inner, offset), loop)
        if is_fixed and is_all and stride and len(stride.terms) == 1:
            positive = {_not_zero(each) for each in known | needs}
            if positive.issuperset(stride.symbols):
                return True
    return False


def _checks(loop: Loop) -> Iterator[Check]:
    return (x for x in walk(loop.body) if isinstance(x, Check) and x.memory.space is Space.GLOBAL)


def _not_zero(literal: Literal) -> Node | None:
    """The value that it says this of."""
    match literal:
        case Op(code=Opcode.SLT | Opcode.ULT, args=[Const(value=0), value]), True:
            return value
        case Op(code=Opcode.EQ, args=[value, Const(value=0)]), False:
            return value
    return None


class _Capper(IterationCopier):
    def __init__(self, bits: dict[Loop, int]) -> None:
        super().__init__()
        self._bits = bits

    def loop(self, loop: Loop) -> None:
        repeats = loop.repeats and self.value(loop.repeats)
        if repeats and loop in self._bits:
            repeats = capped(self.b, repeats, self._bits[loop])
        self.rebuild(loop, loop.hints, repeats)
