"""How the times of loops add up. Planned loops and those that are only sketched share this law."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Cycles = TypeVar("Cycles", float, NDArray[np.float64])
"""One figure, or one for each of several sizes of a launch."""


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

    def drained(self) -> Time[Cycles]:
        """If the next one may start only when this one has ended."""
        return Time(self.duration_cycles, self.bus_cycles, 0 * self.fill_cycles)
