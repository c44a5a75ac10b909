"""Finds the fixed count that a loop would have, but for a `max` at its start or a `min` at its end.

`for (j = max(y - 1, 0); j <= min(y + 1, h - 1); j++)` makes some of three iterations.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

from clhls.analysis.affine import Polynomial
from clhls.analysis.counted import constant_step
from clhls.ir.builder import Builder
from clhls.ir.nodes import Carried, Input, Loop, Node, Op
from clhls.ir.opcodes import Opcode
from clhls.nests.nest import Nest

_MOST_TRIPS, _MOST_FACTOR = 1 << 24, 16
"""With terms below these, the count cannot overflow."""


@dataclass(frozen=True)
class Clip:
    counter: Carried
    first: Node
    """The counter's first value if nothing clips it."""
    repeats: Polynomial
    """From there to its last. It is the same throughout the nest."""

    @property
    def assumptions(self) -> list[Node]:
        b = Builder()
        return [b.lt(b.add(each, _MOST_TRIPS), 2 * _MOST_TRIPS) for each in self.repeats.symbols]


def clip(nest: Nest, loop: Loop, *, may_assume: bool) -> Clip | None:
    """Of several counts, a constant is taken, or else one whose ends move."""
    affine, found = nest.affine, list[Clip]()
    if loop.repeats is None or loop.repeats.width != 32 or nest.is_invariant(loop.repeats):
        return None
    for counter in (x for x in loop.carried if constant_step(x) == 1 and x.width == 32):
        last = affine[loop.repeats] + affine[counter.init]
        limits = _operands(last.symbols[0], greatest=False) if len(last.symbols) == 1 else []
        if limits and last.terms.get((last.symbols[0],)) != 1:
            continue
        lasts = [affine[each] + last.offset for each in limits] or [last]
        firsts = _operands(counter.init, greatest=True) or [counter.init] * bool(limits)
        found += (Clip(counter, x, end - affine[x]) for x, end in product(firsts, lasts))
    usable = (each for each in found if _is_small(nest, each.repeats, may_assume=may_assume))
    return min(
        usable, key=lambda x: (len(x.repeats.symbols) > 0, nest.is_invariant(x.first)), default=None
    )


def _operands(node: Node, *, greatest: bool) -> list[Node]:
    """Those of a signed `max`, or else of a `min`. Any other node has none."""
    match node:
        case Op(code=Opcode.SELECT, width=32, args=[Op(code=Opcode.SLT, args=compared), *arms]):
            return arms if arms == (compared[::-1] if greatest else compared) else []
    return []


def _is_small(nest: Nest, repeats: Polynomial, *, may_assume: bool) -> bool:
    if repeats.constant is not None:
        return 0 <= repeats.constant < _MOST_TRIPS
    is_given = all(
        isinstance(x, Input) and x.width == 32 and nest.is_of_launch(x) for x in repeats.symbols
    )
    is_linear = all(len(m) == 1 and abs(c) <= _MOST_FACTOR for m, c in repeats.terms.items() if m)
    is_short = len(repeats.symbols) <= 4 and abs(repeats.offset) < _MOST_TRIPS
    return may_assume and is_given and is_linear and is_short
