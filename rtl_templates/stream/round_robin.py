"""A fair arbiter whose grant is a register."""

from __future__ import annotations

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class RoundRobin(wiring.Component):
    """Gives `count` clients turns. `grant` (one-hot) and `index` are registers.

    `chosen` says that the granted client asks. The grant moves to the next client that asks when
    the turn is `done`, or when its holder does not ask and it is not `locked`. It rests where it is
    if nobody else asks, so a lone client never waits, and no cycle is lost while any client waits.
    """

    def __init__(self, count: int) -> None:
        if count < 1:
            raise ValueError(f"An arbiter has at least 1 client, not {count}")
        self._count = count
        super().__init__(
            {
                "requests": In(count),
                "done": In(1),
                "locked": In(1),
                "grant": Out(count, init=1),
                "index": Out(range(count)),
                "chosen": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        count = self._count
        m.d.comb += self.chosen.eq((self.requests & self.grant).any())
        if count == 1:
            return m

        moves_on = self.done | ~self.chosen & ~self.locked
        if count == 2:
            m.d.comb += self.grant.eq(Cat(~self.index, self.index))
            m.d.sync += self.index.eq(self.index ^ (moves_on & (self.requests & ~self.grant).any()))
            return m

        # The clients after the granted one come first, and then all from the start.
        after = Signal(count, init=(1 << count) - 2)
        later = Signal(count)
        first = Signal(count)
        m.d.comb += later.eq(self.requests & after)
        for k in range(count):
            is_first_later = later[k] & ~later[:k].any()
            is_first = self.requests[k] & ~self.requests[:k].any() & ~later.any()
            m.d.comb += first[k].eq(is_first_later | is_first)

        with m.If(self.requests.any() & moves_on):
            m.d.sync += [self.grant.eq(first), after.eq(Cat(first[:k].any() for k in range(count)))]
            for bit, target in enumerate(self.index):
                m.d.sync += target.eq(Cat(first[k] for k in range(count) if k >> bit & 1).any())
        return m
