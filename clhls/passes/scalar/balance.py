"""Regroups integer sums, bitwise chains, minima and maxima as trees.

Terms that do not change in a loop are joined outside it, early terms before late ones, and terms
on a recurrence last. It works on chains of one width, so it belongs before `narrow`.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import groupby

from clhls.analysis.multiples import Part, Split, as_part, splits
from clhls.analysis.recurrences import recurrences
from clhls.analysis.reductions import Family, Path, accumulations, combine, family, terms
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Const, Effect, Loop, Node, Op, const, walk
from clhls.ir.opcodes import FloatMode, Opcode
from clhls.ir.rewriter import Rewriter
from clhls.passes.scalar.dead_code import dead_code

_WIRING = {Opcode.SLICE, Opcode.CONCAT, Opcode.ZEXT, Opcode.SEXT}
_SHIFTS = {Opcode.SHL, Opcode.LSHR, Opcode.ASHR}
_GATES = {Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.NOT, Opcode.SELECT}
_SLOW = {Opcode.MUL, Opcode.PRODUCT, Opcode.UDIV, Opcode.SDIV, Opcode.UREM, Opcode.SREM}


def balance(kernel: Kernel) -> Kernel:
    kernel = dead_code(kernel)
    isolator = _Isolator(kernel)
    if isolator.paths:
        kernel = dead_code(isolator.run(kernel))
    return dead_code(_Balancer(kernel).run(kernel))


class _Isolator(Rewriter):
    """Makes each running value of an accumulator one operation on it, whoever else uses them.

    So `if (c) s += x` becomes `s + (c ? x : 0)`, and a prefix sum unrolled N times has one adder
    on its recurrence, not N.
    """

    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        cycles = recurrences(kernel.body)
        self.paths: dict[Op, tuple[Node, Op, int | None]] = {}
        """For each operation: its accumulator, one of its family, and its term's place, if any."""
        self._gathered: dict[Node, Node] = {}
        for loop in walk(kernel.body):
            for carried, path in accumulations(loop).items() if isinstance(loop, Loop) else ():
                like = next(op for op in path if family(op))
                fed_back = any(cycles.get(each) is cycles[carried] for each in _inputs(path))
                if len(path) > 1 and not fed_back and family(like) is not Family.FLOAT_SUM:
                    self.paths |= {op: (carried, like, term) for op, term in path.items()}

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Op) or node not in self.paths:
            return super().node(node)
        carried, like, place = self.paths[node]
        if place is not None:
            total = self._joined(node, self.value(terms(node)[place]))
        elif (conditional := self._conditional(node)) is not None:
            total = conditional
        else:
            x, y = (self._gathered.get(arm) or _neutral(like) for arm in terms(node))
            total = self.b.select(self.value(node.args[0]), x, y)
        self._gathered[node] = total
        if like.code is Opcode.SUB:
            return self.b.add(self.value(carried), total)
        return combine(self.b, like, self.value(carried), total)

    def _joined(self, op: Op, term: Node) -> Node:
        """The terms up to and with the operation's own, which is `term`."""
        place = self.paths[op][2]
        assert place is not None
        earlier = self._gathered.get(terms(op)[1 - place]) or _neutral(op)
        return combine(self.b, op, earlier, term)

    def _conditional(self, select: Op) -> Node | None:
        """A choice of whether to join one term is a choice between it and nothing."""
        condition, x, y = select.args
        for taken, skipped, truth in (x, y, 1), (y, x, 0):
            if isinstance(taken, Op) and taken in self.paths:
                place = self.paths[taken][2]
                if place is not None and terms(taken)[1 - place] is skipped:
                    holds = self.b.eq(self.value(condition), truth)
                    term = self.b.select(holds, self.value(terms(taken)[place]), _neutral(taken))
                    return self._joined(taken, term)
        return None


def _inputs(path: Path) -> list[Node]:
    return [op.args[0] if place is None else terms(op)[place] for op, place in path.items()]


def _neutral(op: Op) -> Const:
    kind = family(op)
    assert kind
    return kind.neutral(op.width)


@dataclass(frozen=True, order=True)
class _Term:
    """The fields' order is the order of joining."""

    recurrent: bool
    depth: int
    arrival: int
    position: int
    node: Node = field(compare=False)
    negative: bool = field(compare=False)


class _Balancer(Rewriter):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        nodes = list(walk(kernel.body))
        self._positions = {node: k for k, node in enumerate(nodes)}
        self._cycles = recurrences(kernel.body)
        self._families = {n: f for n in nodes if (f := family(n)) and f is not Family.FLOAT_SUM}
        self._arrivals: dict[Node, int] = {}
        self._uses = Counter(arg for node in nodes for arg in node.args)
        for node in self._families:
            if len(node.args) == 3 and self._uses[node.args[0]] == 1:
                self._uses.subtract(node.args[0].args)
        self._inner = {
            term
            for node, kind in self._families.items()
            if isinstance(node, Op)
            for term in terms(node)
            if self._uses[term] == 1 and self._families.get(term) is kind
        }

    def node(self, node: Node) -> Node | None:
        is_root = node in self._families and node not in self._inner
        if is_root and isinstance(node, Op) and self._can_regroup(node):
            copy: Node | None = self._tree(node, self._leaves(node))
        else:
            copy = super().node(node)
        if copy and copy not in self._arrivals:
            self._time(copy)
        return copy

    def _can_regroup(self, root: Op) -> bool:
        scaled = all(isinstance(t, Op) and t.code is Opcode.MUL for t in terms(root))
        return scaled or not self._inner.isdisjoint(terms(root))

    def _time(self, node: Node) -> int:
        """Roughly when the value is ready within its iteration, in gate delays."""
        depth = self.b.depth_of(node)
        inputs = [self._arrivals.get(a, 0) for a in node.args if self.b.depth_of(a) == depth]
        return self._arrivals.setdefault(node, max(inputs, default=0) + _delay(node))

    def _leaves(self, root: Op) -> list[tuple[Node, bool]]:
        """The terms of a chain, each with whether it is subtracted."""
        leaves: list[tuple[Node, bool]] = []
        pending: list[tuple[Node, bool]] = [(root, False)]
        while pending:
            node, negative = pending.pop()
            if isinstance(node, Op) and (node is root or node in self._inner):
                x, y = terms(node)
                pending += [(y, negative != (node.code is Opcode.SUB)), (x, negative)]
            else:
                leaves.append((node, negative))
        return leaves

    def _term(self, root: Op, old: Node, negative: bool) -> _Term:
        new = self.value(old)
        recurrent = old in self._cycles and self._cycles[old] is self._cycles.get(root)
        rank = self.b.depth_of(new), self._arrivals.get(new, 0), self._positions.get(old, -1)
        return _Term(recurrent, *rank, new, negative)

    def _tree(self, root: Op, leaves: list[tuple[Node, bool]]) -> Node:
        if self._families[root] is Family.SUM:
            parts = self._factored(root, leaves)
        else:
            parts = [self._term(root, *leaf) for leaf in leaves]
        if not parts:
            return const(root.width, 0)
        total = self._gather(root, parts)
        return self.b.sub(0, total.node) if total.negative else total.node

    def _factored(self, root: Op, leaves: list[tuple[Node, bool]]) -> list[_Term]:
        """Cancels opposite terms, and takes a common constant factor out of those that have it."""
        counts: Counter[Node] = Counter()
        for leaf, negative in leaves:
            counts[leaf] += -1 if negative else 1
        parts = []
        scaled: dict[tuple[Opcode, int, bool, int], list[_Term]] = defaultdict(list)
        for leaf, negative in [(n, c < 0) for n, c in counts.items() for _ in range(abs(c))]:
            match leaf:
                case Op(code=Opcode.MUL | Opcode.SHL, args=[x, Const(signed=factor)]) if (
                    self._uses[leaf] == 1
                ):
                    term = self._term(root, x, negative != (factor < 0))
                    scaled[leaf.code, abs(factor), term.recurrent, term.depth].append(term)
                case _:
                    parts.append(self._term(root, leaf, negative))
        for depth in dict.fromkeys(key[3] for key in scaled):
            keys = [key for key in scaled if key == (Opcode.MUL, key[1], False, depth)]
            if found := splits(as_part(key[1]).odd for key in keys):
                parts += self._weighted(root, {key[1]: scaled.pop(key) for key in keys}, found)
        for (code, factor, _, _), group in scaled.items():
            total = self._gather(root, group)
            product = (self.b.mul if code is Opcode.MUL else self.b.shl)(total.node, factor)
            parts.append(replace(total, node=product, arrival=self._time(product)))
        return parts

    def _weighted(
        self, root: Op, scaled: dict[int, list[_Term]], found: dict[int, Split]
    ) -> list[_Term]:
        """Hands each factor's terms down to its parts, the largest factor first."""
        groups: dict[int, list[_Term]] = defaultdict(list)

        def hand(term: _Term, part: Part) -> None:
            node, negative = self.b.shl(term.node, part.shift), term.negative != part.negative
            groups[part.odd].append(replace(term, node=node, negative=negative))

        for factor, group in scaled.items():
            hand(self._gather(root, group), as_part(factor))
        for factor in sorted(found, reverse=True):
            total = self._gather(root, groups.pop(factor))
            for part in found[factor]:
                hand(total, part)
        parts = groups.pop(1, [])
        for factor, group in groups.items():
            total = self._gather(root, group)
            product = self.b.mul(total.node, factor)
            parts.append(replace(total, node=product, arrival=total.arrival + _delay(root)))
        return parts

    def _gather(self, root: Op, parts: list[_Term]) -> _Term:
        """Joins the terms of each loop level, always the two that are ready first."""
        constants = [each for each in parts if isinstance(each.node, Const)]
        others = sorted(each for each in parts if not isinstance(each.node, Const))
        heap: list[_Term] = []
        for (recurrent, depth), level in groupby(others, key=lambda t: (t.recurrent, t.depth)):
            # A constant goes with the outermost terms, but after them, so that they can be shared.
            if heap or recurrent:
                heap, constants = self._with_constants(root, heap, constants), []
            heap = [replace(each, recurrent=recurrent, depth=depth, arrival=0) for each in heap]
            heap = sorted([*heap, *level])
            while len(heap) > 1:
                heapq.heappush(heap, self._join(root, heapq.heappop(heap), heapq.heappop(heap)))
        return self._with_constants(root, heap, constants)[0]

    def _with_constants(self, root: Op, total: list[_Term], constants: list[_Term]) -> list[_Term]:
        for each in constants:
            if each.negative:
                each = replace(each, node=self.b.sub(0, each.node), negative=False)
            total = [self._join(root, total[0], each) if total else each]
        return total

    def _join(self, root: Op, x: _Term, y: _Term) -> _Term:
        first, second = sorted((x, y), key=lambda each: (each.negative, each.position))
        if self._families[root] is Family.SUM:
            code = Opcode.ADD if x.negative == y.negative else Opcode.SUB
            node = self.b.binary(code, first.node, second.node)
        else:
            node = combine(self.b, root, first.node, second.node)
        latest = max(x, y)
        arrival = self._arrivals[node] = max(x.arrival, y.arrival) + _delay(root)
        position = min(x.position, y.position)
        return replace(
            latest, arrival=arrival, position=position, node=node, negative=first.negative
        )


def _delay(node: Node) -> int:
    if not isinstance(node, Op):
        return 20 if isinstance(node, Effect) else 0
    if node.code in _WIRING or (node.code in _SHIFTS and isinstance(node.args[1], Const)):
        return 0
    if node.code in _SLOW or isinstance(node.attr, FloatMode):
        return 10
    return 1 if node.code in _GATES else 2
