"""Grid-stride loops: `for (i = get_global_id(0); i < n; i += get_global_size(0))`.

As it is written, such a loop jumps through memory, and its count differs between work-items.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

from clhls.analysis.affine import Affine, Polynomial
from clhls.analysis.dependence import scopes
from clhls.analysis.predicates import literals
from clhls.analysis.uniformity import follow_from_launch
from clhls.ir.builder import Builder
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    ID_ROLES,
    TRUE,
    Access,
    Atomic,
    Carried,
    Check,
    Effect,
    Input,
    Load,
    Loop,
    Node,
    Op,
    Role,
    const,
    launch_input,
    walk,
)
from clhls.ir.objects import Handover, Memory, Space
from clhls.ir.opcodes import Opcode
from clhls.passes.loops.iterations import IterationCopier
from clhls.passes.scalar.dead_code import dead_code

_LIKELY_TRIPS = 64
"""A guess at the iterations that each work-item makes."""


@dataclass(frozen=True)
class _Stride:
    loop: Loop
    counter: Carried
    dimension: int
    scale: int
    """How far apart the counters of neighbouring work-items are."""
    first: Polynomial
    """The least value of any work-item's counter."""
    entry: Op
    """Compares the counter's first value with the bound."""
    is_strict: bool
    """The test is `i < n`, and not `i <= n`."""

    @property
    def bound(self) -> Node:
        return self.entry.args[self.is_strict]

    @property
    def is_signed(self) -> bool:
        return self.entry.code is Opcode.SLT

    def passes(self, b: Builder, value: Node, bound: Node) -> Node:
        return (b.lt if self.is_strict else b.le)(value, bound, signed=self.is_signed)


def merge_grid_strides(kernel: Kernel) -> Kernel:
    """Lets one work-item make the iterations of all, in the order of the counter.

    Each work-item's own iterations keep their order, so the launch could have run that way.
    """
    for dimension in range(3):
        strides = list(_strides(kernel, dimension))
        if strides and _are_alike_but_for(kernel, strides):
            kernel = dead_code(_Merger(kernel, strides).run(kernel))
    return kernel


def count_grid_strides(kernel: Kernel) -> Kernel:
    """Gives all the work-items one count, so that loops which only sum can be tiled.

    Those that have an iteration less are idle in the last.
    """
    found = (each for dimension in range(3) for each in _strides(kernel, dimension))
    summing = {each.loop: each for each in found if _only_accumulates(each)}
    return dead_code(_Counter(summing).run(kernel)) if summing else kernel


def _strides(kernel: Kernel, dimension: int) -> Iterator[_Stride]:
    loops = [x for x in walk(kernel.body) if isinstance(x, Loop) and x.repeats is None]
    if not loops or kernel.attributes.simd > 1 or kernel.attributes.compute_units > 1:
        return
    affine = Affine(kernel.body)
    item, items, offset = (
        launch_input(role, dimension)
        for role in (Role.GLOBAL_ID, Role.GLOBAL_SIZE, Role.GLOBAL_OFFSET)
    )
    for loop, counter in ((each, x) for each in loops for x in each.carried):
        scale = affine[counter.init].terms.get((item,), 0)
        start = affine[counter.init] - affine[item] * scale
        steps = affine[counter].stride(loop) == affine[items] * scale
        if not (counter.width == 32 and scale > 0 and steps):
            continue
        if follow_from_launch(start.symbols, ID_ROLES) and (found := _entry_test(loop, counter)):
            first = start + affine[offset] * scale
            stride = _Stride(loop, counter, dimension, scale, first, *found)
            if stride.is_signed or _starts_in_order(stride, offset):
                yield stride


def _starts_in_order(stride: _Stride, offset: Node) -> bool:
    """An unsigned counter may start by wrapping round, unless it only adds a little to an id."""
    rest = stride.first.where(lambda each: each != (offset,)).constant
    is_id = stride.scale == 1 and stride.first.terms.get((offset,), 0) in (0, 1)
    return is_id and rest is not None and rest >= 0


def _entry_test(loop: Loop, counter: Carried) -> tuple[Op, bool] | None:
    """If the loop starts and goes on only for as long as the counter is below a fixed bound."""
    match [*literals(loop.again)]:
        case [(Op(code=Opcode.SLT | Opcode.ULT) as test, is_strict)]:
            moving, bound = test.args if is_strict else test.args[::-1]
        case _:
            return None
    if moving is not counter.next or not follow_from_launch([bound], ID_ROLES):
        return None
    first = [counter.init, bound] if is_strict else [bound, counter.init]
    tests = (x for x, bit in literals(loop.pred) if isinstance(x, Op) and bit == is_strict)
    return next(((x, is_strict) for x in tests if (x.code, x.args) == (test.code, first)), None)


def _are_alike_but_for(kernel: Kernel, strides: list[_Stride]) -> bool:
    """Whether work-items differ only in which iterations they make, and keep nothing between."""
    loops, counters = [x.loop for x in strides], {x.counter for x in strides}
    inside = {node: loop for loop in loops for node in walk(loop.body)}
    if len({x.entry for x in strides}) > 1 or any(x in inside for x in loops):
        return False
    if any(each.results or len(each.carried) > 1 for each in loops):
        return False
    homes = scopes(kernel.body)
    differing: set[Node] = {launch_input(Role.GLOBAL_ID, strides[0].dimension)}
    for node in walk(kernel.body):
        if any(
            isinstance(x, Input) and x.role in (Role.LOCAL_ID, Role.GROUP_ID) for x in node.args
        ):
            return False
        if isinstance(node, Op) and node is not strides[0].entry:
            differing.update([node] * (not differing.isdisjoint(node.args)))
        elif isinstance(node, Effect) and not _may_merge(node, inside.get(node), homes):
            return False
    users = (x for x in walk(kernel.body) if not isinstance(x, Op) and x not in counters)
    return all(differing.isdisjoint(each.args) for each in users)


def _may_merge(effect: Effect, loop: Loop | None, homes: dict[Memory, Loop]) -> bool:
    """`loop` is the grid-stride loop that it is in."""
    if not isinstance(effect, Access):
        return isinstance(effect, Check | Loop)
    if (effect.volatile and not isinstance(effect, Atomic)) or effect.handover != Handover():
        return False
    if effect.memory.space is Space.PRIVATE and loop and not isinstance(effect, Load):
        return any(homes.get(effect.memory) is each for each in walk([loop]))
    is_own = effect.memory.space is Space.PRIVATE or isinstance(effect, Load)
    return effect.memory.space is not Space.LOCAL and (is_own or loop is not None)


class _Merger(IterationCopier):
    def __init__(self, kernel: Kernel, strides: list[_Stride]) -> None:
        super().__init__()
        self._strides = {each.loop: each for each in strides}
        item = launch_input(Role.GLOBAL_ID, strides[0].dimension)
        self.new[item] = first = launch_input(Role.GLOBAL_OFFSET, item.index)
        # A kernel with atomics runs for each work-item, even if it cannot tell them apart.
        is_repeated = any(isinstance(node, Atomic) for node in walk(kernel.body))
        self._is_first = self.b.eq(item, first) if is_repeated else TRUE

    def loop(self, loop: Loop) -> None:
        with self.guarded(self._is_first if loop in self._strides else TRUE):
            super().loop(loop)

    def iteration(self, loop: Loop, copy: Loop) -> None:
        super().iteration(loop, copy)
        if stride := self._strides.get(loop):
            b, (counter,), bound = self.b, copy.carried, self.value(stride.bound)
            add = b.no_wrap if stride.is_signed else b.binary
            counter.next = add(Opcode.ADD, counter, stride.scale)
            copy.again = stride.passes(b, counter.next, bound)


def _only_accumulates(stride: _Stride) -> bool:
    loop = stride.loop
    held = {each.next for each in loop.carried if each is not stride.counter}
    effects = (node for node in walk(loop.body) if isinstance(node, Effect))
    only_reads = all(isinstance(each, Load | Check | Loop) for each in effects)
    return only_reads and bool(loop.results) and all(x.value in held for x in loop.results)


class _Counter(IterationCopier):
    def __init__(self, strides: dict[Loop, _Stride]) -> None:
        super().__init__()
        self._strides = strides

    def loop(self, loop: Loop) -> None:
        if (stride := self._strides.get(loop)) is None:
            super().loop(loop)
            return
        b, bound = self.b, self.value(stride.bound)
        step = b.mul(launch_input(Role.GLOBAL_SIZE, stride.dimension), stride.scale)
        room = b.sub(b.sub(bound, int(stride.is_strict)), self._built(stride.first))
        hints = replace(loop.hints, likely_trips=loop.hints.likely_trips or _LIKELY_TRIPS)
        pred = b.and_(self.guard, self.value(loop.pred))
        with b.loop(pred, hints, b.binary(Opcode.UDIV, room, step)) as copy:
            carried = {old: b.carried(self.value(old.init), old.name) for old in loop.carried}
            runs = stride.passes(b, carried[stride.counter], bound)
            following = self.copy_iteration(loop, [*carried.values()], runs)
            for (old, new), value in zip(carried.items(), following, strict=True):
                new.next = value if old is stride.counter else b.select(runs, value, new)
        lasts = {old.next: new.next for old, new in carried.items() if old is not stride.counter}
        for each in loop.results:
            self.new[each] = b.result(copy, lasts[each.value], self.value(each.skipped), each.name)

    def _built(self, value: Polynomial) -> Node:
        b = self.b
        total: Node = const(32, 0)
        for monomial, coefficient in value.terms.items():
            factors = [const(32, coefficient), *(b.resize(self.value(x), 32) for x in monomial)]
            total = b.add(total, reduce(b.mul, factors))
        return total
