"""What is decided about a queue."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from clhls.target import Resources

Storage = Literal["registers", "lutram", "bram", "counter", "chain"]

DEEPEST_SIDE_QUEUE = 255
"""The most tokens that wait beside a load or an inner loop."""


@dataclass(frozen=True)
class QueuePlan:
    width: int
    depth: int
    storage: Storage
    latency_cycles: int
    """The queue passes a token a cycle if it is deeper than this."""
    area: Resources
