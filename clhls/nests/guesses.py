"""Guesses the trip counts that the form of a nest gives away. Only estimates of time use them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from clhls.analysis.affine import Affine
from clhls.cost.trips import ASSUMED_SIZES, TYPICAL
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Const, Load, Loop, Op, cone, walk
from clhls.ir.opcodes import Opcode
from clhls.nests.array_trips import array_trips
from clhls.nests.outline import loops_in
from clhls.nests.tiles.footprint import factored
from clhls.nests.unflattening import flat_index
from clhls.passes.loops.iterations import IterationCopier

_WINDOW_SIDE = 9
_WIDEST_STRIDE = 4
_FEATURES = 64
"""A guess at the trips of the loop that scores one candidate of a nearest-neighbour search."""
_SPARSE_ROW = 16
"""Likewise for the entries of a sparse matrix's row, or the edges of a graph's node."""


def guessed(kernel: Kernel) -> Kernel:
    """A window of two dimensions or more is small, and so is the number of features by which each
    point searches for its nearest neighbour. So is a sparse row. A loop over a flat index covers a
    grid."""
    loops = loops_in(walk(kernel.body))
    unknown = {x for x in loops if not (isinstance(x.repeats, Const) or x.hints.likely_trips)}
    affine = Affine(kernel.body)
    sliding = unknown.intersection(_sliding(kernel, affine))
    trips = {x: ASSUMED_SIZES[TYPICAL] ** 2 for x in unknown if flat_index(x, affine)}
    trips |= {x: _FEATURES for x in unknown if _scores_candidates(x, affine)}
    trips |= {x: _SPARSE_ROW for x in unknown if _is_ragged(x, affine)}
    trips |= array_trips(unknown, affine)
    for outer in sliding:
        for inner in sliding.intersection(outer.body):
            trips[outer] = trips[inner] = _WINDOW_SIDE
    return _Hinter(trips).run(kernel) if trips else kernel


def _is_ragged(loop: Loop, affine: Affine) -> bool:
    """Whether its count is loaded anew for each iteration of the loop round it."""
    around = affine.nest(loop)
    sources = cone([loop.repeats]) if loop.repeats and around else ()
    return any(isinstance(each, Load) and affine.nest(each) == around for each in sources)


def _scores_candidates(loop: Loop, affine: Affine) -> bool:
    """Whether the loop round it compares its result with the best so far, for each of many."""
    around = affine.nest(loop)
    if len(around) < 2 or not loop.results or loops_in(loop.body):
        return False
    bests = (each.next for each in around[-1].carried)
    tests = (x.args[0] for x in bests if isinstance(x, Op) and x.code is Opcode.SELECT)
    return not cone(tests).isdisjoint(loop.results)


def _sliding(kernel: Kernel, affine: Affine) -> Iterator[Loop]:
    """The loops that give a result, and move an index as a loop round them does."""
    for value in {affine[node] for node in walk(kernel.body) if isinstance(node, Op)}:
        loops = sorted((x for x in value.symbols if isinstance(x, Loop)), key=affine.depth)
        for outer, inner in combinations(loops, 2):
            (scale, far), (same, near) = (factored(value.stride(x)) for x in (outer, inner))
            if (
                inner.results
                and scale == same
                and abs(near) <= abs(far) <= _WIDEST_STRIDE * abs(near)
            ):
                yield inner


class _Hinter(IterationCopier):
    def __init__(self, trips: dict[Loop, int]) -> None:
        super().__init__()
        self._trips = trips

    def loop(self, loop: Loop) -> None:
        hints = replace(loop.hints, likely_trips=self._trips.get(loop, loop.hints.likely_trips))
        self.rebuild(loop, hints, loop.repeats and self.value(loop.repeats))
