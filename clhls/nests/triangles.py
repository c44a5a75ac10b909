"""Makes a triangular nest rectangular, with a guard on the iterations that it did not have.

Tiles that lie wholly outside the triangle are then skipped, and those on its edge idle in part.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from clhls.analysis.affine import Polynomial
from clhls.analysis.counted import constant_step
from clhls.analysis.predicates import literals
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Carried, Loop, Node, Op, const, walk
from clhls.ir.objects import Ivdep, LoopHints
from clhls.ir.opcodes import COMPARISONS, Opcode
from clhls.nests.clipping import Clip, clip
from clhls.nests.copier import Preamble
from clhls.nests.counters import iteration_number
from clhls.nests.independence import Independence
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in, root_of, tidied
from clhls.passes.loops.iterations import IterationCopier


def squared(kernel: Kernel, *, may_assume: bool) -> Kernel | None:
    """None if the outlined nest has no loop whose count moves evenly, or is clipped."""
    if (root := root_of(kernel)) is None:
        return None
    nest = Nest(kernel, root)
    slopes = {
        loop: found
        for loop in loops_in(walk(root.body))
        if _holds_results(loop)
        and (found := _slope(nest, loop) or clip(nest, loop, may_assume=may_assume))
    }
    if not slopes:
        return None
    independence = Independence(nest, may_assume=may_assume)
    squarer = _Squarer(nest, slopes, independence)
    squarer.body(kernel.body[len(nest.preamble) :])
    tests = (x for each in slopes.values() if isinstance(each, Clip) for x in each.assumptions)
    assumptions = *independence.assumptions, *tests
    return tidied(replace(kernel, body=squarer.b.body, assumptions=assumptions))


def _holds_results(loop: Loop) -> bool:
    """Whether each is a value that idle iterations can carry to the end."""
    held = {each.next for each in loop.carried if constant_step(each) is None}
    return all(each.value in held for each in loop.results)


@dataclass(frozen=True)
class _Slope:
    outer: Loop
    repeats: Polynomial
    """The loop's own, or else what `least` limits."""
    least: Op | None = None
    """Where the count is the less of that and something invariant, as in `k < taps && k <= i`."""


def _slope(nest: Nest, loop: Loop) -> _Slope | None:
    if loop.repeats is None or loop.repeats.width != 32:
        return None
    repeats, least = nest.affine[loop.repeats], None
    for symbol in repeats.symbols:
        if isinstance(symbol, Op) and _is_minimum(symbol) and repeats.terms.get((symbol,)) == 1:
            varying = [each for each in symbol.args[1:] if not nest.is_invariant(each)]
            if len(varying) == 1 and len(repeats.symbols) == 1:
                repeats, least = nest.affine[varying[0]], symbol
    outer = [each for each in repeats.symbols if isinstance(each, Loop)]
    if not (len(outer) == 1 and nest.is_affine(repeats) and nest.is_rectangular(outer[0])):
        return None
    slope, is_even = _Slope(outer[0], repeats, least), repeats.stride(outer[0]).constant is not None
    return slope if is_even and not _may_run_wrapped(nest, loop, slope) else None


def _may_run_wrapped(nest: Nest, loop: Loop, slope: _Slope) -> bool:
    """Whether it may run where the moving count is below 0, which an unsigned `min` discards."""
    if slope.least is None or _is_signed(slope.least):
        return False
    assert slope.outer.repeats is not None
    affine, repeats = nest.affine, slope.repeats
    fall = affine[slope.outer.repeats] * min(repeats.stride(slope.outer).offset, 0)
    fewest = (repeats.start(slope.outer) + fall).constant
    for test, holds in literals(loop.pred):
        if isinstance(test, Op) and test.code in COMPARISONS and test.args[0].width == 32:
            gap = affine[test.args[1]] - affine[test.args[0]]
            if test.code is Opcode.SLT and repeats == (gap - 1 if holds else gap * -1):
                return False
            differ = holds != (test.code is Opcode.EQ)
            if fewest == -1 and differ and repeats + 1 in (gap, gap * -1):
                return False
    return fewest is None or fewest < 0


def _is_signed(minimum: Op) -> bool:
    test = minimum.args[0]
    return isinstance(test, Op) and test.code is Opcode.SLT


def _is_minimum(op: Op) -> bool:
    match op.code, op.args:
        case Opcode.SELECT, [Op(code=Opcode.SLT | Opcode.ULT, args=compared), *arms]:
            return op.width == 32 and compared == arms
    return False


class _Squarer(IterationCopier):
    def __init__(
        self, nest: Nest, slopes: dict[Loop, _Slope | Clip], independence: Independence
    ) -> None:
        super().__init__()
        self._nest, self._slopes = nest, slopes
        self._values = Preamble(nest)
        self.b, self.new = self._values.b, self._values.new
        self._independence = independence

    def _hints(self, loop: Loop) -> LoopHints:
        """Independence is easier to prove of the triangle, so it is passed on as a promise."""
        if loop.results or not self._independence.holds(loop):
            return loop.hints
        return replace(loop.hints, ivdep=(Ivdep(memories=tuple(self._nest.written)),))

    def loop(self, loop: Loop) -> None:
        if loop not in self._slopes:
            self.rebuild(loop, self._hints(loop), loop.repeats and self.value(loop.repeats))
            return
        assert loop.repeats is not None
        b, own = self.b, self.value(loop.repeats)
        most, late = self._hull(loop)
        known = (each for each in literals(loop.pred) if self._nest.is_invariant(each[0]))
        pred = b.and_(self._values.all_of(known), b.le(0, most, signed=True))
        runs = b.and_(self.guard, self.value(loop.pred))
        with b.loop(pred, self._hints(loop), most) as copy:
            number = iteration_number(b, "number")
            trip = b.sub(number, late)
            guard = b.and_(runs, b.le(trip, own))
            values = [self._carried(each, trip) for each in loop.carried]
            following = self.copy_iteration(loop, values, guard)
            held: dict[Carried, Node] = {}
            for old, new, value in zip(loop.carried, values, following, strict=True):
                if isinstance(new, Carried) and constant_step(old) is None:
                    held[old] = new.next = b.select(guard, value, new)
        for result in loop.results:
            skipped = self.value(result.skipped)
            holders = [each for each in held if each.next is result.value]
            keeper = next((each for each in holders if each.init is result.skipped), None)
            last = b.result(copy, held[keeper or holders[0]], skipped, result.name)
            self.new[result] = last if keeper else b.select(runs, last, skipped)

    def _hull(self, loop: Loop) -> tuple[Node, Node]:
        """The new loop's repeats, and how many of its iterations come before the source's first."""
        b, slope = self.b, self._slopes[loop]
        if isinstance(slope, Clip):
            late = b.sub(self.value(slope.counter.init), self.value(slope.first))
            return self._values.polynomial(slope.repeats), late
        assert loop.repeats is not None
        most, starts_late = self._most_repeats(loop, slope), self._starts_late(loop, slope.outer)
        return most, b.sub(most, self.value(loop.repeats)) if starts_late else const(32, 0)

    def _most_repeats(self, loop: Loop, slope: _Slope) -> Node:
        """Those of the outer loop's first iteration or of its last. Below 0, it never runs."""
        b = self.b
        assert loop.repeats is not None and slope.outer.repeats is not None
        rises = slope.repeats.stride(slope.outer).offset > 0
        end = b.resize(self.value(slope.outer.repeats), 32) if rises else const(32, 0)
        most = self._values.polynomial(slope.repeats, {slope.outer: end})
        if slope.least is None:
            return most
        limit = self.value(next(filter(self._nest.is_invariant, slope.least.args[1:])))
        if _is_signed(slope.least):
            is_limited = b.lt(limit, most, signed=True)
        else:  # A count of -1 stays, since the loop then never runs.
            is_limited = b.lt(limit, b.add(most, 1))
        most = b.select(is_limited, limit, most)
        return b.add(most, self._nest.affine[loop.repeats].offset)

    def _starts_late(self, loop: Loop, outer: Loop) -> bool:
        """Whether it is a counter's first value that moves, as in `j = i`, and not its last."""
        affine = self._nest.affine
        counters = (each for each in loop.carried if constant_step(each))
        return any(affine[each.init].stride(outer) != Polynomial({}) for each in counters)

    def _carried(self, old: Carried, trip: Node) -> Node:
        b, init = self.b, self.value(old.init)
        if (step := constant_step(old)) is None:
            return b.carried(init, old.name)
        counter = b.add(init, b.mul(b.resize(trip, old.width, signed=True), step))
        counter.name = counter.name or old.name
        return counter
