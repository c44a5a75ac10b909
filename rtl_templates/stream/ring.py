"""The loop controller that interleaves several invocations in one body."""

from __future__ import annotations

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class Ring(wiring.Component):
    """Decides, at the head of a loop, which token goes where. It holds no data.

    Up to `capacity` tokens circle, and the back edge must have room for all of them. One that has
    finished leaves, and another can join in the same cycle. With `in_step`, a new one joins only
    just behind the youngest, so that neighbours stay neighbours. The three outputs are
    combinational in the inputs.
    """

    def __init__(self, capacity: int, *, in_step: bool) -> None:
        if capacity < 1:
            raise ValueError(f"The capacity must be at least 1, not {capacity}")
        self._capacity, self._in_step = capacity, in_step
        super().__init__(
            {
                "offered": In(1),  # a new invocation waits
                "returned": In(1),  # a token waits on the back edge
                "finished": In(1),  # and it has run its last iteration
                "body_ready": In(1),
                "exit_ready": In(1),
                "admit": Out(1),
                "repeat": Out(1),
                "leave": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        count = Signal(range(self._capacity + 1))
        full = Signal()
        at_oldest = Signal(init=1)

        leaving = self.returned & self.finished
        has_place = at_oldest & ~full if self._in_step else ~full | self.leave
        m.d.comb += [
            self.admit.eq(self.offered & has_place & self.body_ready),
            self.repeat.eq(self.returned & ~self.finished & ~self.admit & self.body_ready),
            self.leave.eq(leaving & self.exit_ready),
        ]
        with m.If(self.admit ^ self.leave):
            m.d.sync += count.eq(Mux(self.admit, count + 1, count - 1))
            m.d.sync += full.eq(self.admit & (count == self._capacity - 1))
        if self._in_step:
            younger = Signal(range(self._capacity))  # those that will return before the oldest
            with m.If(self.repeat):
                ahead = Mux(at_oldest, count, younger)
                m.d.sync += [younger.eq(ahead - 1), at_oldest.eq(ahead == 1)]
        return m
