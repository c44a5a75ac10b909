"""What is decided about a queue."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from clhls.target import Resources

Storage = Literal["registers", "lutram", "bram", "counter", "chain"]


@dataclass(frozen=True)
class QueuePlan:
    width: int
    depth: int
    storage: Storage
    latency_cycles: int
    """The queue passes a token a cycle if it is deeper than this."""
    area: Resources
