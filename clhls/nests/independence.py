"""Whether the iterations of a loop touch memory apart from each other."""

from __future__ import annotations

from itertools import product
from math import gcd

from clhls.analysis.affine import Polynomial
from clhls.analysis.dependence import scopes
from clhls.analysis.directions import Directions
from clhls.ir.builder import Builder
from clhls.ir.nodes import (
    TRUE,
    Access,
    Input,
    Load,
    Loop,
    Node,
    Store,
    accesses_by_memory,
    const,
    walk,
)
from clhls.ir.objects import Memory
from clhls.nests.copier import Preamble
from clhls.nests.nest import Nest
from clhls.nests.outline import loops_in
from clhls.nests.rows import Rows

MOST_PAIRS = 400
"""A body with more pairs of accesses to compare is unrolled already."""


class Independence:
    """With `may_assume`, what cannot be proved may be left to a test at each launch."""

    def __init__(self, nest: Nest, *, may_assume: bool) -> None:
        self._nest, self._may_assume = nest, may_assume
        self._directions = Directions(nest.affine)
        self._rows = Rows(nest.affine, self._directions)
        self._scopes = scopes(nest.kernel.body)
        self._assumed: dict[tuple[Memory, Loop] | Input, Node] = {}

    @property
    def assumptions(self) -> tuple[Node, ...]:
        """What the answers so far rest on."""
        return tuple(each for each in self._assumed.values() if each is not TRUE)

    def holds(self, loop: Loop) -> bool:
        """While the loops round it stand still, no two iterations meet where either writes."""
        if loop.hints.counts_work_items:
            return True
        assumed: dict[tuple[Memory, Loop] | Input, Node] = {}
        for memory, accesses in self._shared(loop).items():
            if len(accesses) * sum(isinstance(x, Store) for x in accesses) <= MOST_PAIRS:
                if self._is_proved(loop, accesses):
                    continue
                if (tests := self._tests_of_signs(loop, accesses)) is not None:
                    assumed.update(tests.items())
                    continue
            if (test := self._test_of_strides(loop, accesses)) is None:
                return False
            # The test of a loop covers those inside it, but not those beside it.
            if not any((memory, outer) in self._assumed for outer in self._nest.affine.nest(loop)):
                assumed[memory, loop] = test
        self._assumed = assumed | self._assumed
        return True

    def never_feeds(self, loops: list[Loop], store: Store, load: Load) -> bool:
        """Whether no load in the nest of `loops`, whose innermost has both, reads the store."""
        affine, outside = self._nest.affine, "=" * len(self._nest.affine.nest(loops[0]))
        harmless = {">", ""} if affine.order[load] < affine.order[store] else {">"}
        vectors = self._directions.between(store, load, outside)
        if all(each.lstrip("=")[:1] in harmless for each in vectors):
            return True
        is_in_place = affine[load.offset] == affine[store.offset] and "" in harmless
        return is_in_place and all(map(self.holds, loops))

    def _shared(self, loop: Loop) -> dict[Memory, list[Access]]:
        """The memories that the loop writes, less those private to an iteration or promised."""
        promises = [each.memories for each in loop.hints.ivdep if each.safelen is None]
        inside = list(walk([loop]))
        return {
            memory: sites
            for memory, sites in accesses_by_memory(inside).items()
            if any(isinstance(each, Store) for each in sites)
            and self._scopes.get(memory) not in inside
            and not any(each is None or memory in each for each in promises)
        }

    def _is_proved(self, loop: Loop, accesses: list[Access]) -> bool:
        stores = [each for each in accesses if isinstance(each, Store)]
        same = "=" * len(self._nest.affine.nest(loop))
        return not any(
            any(self._directions.between(store, other, same + direction))
            for store, other, direction in product(stores, accesses, "<>")
        )

    def _tests_of_signs(self, loop: Loop, accesses: list[Access]) -> dict[Input, Node] | None:
        """The bits that say that each access stays within its row, if that is enough."""
        signs = self._rows.part(loop, accesses)
        if signs is None or (signs and not self._may_assume):
            return None
        if any(self._nest.is_parameter(each) or each.width != 32 for each in signs):
            return None
        b = Builder()
        return {each: b.le(0, each, signed=True) for each in signs}

    def _test_of_strides(self, loop: Loop, accesses: list[Access]) -> Node | None:
        """For `a[i * pitch + j]`: the bit that says that no row reaches into the next.

        Of this loop and those in it, each stride must be at least the span of the lesser ones.
        """
        nest, first = self._nest, accesses[0]
        offset = nest.affine[first.offset]
        is_one_place = all(
            nest.affine[each.offset] == offset and each.size_bytes == first.size_bytes
            for each in accesses
        )
        loops = [each for each in loops_in(walk([loop])) if each in offset.symbols]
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
        return test if test is TRUE or nest.is_of_launch(test) else None


def _rank(stride: Polynomial) -> tuple[int, int]:
    """A guess at the order of strides: constants, then one unknown, then a product of two."""
    return max((len(monomial), abs(c)) for monomial, c in stride.terms.items())
