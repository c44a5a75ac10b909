"""One way to rewrite a nest, and how to choose among several."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from math import inf

from clhls.ir.kernel import Kernel, Rewrite
from clhls.nests.estimate import Estimate, typical
from clhls.nests.prices import Prices

_WORTHWHILE = 1.02
"""A larger design must be this much faster to be worth keeping in view."""


@dataclass(frozen=True, eq=False)
class Option:
    estimate: Estimate
    build: Callable[[], Kernel]
    """Gives the outlined nest as rewritten, with what it assumes of a launch."""
    describe: Callable[[], Rewrite]
    lanes: int

    @cached_property
    def cycles(self) -> float:
        return typical(self.estimate.time.duration_cycles)


def frontier(options: Iterable[Option], prices: Prices) -> list[Option]:
    """From the smallest up: those that fit the budget and are faster than every smaller one."""
    priced = [(prices.area(each.estimate.size), each) for each in options]
    fitting = [(prices.weight(area), each) for area, each in priced if area.fits(prices.budget)]
    kept, best = [], inf
    for _, option in sorted(fitting, key=lambda pair: pair[0]):
        if option.cycles * _WORTHWHILE < best:
            kept.append(option)
            best = option.cycles
    return kept
