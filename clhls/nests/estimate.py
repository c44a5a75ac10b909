"""The time and area that the optimiser expects of some code, before any of it is scheduled."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from clhls.cost.time import Time
from clhls.cost.trips import ASSUMED_SIZES
from clhls.ir.objects import Memory
from clhls.target import Resources

Amount = NDArray[np.float64]
"""A figure for each of `ASSUMED_SIZES`."""

NOTHING: Amount = np.zeros(len(ASSUMED_SIZES))


@dataclass(frozen=True)
class Ports:
    """What code asks of an on-chip array in one cycle."""

    banks: int = 1
    replicas: int = 1

    def __or__(self, other: Ports) -> Ports:
        return Ports(max(self.banks, other.banks), max(self.replicas, other.replicas))


@dataclass(frozen=True)
class Size:
    """Loops share their arrays, so those are priced only when all the loops are known."""

    area: Resources = field(default_factory=Resources)
    arrays: Mapping[Memory, Ports] = field(default_factory=dict)

    def __add__(self, other: Size) -> Size:
        more = {key: self.arrays.get(key, ports) | ports for key, ports in other.arrays.items()}
        return Size(self.area + other.area, {**self.arrays, **more})


@dataclass(frozen=True)
class Estimate:
    """Of one invocation of a loop, or of a launch."""

    time: Time[Amount]
    size: Size
    moved_bytes: Amount


def typical(amount: Amount) -> float:
    """The geometric mean over the sizes."""
    return float(np.maximum(amount, 1).prod() ** (1 / len(amount)))
