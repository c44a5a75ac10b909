"""The default target: no board, but the speed and size of an ECP5-85F of grade 6."""

from __future__ import annotations

from clhls.boards.families import ECP5
from clhls.target import Resources, Target

GENERIC = Target(
    name="generic",
    family=ECP5,
    capacity=Resources(luts=83640, ffs=83640, dsps=156, brams=208),
    clock_mhz=100,
    bus_width=256,
    memory_latency_cycles=40,
)
