"""Compares accesses by row and column, where each is sure to stay within its row.

That parts `a[i * n + j]` from `a[j * n + i]` for `j >= i`, which no comparison of whole offsets
can: which of the two lies higher depends on the iterations.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

from clhls.analysis.affine import Affine, Monomial, Polynomial
from clhls.analysis.directions import Directions
from clhls.analysis.inequalities import Inequalities, Terms, combined
from clhls.ir.nodes import Access, Input, Loop, Node, Store


@dataclass(frozen=True)
class _Subscript:
    row: Polynomial
    column: Polynomial
    """In bytes."""


class Rows:
    def __init__(self, affine: Affine, directions: Directions) -> None:
        self._affine, self._directions = affine, directions
        self._leaves: dict[Node, int] = {}

    def part(self, loop: Loop, accesses: list[Access]) -> list[Input] | None:
        """The inputs that must not be negative, if then no two iterations meet at a store."""
        offsets = [self._affine[each.offset] for each in accesses]
        outside = len(self._affine.nest(loop))
        symbols = (x for offset in offsets for x in offset.symbols if not isinstance(x, Loop))
        if any(self._affine.depth(each) > outside for each in symbols):
            return None
        for pitch in dict.fromkeys(x for offset in offsets for x in _pitches(offset)):
            places = {
                x: _split(offset, *pitch) for x, offset in zip(accesses, offsets, strict=True)
            }
            columns = (x for place in places.values() for x in place.column.symbols)
            signs = [each for each in dict.fromkeys(columns) if isinstance(each, Input)]
            length = Polynomial(dict([pitch]))
            stores = (each for each in accesses if isinstance(each, Store))
            if all(self._stays(*pair, length, signs) for pair in places.items()) and all(
                self._meet_only_at_once(loop, a, b, places) for a, b in product(stores, accesses)
            ):
                return signs
        return None

    def _stays(
        self, access: Access, place: _Subscript, length: Polynomial, signs: Iterable[Input]
    ) -> bool:
        facts = [*(Polynomial({(x,): 1}) for x in signs), *self._directions.facts(access)]
        known = Inequalities(map(self._terms, facts))
        room = length - place.column - access.size_bytes
        return known.proves(self._terms(place.column)) and known.proves(self._terms(room))

    def _meet_only_at_once(
        self, loop: Loop, a: Access, b: Access, places: dict[Access, _Subscript]
    ) -> bool:
        """Whether the two can share a byte only in one iteration of the loop."""
        outside = len(self._affine.nest(loop))

        def gap(first: Polynomial, second: Polynomial) -> Terms:
            return combined((1, self._terms(second, outside)), (-1, self._terms(first)))

        rows, columns = gap(places[a].row, places[b].row), gap(places[a].column, places[b].column)
        facts = [rows, combined((-1, rows))]
        facts.append(combined((1, columns), (b.size_bytes - 1, {(): 1})))
        facts.append(combined((-1, columns), (a.size_bytes - 1, {(): 1})))
        facts += map(self._terms, self._directions.facts(a))
        facts += (self._terms(each, outside) for each in self._directions.facts(b))
        known, trip = Inequalities(facts), Polynomial({(loop,): 1})
        return all(known.proves(combined((sign, gap(trip, trip)))) for sign in (1, -1))

    def _terms(self, value: Polynomial, shared_levels: int | None = None) -> Terms:
        """What varies within the `shared_levels` outermost loops gets a second variable."""

        def variable(symbol: Node) -> int:
            if isinstance(symbol, Input):
                return self._leaves.setdefault(symbol, -len(self._leaves) - 1)
            differs = shared_levels is not None and self._affine.depth(symbol) > shared_levels
            return 2 * self._affine.order.setdefault(symbol, len(self._affine.order)) + differs

        return {tuple(sorted(map(variable, m))): c for m, c in value.terms.items()}


def _pitches(offset: Polynomial) -> Iterator[tuple[Monomial, int]]:
    """Each term by which a loop moves the offset may be the length of a row."""
    for monomial, coefficient in offset.terms.items():
        rest = tuple(each for each in monomial if not isinstance(each, Loop))
        if rest != monomial:
            yield rest, abs(coefficient)


def _split(offset: Polynomial, scale: Monomial, multiple: int) -> _Subscript:
    """The offset is `row * scale * multiple + column`."""
    rows, columns = [], []
    for monomial, coefficient in offset.terms.items():
        count = round(coefficient / multiple) if Counter(scale) <= Counter(monomial) else 0
        rows.append((tuple((Counter(monomial) - Counter(scale)).elements()), count))
        columns.append((monomial, coefficient - count * multiple))
    return _Subscript(Polynomial.sum_of(rows), Polynomial.sum_of(columns))
