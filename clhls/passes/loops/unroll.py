"""Unrolls the loops whose hints ask for it. Needs `count_loops` first.

`unroll_fully` can make more counts known, so it is repeated until it changes nothing. Then
`unroll_partly` does the rest, and leaves no request behind.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import cached_property

from clhls.analysis.counted import constant_step, simulated_trips
from clhls.analysis.ranges import Ranges
from clhls.analysis.reductions import accumulations, combine, family, terms
from clhls.diagnostics import Diagnostics, error
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import FALSE, TRUE, Const, Loop, Node, Op, walk
from clhls.ir.objects import LoopHints
from clhls.ir.opcodes import Opcode
from clhls.passes.loops.iterations import IterationCopier

MOST_UNROLLED_NODES = 250_000
"""How many operations one round of unrolling may copy."""
_MOST_GUARDED_TRIPS = 256
"""A count that is not a constant will do for full unrolling if it cannot be above this."""


def unroll_fully(
    kernel: Kernel, *, also: Container[Loop] = (), spare: Container[Loop] = ()
) -> Kernel:
    """Unrolls the loops that ask for it, and those `also` given, but not those to `spare`.

    Gives the same kernel if none of them has a count that is known.
    """
    if not any(loop.hints.unroll or loop in also for loop in _loops(kernel)):
        return kernel
    unroller = _FullUnroller(kernel, also, spare)
    unrolled = unroller.run(kernel)
    return unrolled if unroller.copied else kernel


def unroll_partly(kernel: Kernel, diagnostics: Diagnostics) -> Kernel:
    asking = [loop for loop in _loops(kernel) if loop.hints.unroll]
    for loop in asking:
        if loop.hints.unroll == "full":
            diagnostics.warn(
                loop.span,
                "cannot unroll this loop fully, because its trip count is not a constant",
                "give a factor, as in '#pragma unroll 4', or a constant bound",
            )
    return _PartialUnroller().run(kernel) if asking else kernel


def remark_on_lost_hints(source: Kernel, unrolled: Kernel, diagnostics: Diagnostics) -> None:
    """Tells of the pragmas that went with a loop which asked to be unrolled, and is gone."""
    left = {loop.span for loop in _loops(unrolled)}
    for loop in _loops(source):
        hints = {"ii": loop.hints.ii, "ivdep": loop.hints.ivdep}
        if loop.hints.unroll and loop.span not in left:
            for name in (name for name, given in hints.items() if given):
                diagnostics.remark(loop.span, f"'{name}' is ignored: this loop is fully unrolled")


def _loops(kernel: Kernel) -> list[Loop]:
    return [node for node in walk(kernel.body) if isinstance(node, Loop)]


class _Unroller(IterationCopier):
    def __init__(self) -> None:
        super().__init__()
        self.copied = 0
        self.spared: Container[Loop] = ()

    def reserve(self, loop: Loop, copies: int) -> None:
        """Counts the copies of the loop's body against the limit."""
        if self.copied + copies * self._size(loop, unrolled=True) > MOST_UNROLLED_NODES:
            raise error(
                loop.span,
                f"cannot unroll this loop: it would make over {MOST_UNROLLED_NODES:,} operations",
                "unroll by a small factor, as in '#pragma unroll 8'",
            )
        self.copied += copies * self._size(loop, unrolled=False)

    def _size(self, loop: Loop, *, unrolled: bool) -> int:
        """The nodes in one iteration, with or without the due copies of inner loops."""
        size = 1 + len(loop.body)
        for inner in (node for node in loop.body if isinstance(node, Loop)):
            copies = int(unrolled or not inner.hints.unroll)
            if inner.hints.unroll == "full" and isinstance(inner.repeats, Const):
                copies *= 1 if inner in self.spared else inner.repeats.value + 1
            size += copies * self._size(inner, unrolled=unrolled)
        return size


class _FullUnroller(_Unroller):
    def __init__(self, kernel: Kernel, also: Container[Loop], spare: Container[Loop]) -> None:
        super().__init__()
        self._kernel, self._also, self.spared = kernel, also, spare

    @cached_property
    def _ranges(self) -> Ranges:
        return Ranges(self._kernel.body)

    def loop(self, loop: Loop) -> None:
        factor = "full" if loop in self._also else loop.hints.unroll
        factor = None if loop in self.spared or self.value(loop.pred) is FALSE else factor
        trips = factor and self._most_trips(loop, factor if isinstance(factor, int) else None)
        if isinstance(trips, int) and trips:
            self.reserve(loop, trips)
            self.inline(loop, trips)
        else:
            super().loop(loop)

    def _most_trips(self, loop: Loop, factor: int | None) -> int | None:
        """None if there is no constant bound, or if it is above the factor."""
        if loop.repeats:
            repeats = self.value(loop.repeats)
            if isinstance(repeats, Const):
                trips: int | None = repeats.value + 1
            else:
                most = self._ranges.given(loop.repeats, loop).unsigned[1]
                trips = most + 1 if most < _MOST_GUARDED_TRIPS else None
        else:
            limit = MOST_UNROLLED_NODES // (1 + len(loop.body))
            trips, _ = simulated_trips(loop, self.value, min(factor or limit, limit))
        return None if trips and factor and trips > factor else trips


class _PartialUnroller(_Unroller):
    """The carried values run through all the copies, whether or not these take effect.

    That keeps predicates off the recurrences: a copy is idle only in the last iteration, after
    which nothing but the results is used. A sum that is a result takes nothing from an idle copy.
    """

    def __init__(self) -> None:
        super().__init__()
        self._terms: dict[Node, int] = {}
        self._last_values: dict[Loop, list[Node]] = {}
        self._remainders: dict[Loop, Node] = {}

    def loop(self, loop: Loop) -> None:
        repeats = loop.repeats and self.value(loop.repeats)
        factor = _factor(loop)
        if factor > 1:
            self.reserve(loop, factor)
            if repeats:
                repeats = self.b.resize(repeats, max(repeats.width, factor.bit_length()))
                remainder = self.b.binary(Opcode.UREM, repeats, factor)
                self._remainders[loop] = self.b.slice(remainder, 0, (factor - 1).bit_length())
                repeats = self.b.binary(Opcode.UDIV, repeats, factor)
        self.rebuild(loop, unrolled_hints(loop.hints, factor), repeats)

    def iteration(self, loop: Loop, copy: Loop) -> None:
        factor = _factor(loop)
        if factor == 1:
            super().iteration(loop, copy)
            return
        b = self.b
        carried = []
        for old in loop.carried:
            b.span = old.span
            carried.append(b.carried(self.value(old.init), old.name))
        b.span = loop.span
        sums = self._mask_sums(loop)
        values: Sequence[Node] = carried
        results: list[Node] = []
        not_last = self._not_last(copy.repeats) if copy.repeats else TRUE
        reached: Node = TRUE
        for k in range(factor):
            if copy.repeats:
                reached = b.le(k, self._remainders[loop])
            guard = b.or_(not_last, reached) if copy.repeats else reached
            values = self.copy_iteration(loop, values, guard)
            latest = [self.value(result.value) for result in loop.results]
            results = self.results_if(loop, reached, results or latest)
            if not copy.repeats:
                reached = copy.again = b.and_(reached, self.value(loop.again))
        for new, value in zip(carried, values, strict=True):
            new.next = value
        self._last_values[loop] = [
            self.value(result.value) if result.value in sums else value
            for result, value in zip(loop.results, results, strict=True)
        ]

    def _not_last(self, repeats: Node) -> Node:
        left = self.b.carried(repeats, "trips left")
        left.next = self.b.sub(left, 1)
        return self.b.ne(left, 0)

    def _mask_sums(self, loop: Loop) -> set[Node]:
        """Chooses the results that need no select, and notes the terms to mask."""
        wanted = {result.value for result in loop.results}
        sums = set()
        for carried, path in accumulations(loop).items():
            places = {op: place for op, place in path.items() if place is not None}
            clash = any(self._terms.get(op, place) != place for op, place in places.items())
            if carried.next in wanted and constant_step(carried) is None and not clash:
                self._terms |= places.items()
                sums.add(carried.next)
        return sums

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Op) or node not in self._terms or not (kind := family(node)):
            return super().node(node)
        values, place = [self.value(each) for each in terms(node)], self._terms[node]
        values[place] = self.b.select(self.guard, values[place], kind.neutral(node.width))
        return combine(self.b, node, *values)

    def last_values(self, loop: Loop) -> list[Node]:
        return self._last_values.pop(loop, None) or super().last_values(loop)


def _factor(loop: Loop) -> int:
    return loop.hints.unroll if isinstance(loop.hints.unroll, int) else 1


def unrolled_hints(hints: LoopHints, factor: int) -> LoopHints:
    promises = [
        replace(each, safelen=each.safelen // factor) if each.safelen else each
        for each in hints.ivdep
        if each.safelen is None or each.safelen >= factor
    ]
    return replace(hints, unroll=None, unrolled=hints.unrolled * factor, ivdep=tuple(promises))
