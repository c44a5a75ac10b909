"""Cuts the body of a point into stages. All the points of a tile go through one, then the next.

A *sweep* is an inner nest that loads, accumulates, and stores only what it does not load again. It
gets the lanes. A *segment* is what stands before, between or after the sweeps, and it runs at one
point a cycle.

A value that a later stage needs is worked out again there if that is cheap. Otherwise it *crosses*,
in a RAM with a word for each point.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from clhls.analysis.predicates import Literal, literals
from clhls.ir.kinds import is_global
from clhls.ir.nodes import (
    TRUE,
    Access,
    Carried,
    Check,
    Declare,
    Effect,
    Leaf,
    Load,
    Loop,
    Node,
    Op,
    Result,
    Store,
    Undef,
    walk,
)
from clhls.ir.objects import Space
from clhls.ir.opcodes import Opcode
from clhls.nests.band import Band, always_runs
from clhls.nests.independence import Independence
from clhls.nests.motion import Motion, motion
from clhls.nests.nest import Nest

_DIVISIONS = (Opcode.UDIV, Opcode.SDIV, Opcode.UREM, Opcode.SREM)


@dataclass(frozen=True, eq=False)
class Accumulator:
    """A value that is carried through all the iterations of a sweep."""

    carried: Carried
    """As the innermost loop has it."""
    init: Node


@dataclass(eq=False)
class Segment:
    roots: list[Node] = field(default_factory=list)
    """The effects that it has, and the values that it must give to later stages."""
    nodes: list[Node] = field(default_factory=list)
    """All that it builds or reads from an earlier stage, in program order."""


@dataclass(eq=False)
class Sweep:
    loops: list[Loop]
    """Outermost first. Each holds the next and nothing else that has an effect."""
    accumulators: list[Accumulator]
    finals: dict[Result, Node]
    """For each result of the nest, the value in the innermost loop that it is the last of."""
    nodes: list[Node] = field(default_factory=list)
    stored_inits: list[Accumulator] = field(default_factory=list)
    """Those whose first values the segment before must work out."""

    @property
    def stores(self) -> list[Store]:
        return [node for node in self.loops[-1].body if isinstance(node, Store)]

    @property
    def conditions(self) -> list[Literal]:
        """What must hold for a point to make any iteration."""
        return list(literals(*(loop.pred for loop in self.loops)))

    @property
    def holds_inits(self) -> bool:
        """Whether a point that makes no iteration must have its inits carried through unchanged."""
        return bool(self.stored_inits and self.conditions)

    def accumulator_of(self, result: Result) -> Accumulator | None:
        return next((x for x in self.accumulators if x.carried.next is self.finals[result]), None)

    def fallbacks(self, result: Result) -> list[tuple[Node, Node]]:
        """Each predicate without which the result is not the final value, and what it is then."""
        source = self.accumulator_of(result)
        is_held = source in self.stored_inits
        found = [(x.pred, source.init) for x in self.loops[1:] if source and not is_held]
        if not (source and is_held and result.skipped is source.init):
            found.append((self.loops[0].pred, result.skipped))
        return [pair for pair in found if pair[0] is not TRUE and not isinstance(pair[1], Undef)]


class Stages:
    """`segments[k]` runs before `sweeps[k]`, and there is one segment more than sweeps."""

    def __init__(self, band: Band) -> None:
        self.band, self.nest = band, band.nest
        self.segments, self.sweeps = [Segment()], list[Sweep]()
        self.crossing: dict[Node, Segment] = {}
        """The values that wait in RAM, each with the segment that writes it."""
        self.sweep_of: dict[Result, Sweep] = {}
        self._homes: dict[Node, Segment | Sweep] = {}
        self._free: dict[tuple[Node, bool], bool] = {}
        self._independence = Independence(self.nest, may_assume=band.may_assume)
        self.motions = dict(self._stageable())
        self._cut()
        for k in reversed(range(len(self.segments))):
            if k < len(self.sweeps):
                self._fill_sweep(self.sweeps[k], self.segments[k])
            self.segments[k].nodes = self._needed(self.segments[k], self.segments[k].roots)
        self._move_lone_checks()

    @property
    def all(self) -> list[Segment | Sweep]:
        return [*self.segments, *self.sweeps]

    @property
    def assumptions(self) -> tuple[Node, ...]:
        return *self.band.assumptions, *self._independence.assumptions

    def outputs(self, stage: Segment | Sweep) -> list[Node]:
        """What the stage is for: its effects, and the values that it gives to later stages."""
        if isinstance(stage, Segment):
            return [root for root in stage.roots if not isinstance(root, Check)]
        nexts = (each.carried.next for each in stage.accumulators)
        return [*stage.finals.values(), *nexts, *stage.stores]

    def is_read(self, node: Node, stage: Segment | Sweep) -> bool:
        """Whether the stage takes the node from RAM, where an earlier one has put it."""
        return self._homes.get(node, stage) is not stage and not self._is_free(node, stage)

    def is_stageable(self, node: Node) -> bool:
        """Whether it is a load whose addresses are known before the tile runs."""
        return node in self.motions

    def _stageable(self) -> Iterator[tuple[Load, Motion]]:
        """A table on chip is better read where it is than gathered into a copy."""
        for load in (each for each in self.band.accesses if isinstance(each, Load)):
            may_bend = is_global(load) and self.nest.is_read_only(load.memory)
            if (found := motion(self.nest, load)) and (may_bend or not found.indices):
                yield load, found

    def _cut(self) -> None:
        # An array of the point's own would need a copy for each point, to last through a sweep.
        has_arrays = any(isinstance(node, Declare) for node in self.band.nodes)
        for node in self.band.nodes:
            segment = self.segments[-1]
            if isinstance(node, Loop) and not has_arrays and (sweep := self._sweep(node)):
                self.sweeps.append(sweep)
                self.segments.append(Segment())
                self._homes |= dict.fromkeys(walk([node]), sweep)
                self.sweep_of |= dict.fromkeys(node.results, sweep)
            else:
                self._homes |= dict.fromkeys(walk([node]), segment)
                if not isinstance(node, Op | Load):
                    segment.roots.append(node)
        self._settle_what_is_free()
        for sweep in self.sweeps:
            sweep.stored_inits = [x for x in sweep.accumulators if not self._is_free(x.init, sweep)]

    def _sweep(self, root: Loop) -> Sweep | None:
        nest, loops = self.nest, [root]
        while inner := [node for node in loops[-1].body if isinstance(node, Loop)]:
            if len(inner) > 1 or not always_runs(nest, inner[0]):
                return None
            loops += inner
        for node in walk([root]):
            is_direct = isinstance(node, Load) and node.memory.space is not Space.GLOBAL
            is_plain = isinstance(node, Op | Check | Loop | Carried | Result | Store)
            if not (is_plain or is_direct or self.is_stageable(node)):
                return None
        sweep = _handed_through(nest, loops) if all(map(nest.is_rectangular, loops)) else None
        return sweep if sweep and (sweep.finals or sweep.stores) and self._may_wait(sweep) else None

    def _may_wait(self, sweep: Sweep) -> bool:
        """Whether its stores can all be made after each chunk, and its loads before."""
        nest, body = self.nest, sweep.loops[-1].body
        stores = {each.memory: each for each in sweep.stores}
        accesses = [node for node in walk(sweep.loops[:1]) if isinstance(node, Access)]
        if sum(isinstance(each, Store) for each in accesses) > len(stores):
            return False
        is_plain = all(
            is_global(each) and each.mask is TRUE and nest.is_affine(nest.affine[each.offset])
            for each in stores.values()
        )
        return is_plain and all(
            each in body and self._independence.never_feeds(sweep.loops, stores[each.memory], each)
            for each in accesses
            if isinstance(each, Load) and each.memory in stores
        )

    def _settle_what_is_free(self) -> None:
        """In program order, so that a long chain needs no recursion."""
        loaded: set[Node] = set()
        for node in walk([self.nest.root]):
            if isinstance(node, Access | Result) or not loaded.isdisjoint(node.args):
                loaded.add(node)
            for in_sweep in False, True:
                self._free[node, in_sweep] = self._can_repeat(node, node in loaded, in_sweep)

    def _can_repeat(self, node: Node, is_loaded: bool, in_sweep: bool) -> bool:
        args_are_free = all(self._free.get((arg, in_sweep), True) for arg in node.args)
        match node:
            case Op(code=code, attr=attr):
                is_integer = not hasattr(attr, "rounding") and code is not Opcode.MATH
                is_dear = code in _DIVISIONS or (code is Opcode.MUL and is_loaded)
                return args_are_free and (not in_sweep or (is_integer and not is_dear))
            case Load():
                return self.nest.is_read_only(node.memory) and self.is_stageable(node)
            case Carried():
                return self.nest.affine.nest(node)[-1] in self.band.loops
        return node in self.sweep_of

    def _is_free(self, node: Node, stage: Segment | Sweep) -> bool:
        return self._free.get((node, isinstance(stage, Sweep)), True)

    def _fill_sweep(self, sweep: Sweep, before: Segment) -> None:
        roots: list[Node] = [node for node in walk(sweep.loops[:1]) if isinstance(node, Check)]
        roots += [node for node, _ in sweep.conditions]
        roots += self.outputs(sweep)
        roots += [each.init for each in sweep.accumulators if each not in sweep.stored_inits]
        sweep.nodes = self._needed(sweep, roots)
        before.roots += [each.init for each in sweep.stored_inits]
        before.roots += [node for node, _ in sweep.conditions if not self.nest.is_invariant(node)]

    def _needed(self, stage: Segment | Sweep, roots: Iterable[Node]) -> list[Node]:
        found: set[Node] = set()
        pending = list(roots)
        while pending:
            node = pending.pop()
            if node in found or isinstance(node, Leaf) or self.nest.is_invariant(node):
                continue
            found.add(node)
            if self.is_read(node, stage):
                home = self._homes[node]
                assert isinstance(home, Segment)
                if node not in self.crossing:
                    self.crossing[node] = home
                    home.roots.append(node)
            else:
                pending += self._operands(node, stage)
        return sorted(found, key=self.nest.affine.order.__getitem__)

    def _operands(self, node: Node, stage: Segment | Sweep) -> Iterator[Node]:
        match node:
            case Result() if node in self.sweep_of:
                yield from (x for pair in self.sweep_of[node].fallbacks(node) for x in pair)
            case Result():
                yield next(x for x in self.band.nodes if isinstance(x, Loop) and node in x.results)
            case Loop():
                inside = dict.fromkeys(walk([node]))
                yield from (arg for each in inside for arg in each.args if arg not in inside)
            case Carried():
                yield from [] if self.nest.step(node) is None else [node.init]
            case Load() if isinstance(stage, Sweep) and self.is_stageable(node):
                pass
            case Store() if isinstance(stage, Sweep):
                yield from (node.pred, node.value)
            case _:
                yield from node.args

    def _move_lone_checks(self) -> None:
        """A segment that would only check bounds is not worth a loop."""
        for early, late in zip(self.segments, self.segments[1:], strict=False):
            if all(isinstance(x, Check) for x in early.roots) and not any(
                self.is_read(x, early) or not self._is_free(x, late)
                for x in early.nodes
                if not isinstance(x, Check)
            ):
                self._homes |= dict.fromkeys(early.roots, late)
                late.roots += early.roots
                late.nodes = self._needed(late, late.roots)
                early.roots, early.nodes = [], []


def _handed_through(nest: Nest, loops: list[Loop]) -> Sweep | None:
    """The sweep, if the outer loops do nothing with their carried values but pass them inwards."""
    inner = loops[-1]
    # For each accumulator, what carries it in the loop that has been reached.
    carriers = {each: each for each in inner.carried if nest.step(each) is None}
    finals = {result: result.value for result in inner.results}
    for outer in reversed(loops[:-1]):
        carried = [each for each in outer.carried if nest.step(each) is None]
        by_init = {each.init: accumulator for accumulator, each in carriers.items()}
        if len(carried) != len(carriers) or any(each not in by_init for each in carried):
            return None
        for each in carried:
            result, accumulator = each.next, by_init[each]
            if not (isinstance(result, Result) and finals.get(result) is accumulator.next):
                return None
            if not (result.skipped is each or inner.pred is TRUE):
                return None
            carriers[accumulator] = each
        passed, nexts = {*carried, *inner.results}, {each.next for each in carried}
        users = [node for node in walk(outer.body) if isinstance(node, Op | Effect)]
        used = [arg for user in users for arg in user.args]
        used += [*finals.values(), *(each.next for each in carriers)]
        if not passed.isdisjoint(used) or any(x.value not in nexts for x in outer.results):
            return None
        finals = {x: finals[x.value] for x in outer.results if isinstance(x.value, Result)}
        inner = outer
    accumulators = [Accumulator(accumulator, each.init) for accumulator, each in carriers.items()]
    return Sweep(loops, accumulators, finals)
