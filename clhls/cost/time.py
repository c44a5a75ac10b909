"""How the times of loops add up. Planned loops and those that are only sketched share this law."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Cycles = TypeVar("Cycles", float, "NDArray[np.float64]")
"""One figure, or one for each of several sizes of a launch."""

_SHARPNESS = 8
RIVALRY = 2 ** (1 / _SHARPNESS)
"""How much longer than either `side_by_side` takes two equal jobs to be."""


@dataclass(frozen=True)
class Time(Generic[Cycles]):
    """Of one iteration of a loop, of one invocation, or of a launch."""

    cycles: Cycles
    """Until the next one can start."""
    bus_cycles: Cycles
    """For which global memory is occupied."""
    fill_cycles: Cycles
    """What it takes on top of `cycles` to come to its end."""

    @property
    def duration_cycles(self) -> Cycles:
        return self.cycles + self.fill_cycles

    def repeated(self, trips: Cycles) -> Time[Cycles]:
        """Each starts when the one before allows, and only the last is waited for."""
        return Time(trips * self.cycles, trips * self.bus_cycles, self.fill_cycles)

    def then(self, other: Time[Cycles]) -> Time[Cycles]:
        """The other starts when this one has ended."""
        return Time(
            self.cycles + other.cycles,
            self.bus_cycles + other.bus_cycles,
            self.fill_cycles + other.fill_cycles,
        )

    def drained(self) -> Time[Cycles]:
        """If the next one may start only when this one has ended."""
        return Time(self.duration_cycles, self.bus_cycles, 0 * self.fill_cycles)


def iteration_time(interval: Cycles, latency: Cycles, bus_cycles: Cycles) -> Time[Cycles]:
    """Of a pipeline that takes a token at that interval, or else as often as the memory allows."""
    cycles = interval + _excess(bus_cycles, interval)
    return Time(cycles, bus_cycles, _excess(latency, cycles))


def side_by_side(first: Cycles, others: Iterable[Cycles]) -> Cycles:
    """The time of jobs that overlap: the longest, and a little more if others come near it.

    Queues between them are short, so near rivals do hold each other up. A search gains too, since
    it sees some profit in speeding up either of two equal jobs.
    """
    jobs: list[Cycles] = [first]
    jobs += others
    scale: Cycles = 1 + 0 * first  # without it, the powers of a deep nest overflow
    for each in jobs:
        scale = scale + each
    total: Cycles = 0 * first
    for each in jobs:
        total = total + (each / scale) ** _SHARPNESS
    longest: Cycles = scale * total ** (1 / _SHARPNESS)
    return longest


def _excess(amount: Cycles, limit: Cycles) -> Cycles:
    excess: Cycles = (amount - limit) * (amount > limit)
    return excess
