"""Serial lines as endpoints: a UART, and an SPI converter."""

from __future__ import annotations

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.board.uart import UartReceiver, UartTransmitter
from clhls.rtl_templates.io.isochronous import Direction, every, give, members, take


class UartIn(wiring.Component):
    def __init__(self, divisor: int) -> None:
        self._receiver = UartReceiver(divisor)
        super().__init__(members("in", 8) | {"rx": In(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.receiver = receiver = self._receiver
        m.d.comb += receiver.rx.eq(self.rx)
        give(m, self, receiver.o.valid, receiver.o.payload)
        return m


class UartOut(wiring.Component):
    """The kernel waits for the line, so nothing is lost."""

    def __init__(self, divisor: int) -> None:
        self._transmitter = UartTransmitter(divisor)
        super().__init__(members("out", 8) | {"tx": Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.transmitter = line = self._transmitter
        bits = Signal(9)  # a 1 marks where they end
        has_bits = bits[1:].any()
        m.d.comb += [line.i.valid.eq(has_bits), line.i.payload.eq(bits[0]), self.tx.eq(line.tx)]
        m.d.comb += self.stream.ready.eq(~has_bits)
        with m.If(line.i.ready):
            m.d.sync += bits.eq(bits[1:])
        with m.If(self.stream.valid & ~has_bits):
            m.d.sync += bits.eq(Cat(self.stream.payload, 1))
        return m


class Spi(wiring.Component):
    """Moves `bits` bits once in `period` cycles, highest first, in mode 0.

    Half a period of `sck` is `half_cycles`. Input is sampled just before `sck` falls, which leaves
    the converter and the pads a whole period.
    """

    def __init__(
        self, direction: Direction, *, width: int, bits: int, period: int, half_cycles: int
    ) -> None:
        self._direction, self._bits = direction, bits
        self._period, self._half_cycles = period, half_cycles
        data = In(1) if direction == "in" else Out(1)
        pins = {"cs_n": Out(1, init=1), "sck": Out(1), "data": data}
        super().__init__(members(direction, width) | pins)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        due, half = every(m, self._period), every(m, self._half_cycles)
        word, halves = Signal(self._bits), Signal(range(2 * self._bits + 2))
        is_due, done = Signal(), Signal()
        m.d.sync += [is_due.eq(due | is_due & ~half), done.eq(0)]
        if self._direction == "in":
            give(m, self, done, word)
            first, incoming = 0, self.data
        else:
            first, incoming = take(m, self, due), 0
            m.d.comb += self.data.eq(word[-1])
        with m.If(half & is_due):
            m.d.sync += [self.cs_n.eq(0), halves.eq(2 * self._bits), word.eq(first)]
        with m.Elif(half & (halves != 0)):
            m.d.sync += [self.sck.eq(~self.sck), halves.eq(halves - 1)]
            with m.If(self.sck):
                m.d.sync += word.eq(Cat(incoming, word))
        with m.Elif(half):
            m.d.sync += [self.cs_n.eq(1), done.eq(~self.cs_n)]
        return m
