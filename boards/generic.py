"""The targets without a board: a large FPGA, and a wide, distant memory."""

from __future__ import annotations

from clhls.boards.families import describe_part
from clhls.target import Part, Target


def _generic(name: str, part: Part) -> Target:
    family, capacity = describe_part(part)
    return Target(
        name, family, capacity, clock_mhz=100, bus_width=256, memory_latency_cycles=40, part=part
    )


GENERIC = _generic("generic", Part("LFE5U-85F", "BG381", "6"))
GENERIC_8 = _generic("generic-8", Part("LFE5U-85F", "BG381", "8"))
GENERIC_XC7 = _generic("generic-xc7", Part("XC7A100T", "CSG324", "1"))
