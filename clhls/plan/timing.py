"""How long one node takes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Timing:
    delay_ps: int = 0
    """From the operands to the value or, with a latency, to the clock edge."""
    latency: int = 0
    after_ps: int = 0
    """With a latency: how late in its stage the value comes."""
    kind: Literal["other", "logic", "inverter", "carry"] = "other"
    """Logic may share a LUT with the logic before it. Carry chains overlap in time."""
