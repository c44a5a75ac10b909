"""Finds a time loop round stencils, in one or two dimensions.

Its body is some *sweeps*. Each goes along the rows of the same *grids*, stores to one cell at each
point, and loads from cells a constant way from that one. The *box* is all the cells that they use.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from clhls.analysis.affine import ZERO, Polynomial
from clhls.analysis.directions import Directions
from clhls.analysis.inequalities import Inequalities, Terms
from clhls.analysis.predicates import Literal, literals
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import (
    FALSE,
    TRUE,
    Access,
    Carried,
    Check,
    Input,
    Load,
    Loop,
    Node,
    Op,
    Store,
    accesses_by_memory,
    cone,
    walk,
)
from clhls.ir.objects import Memory
from clhls.nests.band import only_child, only_counts
from clhls.nests.copier import Preamble
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in, root_of
from clhls.nests.unrolling import unrolled_inside

Place = tuple[int, int]
"""Rows and columns."""

_FARTHEST = 8
"""From a point to a cell that it loads, and between the first points of two sweeps."""


@dataclass(frozen=True, eq=False)
class Sweep:
    loops: tuple[Loop, ...]
    """Over the rows, if there are two, and along a row."""
    origin: Place
    """In the box: the cell that its first point stores to."""
    taps: Mapping[Access, Place]
    """For each access to a grid: how far it lies from that point's cell."""
    entry: list[Literal]
    """The conditions for it to run that are the same at all times."""

    @property
    def nodes(self) -> list[Node]:
        return [node for loop in self.loops for node in loop.body if node not in self.loops]

    @property
    def lead(self) -> Place:
        """How far ahead of its cell a point loads."""
        rows, columns = zip(*self.taps.values(), strict=True)
        return max(rows), max(columns)


@dataclass(frozen=True, eq=False)
class TimeLoop:
    nest: Nest
    sweeps: list[Sweep]
    corner: Polynomial
    """The index of the box's first cell, which is the same in all the grids."""
    pitch: Polynomial
    assumptions: tuple[Node, ...]

    @property
    def grids(self) -> dict[Memory, list[Access]]:
        return accesses_by_memory(x for sweep in self.sweeps for x in sweep.taps)

    @property
    def reach(self) -> int:
        """The most columns between a point and a cell that it uses."""
        return max(abs(x) for sweep in self.sweeps for _, x in sweep.taps.values())


def find_time_loop(kernel: Kernel, *, may_assume: bool) -> TimeLoop | None:
    """The buffers must be distinct. No sweep may load what another of its points stores."""
    if (root := root_of(kernel)) is None or not loops_in(root.body):
        return None
    if not only_counts(nest := Nest(kernel, root), root):
        return None
    found = _time_loop(nest, may_assume=may_assume)
    flat = None if found or not _has_taps_in_loops(nest) else unrolled_inside(kernel, 3)
    if flat and (root := root_of(flat)):
        return _time_loop(Nest(flat, root), may_assume=may_assume)
    return found


def _has_taps_in_loops(nest: Nest) -> bool:
    """Whether a loop inside the rows and columns of a sweep may go over a small window."""
    inner = (x for x in loops_in(walk(nest.root.body)) if len(nest.affine.nest(x)) > 2)
    loads = (x for x in walk(nest.root.body) if isinstance(x, Load))
    return any(inner) and any(each.memory in nest.written for each in loads)


def _time_loop(nest: Nest, *, may_assume: bool) -> TimeLoop | None:
    kernel, root = nest.kernel, nest.root
    nests = [_loops(nest, each) for each in loops_in(root.body)]
    if not (nests and all(nests) and len({*map(len, nests)}) == 1):
        return None
    if any(_reads_anew(nest, loops[-1]) for loops in nests) or not (found := _places(nest, nests)):
        return None
    start, pitch, places = found
    top, left = (min(each) for each in zip(*places.values(), strict=True))
    in_box = {access: (y - top, x - left) for access, (y, x) in places.items()}
    sweeps = [each for loops in nests if (each := _sweep(nest, loops, in_box))]
    if len(sweeps) < len(nests):
        return None
    tests = list(_tests_of_rows(nest, sweeps, pitch)) if len(nests[0]) > 1 else []
    if not all(may_assume and nest.is_of_launch(each) for each in tests):
        return None
    return TimeLoop(nest, sweeps, start + pitch * top + left, pitch, (*kernel.assumptions, *tests))


def _reads_anew(nest: Nest, row: Loop) -> bool:
    """Whether a row loads other data in each step, as a matrix product's does. Tiles suit that."""
    offsets = (nest.affine[each.offset] for each in row.body if isinstance(each, Load))
    return any(nest.root in each.symbols and row in each.symbols for each in offsets)


def _loops(nest: Nest, outer: Loop) -> tuple[Loop, ...]:
    """Empty unless they are a perfect nest of at most two."""
    loops = (outer, child) if (child := only_child(nest, outer)) else (outer,)
    is_plain = all(only_counts(nest, each) for each in loops) and not loops_in(loops[-1].body)
    return loops if is_plain else ()


def _places(
    nest: Nest, nests: list[tuple[Loop, ...]]
) -> tuple[Polynomial, Polynomial, dict[Access, Place]] | None:
    """An index, the pitch, and where each access to a grid starts as seen from that index.

    All that is written must be a grid. What is only read is one if all its loads suit.
    """
    nodes = list(walk(nest.root.body))
    if not all(isinstance(x, Op | Check | Load | Store | Loop | Carried) for x in nodes):
        return None
    first = next((x for x in nests[0][-1].body if isinstance(x, Store)), None)
    if first is None or not (known := _index(nest, first, nests[0])):
        return None
    (start, pitch), places, sizes = known, dict[Access, Place](), dict[Memory, int]()
    unsuited = set()
    for access in (x for x in nodes if isinstance(x, Access)):
        loops = next((each for each in nests if access in each[-1].body), ())
        index = _index(nest, access, loops) if loops else None
        place = index and index[1] == pitch and _place(index[0] - start, pitch)
        if place and sizes.setdefault(access.memory, access.size_bytes) == access.size_bytes:
            places[access] = place
        else:
            unsuited.add(access.memory)
    places = {x: place for x, place in places.items() if x.memory not in unsuited}
    return (start, pitch, places) if unsuited.isdisjoint(nest.written) else None


def _index(
    nest: Nest, access: Access, loops: tuple[Loop, ...]
) -> tuple[Polynomial, Polynomial] | None:
    """In elements: where it starts and what a row adds, if it steps to the next along the row."""
    offset, size = nest.affine[access.offset], access.size_bytes
    is_whole = is_global(access) and not (isinstance(access, Store) and access.mask is not TRUE)
    if not (is_whole and nest.is_affine(offset)) or any(c % size for c in offset.terms.values()):
        return None
    index = Polynomial({m: c // size for m, c in offset.terms.items()})
    if index.stride(loops[-1]).constant != 1 or nest.root in index.symbols:
        return None
    start = index.start(loops[0]).start(loops[-1])
    return start, index.stride(loops[0]) if len(loops) > 1 else ZERO


def _place(gap: Polynomial, pitch: Polynomial) -> Place | None:
    rows = 0
    if pitch.terms:
        leading = max(pitch.terms, key=len)
        rows = round(gap.terms.get(leading, 0) / pitch.terms[leading])
    columns = (gap - pitch * rows).constant
    is_near = columns is not None and max(abs(rows), abs(columns)) <= _FARTHEST
    return (rows, columns or 0) if is_near else None


def _sweep(nest: Nest, loops: tuple[Loop, ...], places: Mapping[Access, Place]) -> Sweep | None:
    own = {x: places[x] for x in loops[-1].body if isinstance(x, Access) and x in places}
    written = {each.memory for each in own if isinstance(each, Store)}
    origins = {place for each, place in own.items() if each.memory in written}
    if len(origins) != 1:
        return None
    ((top, left),) = origins
    entry = [x for x in literals(*(each.pred for each in loops)) if nest.is_invariant(x[0])]
    taps = {each: (y - top, x - left) for each, (y, x) in own.items()}
    return Sweep(loops, (top, left), taps, entry)


def _tests_of_rows(nest: Nest, sweeps: list[Sweep], pitch: Polynomial) -> Iterator[Node]:
    """What a launch must check, for two cells that are used never to be one element.

    A test that would fail at the usual pitch, which is the row's length, is given as false.
    """
    directions, values = Directions(nest.affine), Preamble(nest)
    columns = {x: _columns(nest, directions, each, x) for each in sweeps for x in each.taps}
    left, b = min(low for low, _ in columns.values()), values.b
    for sweep in sweeps:
        repeats = sweep.loops[-1].repeats
        assert repeats is not None
        last = nest.affine[repeats] + (max(columns[x][1] for x in sweep.taps) - left)
        spare = (pitch - last).constant
        if spare is not None and spare > 0:
            continue
        is_short = pitch.constant is not None and pitch.constant <= _FARTHEST
        shared = cone(pitch.symbols) & cone(last.symbols)
        if is_short or spare is not None or any(isinstance(x, Input) for x in shared):
            yield FALSE
            continue
        length, count = values.polynomial(pitch), b.resize(values.value(repeats), 32)
        fits = b.and_(b.lt(count, length), b.lt(values.polynomial(last), length))
        fits = b.and_(fits, b.le(0, length, signed=True))
        yield b.or_(fits, b.not_(values.all_of(sweep.entry)))


def _columns(nest: Nest, directions: Directions, sweep: Sweep, access: Access) -> tuple[int, int]:
    """In the box: the first column that it uses, and the last less the loop's repeats.

    A guard such as `x > 0` may keep it from the first or last few.
    """
    loop, column = sweep.loops[-1], sweep.origin[1] + sweep.taps[access][1]
    assert loop.repeats is not None
    leaves: dict[Node, int] = {}

    def terms(value: Polynomial) -> Terms:
        def variable(symbol: Node) -> int:
            if isinstance(symbol, Input):
                return leaves.setdefault(symbol, -len(leaves) - 1)
            return nest.affine.order.setdefault(symbol, len(nest.affine.order))

        return {tuple(sorted(map(variable, m))): c for m, c in value.terms.items()}

    known, trip = Inequalities(map(terms, directions.facts(access))), Polynomial({(loop,): 1})
    before, after = (
        max((k for k in range(_FARTHEST + 1) if known.proves(terms(each - k))), default=0)
        for each in (trip, nest.affine[loop.repeats] - trip)
    )
    return column + before, column - after
