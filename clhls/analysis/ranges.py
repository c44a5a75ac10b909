"""The range and the known bits of every value in a kernel.

Carried values start from what is known of their `init`, and grow until they hold their `next` too.
A counted loop bounds its sums at once. Other values grow to the constants that they are compared
with, and then without bound. Uninitialised data counts as 0.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable
from functools import reduce

from clhls.analysis.conditions import assuming
from clhls.analysis.counted import constant_step
from clhls.analysis.facts import Fact, exactly, fact, mask, of_bits, trailing_ones
from clhls.analysis.reductions import Family, Path, accumulations, family
from clhls.analysis.transfer import transfer
from clhls.ir.identities.arithmetic import base_and_offset
from clhls.ir.identities.logic import operands
from clhls.ir.nodes import (
    Carried,
    Const,
    Effect,
    Input,
    Leaf,
    Load,
    Loop,
    Node,
    Op,
    Result,
    Role,
    Store,
    Undef,
    accesses_by_memory,
    walk,
)
from clhls.ir.objects import BUFFER_ALIGN_BYTES, Memory, Space
from clhls.ir.opcodes import COMPARISONS, Opcode
from clhls.ir.semantics import to_signed

_PLAIN_UPDATES = 2
_MOST_UPDATES = 24
_MOST_MEMORY_UPDATES = 6
_LOGIC = {Opcode.NOT, Opcode.AND, Opcode.OR}

Assumptions = dict[Node, Fact]


class Ranges:
    """`ranges[node]` is the `Fact` that holds whenever the node's body runs."""

    def __init__(self, body: list[Node], *, is_whole: bool = True) -> None:
        """Unless the body `is_whole`, other code may have stored anything in its arrays."""
        self._nodes = list(walk(body))
        self._order = {node: k for k, node in enumerate(self._nodes)}
        self._facts: dict[Node, Fact] = {}
        self._loops: dict[Node, Loop] = {}
        self._sums: dict[Carried, Path] = {}
        self._limits: dict[Node, list[int]] = defaultdict(list)
        self._updates: dict[Node, int] = defaultdict(int)
        self._readers: dict[Node, dict[Node, None]] = defaultdict(dict)
        self._reader: Node | None = None
        self._words = _memories_of_words(self._nodes) if is_whole else {}
        self._survey()
        self._solve()

    def __getitem__(self, node: Node) -> Fact:
        if self._reader:
            self._readers[node][self._reader] = None
        if node not in self._facts:
            self._facts[node] = _unaided(node)
        return self._facts[node]

    def given(self, node: Node, effect: Effect) -> Fact:
        """What holds of the node when the effect, or the loop, really happens."""
        preds = [effect.pred]
        while loop := self._loops.get(effect):
            preds.append(loop.pred)
            effect = loop
        conditions = [each for pred in preds for each in assuming(pred).items()]
        return self._refined(node, self._assumptions(conditions), depth=4)

    def _survey(self) -> None:
        for node in self._nodes:
            if isinstance(node, Loop):
                self._loops.update(dict.fromkeys([*node.carried, *node.body], node))
                if node.repeats:
                    paths = accumulations(node).items()
                    self._sums |= {c: p for c, p in paths if Family.SUM in map(family, p)}
            elif isinstance(node, Op) and node.code in COMPARISONS:
                for one, other in node.args, node.args[::-1]:
                    base, offset = base_and_offset(one)
                    for carried in operands(base, Opcode.ADD) or [base]:
                        limit = other.signed if isinstance(other, Const) else mask(one.width - 1)
                        centres = {limit, limit - to_signed(offset, one.width)}
                        self._limits[carried] += [each + k for each in centres for k in (-1, 0, 1)]
            elif isinstance(node, Op) and node.code is Opcode.SREM:
                dividend, divisor = node.args
                for carried in operands(dividend, Opcode.ADD) or ():
                    self._limits[carried] += (
                        [divisor.signed - 1] if isinstance(divisor, Const) else []
                    )

    def _solve(self) -> None:
        """Visits nodes in program order, going back whenever a fact that was used changes."""
        heap = [(k, k) for k, node in enumerate(self._nodes) if node.width]
        queued = {k for k, _ in heap}
        while heap:
            _, k = heapq.heappop(heap)
            queued.remove(k)
            node = self._reader = self._nodes[k]
            before, after = self._facts.get(node), self._evaluate(node)
            self._facts[node] = after
            for reader in self._readers[node] if after != before else ():
                if (place := self._order[reader]) not in queued:
                    queued.add(place)
                    heapq.heappush(heap, (max(place, self._last_input(reader) + 1), place))
        self._reader = None

    def _last_input(self, node: Node) -> int:
        """A node that looks ahead waits until all that it looks at has been visited."""
        if isinstance(node, Load) and (stores := self._words[node.memory][1]):
            return self._order[stores[-1]]
        return self._order.get(node.next, 0) if isinstance(node, Carried) else 0

    def _evaluate(self, node: Node) -> Fact:
        if isinstance(node, Op):
            args = [self[arg] for arg in node.args]
            if node.code is Opcode.SELECT and node.width > 1 and _compares(node.args[0]):
                for arm in 1, 2:
                    assumed = self._assumptions(assuming(node.args[0], arm == 1).items())
                    args[arm] = self._refined(node.args[arm], assumed, depth=1)
            return transfer(node.code, node.width, tuple(args), node.attr)
        if isinstance(node, Carried):
            return self._carried(node, self._loops[node])
        if isinstance(node, Result):
            value = self[node.value]
            return value if isinstance(node.skipped, Undef) else value.join(self[node.skipped])
        if isinstance(node, Load) and node.memory in self._words:
            return self._loaded(node)
        return of_bits(node.width)

    def _loaded(self, load: Load) -> Fact:
        """A bit is 0 if it is in every word that is stored. The first load works that out."""
        first, stores = self._words[load.memory]
        if load is not first:
            return self[first]
        zeros = self._facts[load].zeros if load in self._facts else mask(load.width)
        for store in stores:
            self._readers[store.value][load] = None
            if store.value in self._facts or isinstance(store.value, Leaf):
                zeros &= self[store.value].zeros
        self._updates[load] += load in self._facts and zeros != self._facts[load].zeros
        return of_bits(load.width, zeros if self._updates[load] < _MOST_MEMORY_UPDATES else 0)

    def _carried(self, carried: Carried, loop: Loop) -> Fact:
        init = self.given(carried.init, loop)
        step = constant_step(carried)
        if loop.repeats and step is not None:
            low_bits = mask(trailing_ones(~step & mask(carried.width)))
            aligned = of_bits(carried.width, init.zeros & low_bits, init.ones & low_bits)
            total = self._total(init, loop, step, step)
            if last := self._last_value(carried, loop, step):
                total = _ending_in(total, total.meet(last), rising=step > 0)
            return total.meet(aligned)
        if (scaled := _scaled(carried, init, loop)) is not None:
            return scaled
        current = self._facts.get(carried)
        if current is None:
            # Its `next` is yet to come; and a fact that has grown may turn out to have room.
            self._readers[carried][carried] = self._readers[carried.next][carried] = None
            return init
        if self._updates[carried] >= _MOST_UPDATES:
            return of_bits(carried.width)
        assumed = self._assumptions(assuming(loop.again).items())
        needed = init.join(self._refined(carried.next, assumed, depth=1))
        bound = (
            self._total(init, loop, *self._increment(carried)) if carried in self._sums else None
        )
        needed = needed.meet(bound) if bound else needed
        if needed == current:
            return current
        self._updates[carried] += 1
        if self._updates[carried] >= _MOST_UPDATES:
            return of_bits(carried.width)
        if current.covers(needed):
            return needed
        grown = current.join(needed)
        if self._updates[carried] > _PLAIN_UPDATES:
            grown = _widened(current, grown, self._limits[carried])
        return grown.meet(bound) if bound and grown.meet(bound).covers(needed) else grown

    def _total(self, init: Fact, loop: Loop, least: int, most: int) -> Fact:
        """The range of a value to which each iteration of a counted loop adds `least..most`."""
        assert loop.repeats
        repeats = self.given(loop.repeats, loop).unsigned[1]
        low, high = init.low + repeats * min(least, 0), init.high + repeats * max(most, 0)
        return fact(init.width, low, high)

    def _last_value(self, counter: Carried, loop: Loop, step: int) -> Fact | None:
        """Where a counter ends, if `repeats` is plainly its distance from there."""
        assert loop.repeats
        (init, init_offset), (base, offset) = map(base_and_offset, (counter.init, loop.repeats))
        if step == -1 and init is base:
            return exactly(counter.width, init_offset - offset)
        match loop.repeats:
            case Op(code=Opcode.SUB, args=[Const(value=high), low]) if step == 1 and low is init:
                return exactly(counter.width, high + init_offset)
            case Op(code=Opcode.SUB, args=[high, low]):
                strict = 0
            case Op(code=Opcode.ADD, args=[high, Op(code=Opcode.NOT, args=[low])]):
                strict = 1
            case _:
                return None
        start, end = (low, high) if step > 0 else (high, low)
        if start is not counter.init or abs(step) != 1:
            return None
        bound = self.given(end, loop)
        return fact(bound.width, bound.low - step * strict, bound.high - step * strict)

    def _increment(self, carried: Carried) -> tuple[int, int]:
        added: dict[Node, tuple[int, int]] = {carried: (0, 0)}
        for op, term in self._sums[carried].items():
            if term is None:
                x, y = added[op.args[1]], added[op.args[2]]
                added[op] = min(x[0], y[0]), max(x[1], y[1])
            else:
                (least, most), (low, high) = added[op.args[1 - term]], self[op.args[term]].signed
                low, high = (-high, -low) if op.code is Opcode.SUB else (low, high)
                added[op] = least + low, most + high
        return added[carried.next]

    def _assumptions(self, conditions: Iterable[tuple[Node, bool]]) -> Assumptions:
        """What the outcomes of comparisons say of their operands."""
        assumed: Assumptions = {}
        for node, truth in conditions:
            if isinstance(node, Op) and node.code in COMPARISONS:
                x, y = (assumed.get(arg) or self[arg] for arg in node.args)
                for arg, known in zip(node.args, _compared(node.code, truth, x, y), strict=True):
                    assumed[arg] = known
                    base, offset = base_and_offset(arg)
                    if offset:
                        moved = fact(arg.width, known.low - offset, known.high - offset)
                        assumed[base] = (assumed.get(base) or self[base]).meet(moved)
        return assumed

    def _refined(self, node: Node, assumed: Assumptions, depth: int) -> Fact:
        known = assumed.get(node) or self[node]
        if assumed and depth and isinstance(node, Op) and len(node.args) <= 3:
            args = tuple(self._refined(arg, assumed, depth - 1) for arg in node.args)
            if args != tuple(self[arg] for arg in node.args):
                return transfer(node.code, node.width, args, node.attr).meet(known)
        return known


def _memories_of_words(nodes: list[Node]) -> dict[Memory, tuple[Load, list[Store]]]:
    """The first load and the stores of each on-chip memory that is used in words of one size."""
    found = {}
    for memory, sites in accesses_by_memory(nodes).items():
        if memory.space not in (Space.PRIVATE, Space.LOCAL):
            continue
        loads = [site for site in sites if isinstance(site, Load)]
        stores = [site for site in sites if isinstance(site, Store)]
        whole = all(sites[0].size_bytes == site.size_bytes <= site.align_bytes for site in sites)
        whole &= sites[0].size_bytes.bit_count() == 1
        if loads and whole and len(loads) + len(stores) == len(sites):
            found[memory] = loads[0], stores
    return found


def _unaided(node: Node) -> Fact:
    match node:
        case Const(value=value):
            return exactly(node.width, value)
        case Undef():
            return exactly(node.width, 0)
        case Input(role=Role.ADDRESS):
            return of_bits(node.width, BUFFER_ALIGN_BYTES - 1)
    return of_bits(node.width)


def _compares(condition: Node) -> bool:
    """Whether a comparison of integers is the condition, or close under it."""
    if not isinstance(condition, Op):
        return False
    near = [condition, *condition.args] if condition.code in _LOGIC else [condition]
    return any(isinstance(each, Op) and each.code in COMPARISONS for each in near)


def _compared(code: Opcode, truth: bool, x: Fact, y: Fact) -> tuple[Fact, Fact]:
    if code is Opcode.EQ:
        return (x.meet(y), y.meet(x)) if truth else (_without(x, y), _without(y, x))
    if not truth:
        x, y = y, x
    (low, x_high), (y_low, high) = x.bounds(code is Opcode.SLT), y.bounds(code is Opcode.SLT)
    if low + truth <= high:
        x = x.meet(fact(x.width, low, min(x_high, high - truth)))
        y = y.meet(fact(y.width, max(y_low, low + truth), high))
    return (x, y) if truth else (y, x)


def _without(x: Fact, excluded: Fact) -> Fact:
    if excluded.unknown or not x.unknown:
        return x
    at_low, at_high = ((end - excluded.ones) & mask(x.width) == 0 for end in (x.low, x.high))
    return fact(x.width, x.low + at_low, x.high - at_high, x.zeros, x.ones)


def _scaled(carried: Carried, init: Fact, loop: Loop) -> Fact | None:
    """Follows a value through a short loop that does nothing to it but scale it."""
    match carried.next, loop.repeats:
        case Op(code=Opcode.SHL | Opcode.MUL as code, args=[x, Const() as y]), Const(value=repeats):
            if x is carried and repeats <= carried.width:
                values = [init]
                for _ in range(repeats):
                    values.append(transfer(code, x.width, (values[-1], _unaided(y)), None))
                return reduce(Fact.join, values)
    return None


def _ending_in(total: Fact, last: Fact, *, rising: bool) -> Fact:
    """Cuts a counter's range, if it does not wrap, at its last value."""
    low = total.low + ((last.low - total.low) & mask(total.width))
    high = low + last.high - last.low
    if high > total.high or total.high - total.low == mask(total.width):
        return total
    return fact(total.width, total.low, high) if rising else fact(total.width, low, total.high)


def _widened(before: Fact, grown: Fact, limits: list[int]) -> Fact:
    """Moves each end that grew out to the next limit."""
    low, high, far = grown.low, grown.high, 1 << grown.width
    if low != before.low:
        low = max((each for each in [0, *limits] if each <= low), default=-far)
    if high != before.high:
        high = min((each for each in limits if each >= high), default=2 * far)
    kept = mask(grown.trailing_known)
    return fact(grown.width, low, high, grown.zeros & kept, grown.ones & kept)
