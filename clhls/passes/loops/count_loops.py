"""Gives a loop `repeats` if its trip count is known on entry. Needs `simplify` first.

The count is exact for every loop that ends. A counter may wrap unless the source promises that it
does not (`Op.no_wrap`); the sign of a comparison promises nothing. A loop whose counter would wrap
for ever may be given an end, unless the counter is narrow and others can watch the loop run.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, reduce

from clhls.analysis.affine import Affine
from clhls.analysis.conditions import assuming, decided
from clhls.analysis.counted import never_wraps, simulated_trips, steps, varying
from clhls.analysis.predicates import literals
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    TRUE,
    Access,
    Carried,
    ChannelAccess,
    Const,
    Loop,
    Node,
    Op,
    Print,
    const,
    walk,
)
from clhls.ir.opcodes import COMPARISONS, Opcode
from clhls.passes.loops.iterations import IterationCopier

_MOST_SIMULATED_TRIPS = 1024


def count_loops(kernel: Kernel) -> Kernel:
    loops = [node for node in walk(kernel.body) if isinstance(node, Loop)]
    if all(loop.repeats or loop.again is TRUE for loop in loops):
        return kernel
    return _Counter(kernel).run(kernel)


@dataclass(frozen=True)
class _Test:
    """The loop goes on while `compare` is `wanted`. One operand moves, and the other is fixed."""

    compare: Op
    wanted: bool
    moving: Node
    bound: Node
    counter: Node
    """`moving`, or what it extends."""
    step: int
    promised: bool
    """The counter never overflows as a signed number."""

    @property
    def rising(self) -> bool:
        return (self.moving is self.compare.args[0]) == self.wanted

    @property
    def signed(self) -> bool:
        """Whether the counter wraps where a signed number does."""
        if isinstance(self.moving, Op) and self.moving is not self.counter:
            return self.moving.code is Opcode.SEXT
        return self.compare.code is Opcode.SLT


class _Counter(IterationCopier):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self._kernel = kernel
        self._known: dict[Node, bool] = {}

    @cached_property
    def _affine(self) -> Affine:
        return Affine(self._kernel.body)

    def loop(self, loop: Loop) -> None:
        outer = self._known
        self._known = outer | assuming(self.value(loop.pred))
        repeats = self.value(loop.repeats) if loop.repeats else self._repeats(loop)
        self.rebuild(loop, loop.hints, repeats)
        self._known = outer

    def iteration(self, loop: Loop, copy: Loop) -> None:
        super().iteration(loop, copy)
        if copy.repeats:
            copy.again = TRUE

    def _repeats(self, loop: Loop) -> Node | None:
        inside = varying(loop)
        moves = steps(loop, inside)
        conditions = literals(loop.again)
        fixed = [(node, wanted) for node, wanted in conditions if node not in inside]
        tests = [_exit_test(*each, inside, moves) for each in conditions if each not in fixed]
        counts = [self._count(loop, test, moves, alone=len(tests) == 1) for test in tests if test]
        if not tests or None in tests or None in counts:
            trips, exact = simulated_trips(loop, self.value, _MOST_SIMULATED_TRIPS)
            return const(32, trips - 1) if trips and exact else None
        repeats = reduce(self._least, filter(None, counts))
        for node, wanted in fixed:
            repeats = self.b.select(self.b.eq(self.value(node), int(wanted)), repeats, 0)
        return repeats

    def _least(self, x: Node, y: Node) -> Node:
        x, y = (self.b.resize(each, max(x.width, y.width)) for each in (x, y))
        return self.b.select(self.b.lt(x, y), x, y)

    def _at(self, node: Node, iteration: int, moves: dict[Node, int]) -> Node:
        """A value made from induction variables, as it is in that iteration."""
        made: dict[Node, Node] = {}
        pending = [node]
        while pending:
            each = pending[-1]
            if isinstance(each, Carried) and each in moves:
                made[each] = self.b.add(self.value(each.init), iteration * moves[each])
            elif not isinstance(each, Op) or each in self.new:
                made[each] = self.value(each)
            elif missing := [arg for arg in each.args if arg not in made]:
                pending += missing
                continue
            else:
                made[each] = self.b.like(each, [made[arg] for arg in each.args])
            pending.pop()
        return made[node]

    def _count(self, loop: Loop, test: _Test, moves: dict[Node, int], alone: bool) -> Node | None:
        """For how many iterations the test passes."""
        if test.compare.code is Opcode.EQ:
            return self._until_equal(loop, test, moves, alone)
        b, stride = self.b, abs(test.step)
        first = self._at(test.moving, 0, moves)
        if test.rising != (test.step > 0) or (test.signed and test.compare.code is Opcode.ULT):
            return None
        # With a stride that is a power of two, a counter that wraps once wraps for ever.
        constant = isinstance(first, Const) and isinstance(test.bound, Const)
        endless = alone and stride.bit_count() == 1 and not constant and _may_end(loop, test)
        needs_promise = self._may_wrap(test, first) and not endless
        if needs_promise and not (test.signed and test.promised):
            return None
        # In a `for` or `while` loop, the predicate is the same test, one iteration earlier.
        guarded = decided(self._known, self._at(test.compare, -1, moves)) == test.wanted
        if guarded and self._enters_in_order(test, moves, needs_promise):
            return b.binary(Opcode.UDIV, self._room(loop, test, -1, moves), stride)
        passes = b.eq(self._at(test.compare, 0, moves), int(test.wanted))
        more = b.binary(Opcode.UDIV, self._room(loop, test, 0, moves), stride)
        return b.select(passes, b.add(more, 1), 0)

    def _enters_in_order(self, test: _Test, moves: dict[Node, int], needs_promise: bool) -> bool:
        """Whether the counter does not wrap on its way to its first value, from the one before.

        The source need not take that step at all, so its promise may not cover it.
        """
        before, first = (self._at(test.counter, k, moves) for k in (-1, 0))
        if isinstance(before, Const) and isinstance(first, Const):
            moved = first.signed - before.signed if test.signed else first.value - before.value
            return moved == test.step
        starts = [self.value(each.init) for each in moves if isinstance(each, Carried)]
        return not needs_promise or before in starts or _is_promised(before, first)

    def _may_wrap(self, test: _Test, first: Node) -> bool:
        """Whether the step after a value that passes the test can cross the end of the range."""
        width, stride = test.counter.width, abs(test.step)
        least = -(test.signed << width - 1)
        limit = least + (1 << width) - 1 if test.rising else least
        if not isinstance(test.bound, Const):
            return test.moving is not test.counter or stride > int(test.wanted)
        signed = test.compare.code is Opcode.SLT
        sign = 1 if test.rising else -1
        last = (test.bound.signed if signed else test.bound.value) - sign * test.wanted
        if isinstance(first, Const):
            last -= sign * (sign * (last - (first.signed if signed else first.value)) % stride)
        return sign * (limit - last) < stride

    def _room(self, loop: Loop, test: _Test, iteration: int, moves: dict[Node, int]) -> Node:
        """How far the counter can move from its value in that iteration, and still pass."""
        low, high = self._at(test.moving, iteration, moves), self.value(test.bound)
        if not test.rising:
            low, high = high, low
        if isinstance(low, Const) or isinstance(high, Const):
            return self.b.sub(self.b.sub(high, low), int(test.wanted))
        if (gap := self._constant_gap(loop, test)) is not None:
            gap -= iteration * test.step
            return const(32, (gap if test.rising else -gap) - test.wanted)
        return self.b.add(high, self.b.not_(low)) if test.wanted else self.b.sub(high, low)

    def _constant_gap(self, loop: Loop, test: _Test) -> int | None:
        """The bound less the counter's first value, as in `k = 8 * i; k < 8 * (i + 1)`."""
        if test.moving.width != 32 or test.moving is not test.counter:
            return None
        return (self._affine[test.bound] - self._affine[test.moving].start(loop)).constant

    def _until_equal(
        self, loop: Loop, test: _Test, moves: dict[Node, int], alone: bool
    ) -> Node | None:
        """Solves first + step * repeats = bound, modulo the counter's range."""
        b, width = self.b, test.counter.width
        twos = (test.step & -test.step).bit_length() - 1
        may_miss = twos or test.moving is not test.counter
        if test.wanted or (may_miss and not (alone and _may_end(loop, test))):
            return None
        first, bound = self._at(test.counter, 0, moves), b.slice(self.value(test.bound), 0, width)
        gap = b.sub(bound, first) if test.step > 0 else b.sub(first, bound)
        if not isinstance(gap, Const) and (fixed := self._constant_gap(loop, test)) is not None:
            gap = const(32, fixed if test.step > 0 else -fixed)
        if isinstance(gap, Const) and gap.value % (1 << twos):
            return None
        inverse = pow(abs(test.step) >> twos, -1, 1 << width)
        return b.mul(b.slice(gap, twos, width - twos), inverse)


def _is_promised(before: Node, first: Node) -> bool:
    """Whether a value is a promised step from another, or both are promised sums or products."""
    if not isinstance(first, Op) or not first.no_wrap:
        return False
    return before in first.args or (isinstance(before, Op) and before.no_wrap)


def _may_end(loop: Loop, test: _Test) -> bool:
    """Whether the loop may be given an end, where its counter would wrap for ever.

    An endless loop is of use if others see what it does: `for (uchar i = 0; i < n; i++)` round a
    channel write is a sawtooth for n = 256.
    """
    return test.counter.width >= 32 or not any(
        isinstance(node, ChannelAccess | Print)
        or (isinstance(node, Access) and (node.volatile or node.atomic))
        for node in walk(loop.body)
    )


def _exit_test(
    node: Node, wanted: bool, inside: dict[Node, int], moves: dict[Node, int]
) -> _Test | None:
    if not isinstance(node, Op) or node.code not in COMPARISONS:
        return None
    moving, bound = node.args if node.args[0] in inside else node.args[::-1]
    extended = isinstance(moving, Op) and moving.code in (Opcode.ZEXT, Opcode.SEXT)
    counter = moving.args[0] if extended else moving
    if bound in inside or not moves.get(counter):
        return None
    return _Test(node, wanted, moving, bound, counter, moves[counter], never_wraps(counter, inside))
