"""Counters whose values need no order, built as shift registers: no carry chain, few LUTs."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

# For each width, the bits below the top one that feed back in a maximal-length register.
_TAPS = {
    2: (0,), 3: (1,), 4: (2,), 5: (2,), 6: (4,), 7: (5,), 8: (5, 4, 3), 9: (4,), 10: (6,),
    11: (8,), 12: (5, 3, 0), 13: (3, 2, 0), 14: (4, 2, 0), 15: (13,), 16: (14, 12, 3), 17: (13,),
    18: (10,), 19: (5, 1, 0), 20: (16,), 21: (18,), 22: (20,), 23: (17,), 24: (22, 21, 16),
}  # fmt: skip
MOST_STATES = 1 << max(_TAPS)


class Cycle:
    """A cycle of at least `states` distinct values, which passes through zero."""

    def __init__(self, states: int) -> None:
        if not 1 <= states <= MOST_STATES:
            raise ValueError(f"A cycle has 1 to {MOST_STATES} states, not {states}")
        self.bits = max(2, (states - 1).bit_length())
        self._through_ones = states == 1 << self.bits

    def after(self, state: Value) -> Value:
        return Cat(state[-1] ^ self._feedback(state[:-1]), state[:-1])

    def before(self, state: Value) -> Value:
        return Cat(state[1:], state[0] ^ self._feedback(state[1:]))

    def nth(self, steps: int) -> int:
        """The value that many steps after zero."""
        state, kept = 0, (1 << self.bits - 1) - 1
        taps = sum(1 << tap for tap in _TAPS[self.bits]) | kept + 1
        for _ in range(steps):
            detour = self._through_ones and state & kept == kept
            state = (state & kept) << 1 | ((state & taps).bit_count() + 1 + detour) & 1
        return state

    def _feedback(self, kept: Value) -> Value:
        parity = ~Cat(kept[tap] for tap in _TAPS[self.bits]).xor()
        return parity ^ kept.all() if self._through_ones else parity


class Tally(wiring.Component):
    """Counts from 0 to `limit`, and tells only whether it is at either end or at one.

    `empty` and `full` are registers, and `one` is a LUT or two behind them. `up` and `down` may
    come together, but neither may come at the end that it would pass.
    """

    def __init__(self, limit: int) -> None:
        if limit < 1:
            raise ValueError(f"The limit must be at least 1, not {limit}")
        self._limit = limit
        outputs = {"empty": Out(1, init=1), "one": Out(1), "full": Out(1)}
        super().__init__({"up": In(1), "down": In(1), **outputs})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if self._limit == 1:
            m.d.sync += self.full.eq(self.up | self.full & ~self.down)
            m.d.comb += [self.empty.eq(~self.full), self.one.eq(self.full)]
            return m

        if self._limit == 2:
            at_one = one_short = ~self.empty & ~self.full
        else:
            # The flags tell the two ends apart from the rest, so the ends may share a value.
            cycle = Cycle(self._limit)
            count = Signal(cycle.bits)
            at_one, one_short = count == cycle.nth(1), count == cycle.nth(self._limit - 1)
            with m.If(self.up ^ self.down):
                m.d.sync += count.eq(Mux(self.up, cycle.after(count), cycle.before(count)))
        m.d.comb += self.one.eq(at_one)
        with m.If(self.up ^ self.down):
            m.d.sync += self.empty.eq(~self.up & self.one)
            m.d.sync += self.full.eq(self.up & one_short)
        return m


class Timer(wiring.Component):
    """`expired`, a register, rises when `restart` has been low for `cycles` cycles in a row."""

    def __init__(self, cycles: int) -> None:
        if cycles < 1:
            raise ValueError(f"A timer runs for at least 1 cycle, not {cycles}")
        self._cycles = cycles
        super().__init__({"restart": In(1), "expired": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        cycle = Cycle(self._cycles)
        count = Signal(cycle.bits, reset_less=True)
        with m.If(self.restart):
            m.d.sync += [count.eq(0), self.expired.eq(0)]
        with m.Else():
            m.d.sync += count.eq(cycle.after(count))
            m.d.sync += self.expired.eq(self.expired | (count == cycle.nth(self._cycles - 1)))
        return m
