"""I2S audio, with the FPGA as the source of all the clocks."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.io.isochronous import Direction, every, give, members, take

MCLK_PER_FRAME = 256
_SLOT_BITS = 32


class I2s(wiring.Component):
    """An element is one sample, or a left and a right one. `mclk` changes every `half_cycles`.

    A lone sample is read from the left slot, and written to both. Its highest bit comes one period
    of `sck` after `lrck` changes.
    """

    def __init__(
        self, direction: Direction, *, sample_bits: int, is_stereo: bool, half_cycles: int
    ) -> None:
        self._direction, self._bits, self._half_cycles = direction, sample_bits, half_cycles
        clocks = dict.fromkeys(("mclk", "lrck", "sck"), Out(1))
        data = In(1) if direction == "in" else Out(1)
        super().__init__(members(direction, sample_bits << is_stereo) | clocks | {"data": data})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        half, phase = every(m, self._half_cycles), Signal(range(2 * MCLK_PER_FRAME))
        with m.If(half):
            m.d.sync += phase.eq(phase + 1)
        m.d.comb += [self.mclk.eq(phase[0]), self.sck.eq(phase[2]), self.lrck.eq(phase[-1])]
        falls, is_right = half & phase[:3].all(), phase[-1]
        slot_begins = falls & (phase[3:-1] == 0)
        if self._direction == "in":
            slot, left = Signal(_SLOT_BITS - 1), Signal(self._bits)
            sample = Cat(self.data, slot)[-self._bits :]
            with m.If(falls):
                m.d.sync += slot.eq(Cat(self.data, slot))
            with m.If(slot_begins):
                m.d.sync += left.eq(sample)
            give(m, self, slot_begins & ~is_right & self._has_begun(m), Cat(left, sample))
        else:
            element, slot = take(m, self, half & phase.all()), Signal(_SLOT_BITS)
            sample = Mux(is_right, element[-self._bits :], element[: self._bits])
            m.d.comb += self.data.eq(slot[-1])
            with m.If(slot_begins):
                m.d.sync += slot.eq(Cat(Const(0, _SLOT_BITS - self._bits), sample))
            with m.Elif(falls):
                m.d.sync += slot.eq(slot << 1)
        return m

    def _has_begun(self, m: Module) -> Signal:
        has_begun = Signal()
        m.d.sync += has_begun.eq(has_begun | self.lrck)
        return has_begun
