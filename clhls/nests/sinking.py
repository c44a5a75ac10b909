"""Makes an inner nest perfect, by moving what stands round each inner loop into the innermost.

In a search for the nearest centre, each distance is a loop and a comparison follows it. Afterwards
the sum restarts in that loop's first iteration, and the comparison takes effect in its last. A loop
that `continue` skips makes its iterations all the same, to no effect. The nest is then a sweep.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise

from clhls.analysis.counted import constant_step
from clhls.analysis.predicates import conjunction, implies, literals
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Carried, Loop, Node, Op, Undef, undef, walk
from clhls.ir.opcodes import Opcode
from clhls.nests.counters import iteration_number
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in, root_of, tidied
from clhls.passes.loops.iterations import IterationCopier


@dataclass(frozen=True)
class _Chain:
    loops: list[Loop]
    """Outermost first. Each holds the next, and no other."""
    handed: dict[Carried, Carried]
    """For a value that a loop only hands to the next one and takes back: what carries it there."""

    def owned(self, loop: Loop) -> list[Carried]:
        """The values that start afresh in each invocation of the loop."""
        return [each for each in _states(loop) if each not in self.handed.values()]

    def innermost(self, carried: Carried) -> Carried:
        while carried in self.handed:
            carried = self.handed[carried]
        return carried


def sunk(kernel: Kernel) -> Kernel | None:
    """None if no nest in the outlined loop is imperfect in a way that this can mend."""
    if (root := root_of(kernel)) is None or root.results:
        return None
    nest = Nest(kernel, root)
    chains = {each.loops[0]: each for each in _chains(nest, root) if _is_imperfect(nest, each)}
    return tidied(_Sinker(nest, chains).run(kernel)) if chains else None


def _states(loop: Loop) -> list[Carried]:
    return [each for each in loop.carried if constant_step(each) is None]


def _chains(nest: Nest, outer: Loop) -> Iterator[_Chain]:
    for loop in loops_in(outer.body):
        if not loop.results:
            yield from _chains(nest, loop)
            continue
        loops = [loop]
        while len(inner := loops_in(loops[-1].body)) == 1:
            loops += inner
        between = (x for each in loops[:-1] for x in each.body if not isinstance(x, Loop))
        nexts = {each.next for each in _states(loop)}
        if (
            not inner
            and all(nest.is_rectangular(each) for each in loops)
            and all(map(nest.may_repeat, between))
            and all(each.value in nexts for each in loop.results)
        ):
            yield _Chain(loops, {x: y for pair in pairwise(loops) for x, y in _handed(*pair)})


def _handed(outer: Loop, inner: Loop) -> Iterator[tuple[Carried, Carried]]:
    uses = Counter(arg for node in walk([outer]) for arg in node.args)
    for own in _states(outer):
        returned = _unless_skipped(own, inner)
        result = next((each for each in inner.results if each is returned), None)
        heir = next((each for each in _states(inner) if each.init is own), None)
        if result and heir and result.value is heir.next:
            is_kept = result.skipped is own
            is_alone = uses[own] == 1 + is_kept + (returned is not own.next)
            if is_alone and (is_kept or isinstance(result.skipped, Undef)):
                yield own, heir


def _unless_skipped(carried: Carried, inner: Loop) -> Node:
    """Its next value, less a choice to keep the old one that is made only if the loop is idle."""
    match carried.next:
        case Op(code=Opcode.SELECT, args=[test, kept, value]) if kept is carried:
            if implies(inner.pred, Op(code=Opcode.NOT, width=1, args=[test])):
                return value
        case Op(code=Opcode.SELECT, args=[test, value, kept]) if kept is carried:
            if implies(inner.pred, test):
                return value
    return carried.next


def _is_imperfect(nest: Nest, chain: _Chain) -> bool:
    inner = chain.loops[1:]
    is_skipped = not all(nest.is_invariant(x) for x, _ in literals(*(x.pred for x in inner)))
    if is_skipped and any(nest.most_trips(each) > 1 << 31 for each in inner):
        return False
    is_updated = any(x not in chain.handed for each in chain.loops[:-1] for x in _states(each))
    return is_skipped or is_updated or any(map(chain.owned, inner))


class _Sinker(IterationCopier):
    def __init__(self, nest: Nest, chains: dict[Loop, _Chain]) -> None:
        super().__init__()
        self._nest, self._chains = nest, chains

    def loop(self, loop: Loop) -> None:
        if (chain := self._chains.get(loop)) is None:
            super().loop(loop)
            return
        b, states = self.b, [x for each in chain.loops for x in chain.owned(each)]
        values = [self.value(x.init) if x in loop.carried else undef(x.width) for x in states]
        opened: list[tuple[ExitStack, Loop, list[Carried]]] = []
        self._numbers: list[tuple[Node, Node]] = []
        for each, repeats in zip(chain.loops, self._repeats(chain), strict=True):
            b.span, stack = each.span, ExitStack()
            pred = self.value(each.pred) if each is loop else TRUE
            copy = stack.enter_context(b.loop(pred, replace(each.hints, ivdep=()), repeats))
            number = iteration_number(b, next(iter(each.carried), each).name)
            self._numbers.append((number, b.resize(repeats, 32)))
            carried = [b.carried(x, old.name) for x, old in zip(values, states, strict=True)]
            opened.append((stack, copy, carried))
            values = [*carried]
        self._held = dict(zip(states, values, strict=True))
        self._level(chain, 0, TRUE)
        values = [self._held[chain.innermost(each)] for each in states]
        for stack, copy, carried in reversed(opened):
            for new, value in zip(carried, values, strict=True):
                new.next = value
            stack.close()
            if copy is not opened[0][1]:
                values = [b.result(copy, x, undef(x.width), x.name) for x in values]
        lasts = {
            x.next: value for x, value in zip(states, values, strict=True) if x in loop.carried
        }
        for result in loop.results:
            skipped = self.value(result.skipped)
            self.new[result] = b.result(copy, lasts[result.value], skipped, result.name)

    def _repeats(self, chain: _Chain) -> Iterator[Node]:
        """A loop that would not have run makes one idle iteration, if its count may be wrong."""
        b, nest = self.b, self._nest
        for k, loop in enumerate(chain.loops):
            assert loop.repeats is not None
            repeats = self.value(loop.repeats)
            tests = literals(*(each.pred for each in chain.loops[1 : k + 1]))
            known = [(self.value(x), bit) for x, bit in tests if nest.is_invariant(x)]
            if len(known) < len(tests):
                known.append((b.slice(b.resize(repeats, 32), 31), False))
            yield b.select(conjunction(b, known), repeats, 0)

    def _level(self, chain: _Chain, k: int, runs: Node) -> None:
        """Copies an iteration of the kth loop. `runs` says that the source makes it."""
        b, loop = self.b, chain.loops[k]
        starts = conjunction(b, [(b.eq(x, 0), True) for x, _ in self._numbers[k:]])
        ends = conjunction(b, [(b.eq(*pair), True) for pair in self._numbers[k + 1 :]])
        for each in loop.carried:
            b.span, init = each.span, self.value(each.init)
            if (step := constant_step(each)) is not None:
                self.bind(each, b.add(init, b.mul(b.resize(self._numbers[k][0], each.width), step)))
            elif each in self._held:
                self.new[each] = b.select(starts, init, self._held[each]) if k else self._held[each]
            else:
                self.new[each] = init
        guard = runs
        for node in loop.body:
            if isinstance(node, Loop):
                pred = self.value(node.pred)
                self._level(chain, k + 1, b.and_(runs, pred))
                for result in node.results:
                    self.bind(result, b.select(pred, *self.args(result)))
                guard = b.and_(runs, ends)
            else:
                with self.guarded(guard):
                    self.body([node])
        for each in (x for x in _states(loop) if x not in chain.handed):
            # What starts afresh in this loop is not looked at after an idle invocation.
            b.span, moves = each.span, ends if each in self._held else b.and_(runs, ends)
            self._held[each] = b.select(moves, self.value(each.next), self.new[each])
