"""Whether two accesses can touch the same byte, and how many iterations apart.

Offsets are reasoned about as integers. One that wraps round 32 bits is out of bounds anyway.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from math import gcd

from clhls.analysis.affine import ZERO, Affine, Polynomial
from clhls.analysis.directions import Directions
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Access, Const, Load, Loop, Op, walk
from clhls.ir.objects import Space
from clhls.ir.opcodes import Opcode


def may_alias(a: Access, b: Access) -> bool:
    """Whether the two go to different memories that can be one buffer, passed twice."""
    return a.memory is not b.memory and all(
        each.memory.space is Space.GLOBAL and not each.memory.restrict for each in (a, b)
    )


def may_overlap(kernel: Kernel) -> bool:
    """Whether the kernel writes a buffer that may be one which it reaches by another pointer."""
    accesses = [node for node in walk(kernel.body) if isinstance(node, Access)]
    any_use = {each.memory: each for each in accesses if each.memory.space is Space.GLOBAL}
    writes = {each.memory: each for each in accesses if not isinstance(each, Load)}
    return any(may_alias(write, other) for write in writes.values() for other in any_use.values())


@dataclass(frozen=True)
class Carry:
    """An overlap between iterations of a loop."""

    distance: int | None
    """The fewest iterations between the two accesses; None if it is not known."""


_Pair = tuple[int, int, int]
"""The shapes of two accesses, and the difference of their offsets' constants."""


class Overlap:
    """Tries the quick tests that constants allow, and then `Directions`."""

    def __init__(self, affine: Affine) -> None:
        self._affine = affine
        self._directions = Directions(affine)
        # An unrolled loop has many pairs of accesses, but few ways for two to lie to each other.
        self._numbers: dict[object, int] = {}
        self._places: dict[Access, tuple[int, int]] = {}
        self._situations: dict[Access, int] = {}
        self._periods: dict[tuple[int, int, int], int] = {}
        self._aparts: dict[tuple[_Pair, int], bool] = {}
        self._carries: dict[tuple[_Pair, Loop], Carry | None] = {}
        self._unmasked = cache(self._find_unmasked)
        self._meetings: dict[tuple[_Pair, int, int, str], bool] = {}

    def conflict(self, a: Access, b: Access) -> bool:
        """Whether the order of two accesses can matter within one iteration."""
        if isinstance(a, Load) and isinstance(b, Load):
            return False
        return self.together(a, b) if a.memory is b.memory else may_alias(a, b)

    def together(self, a: Access, b: Access) -> bool:
        """Whether accesses to one memory can overlap in one iteration of every loop they share."""
        nests = zip(self._affine.nest(a), self._affine.nest(b), strict=False)
        return not self.apart(a, b, sum(x is y for x, y in nests))

    def carried(self, source: Access, sink: Access, loop: Loop) -> Carry | None:
        """How `sink` can overlap what `source` touched in an earlier iteration of the loop."""
        key = self._pair(source, sink), loop
        if key not in self._carries:
            self._carries[key] = self._find_carry(source, sink, loop)
        carry, start = self._carries[key], "=" * (self._affine.depth(loop) - 1) + "<"
        return carry if carry and self._may_meet(source, sink, start) else None

    def apart(self, a: Access, b: Access, depth: int) -> bool:
        """Whether they never overlap while the outermost `depth` loops do not advance."""
        if self.plainly_apart(a, b, depth) or self._apart_in_a_ring(a, b, depth):
            return True
        return not self._may_meet(a, b, "=" * depth)

    def _apart_in_a_ring(self, a: Access, b: Access, depth: int) -> bool:
        """As `z[p]` and `z[(p - 1) & 31]` are: they differ in the bits that the mask keeps."""
        (x, first), (y, second) = self._unmasked(a), self._unmasked(b)
        period = gcd(first, second)
        if not period or not self._affine.is_fixed(x, depth) or (gap := (y - x).constant) is None:
            return False
        return a.size_bytes <= gap % period <= period - b.size_bytes

    def _find_unmasked(self, access: Access) -> tuple[Polynomial, int]:
        """The offset without its masks, and a period that it is right modulo; 0 if it has none."""
        offset, period = self._affine[access.offset], 0
        for monomial, factor in offset.terms.items():
            match monomial:
                case (Op(code=Opcode.AND, width=32, args=[x, Const(value=mask)]) as masked,):
                    if not mask & mask + 1:
                        offset += (self._affine[x] - self._affine[masked]) * factor
                        period = gcd(period, factor * (mask + 1), 1 << 32)
        return offset, period

    def plainly_apart(self, a: Access, b: Access, depth: int) -> bool:
        """As `apart`, but by tests that look at nothing but offsets, sizes and loops."""
        key = self._pair(a, b), depth
        if key not in self._aparts:
            self._aparts[key] = self._interleaved(a, b, depth) or self._disjoint(a, b, depth)
        return self._aparts[key]

    def period(self, a: Access, b: Access, depth: int) -> int:
        """What the distance between the two is a multiple of, but for their offsets' constants."""
        key = self._place(a)[0], self._place(b)[0], depth
        if key not in self._periods:
            x, y = self._affine[a.offset], self._affine[b.offset]
            period = gcd(1 << 32, *(c for m, c in (y - x).terms.items() if m))
            for value in x, y:
                varying = value.where(lambda m: any(self._affine.depth(s) > depth for s in m))
                period = gcd(period, *varying.terms.values())
            self._periods[key] = period
        return self._periods[key]

    def _may_meet(self, a: Access, b: Access, start: str) -> bool:
        key = self._pair(a, b), self._situation(a), self._situation(b), start
        if key not in self._meetings:
            self._meetings[key] = next(self._directions.between(a, b, start), None) is not None
        return self._meetings[key]

    def _number(self, thing: object) -> int:
        return self._numbers.setdefault(thing, len(self._numbers))

    def _situation(self, access: Access) -> int:
        if access not in self._situations:
            self._situations[access] = self._number(tuple(self._directions.facts(access)))
        return self._situations[access]

    def _pair(self, a: Access, b: Access) -> _Pair:
        (first, x), (second, y) = self._place(a), self._place(b)
        return first, second, y - x

    def _place(self, access: Access) -> tuple[int, int]:
        """A number for all that matters about the access but its offset's constant; and that."""
        if access not in self._places:
            offset = self._affine[access.offset]
            shape = offset - offset.offset, access.size_bytes, self._affine.nest(access)
            self._places[access] = self._number(shape), offset.offset
        return self._places[access]

    def _find_carry(self, source: Access, sink: Access, loop: Loop) -> Carry | None:
        depth = self._affine.depth(loop)
        if self.plainly_apart(source, sink, depth - 1):
            return None
        first, second = self._extent(source, depth), self._extent(sink, depth)
        if first is None or second is None:
            return Carry(None)
        strides = {self._affine.stride(bound, loop) for bound in (*first, *second)}
        stride = strides.pop()
        # d iterations later, the sink lies above if above + d * stride >= 0, and below if
        # below - d * stride >= 0.
        above, below = second[0] - first[1], first[0] - second[1]
        if strides or stride is None or None in (stride.constant, above.constant, below.constant):
            return Carry(None)
        return _least_distance(stride.offset, above.offset, below.offset)

    def _disjoint(self, a: Access, b: Access, depth: int) -> bool:
        """Whether all that one touches lies below all that the other does."""
        first, second = self._extent(a, depth), self._extent(b, depth)
        if first is None or second is None:
            return False
        gaps = second[0] - first[1], first[0] - second[1]
        return any(gap.constant is not None and gap.constant >= 0 for gap in gaps)

    def _interleaved(self, a: Access, b: Access, depth: int) -> bool:
        """The GCD test: the accesses keep to different parts of a repeating pattern."""
        period = self.period(a, b, depth)
        return a.size_bytes <= self._pair(a, b)[2] % period <= period - b.size_bytes

    def _extent(self, access: Access, depth: int) -> tuple[Polynomial, Polynomial] | None:
        """The first byte, and the one past the last, over all of the loops deeper than `depth`."""
        low = self._affine[access.offset]
        high = low + access.size_bytes
        for loop in reversed(self._affine.nest(access)[depth:]):
            lowest, highest = self._reach(low, loop), self._reach(high, loop)
            if lowest is None or highest is None:
                return None
            low, high = lowest[0], highest[1]
        return low, high

    def _reach(self, value: Polynomial, loop: Loop) -> tuple[Polynomial, Polynomial] | None:
        """The least and the greatest that a value gets while the loop runs."""
        stride, start = self._affine.stride(value, loop), value.start(loop)
        if stride == ZERO:
            return start, start
        if stride is None or stride.constant is None or loop.repeats is None:
            return None
        end = start + self._affine[loop.repeats] * stride.constant
        return (start, end) if stride.constant > 0 else (end, start)


def _least_distance(stride: int, above: int, below: int) -> Carry | None:
    if stride < 0:
        stride, above, below = -stride, below, above
    distance = max(1, below // stride + 1) if stride else 1
    overlaps = above + distance * stride < 0 and below - distance * stride < 0
    return Carry(distance) if overlaps else None
