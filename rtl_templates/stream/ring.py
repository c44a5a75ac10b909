"""The loop controller that lets several invocations take turns in one body."""

from __future__ import annotations

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class Ring(wiring.Component):
    """Decides, at the head of a loop, which token goes where. It holds no data.

    Up to `capacity` tokens circle in the order of their age, and the back edge must have room for
    all of them. A new one joins just ahead of the oldest, which is just behind the youngest. Only
    the oldest may leave; a younger one that has finished goes round again. In one cycle a token
    can leave while another joins. The three outputs are combinational in the inputs.
    """

    def __init__(self, capacity: int) -> None:
        if capacity < 1:
            raise ValueError(f"The capacity must be at least 1, not {capacity}")
        self._capacity = capacity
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
        younger = Signal(range(self._capacity))  # the tokens that will return before the oldest
        at_oldest = Signal(init=1)

        leaving = at_oldest & self.finished
        m.d.comb += [
            self.admit.eq(self.offered & at_oldest & ~full & self.body_ready),
            self.repeat.eq(self.returned & ~leaving & ~self.admit & self.body_ready),
            self.leave.eq(self.returned & leaving & self.exit_ready),
        ]
        with m.If(self.admit ^ self.leave):
            m.d.sync += count.eq(Mux(self.admit, count + 1, count - 1))
            m.d.sync += full.eq(self.admit & (count == self._capacity - 1))
        with m.If(self.repeat):
            ahead = Mux(at_oldest, count, younger)
            m.d.sync += [younger.eq(ahead - 1), at_oldest.eq(ahead == 1)]
        return m
