"""Builds the nodes of a nest again, for iterations that are given by their numbers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import reduce

from clhls.analysis.affine import Polynomial
from clhls.analysis.predicates import Literal, conjunction
from clhls.ir.builder import Builder, N
from clhls.ir.nodes import Carried, Leaf, Loop, Node, Op, cone, const
from clhls.ir.rewriter import Rewriter
from clhls.nests.nest import Nest
from clhls.passes.loops.iterations import IterationCopier


class Preamble(Rewriter):
    """Starts a new kernel with the values that the nest takes from outside."""

    def __init__(self, nest: Nest) -> None:
        super().__init__()
        self.nest = nest
        self.body(nest.preamble)
        self.b.span = nest.root.span

    def all_of(self, conditions: Iterable[Literal]) -> Node:
        return conjunction(self.b, [(self.value(node), bit) for node, bit in conditions])

    def polynomial(self, value: Polynomial, numbers: Mapping[N, Node] | None = None) -> Node:
        """`numbers` has a 32-bit value for each of its loops, and may for other symbols."""
        b, known = self.b, dict[Node, Node]((numbers or {}).items())

        def factor(symbol: Node) -> Node:
            return known.get(symbol) or b.resize(self.value(symbol), 32)

        terms = [
            reduce(b.mul, sorted([const(32, coefficient), *map(factor, monomial)], key=b.depth_of))
            for monomial, coefficient in value.terms.items()
        ]
        return total(b, terms)


def total(b: Builder, terms: Iterable[Node]) -> Node:
    """A 32-bit sum, with what changes least added first, so that it is hoisted."""
    return reduce(b.add, sorted([const(32, 0), *terms], key=b.depth_of))


class PointCopier(IterationCopier):
    """Copies nodes of a nest at one point. The counters of the loops in `numbers` are derived."""

    def __init__(self, preamble: Preamble, numbers: Mapping[Loop, Node]) -> None:
        super().__init__()
        self.b = preamble.b
        self.numbers = numbers
        self._nest, self._preamble = preamble.nest, preamble

    def value(self, node: Node) -> Node:
        if node in self.new:
            return self.new[node]
        if isinstance(node, Leaf) or self._nest.is_invariant(node):
            return self._preamble.value(node)
        assert isinstance(node, Carried), "only a counter is built on demand"
        self.bind(node, self._counter(node))
        return self.new[node]

    def all_of(self, conditions: Iterable[Literal]) -> Node:
        return conjunction(self.b, [(self.value(node), bit) for node, bit in conditions])

    def arithmetic(self, value: Node) -> Node:
        """Builds a value that follows from the counters alone, and nothing else."""
        makers = (x for x in cone([value]) if isinstance(x, Op) and x in self._nest.inside)
        self.body(sorted(makers, key=self._nest.affine.order.__getitem__))
        return self.value(value)

    def _counter(self, carried: Carried) -> Node:
        b, step = self.b, self._nest.step(carried)
        assert step is not None
        number = b.resize(self.numbers[self._nest.affine.nest(carried)[-1]], carried.width)
        factor = step if isinstance(step, int) else self._preamble.polynomial(step)
        return b.add(self.value(carried.init), b.mul(number, factor))
