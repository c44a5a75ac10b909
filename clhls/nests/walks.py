"""Finds the cursors that a nest hands from loop to loop, as a parser does its place in the text.

Each straight stretch of the outer loop's body is a *state*, and so is each inner loop's body. A
*walk* has a position in each state, which the loads of that state are at fixed distances from. It
moves forward by a small step from each state to the next.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count, takewhile

from clhls.analysis.affine import Affine, Polynomial
from clhls.analysis.cases import Cases, Fork, Step, lengths, replaced
from clhls.analysis.conditions import Known, assuming, decided
from clhls.analysis.recurrences import recurrences
from clhls.ir.kinds import is_global
from clhls.ir.nodes import FALSE, TRUE, Carried, Declare, Load, Loop, Node, cone, walk
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in
from clhls.nests.runs import may_hold

_MOST_LOOPS = 4


@dataclass(eq=False)
class State:
    nodes: list[Node]
    loop: Loop | None = None
    """Whose body it is."""


Move = tuple[int, int]
"""The numbers of two states."""


@dataclass(frozen=True)
class Walk:
    start: Polynomial
    """The position in the first state."""
    steps: dict[Move, Step]
    loads: dict[Load, Step]
    """Each with its distance from the position."""


def states_of(root: Loop) -> list[State]:
    """The odd ones are the loops."""
    states = [State([])]
    for node in root.body:
        if isinstance(node, Loop):
            states += [State(node.body, node), State([])]
        else:
            states[-1].nodes.append(node)
    return states


def waits_for_loads(root: Loop) -> bool:
    """Whether each iteration waits for an inner loop whose length follows from a load."""
    inner = loops_in(root.body)
    if not 0 < len(inner) <= _MOST_LOOPS or len(loops_in(walk(root.body))) > len(inner):
        return False
    if any(x.hints.origin != "source" for x in [root, *inner]):
        return False
    if any(isinstance(node, Declare) for node in walk(root.body)):
        return False
    recurrent = recurrences([root])

    def is_measured(loop: Loop) -> bool:
        """A count that is known early lets the next invocation follow at once."""
        deciding = (x for x in cone([loop.repeats or loop.again]) if is_global(x))
        return any(x in recurrent or not loop.repeats for x in deciding)

    return any(each in recurrent and is_measured(each) for each in inner)


def find_walks(nest: Nest, states: list[State]) -> list[Walk]:
    finder, found = _Finder(nest, states), list[Walk]()
    for number, load in finder.loads:
        is_new = not any(load in each.loads for each in found)
        if is_new and (each := finder.walk_of(load, number)):
            found.append(each)
    return found


class _Symbolic(Affine):
    """Every carried value stands for itself."""

    def _induction(self, loop: Loop, carried: Carried) -> Polynomial | None:
        return None


class _Skipping(Cases):
    """It also knows the results of the `loops` that are known not to have run."""

    def __init__(self, affine: Affine, within: set[Node], loops: list[Loop]) -> None:
        super().__init__(affine, within)
        self._loops = loops

    def settled(self, value: Polynomial, known: Known) -> Polynomial:
        for loop in (each for each in reversed(self._loops) if decided(known, each.pred) is False):
            value = super().settled(value, known)
            for result in loop.results:
                value = replaced(value, result, self._affine[result.skipped])
        return super().settled(value, known)


class _Finder:
    def __init__(self, nest: Nest, states: list[State]) -> None:
        self._nest, self._states, self._affine = nest, states, _Symbolic(nest.kernel.body)
        self.loads = [
            (number, x)
            for number, state in enumerate(states)
            for x in state.nodes
            if isinstance(x, Load) and is_global(x) and nest.is_read_only(x.memory)
        ]
        self._moves = dict(self._find_moves())

    def _find_moves(self) -> Iterator[tuple[Move, tuple[Mapping[Node, Node], Known]]]:
        """For each: what values then become, and what is known."""
        root = self._nest.root
        for k, state in enumerate(self._states):
            if loop := state.loop:
                yield (k - 1, k), ({x: x.init for x in loop.carried}, assuming(loop.pred))
                if loop.pred is not TRUE:
                    skips: dict[Node, Node] = {x: x.skipped for x in loop.results}
                    yield (k - 1, k + 1), (skips, assuming(loop.pred, False))
                stays = loop.again if loop.repeats is None else FALSE
                yield (k, k), ({x: x.next for x in loop.carried}, assuming(loop.again))
                yield (k, k + 1), ({x: x.value for x in loop.results}, assuming(stays, False))
        yield (len(self._states) - 1, 0), ({x: x.next for x in root.carried}, {})

    def _before(self, value: Polynomial, move: Move) -> Polynomial | None:
        """A value of the state that a move reaches, in the terms of the state that it leaves."""
        becomes = self._moves[move][0]
        changing = value.where(lambda monomial: not becomes.keys().isdisjoint(monomial))
        if any(len(each) > 1 for each in changing.terms):
            return None
        value -= changing
        for (symbol,), factor in changing.terms.items():
            value += self._affine[becomes[symbol]] * factor
        return value

    def _cases(self, number: int) -> Cases:
        made = {node for state in self._states[: number + 1] for node in state.nodes}
        return _Skipping(self._affine, made, [x.loop for x in self._states[:number] if x.loop])

    def _latest(self, value: Polynomial, cases: Cases) -> Polynomial:
        """The case that is made of the latest values, such as the result of a loop."""

        def age(arm: Polynomial) -> int:
            return max((self._affine.order.get(each, -1) for each in arm.symbols), default=-1)

        while select := cases.select_in(value):
            value = max((cases.arm(value, select, truth) for truth in (True, False)), key=age)
        return value

    def _positions(self, seed: Load, number: int) -> dict[int, Polynomial] | None:
        """All but their constant terms, from going back once round the states."""
        found: dict[int, Polynomial] = {}
        value: Polynomial | None = self._affine[seed.offset]
        for _ in self._states:
            own = set(self._states[number].nodes)
            value = value and self._latest(value, Cases(self._affine, own))
            if value is None or not own.isdisjoint(value.symbols):
                return None
            found[number], earlier = value - value.offset, (number - 1) % len(self._states)
            value, number = self._before(value, (earlier, number)), earlier
        return found

    def walk_of(self, seed: Load, number: int) -> Walk | None:
        size, positions = seed.size_bytes, self._positions(seed, number)
        if positions is None or size.bit_count() > 1:
            return None
        steps: dict[Move, Step] = {}
        for (source, target), (_, known) in self._moves.items():
            reached = self._before(positions[target], (source, target))
            cases = self._cases(source)
            step = None if reached is None else cases.split(reached - positions[source], known)
            if step is None or any(each % size for each in lengths(step)):
                return None
            steps[source, target] = step
        distances = {
            load: (k, gap)
            for k, load in self.loads
            if (load.memory, load.width) == (seed.memory, seed.width) and load.align_bytes >= size
            if (
                gap := self._cases(k).split(
                    self._affine[load.offset] - positions[k], assuming(load.pred)
                )
            )
            is not None
        }
        for longest in takewhile(lambda x: may_hold(x, 1, seed.width), count(1)):
            if distances and (shifts := _shifts(steps, longest * size)):
                return Walk(
                    positions[0] + shifts[0],
                    {(p, q): _longer(x, shifts[q] - shifts[p]) for (p, q), x in steps.items()},
                    {load: _longer(gap, -shifts[k]) for load, (k, gap) in distances.items()},
                )
        return None


def _longer(step: Step, more: int) -> Step:
    if isinstance(step, int):
        return step + more
    return Fork(step.condition, _longer(step.if_true, more), _longer(step.if_false, more))


def _shifts(steps: dict[Move, Step], longest: int) -> dict[int, int] | None:
    """A constant for each state's position, by Bellman and Ford's method, such that

    0 <= step + shift[target] - shift[source] <= longest.
    """
    shifts = {state: 0 for move in steps for state in move}
    for _ in range(len(shifts) + 1):
        before = dict(shifts)
        for (source, target), step in steps.items():
            least, most = min(lengths(step)), max(lengths(step))
            shifts[source] = min(shifts[source], shifts[target] + least)
            shifts[target] = min(shifts[target], shifts[source] + longest - most)
        if shifts == before:
            return shifts
    return None
