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
_WORTH_ITS_DSPS = 1.1
"""Likewise where a smaller one is as fast, but takes more DSPs."""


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
    """From the slowest up: those that fit the budget and are faster than every smaller one.

    So are those that outdo every smaller one with no more DSPs, for when other nests take the rest.
    """
    priced = [(prices.area(each.estimate.size), each) for each in options]
    fitting = [pair for pair in priced if pair[0].fits(prices.budget)]
    kept, best, by_dsps = [], inf, dict[int, float]()
    for area, option in sorted(fitting, key=lambda pair: prices.weight(pair[0])):
        rival = min((cycles for dsps, cycles in by_dsps.items() if dsps <= area.dsps), default=inf)
        if is_fastest := option.cycles * _WORTHWHILE < best:
            best = option.cycles
        if is_fastest or option.cycles * _WORTH_ITS_DSPS < rival:
            kept.append(option)
            by_dsps[area.dsps] = option.cycles
    return sorted(kept, key=lambda each: -each.cycles)
