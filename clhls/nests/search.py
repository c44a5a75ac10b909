"""Spends area where it buys most time: among the loops of a kernel, and then among the kernels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import log
from typing import TypeVar

from clhls.cost.time import RIVALRY
from clhls.ir.nodes import Loop, walk
from clhls.nests.choices import Choices
from clhls.nests.estimate import Estimate, typical
from clhls.nests.option import Option
from clhls.nests.prices import Prices
from clhls.target import Resources

_AS_FAST = 1.03
"""Of two designs whose times are this close, the smaller is taken."""
_LEAST_GAIN = 1.002
_AREA_EXPONENT = 2
_NEGLIGIBLE = 0.04
"""Of the budget. It is added to each area, since to double a tiny design costs nothing."""
_CLEAR_GAIN = 1.25
"""A rewrite is cheap if it divides by this the time multiplied by a power of the area."""
_HALO = 1.1
"""A much smaller design may take this much longer, as a window does to fill."""

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Design:
    """A kernel with some of its loops rewritten, none of them inside another."""

    choices: Choices
    chosen: Mapping[Loop, Option]
    estimate: Estimate
    cycles: float
    area: Resources


class Search:
    def __init__(self, prices: Prices) -> None:
        self.prices = prices
        self._weight = cache(lambda option: prices.weight(prices.area(option.estimate.size)))

    def design(self, choices: Choices, chosen: Mapping[Loop, Option]) -> Design:
        estimate = choices.model.whole({loop: each.estimate for loop, each in chosen.items()})
        area = self.prices.area(estimate.size) + self.prices.kernel
        return Design(choices, chosen, estimate, typical(estimate.time.duration_cycles), area)

    def cheapest(self, variants: Iterable[Choices], room: Resources) -> Design:
        """With the rewrites that cost little for what they gain. The first variant always fits."""

        def cost(design: Design) -> float:
            return log(design.cycles) + _AREA_EXPONENT * log(
                _NEGLIGIBLE + self.prices.weight(design.area)
            )

        def best(design: Design, others: Iterable[Design]) -> Design:
            fast = (each for each in others if each.cycles <= _HALO * design.cycles)
            clear = (each for each in fast if cost(each) + log(_CLEAR_GAIN) < cost(design))
            return min(clear, key=cost, default=design)

        def settled(choices: Choices) -> Design:
            design = self.design(choices, {})
            while True:
                near = (x for x in self._moves(design, cheap=True) if _has_room(x, design, room))
                if (better := best(design, near)) is design:
                    return design
                design = better

        first, *others = map(settled, variants)
        return best(first, (each for each in others if each.area.fits(room)))

    def ladder(self, variants: Iterable[Choices], start: Design, room: Resources) -> list[Design]:
        """`start`, and after it ever faster designs."""

        def moves(design: Design) -> Iterator[Design]:
            near = self._moves(design, cheap=False, dsps=room.dsps)
            return (each for each in near if each.area.fits(room))

        found = [start]
        for choices in variants:
            first = start if choices is start.choices else self.design(choices, {})
            path = self._climb(first, moves, lambda each: (each.cycles, each.area))
            found += [x for x in path if x.cycles < start.cycles and x.area.fits(room)]
        return sorted(found, key=lambda each: -each.cycles)

    def divide(self, ladders: Sequence[list[Design]], room: Resources) -> list[Design]:
        """A design from each ladder. The kernels are taken to run in turn."""

        def measure(designs: list[Design]) -> tuple[float, Resources]:
            return sum(x.cycles for x in designs), sum((x.area for x in designs), Resources())

        def moves(designs: list[Design]) -> Iterator[list[Design]]:
            for k, ladder in enumerate(ladders):
                changed = ([*designs[:k], each, *designs[k + 1 :]] for each in ladder)
                yield from (each for each in changed if measure(each)[1].fits(room))

        path = self._climb([ladder[0] for ladder in ladders], moves, measure)
        designs = path[-1]
        for k, ladder in enumerate(ladders):
            others = measure([*designs[:k], *designs[k + 1 :]])[1]
            alike = [x for x in ladder if x.cycles <= _AS_FAST * designs[k].cycles]
            # To speed up only one of two loops that run side by side is no sure gain.
            alike += ladder[:1] * (ladder[0].cycles <= _AS_FAST * RIVALRY * designs[k].cycles)
            fitting = [x for x in alike if (x.area + others).fits(room)] or [designs[k]]
            designs[k] = min(fitting, key=lambda each: self.prices.weight(each.area))
        return designs

    def _moves(self, design: Design, *, cheap: bool, dsps: int | None = None) -> Iterator[Design]:
        """A loop's rewrite takes the place of those inside it and round it.

        With `dsps`, only those that stay within so many, and that no smaller such one outdoes.
        """
        for loop, site in design.choices.sites.items():
            inside = set(walk([loop]))
            kept = {
                other: option
                for other, option in design.chosen.items()
                if other not in inside and loop not in walk([other])
            }
            current = design.chosen.get(loop)
            options = site.findings.cheap if cheap else site.findings.options
            if dsps is not None and any(each.estimate.size.area.dsps for each in options):
                without = design.choices.model.whole({x: y.estimate for x, y in kept.items()})
                own = design.choices.model.as_written(loop).size.area.dsps
                options = self._within(options, dsps - without.size.area.dsps + own)
            for option in options:
                if current is None or option.cycles < current.cycles:
                    yield self.design(design.choices, {**kept, loop: option})

    def _within(self, options: list[Option], dsps: int) -> list[Option]:
        kept: list[Option] = []
        for option in sorted(options, key=self._weight):
            is_faster = not kept or option.cycles < kept[-1].cycles
            kept += [option] * (is_faster and option.estimate.size.area.dsps <= dsps)
        return kept

    def _climb(
        self,
        state: T,
        moves: Callable[[T], Iterable[T]],
        measure: Callable[[T], tuple[float, Resources]],
    ) -> list[T]:
        """Takes the move that gains most for its area, until none gains."""
        path = [state]
        while True:
            cycles, area = measure(path[-1])
            weight, best, steepest = self.prices.weight(area), None, 0.0
            for move in moves(path[-1]):
                new_cycles, new_area = measure(move)
                more = max(self.prices.weight(new_area) - weight, weight / 1000)
                if new_cycles * _LEAST_GAIN < cycles and log(cycles / new_cycles) / more > steepest:
                    best, steepest = move, log(cycles / new_cycles) / more
            if best is None:
                return path
            path.append(best)


def _has_room(new: Design, old: Design, room: Resources) -> bool:
    return new.area.fits(room) or new.area.fits(old.area)
