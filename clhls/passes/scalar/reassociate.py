"""Reorders the float sums and products whose mode allows it. Needs unrolling and promotion first.

A chain of adds becomes a balanced tree. In a reduction, one iteration's terms go through such a
tree and are added to the oldest of D partial sums, D being the adder's latency:

    partial[0].next = partial[D - 1] + tree        partial[k].next = partial[k - 1]

So the recurrence has distance D, and allows an II of 1. Every partial sum starts from the
identity, and the initial value joins them after the loop. Products are treated alike.

Nothing is contracted: an FMA is larger than an add and a multiply together.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from clhls.analysis.running import Running, reordered_as, running_values
from clhls.ir.floats import FORMATS
from clhls.ir.kernel import Kernel, bodies
from clhls.ir.nodes import (
    TRUE,
    Carried,
    Const,
    Loop,
    Node,
    Op,
    Result,
    Role,
    Undef,
    const,
    launch_input,
    undef,
    walk,
)
from clhls.ir.objects import LoopHints
from clhls.ir.opcodes import FloatMode, Opcode
from clhls.ir.rewriter import Rewriter

_RECURRENCE_DEPTH = 1000
"""How deep a carried float counts as, so that it is the last to join a tree."""

_Terms = tuple[Node, ...]


def reassociate(kernel: Kernel, latency_cycles: Callable[[Op], int]) -> Kernel:
    if not any(map(reordered_as, walk(kernel.body))):
        return kernel
    return _Reassociator(kernel, latency_cycles).run(kernel)


class _Reassociator(Rewriter):
    def __init__(self, kernel: Kernel, latency_cycles: Callable[[Op], int]) -> None:
        super().__init__()
        self._latency_cycles = latency_cycles
        # Work-items take turns at one adder, which is as fast as partial sums and far smaller.
        self._running = {} if kernel.kind == "ndrange" else running_values(kernel.body)
        self._links = _links(kernel, self._running)
        self._terms: dict[Node, _Terms] = {}
        """For a running value, what it has besides its base. For a link of a chain, all it has."""
        self._depths: dict[Node, int] = {}

    def node(self, node: Node) -> Node | None:
        if node in self._running:
            self._terms[node] = self._running_terms(node)
            return None
        if isinstance(node, Op) and node.code is not Opcode.FMA and (kind := reordered_as(node)):
            terms = tuple(term for arg in node.args for term in self._terms_of(arg))
            if node not in self._links:
                return self._tree(terms, *kind)
            self._terms[node] = terms
            return None
        return self._noting_depth(super().node(node))

    def _terms_of(self, node: Node) -> _Terms:
        return self._terms[node] if node in self._terms else (self.value(node),)

    def _running_terms(self, node: Node) -> _Terms:
        running = self._running[node]
        match node:
            case Op(code=Opcode.SELECT, args=[condition, first, second]):
                arms = self._terms[first], self._terms[second]
                return self._chosen(self.value(condition), *arms, running)
            case Op(code=Opcode.FMA, args=[x, y, addend]):
                factors = self.value(x), self.value(y)
                return *self._terms[addend], self._tree(factors, Opcode.FMUL, running.mode)
        earlier, later = sorted(node.args, key=lambda arg: arg not in self._running)
        return self._terms[earlier] + self._terms_of(later)

    def _chosen(self, condition: Node, first: _Terms, second: _Terms, running: Running) -> _Terms:
        """The terms that both have, and one for the rest of whichever is chosen."""
        shared = 0
        while shared < min(len(first), len(second)) and first[shared] is second[shared]:
            shared += 1
        if first == second:
            return first
        arms = (self._reduced(terms[shared:], running) for terms in (first, second))
        choice = self.b.select(condition, *arms)
        self._noting_depth(choice)
        return *first[:shared], choice

    def _reduced(self, terms: Sequence[Node], running: Running) -> Node:
        return self._tree(terms, running.code, running.mode) if terms else _identity(running)

    def _tree(self, terms: Sequence[Node], code: Opcode, mode: FloatMode) -> Node:
        """Joins the two terms that are ready first, until there is one. Constants come first."""
        heap = [(self._depths.get(t, -isinstance(t, Const)), k, t) for k, t in enumerate(terms)]
        heapq.heapify(heap)
        for place in range(len(terms), 2 * len(terms) - 1):
            pair = [heapq.heappop(heap)[2] for _ in range(2)]
            joined = self.b.op(code, pair[0].width, pair, mode)
            self._noting_depth(joined)
            heapq.heappush(heap, (self._depths.get(joined, -1), place, joined))
        return heap[0][2]

    def _noting_depth(self, node: Node | None) -> Node | None:
        """The depth is the number of float operations on the longest path to a value."""
        if isinstance(node, Op):
            deepest = max(self._depths.get(arg, 0) for arg in node.args)
            self._depths[node] = deepest + isinstance(node.attr, FloatMode)
        return node

    def loop(self, loop: Loop) -> None:
        pred, repeats = self.value(loop.pred), loop.repeats and self.value(loop.repeats)
        with self.b.loop(pred, loop.hints, repeats) as copy:
            partials = {old: self._carried(old) for old in loop.carried}
            self.body(loop.body)
            copy.again = self.value(loop.again)
            last: dict[Result, list[Node]] = {}
            for old, chain in partials.items():
                if old in self._running:
                    last |= self._accumulate(old, chain, loop)
                else:
                    chain[0].next = self.value(old.next)
        for result in loop.results:
            if result not in last:
                value, skipped = self.args(result)
                self.new[result] = self.b.result(copy, value, skipped, result.name)
        self._conclude(copy, last)

    def _carried(self, old: Carried) -> list[Carried]:
        """The value itself, or the partial results that stand for it, the newest first."""
        self.b.span = old.span
        if (running := self._running.get(old)) is None:
            new = self.new[old] = self.b.carried(self.value(old.init), old.name)
            is_float = isinstance(old.next, Op) and isinstance(old.next.attr, FloatMode)
            self._depths[new] = _RECURRENCE_DEPTH * is_float
            return [new]
        self._terms[old] = ()
        args: list[Node] = [launch_input(Role.VALUE, k, old.width) for k in range(2)]
        step = Op(code=running.code, width=old.width, args=args, attr=running.mode, span=old.span)
        count = max(self._latency_cycles(step), 1)
        chain = [self.b.carried(_identity(running), old.name) for _ in range(count)]
        for newer, older in pairwise(chain):
            older.next = newer
        return chain

    def _accumulate(
        self, old: Carried, chain: list[Carried], loop: Loop
    ) -> dict[Result, list[Node]]:
        """Joins an iteration's terms to the oldest partial result. Gives each result's parts."""
        running, terms = self._running[old], self._terms[old.next]
        results = [each for each in loop.results if self._running.get(each.value) == running]
        self.b.span = old.next.span
        if results and loop.repeats is None:
            # The last iteration's `next` is never used, so it can be the result instead.
            terms = self._chosen(
                self.value(loop.again), terms, self._terms[results[0].value], running
            )
        served = results[0].value if results and loop.repeats is None else old.next
        newest = chain[0].next = self._tree(
            [chain[-1], self._reduced(terms, running)], running.code, running.mode
        )
        newest.name = old.name
        return {
            result: [newest, *chain[:-1]]
            if result.value is served
            else [self._reduced(self._terms[result.value], running), *chain]
            for result in results
        }

    def _conclude(self, copy: Loop, last: dict[Result, list[Node]]) -> None:
        """Brings the partial results out of the loop, and joins them to their initial values."""
        b, ending = self.b, {}
        for result, values in last.items():
            running = self._running[result.value]
            parts = tuple(b.result(copy, each, _identity(running), result.name) for each in values)
            if result not in self._running:
                ending[result] = parts
                continue
            terms = self._terms[running.base.init] + parts
            if self._skips_differently(result):
                terms = self._chosen(copy.pred, terms, self._terms[result.skipped], running)
            self._terms[result] = terms
        serial = b.depth == 0 and any(len(parts) > 2 for parts in ending.values())
        for result, total in (self._one_by_one if serial else self._at_once)(ending).items():
            if self._skips_differently(result):
                total = b.select(copy.pred, total, self.value(result.skipped))
            self.bind(result, total)

    def _skips_differently(self, result: Result) -> bool:
        """Whether a loop that does not run gives something other than the initial value."""
        init = self._running[result.value].base.init
        return result.skipped is not init and not isinstance(result.skipped, Undef)

    def _at_once(self, ending: dict[Result, _Terms]) -> dict[Result, Node]:
        totals = {}
        for result, parts in ending.items():
            running, self.b.span = self._running[result.value], result.value.span
            terms = self._reduced(parts, running), self.value(running.base.init)
            totals[result] = self._reduced(terms, running)
        return totals

    def _one_by_one(self, ending: dict[Result, _Terms]) -> dict[Result, Node]:
        """A loop with an operator for each: smaller than trees, and fast enough to run once."""
        b, totals = self.b, {}
        trips = max(map(len, ending.values()))
        index_bits = (trips - 1).bit_length()
        with b.loop(TRUE, LoopHints(origin="generated"), const(index_bits, trips - 1)) as loop:
            index = b.carried(const(index_bits, 0))
            index.next = b.add(index, 1)
            for result, parts in ending.items():
                running, b.span = self._running[result.value], result.value.span
                total = b.carried(self.value(running.base.init), running.base.name)
                part = b.pick(index, [*parts, *[_identity(running)] * (trips - len(parts))])
                totals[result] = total.next = b.op(
                    running.code, part.width, [total, part], running.mode
                )
        return {r: b.result(loop, total, undef(r.width), r.name) for r, total in totals.items()}


def _identity(running: Running) -> Node:
    form = FORMATS[running.base.width]
    return const(form.width, form.sign if running.code is Opcode.FADD else form.one)


def _links(kernel: Kernel, running: dict[Node, Running]) -> set[Node]:
    """The adds whose only use is in another add of the same body, and likewise the multiplies."""
    uses = Counter(arg for node in walk(kernel.body) for arg in node.args)
    links = set()
    for body in bodies(kernel):
        kinds: dict[Node, tuple[Opcode, FloatMode]] = {
            node: kind
            for node in body
            if isinstance(node, Op) and node.code is not Opcode.FMA and (kind := reordered_as(node))
        }
        for node, kind in kinds.items():
            links |= {arg for arg in node.args if uses[arg] == 1 and kinds.get(arg) == kind}
    return links - running.keys()
