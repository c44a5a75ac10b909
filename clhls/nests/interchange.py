"""Reorders loops: those along which a nest accumulates in memory go inside, or one along rows.

`for (k) for (j) c[j] += ...` becomes `for (j) for (k) c[j] += ...`, and the sum then stays in a
register. Each place still gets its updates in the source's order, provided that the loops which are
now outermost are independent. Whoever calls `interchanged` must check that.
"""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import dropwhile, takewhile

from clhls.analysis.predicates import literals
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import TRUE, Access, Loop, walk
from clhls.ir.objects import Ivdep, LoopHints
from clhls.nests.band import always_runs, find_band, only_child, only_counts
from clhls.nests.copier import PointCopier, Preamble
from clhls.nests.counters import iteration_number
from clhls.nests.motion import NEAR_ELEMENTS, motion
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in, root_of, tidied
from clhls.nests.unrolling import copies
from clhls.passes.memory.keep_in_registers import keep_in_registers


def interchanged(kernel: Kernel) -> tuple[Kernel, int] | None:
    """Also gives how many loops are outside those that were moved. None if none would move."""
    if (root := root_of(kernel)) is None:
        return None
    nest = Nest(kernel, root)
    loops = perfect_nest(nest, may_skip=True)
    if not loops or loops_in(loops[-1].body):
        return None
    if any(nest.most_trips(each) > 1 << 31 for each in _skippable(nest, loops)):
        return None
    updates = [x for x in loops[-1].body if isinstance(x, Access) and x.memory in nest.written]
    places = {(each.memory, nest.affine[each.offset], each.size_bytes) for each in updates}
    if len(places) != len(nest.written) or not all(nest.is_affine(x) for _, x, _ in places):
        return None
    moving = [loop for loop in loops if any(loop in offset.symbols for _, offset, _ in places)]
    order = [*moving, *(loop for loop in loops if loop not in moving)]
    if order == loops:
        return None
    return tidied(keep_in_registers(tidied(_rebuilt(nest, loops, order)))), len(moving)


def along_rows(nest: Nest, *, may_assume: bool) -> Kernel | None:
    """With the independent loop that most accesses step along innermost. None if it is already."""
    loops = [nest.root]
    while child := only_child(nest, loops[-1]):
        loops.append(child)
    accesses = [x for x in walk(nest.root.body) if isinstance(x, Access) and is_global(x)]
    motions = [(found, x) for x in accesses if (found := motion(nest, x))]

    def steps(loop: Loop) -> int:
        strides = ((each.offset.stride(loop).constant, x.size_bytes) for each, x in motions)
        return sum(0 < abs(stride or 0) <= NEAR_ELEMENTS * size for stride, size in strides)

    independent = list(takewhile(partial(only_counts, nest), loops))
    if not independent or max(reversed(independent), key=steps) is independent[-1]:
        return None
    band = find_band(nest.kernel, may_assume=may_assume)
    if not band or len(band.loops) < len(independent) or not all(map(copies, loops_in(band.nodes))):
        return None
    inner = max(independent, key=steps)
    order = [*(each for each in independent if each is not inner), inner]
    promise = Ivdep(memories=tuple(nest.written))
    kernel = _rebuilt(nest, independent, order, (promise,) * bool(nest.written))
    return tidied(replace(kernel, assumptions=band.assumptions))


def perfect_nest(nest: Nest, *, may_skip: bool = False) -> list[Loop]:
    loops: list[Loop] = []
    loop: Loop | None = nest.root
    while loop and only_counts(nest, loop) and loop.hints.origin in ("source", "items"):
        loops.append(loop)
        loop = only_child(nest, loop, may_skip=may_skip)
    return loops


def _skippable(nest: Nest, loops: list[Loop]) -> list[Loop]:
    """From the first that only some iterations run, inwards."""
    return [*dropwhile(partial(always_runs, nest), loops)]


def _rebuilt(
    nest: Nest, loops: list[Loop], order: list[Loop], ivdep: tuple[Ivdep, ...] = ()
) -> Kernel:
    """A promise about a loop need not hold in another order, so each gets `ivdep` instead."""
    values = Preamble(nest)
    b, numbers = values.b, {}
    tests = literals(*(loop.pred for loop in loops))
    entry = values.all_of(each for each in tests if nest.is_invariant(each[0]))
    # A loop that is always skipped may have any count, but one that runs has less than 2 ** 31.
    for count in (values.value(x.repeats) for x in _skippable(nest, loops) if x.repeats):
        entry = b.and_(entry, b.not_(b.slice(b.resize(count, 32), 31)))
    fuse = False if any(loop.hints.fuse is False for loop in loops) else None
    with ExitStack() as opened:
        for loop in order:
            assert loop.repeats is not None
            b.span = loop.span
            hints = LoopHints(id=loop.hints.id, likely_trips=loop.hints.likely_trips, ivdep=ivdep)
            hints = replace(hints, fuse=fuse, rolled=loop.hints.rolled)
            opened.enter_context(
                b.loop(TRUE if b.depth else entry, hints, values.value(loop.repeats))
            )
            numbers[loop] = iteration_number(b, next(iter(loop.carried), loop).name)
        copier = PointCopier(values, numbers)
        for loop in loops:
            varying = (each for each in literals(loop.pred) if not nest.is_invariant(each[0]))
            copier.guard = b.and_(copier.guard, copier.all_of(varying))
            copier.body(node for node in loop.body if node not in loops)
    return replace(nest.kernel, body=b.body)
