"""Counts a fixed number of trips in a shift register, which takes one LUT and no carry chain."""

from __future__ import annotations

from functools import cache
from itertools import count
from typing import NamedTuple

from clhls.ir.builder import Builder
from clhls.ir.nodes import FALSE, Node, const

REPEATS = range(8, 1 << 13)
"""Fewer are as cheap in binary, and for more the search for a register takes too long."""


class _Register(NamedTuple):
    """It starts at zero, and shifts in whether its top bit equals the one at `tap`."""

    bits: int
    tap: int

    def first_reached(self, steps: int) -> int | None:
        """Its state after so many steps, unless it has come round by then."""
        state = 0
        for _ in range(steps):
            same = (state >> self.bits - 1 ^ state >> self.tap ^ 1) & 1
            if not (state := (state << 1 | same) & (1 << self.bits) - 1):
                return None
        return state


@cache
def _narrowest(steps: int) -> tuple[_Register, int]:
    registers = (_Register(n, tap) for n in count(steps.bit_length()) for tap in range(n - 1))
    return next((each, end) for each in registers if (end := each.first_reached(steps)))


def last_trip(b: Builder, repeats: int) -> Node:
    """In the loop that is being built: 1 once it has been repeated so often."""
    (bits, tap), before_last = _narrowest(repeats - 1)
    trips, reached = b.carried(const(bits, 0), "trips"), b.carried(FALSE, "last_trip")
    same = b.not_(b.xor(b.slice(trips, bits - 1), b.slice(trips, tap, 1)))
    trips.next = b.concat(same, b.slice(trips, 0, bits - 1))
    reached.next = b.eq(trips, before_last)
    return reached
