"""An axis of a plot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10

_MARGIN = 1.12
_TICK_TENTHS = (10,), (10, 20, 50), (10, 20, 30, 50), *(range(10, 100, by) for by in (10, 5, 1))
"""The ticks of a decade, from the fewest to the most."""


@dataclass(frozen=True)
class Axis:
    """Logarithmic, so that designs which trade area for time evenly lie on a line."""

    low: float
    high: float
    start: int
    end: int

    @staticmethod
    def over(values: Sequence[float], start: int, end: int) -> Axis:
        return Axis(min(values) / _MARGIN, max(values) * _MARGIN, start, end)

    def at(self, value: float) -> float:
        along = log10(value / self.low) / log10(self.high / self.low)
        return round(self.start + along * (self.end - self.start), 1)

    def ticks(self) -> list[tuple[float, str]]:
        """The place and the text of each."""
        decades = range(floor(log10(self.low)), ceil(log10(self.high)) + 1)
        for tenths in _TICK_TENTHS:
            values = [step * 10.0**decade / 10 for decade in decades for step in tenths]
            if len(inside := [x for x in values if self.low <= x <= self.high]) >= 4:
                break
        return [(self.at(value), f"{value:,.10g}") for value in inside]
