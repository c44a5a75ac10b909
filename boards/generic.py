"""The targets without a board: the speed and size of an ECP5-85F, and a wide, distant memory."""

from __future__ import annotations

from clhls.boards.families import describe_part
from clhls.target import Part, Target


def _generic(name: str, speed: str) -> Target:
    part = Part("LFE5U-85F", "BG381", speed)
    family, capacity = describe_part(part)
    return Target(
        name, family, capacity, clock_mhz=100, bus_width=256, memory_latency_cycles=40, part=part
    )


GENERIC = _generic("generic", speed="6")
GENERIC_8 = _generic("generic-8", speed="8")
