"""The addresses of a sequential access, which a unit counts for itself."""

from __future__ import annotations

from typing import Literal

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.lsu.part import Figures

Loading = Literal["before the adder", "after the adder", "through the adder"]
"""Where a counter's first value goes in. An ECP5's carry cell has room for a multiplexer before
its adder, and an iCE40's for one after it. Elsewhere it is cheaper to clear the counter and to add
the first value from a register."""


class Walker(wiring.Component):
    """Counts elements from `start`, one for each `step`, and tells how they lie in words.

    `same` says that the element `at` is in the word of the latest `live` one, and `follows` that it
    is in the next word of the same block of `2**block_bits` words. Neither holds after `restart` or
    `forget`. If a whole run `skips` its elements, `same` always holds.

    All outputs are registers. `start` must hold in the cycle of `restart` and the next,
    and the first step may come after those.
    """

    def __init__(self, bits: int, *, place_bits: int, block_bits: int, loading: Loading) -> None:
        self._place_bits = place_bits
        self._block_bits = block_bits
        self._loading = loading
        inputs = dict.fromkeys(("restart", "step", "live", "forget", "skips"), In(1))
        super().__init__(
            {**inputs, "start": In(bits), "at": Out(bits), "same": Out(1), "follows": Out(1)}
        )

    @staticmethod
    def figures(bits: int, loading: Loading) -> Figures:
        return Figures(
            luts=bits + 8, ffs=bits + 3, lone_ffs=bits * (loading == "through the adder")
        )

    def _count(self, m: Module) -> Signal:
        at = Signal.like(self.at, name="at", reset_less=True)
        loading = Signal(reset_less=True)
        m.d.sync += loading.eq(self.restart)
        match self._loading:
            case "before the adder":
                following = Mux(loading, self.start, at) + ~loading
            case "after the adder":  # with `loading` as an operand, it takes no further LUT input
                following = Mux(loading, self.start, at + Cat(1, loading.replicate(len(at))))
            case "through the adder":
                increment = Signal.like(self.at, name="increment", reset_less=True)
                m.d.sync += increment.eq(Mux(self.restart, self.start, 1))
                following = at + increment
        with m.If(loading | self.step):
            m.d.sync += at.eq(following)
        if self._loading == "through the adder":
            with m.If(self.restart):
                m.d.sync += at.eq(0)
        return at

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.at.eq(at := self._count(m))
        ends_word = at[: self._place_bits].all()
        ends_block = at[self._place_bits :][: self._block_bits].all()
        touched = self.live | self.same
        flags = Cat(self.same, self.follows)
        with m.If(self.restart | self.forget):
            m.d.sync += flags.eq(self.skips)
        with m.Elif(self.step & ends_word):
            m.d.sync += flags.eq(Cat(self.skips, touched & ~ends_block))
        with m.Elif(self.step):
            m.d.sync += flags.eq(Cat(touched, self.follows & ~self.live))
        return m
