"""Lets a kernel read how many elements another endpoint has lost."""

from __future__ import annotations

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from clhls.rtl_templates.io.isochronous import members


class Losses(wiring.Component):
    """Gives the count so far whenever that has changed. The count wraps."""

    def __init__(self, width: int) -> None:
        super().__init__(members("in", width) | {"event": In(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        port = self.stream
        count = Signal.like(port.payload, name="count")
        m.d.sync += count.eq(count + self.event)
        with m.If(port.ready | ~port.valid):
            m.d.sync += [port.valid.eq(count != port.payload), port.payload.eq(count)]
        return m
