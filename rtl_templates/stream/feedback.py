"""The FIFO through which a loop's iteration hands a value to a later one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from amaranth import Array, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In


class FeedbackFifo(wiring.Component):
    """A shift register of `depth` slots: slot k holds the value of k + 1 pushes ago.

    Each iteration pushes once. `restart` loads `initial`, and wins over `push`. At depth 1 this is
    a register. The slots have no reset, and start with the values of `power_up`.

    An iteration may read a slot while older ones have yet to push, which is what lets a slow
    recurrence over several iterations run at full rate. `early` maps each slot that is read so to
    the most pushes that can be outstanding; it cannot be more than the slot's number. The reader
    strobes its bit of `pop`, and finds in `taps` what the slot will hold when its own turn to push
    comes. Other taps are the slots themselves, and no input reaches any combinationally.
    """

    def __init__(
        self,
        width: int,
        depth: int = 1,
        early: Mapping[int, int] | None = None,
        power_up: Sequence[int] = (),
    ) -> None:
        if depth < 1:
            raise ValueError(f"The depth must be at least 1, not {depth}")
        self._early = dict(early or {})
        for slot, outstanding in self._early.items():
            if not 1 <= outstanding <= slot < depth:
                raise ValueError(
                    f"Slot {slot} of {depth} cannot be read {outstanding} pushes early"
                )
        self.slots = [
            Signal(width, name=f"slot{k}", init=init, reset_less=True)
            for k, init in enumerate(power_up or [0] * depth)
        ]
        self.initial = [Signal(width, name=f"initial{k}") for k in range(depth)]
        self.taps = list(self.slots)
        for slot in self._early:
            self.taps[slot] = Signal(width, name=f"tap{slot}")
        super().__init__({"i": In(width), "push": In(1), "restart": In(1), "pop": In(depth)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        with m.If(self.restart):
            m.d.sync += [slot.eq(x) for slot, x in zip(self.slots, self.initial, strict=True)]
        with m.Elif(self.push):
            sources = [self.i, *self.slots[:-1]]
            m.d.sync += [slot.eq(x) for slot, x in zip(self.slots, sources, strict=True)]
        for slot, most in self._early.items():
            outstanding = Signal(range(most + 1), name=f"outstanding{slot}")
            m.d.sync += outstanding.eq(outstanding + self.pop[slot] - self.push)
            candidates = Array(self.slots[slot - k] for k in range(most + 1))
            m.d.comb += self.taps[slot].eq(candidates[outstanding])
        return m
