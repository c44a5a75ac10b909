"""The addresses of a sequential access, which a unit counts for itself."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.lsu.part import Figures


class Walker(wiring.Component):
    """Counts elements from `start`, one for each `step`, and tells how they lie in words.

    `same` says that the element `at` is in the word of the latest `live` one, and `follows` that it
    is in the next word of the same block of `2**block_bits` words. Neither holds after `restart` or
    `forget`. All outputs are registers. `start` is read with `restart`, and the first step may come
    two cycles later.
    """

    def __init__(self, bits: int, *, place_bits: int, block_bits: int) -> None:
        self._place_bits = place_bits
        self._block_bits = block_bits
        inputs = dict.fromkeys(("restart", "step", "live", "forget"), In(1))
        super().__init__(
            {**inputs, "start": In(bits), "at": Out(bits), "same": Out(1), "follows": Out(1)}
        )

    @staticmethod
    def figures(bits: int) -> Figures:
        return Figures(luts=bits + 8, ffs=bits + 3, lone_ffs=bits)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # The start goes in through the adder, as the first increment of a cleared counter.
        # Clearing is free in a flip-flop, where loading would take a multiplexer for each bit.
        at = Signal.like(self.at, name="at", reset_less=True)
        increment = Signal.like(at, name="increment")
        loading = Signal(reset_less=True)
        m.d.sync += [loading.eq(self.restart), increment.eq(Mux(self.restart, self.start, 1))]
        with m.If(self.restart):
            m.d.sync += at.eq(0)
        with m.Elif(loading | self.step):
            m.d.sync += at.eq(at + increment)
        m.d.comb += self.at.eq(at)

        ends_word = at[: self._place_bits].all()
        ends_block = at[self._place_bits :][: self._block_bits].all()
        touched = self.live | self.same
        flags = Cat(self.same, self.follows)
        with m.If(self.restart | self.forget):
            m.d.sync += flags.eq(0)
        with m.Elif(self.step & ends_word):
            m.d.sync += flags.eq(Cat(0, touched & ~ends_block))
        with m.Elif(self.step):
            m.d.sync += flags.eq(Cat(touched, self.follows & ~self.live))
        return m
