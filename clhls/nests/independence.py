"""Whether the iterations of a loop touch memory apart from each other."""

from __future__ import annotations

from collections import defaultdict
from itertools import product
from math import gcd

from clhls.analysis.affine import Polynomial
from clhls.analysis.dependence import scopes
from clhls.analysis.directions import Directions
from clhls.ir.nodes import TRUE, Access, Input, Loop, Node, Store, cone, const, walk
from clhls.ir.objects import Memory
from clhls.nests.copier import Preamble
from clhls.nests.nest import Nest

_MOST_PAIRS = 400
"""A body with more pairs of accesses to compare is unrolled already."""


class Independence:
    """With `may_assume`, what cannot be proved may be left to a test at each launch."""

    def __init__(self, nest: Nest, *, may_assume: bool) -> None:
        self._nest, self._may_assume = nest, may_assume
        self._directions = Directions(nest.affine)
        self._scopes = scopes(nest.kernel.body)
        self._assumed: dict[Memory, Node] = {}

    @property
    def assumptions(self) -> tuple[Node, ...]:
        """What the answers so far rest on."""
        return tuple(each for each in self._assumed.values() if each is not TRUE)

    def holds(self, loop: Loop) -> bool:
        """While the loops round it stand still, no two iterations meet where either writes."""
        if loop.hints.origin in ("groups", "items"):
            return True
        assumed = {}
        for memory, accesses in self._shared(loop).items():
            if not self._is_proved(loop, accesses):
                if (test := self._test_of_strides(loop, accesses)) is None:
                    return False
                assumed[memory] = test
        self._assumed = assumed | self._assumed
        return True

    def _shared(self, loop: Loop) -> dict[Memory, list[Access]]:
        """The memories that the loop writes, less those private to an iteration or promised."""
        promises = [each.memories for each in loop.hints.ivdep if each.safelen is None]
        accesses: dict[Memory, list[Access]] = defaultdict(list)
        inside = list(walk([loop]))
        for node in inside:
            if isinstance(node, Access):
                accesses[node.memory].append(node)
        return {
            memory: sites
            for memory, sites in accesses.items()
            if any(isinstance(each, Store) for each in sites)
            and self._scopes.get(memory) not in inside
            and not any(each is None or memory in each for each in promises)
        }

    def _is_proved(self, loop: Loop, accesses: list[Access]) -> bool:
        stores = [each for each in accesses if isinstance(each, Store)]
        same = "=" * len(self._nest.affine.nest(loop))
        return len(stores) * len(accesses) <= _MOST_PAIRS and not any(
            any(self._directions.between(store, other, same + direction))
            for store, other, direction in product(stores, accesses, "<>")
        )

    def _test_of_strides(self, loop: Loop, accesses: list[Access]) -> Node | None:
        """For `a[i * pitch + j]`: the bit that says that no row reaches into the next.

        Each stride, from the least up, must be at least the span of those below it.
        """
        nest, first = self._nest, accesses[0]
        offset = nest.affine[first.offset]
        is_one_place = all(
            nest.affine[each.offset] == offset and each.size_bytes == first.size_bytes
            for each in accesses
        )
        loops = [each for each in offset.symbols if isinstance(each, Loop)]
        is_box = nest.is_affine(offset) and all(map(nest.is_rectangular, loops))
        if not (self._may_assume and is_one_place and is_box and loop in loops):
            return None
        values = Preamble(nest)
        b = values.b
        test: Node = TRUE
        span: Node = const(64, first.size_bytes)
        for each in sorted(loops, key=lambda each: _rank(offset.stride(each))):
            assert each.repeats is not None
            scale = gcd(*offset.stride(each).terms.values())
            terms = offset.stride(each).terms.items()
            units = values.polynomial(Polynomial({m: c // scale for m, c in terms}))
            stride = b.mul(b.resize(units, 64), scale)
            test = b.and_(test, b.and_(b.not_(b.slice(units, 31)), b.le(span, stride)))
            span = b.add(span, b.mul(stride, b.resize(values.value(each.repeats), 64)))
        inputs = [node for node in cone([test]) if isinstance(node, Input)]
        is_of_launch = not any(map(nest.is_parameter, inputs))
        return test if is_of_launch and (inputs or test is TRUE) else None


def _rank(stride: Polynomial) -> tuple[int, int]:
    """A guess at the order of strides: constants, then one unknown, then a product of two."""
    return max((len(monomial), abs(c)) for monomial, c in stride.terms.items())
