"""Direction vectors: at each level of a nest, which iterations of two accesses can meet.

A vector has a character for each loop that the two share, outermost first. "<" says that the first
access runs in an earlier iteration of that loop than the second, "=" in the same, and ">" in a
later one. Strides and trip counts may be run-time values, and may depend on outer counters: with
`j < n`, `a[i * n + j]` meets itself only at "==", in whichever order the loops are nested.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from clhls.analysis.affine import Affine, Polynomial
from clhls.analysis.counted import constant_step
from clhls.analysis.cursors import leads, step_of
from clhls.analysis.inequalities import Inequalities, Terms, combined
from clhls.analysis.predicates import literals
from clhls.analysis.transfer import plain_range
from clhls.ir.nodes import TRUE, Access, Carried, Const, Leaf, Load, Loop, Node, Op
from clhls.ir.opcodes import Opcode

_ONE: Terms = {(): 1}
_HALF = 1 << 31
_MOST_GUARDS = 12
_SMALL_DIVISOR = 16


class Directions:
    def __init__(self, affine: Affine) -> None:
        self._affine = affine
        self._leaves: dict[Node, int] = {}
        self._gathers: dict[Access, object] = {}
        self._facts: dict[Access, list[Polynomial]] = {}
        self._as_first: dict[Access, list[Terms]] = {}
        self._leads = cache(leads)

    def between(self, a: Access, b: Access, start: str = "") -> Iterator[str]:
        """For accesses to one memory: the vectors that begin with `start` and may be real."""
        if self._never_meet(a, b, start):
            return
        nests = zip(self._affine.nest(a), self._affine.nest(b), strict=False)
        if len(start) >= sum(x is y for x, y in nests):
            yield start
            return
        for direction in "=<>":
            yield from self.between(a, b, start + direction)

    def _never_meet(self, a: Access, b: Access, vector: str) -> bool:
        """Whether one always lies below the other. The vector may leave out inner loops.

        A symbol is two variables, unless it is sure to have one value for both accesses.
        """
        if self._are_alike_gathers(a, b):
            return False
        same_levels = len(vector) - len(vector.lstrip("="))
        levels = dict(zip(self._affine.nest(a), vector, strict=False))

        @cache
        def of_second(symbol: Node) -> int:
            is_same = self._affine.depth(symbol) <= same_levels
            is_same |= isinstance(symbol, Loop) and levels.get(symbol) == "="
            return self._variable(symbol) + (not is_same)

        def first(value: Polynomial) -> Terms:
            return {tuple(sorted(map(self._variable, m))): c for m, c in value.terms.items()}

        def second(value: Polynomial) -> Terms:
            return {tuple(sorted(map(of_second, m))): c for m, c in value.terms.items()}

        facts = [
            combined((sign, {(of_second(loop),): 1, (self._variable(loop),): -1}), (-1, _ONE))
            for loop, direction in levels.items()
            if (sign := {"<": 1, "=": 0, ">": -1}[direction])
        ]
        if a not in self._as_first:
            self._as_first[a] = [*map(first, self.facts(a))]
        facts += [*self._as_first[a], *map(second, self.facts(b))]
        gap = combined((1, second(self._affine[b.offset])), (-1, first(self._affine[a.offset])))
        above = combined((1, gap), (-a.size_bytes, _ONE))
        below = combined((-1, gap), (-b.size_bytes, _ONE))

        def is_apart(*more: Terms) -> bool:
            known = Inequalities([*more, *facts])
            return known.proves(above) or known.proves(below)

        # Next to its own row an access may lie below the other, and further off above it.
        is_diagonal = len(vector.replace("=", "")) > 1
        return is_apart() or (
            is_diagonal
            and is_apart(combined((-1, facts[0])))
            and is_apart(combined((1, facts[0]), (-1, _ONE)))
        )

    def _are_alike_gathers(self, a: Access, b: Access) -> bool:
        """As `t[x]` and `t[y]` are. An unrolled loop has many, and no proof would part them."""
        first, second = self._gather(a), self._gather(b)
        return first is not None and first == second

    def _gather(self, access: Access) -> object:
        """For an unguarded offset that is one opaque value, scaled: all that is known of it."""
        if access not in self._gathers:
            offset = self._affine[access.offset]
            self._gathers[access] = None
            if len(offset.symbols) == 1 and access.pred is TRUE:
                (symbol,) = offset.symbols
                if isinstance(symbol, Op | Load):
                    known = plain_range(symbol).unsigned
                    self._gathers[access] = offset.offset, offset.terms.get((symbol,)), known
        return self._gathers[access]

    def _variable(self, symbol: Node) -> int:
        """An even number, which is above those of all that the symbol is computed from."""
        if isinstance(symbol, Leaf):
            return self._leaves.setdefault(symbol, -2 * (len(self._leaves) + 1))
        return 2 * self._affine.order[symbol]

    def facts(self, access: Access) -> list[Polynomial]:
        """Values that are at least 0 whenever the access happens."""
        if access not in self._facts:
            found = [*self._guards(access), *_bounds(self._affine[access.offset])]
            for loop in self._affine.nest(access):
                trip = Polynomial({(loop,): 1})
                found += [trip, *self._cursor_bounds(access, loop), *self._entry_tests(loop)]
                if loop.repeats:
                    repeats = self._affine[loop.repeats]
                    found += [repeats - trip, *self._quotients(loop, repeats), *_bounds(repeats)]
            self._facts[access] = found
        return self._facts[access]

    def _cursor_bounds(self, access: Access, loop: Loop) -> Iterator[Polynomial]:
        """After `t` iterations, a cursor has made `t` steps of the least to the most length."""
        affine = self._affine
        symbols = [x for x in affine[access.offset].symbols if affine.nest(x)[-1:] == (loop,)]
        for symbol in symbols:
            lead = self._leads(loop).get(symbol)
            if lead and (step := step_of(lead.cursor, self._leads(loop))):
                moved, trip = affine[symbol] - affine[lead.cursor.init], Polynomial({(loop,): 1})
                yield moved - trip * step.least - lead.least
                yield trip * step.most + lead.most - moved

    def _entry_tests(self, loop: Loop) -> Iterator[Polynomial]:
        """From a test such as `i < j` that is made before the loop and after each iteration."""
        at_entry = [] if loop.repeats else list(self._tests(loop.pred))
        for value in self._tests(loop.again) if at_entry else ():
            stride = self._affine.stride(value, loop)
            if stride is not None and value.start(loop) - stride in at_entry:
                yield value - stride

    def _quotients(self, loop: Loop, repeats: Polynomial) -> Iterator[Polynomial]:
        """A loop with a step counts its trips by a division, as does one up to `n / 2`."""
        for symbol in repeats.symbols:
            match symbol:
                case Op(code=Opcode.LSHR | Opcode.UDIV, width=32, args=[span, Const(value=by)]):
                    step = by if symbol.code is Opcode.UDIV else 1 << min(by, 31)
                    is_count = repeats.where(bool).terms == {(symbol,): 1}
                    if 0 < step < _HALF and is_count and _is_distance(loop, step):
                        yield self._affine[span] - self._affine[symbol] * step
                case Op(code=Opcode.SDIV | Opcode.ASHR, args=[whole, Const(signed=by)]) if by > 0:
                    step = by if symbol.code is Opcode.SDIV else 1 << min(by, 30)
                    quotient = self._affine[symbol]
                    if self._is_exact(whole) and quotient - 1 in self._tests(loop.pred):
                        yield self._affine[whole] - quotient * step

    def _guards(self, access: Access) -> Iterator[Polynomial]:
        """From the conditions round the access, such as `x + 1 < width`."""
        return self._tests(*(each.pred for each in (access, *self._affine.nest(access))))

    def _tests(self, *preds: Node) -> Iterator[Polynomial]:
        for test, truth in list(literals(*preds))[:_MOST_GUARDS]:
            is_less = isinstance(test, Op) and test.code is Opcode.SLT
            if is_less and all(map(self._is_exact, test.args)):
                x, y = (self._affine[arg] for arg in test.args)
                yield y - x - 1 if truth else x - y

    def _is_exact(self, node: Node, depth: int = 6) -> bool:
        """Whether the node's polynomial is its value as an `int`, with nothing lost to overflow."""
        if node.width != 32 or not depth:
            return False
        if isinstance(node, Const) or self._affine[node].terms == {(node,): 1}:
            return True
        if isinstance(node, Carried):
            step = node.next
            parts = [node.init, *(arg for arg in step.args if arg is not node)]
        else:
            step, parts = node, node.args
        promises = isinstance(step, Op) and step.no_wrap
        return promises and all(self._is_exact(part, depth - 1) for part in parts)


def _is_distance(loop: Loop, step: int) -> bool:
    """Whether what is divided to count the trips can be taken not to wrap, as a hash would.

    If it had its top bit, a counter would cross 2 GB, or the loop make over 10^8 trips.
    """
    steps = (constant_step(each) for each in loop.carried)
    return step <= _SMALL_DIVISOR or any(each and not each % step for each in steps)


def _bounds(value: Polynomial) -> Iterator[Polynomial]:
    """For the symbols that are plainly small, such as `key & 255`."""
    for monomial, coefficient in value.terms.items():
        for symbol in (each for each in monomial if isinstance(each, Op)):
            known = plain_range(symbol)
            low, high = known.signed if symbol.width >= 32 else known.unsigned
            if max(-low, high + 1) * abs(coefficient) < _HALF:
                alone = Polynomial({(symbol,): 1})
                yield from (alone - low, alone * -1 + high)
