"""Proves that a polynomial in integers is not negative, given others that are not.

This is Fourier-Motzkin elimination, stretched to products as in Blume and Eigenmann's range test:
`c * x + r` is least at one of the bounds of `x`, wherever the sign of `c` can be proved.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

_MOST_BOUNDS = 6
"""On each side of a variable. Elimination can square their number at each step."""
_MOST_STEPS = 300

Terms = dict[tuple[int, ...], int]
"""Coefficients, none of them 0, by their variables in rising order. The constant's has none."""


def combined(*scaled: tuple[int, Terms]) -> Terms:
    """The sum of the polynomials, each times its factor."""
    totals: Terms = {}
    for factor, terms in scaled:
        for monomial, coefficient in terms.items():
            totals[monomial] = totals.get(monomial, 0) + factor * coefficient
    return {m: total for m, total in totals.items() if total} if 0 in totals.values() else totals


def _times(a: Terms, b: Terms) -> Terms:
    rows = [(c, {tuple(sorted(m + n)): d for n, d in b.items()} if m else b) for m, c in a.items()]
    return combined(*rows)


def _split(terms: Terms) -> tuple[int, Terms, Terms] | None:
    """The highest variable `x`, and the `c` and `r` of `c * x + r`. None for a constant."""
    if not (variables := [monomial[-1] for monomial in terms if monomial]):
        return None
    highest, factor, rest = max(variables), {}, {}
    for monomial, coefficient in terms.items():
        if monomial and monomial[-1] == highest:
            factor[monomial[:-1]] = coefficient
        else:
            rest[monomial] = coefficient
    return highest, factor, rest


class Inequalities:
    """Each fact is a polynomial that is at least 0, and counts as a bound on its highest variable.

    So number a loop's counter above whatever its limits are made of.
    """

    def __init__(self, facts: Iterable[Terms]) -> None:
        self._bounds: dict[tuple[int, int], list[tuple[int, Terms]]] = defaultdict(list)
        """By variable `x` and sign `s`: each `a > 0` and `g` for which `s * a * x + g >= 0`."""
        self._steps = 0
        for fact in facts:
            self._add(fact)

    def _add(self, fact: Terms) -> None:
        if (parts := _split(fact)) is None or parts[1].keys() != {()}:
            return
        variable, factor, rest = parts
        sign, size = (1 if factor[()] > 0 else -1), abs(factor[()])
        known = self._bounds[variable, sign]
        if len(known) < _MOST_BOUNDS and (size, rest) not in known:
            known.append((size, rest))
            for other_size, other in self._bounds[variable, -sign]:
                self._add(combined((other_size, rest), (size, other)))

    def proves(self, claim: Terms) -> bool:
        """True only if the claim is at least 0 wherever the facts hold."""
        self._steps = 0
        return self._follows(claim)

    def _follows(self, claim: Terms) -> bool:
        if (parts := _split(claim)) is None:
            return claim.get((), 0) >= 0
        variable, factor, rest = parts
        self._steps += 1
        for sign in (1, -1) if self._steps < _MOST_STEPS else ():
            bounds = self._bounds[variable, sign]
            if bounds and self._follows(combined((sign, factor))):
                # a * claim >= a * rest - sign * factor * g, and an integer above -1 is at least 0.
                return any(
                    self._follows(combined((a, rest), (-sign, _times(factor, g)), (a - 1, {(): 1})))
                    for a, g in bounds
                )
        return False
