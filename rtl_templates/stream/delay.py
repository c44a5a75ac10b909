"""A long run of pipeline registers, as a circular buffer in block RAM."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out


class Delay(wiring.Component):
    """`o` is what `i` was `steps` cycles with `enable` ago. `steps` is at least 2."""

    def __init__(self, width: int, steps: int) -> None:
        super().__init__({"i": In(width), "o": Out(width), "enable": In(1)})
        self._width, self._steps = width, steps

    def elaborate(self, platform: Any) -> Module:
        m, bits = Module(), (self._steps - 1).bit_length()
        attrs = {"ram_style": "block", "no_rw_check": 1}
        m.submodules.ram = ram = memory.Memory(
            shape=self._width, depth=1 << bits, init=[], attrs=attrs
        )
        write, read = ram.write_port(), ram.read_port()
        head, tail = Signal(bits), Signal(bits, init=self._steps - 1)
        with m.If(self.enable):
            m.d.sync += [head.eq(head + 1), tail.eq(tail + 1)]
        m.d.comb += [write.addr.eq(tail), write.data.eq(self.i), write.en.eq(self.enable)]
        m.d.comb += [read.addr.eq(head), read.en.eq(self.enable), self.o.eq(read.data)]
        return m
