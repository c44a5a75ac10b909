"""The way from the kernels' clock to that of a DRAM controller."""

from __future__ import annotations

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.board.ram_port import ram_port
from clhls.rtl_templates.stream.counters import Tally
from clhls.rtl_templates.stream.crossing import CrossingQueue
from clhls.rtl_templates.stream.parts import fires


class RamCrossing(wiring.Component):
    """`far` is in `domain`. A command and a response each take 3 cycles of the side they go to.

    At most `depth` accesses are in flight, so neither queue ever refuses a token.
    `near.command.ready` and `idle` come from registers.
    """

    def __init__(self, address_bits: int, data_bits: int, *, depth: int, domain: str) -> None:
        self._depth, self._domain = depth, domain
        port = ram_port(address_bits, data_bits)
        super().__init__({"near": In(port), "far": Out(port), "idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        near, far = self.near, self.far
        m.submodules.in_flight = level = Tally(self._depth)
        m.d.comb += [level.up.eq(fires(near.command)), level.down.eq(near.response.valid)]
        m.d.comb += [near.command.ready.eq(~level.full), self.idle.eq(level.empty)]
        for name, source, sink, strobe, ready, domains in (
            ("commands", near.command, far.command, level.up, far.command.ready, 1),
            ("responses", far.response, near.response, far.response.valid, 1, -1),
        ):
            i_domain, o_domain = ("sync", self._domain)[::domains]
            m.submodules[name] = queue = CrossingQueue(
                source.payload.shape().size, self._depth, i_domain=i_domain, o_domain=o_domain
            )
            m.d.comb += [queue.i.valid.eq(strobe), queue.i.payload.eq(source.payload)]
            m.d.comb += [sink.valid.eq(queue.o.valid), sink.payload.eq(queue.o.payload)]
            m.d.comb += queue.o.ready.eq(ready)
        return m
