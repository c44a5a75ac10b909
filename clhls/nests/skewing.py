"""Turns a nest that scatters, as `c[i + j] += a[i] * b[j]` does, into one that gathers.

The new outer loop goes over the places `i + j`, which are independent. The inner one makes the
updates of one place in the source's order, and the sum stays in a register.
"""

from __future__ import annotations

from dataclasses import replace

from clhls.analysis.predicates import literals
from clhls.cost.trips import ASSUMED_SIZES, TYPICAL
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Access, Const, Loop, Node, const
from clhls.ir.objects import LoopHints
from clhls.nests.copier import PointCopier, Preamble
from clhls.nests.counters import iteration_number
from clhls.nests.interchange import perfect_nest
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in, tidied
from clhls.passes.memory.keep_in_registers import keep_in_registers


def gathered(nest: Nest) -> Kernel | None:
    """Each place makes as many trips as the shorter loop. If the launch decides which that is,
    there is a nest for either case."""
    loops = perfect_nest(nest)
    if len(loops) != 2 or loops_in(loops[1].body) or not (sign := _direction(nest, *loops)):
        return None
    skewer = _Skewer(nest, loops, sign)
    b, (outer, inner) = skewer.b, skewer.repeats
    along_inner = b.le(inner, outer)
    if not isinstance(along_inner, Const) and (_is_short(inner) or _is_short(outer)):
        along_inner = const(1, _is_short(inner))
    skewer.build(along_inner, along_inner=True)
    skewer.build(b.not_(along_inner), along_inner=False)
    return tidied(keep_in_registers(tidied(replace(nest.kernel, body=b.body))))


def _is_short(repeats: Node) -> bool:
    """Whether it is a constant below what an unknown count is taken to be."""
    return isinstance(repeats, Const) and repeats.value < ASSUMED_SIZES[TYPICAL]


def _direction(nest: Nest, outer: Loop, inner: Loop) -> int:
    """1 if all that is written is accessed at `i + j`, -1 if at `i - j`, and else 0."""
    updates = [x for x in inner.body if isinstance(x, Access) and x.memory in nest.written]
    places = {(each.memory, nest.affine[each.offset], each.size_bytes) for each in updates}
    signs = set()
    for _, offset, size_bytes in places:
        far, near = (offset.stride(each).constant or 0 for each in (outer, inner))
        is_diagonal = nest.is_affine(offset) and abs(far) == abs(near) >= size_bytes
        signs.add(far // near if is_diagonal else 0)
    return signs.pop() if len(signs) == 1 and len(places) == len(nest.written) else 0


class _Skewer:
    def __init__(self, nest: Nest, loops: list[Loop], sign: int) -> None:
        self._loops, self._sign, self._values = loops, sign, Preamble(nest)
        self.b = b = self._values.b
        self.repeats = [b.resize(self._values.value(x.repeats), 32) for x in loops if x.repeats]
        self._entry = self._values.all_of(literals(*(each.pred for each in loops)))

    def build(self, pred: Node, *, along_inner: bool) -> None:
        """`j` counts backwards here if the source has `i - j`, so a place is always `i + j`."""
        b, (outer, inner), (last_i, last_j) = self.b, self._loops, self.repeats
        nest, b.span = self._values.nest, outer.span
        with b.loop(b.and_(self._entry, pred), LoopHints(id=outer.hints.id), b.add(last_i, last_j)):
            place = iteration_number(b, "place")
            b.span, likely = inner.span, self._loops[along_inner].hints.likely_trips
            hints = LoopHints(id=inner.hints.id, likely_trips=likely)
            with b.loop(TRUE, hints, self.repeats[along_inner]):
                step = iteration_number(b, "step")
                i = b.add(b.sub(place, last_j), step) if along_inner else step
                j = b.sub(last_j if along_inner else place, step)
                numbers = {outer: i, inner: j if self._sign > 0 else b.sub(last_j, j)}
                copier = PointCopier(self._values, numbers)
                copier.guard = b.le(i, last_i) if along_inner else b.le(j, last_j)
                start = {outer: place, inner: const(32, 0) if self._sign > 0 else last_j}
                for node in (x for x in (*outer.body, *inner.body) if x is not inner):
                    if isinstance(node, Access) and node.memory in nest.written:
                        # Its address is the same, and now plainly does not move.
                        offset = self._values.polynomial(nest.affine[node.offset], start)
                        copier.new[node.offset] = offset
                    copier.body([node])
