"""The board's end of the serial link: frames on a serial line become accesses of words.

A request is FLAG and then, with every FLAG and ESCAPE among them escaped, four little-endian
words: a `COMMAND`, a word address, a value, and the CRC-32 of those three. A request with a wrong
CRC is ignored. A reply is not escaped, and ends with the CRC-32 of the request's first three words,
its payload and the reply's own words, so it can answer no other request.
"""

from __future__ import annotations

import enum
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.board.ram_port import PAGE_WORD_BITS
from clhls.rtl_templates.board.uart import UartReceiver, UartTransmitter
from clhls.rtl_templates.board.word_bus import word_bus

FORMAT = 1
FLAG = 0x7E
ESCAPE = 0x7D
ESCAPE_XOR = 0x20
SEQUENCE_BITS = 6
_POLYNOMIAL = 0xEDB88320


class Operation(enum.IntEnum):
    READ = 0
    """Replies with the words from the address to the one whose place in the page is `number`."""
    WRITE = 1
    """Stores the payload that follows in those words, and replies with the CRC alone."""
    SET = 2
    """Stores the value if `number` is the count of the SETs done so far, and does not reply.
    So a SET that is sent again is done once, and none overtakes one that was lost."""


COMMAND = data.StructLayout({"number": PAGE_WORD_BITS, "space": 2, "operation": 2})
"""The bits above these only go into the CRC. The host varies them to tell its attempts apart."""


class Deframer(wiring.Component):
    """Removes the escapes, and gives each byte's bits in the 8 cycles after it."""

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(8, always_ready=True)),
                "o": Out(stream.Signature(1, always_ready=True)),
                "flag": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        byte, escaped = self.i.payload, Signal()
        bits, given = Signal(8, reset_less=True), Signal(3)
        is_flag, is_escape = byte == FLAG, byte == ESCAPE
        m.d.comb += self.o.payload.eq(bits[0])
        m.d.sync += self.flag.eq(self.i.valid & is_flag)
        with m.If(self.o.valid):
            m.d.sync += [bits.eq(bits >> 1), given.eq(given + 1), self.o.valid.eq(~given.all())]
        with m.Else():
            m.d.sync += bits.eq(byte ^ Mux(escaped, ESCAPE_XOR, 0))
            with m.If(self.i.valid):
                m.d.sync += [escaped.eq(is_escape), self.o.valid.eq(~is_flag & ~is_escape)]
        return m


class Link(wiring.Component):
    """Works a bit at a time, with one CRC register for both directions, to be small.

    The line is half duplex: a FLAG cuts a reply short. An access that takes more than 30 cycles
    may lose a byte, which the CRC shows.
    """

    def __init__(self, *, address_bits: int, divisor: int) -> None:
        self._divisor = divisor
        super().__init__(
            {
                "rx": In(1, init=1),
                "tx": Out(1, init=1),
                "bus": Out(word_bus(address_bits)),
                "sets_done": Out(SEQUENCE_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.receiver = receiver = UartReceiver(self._divisor)
        m.submodules.deframer = deframer = Deframer()
        m.submodules.transmitter = transmitter = UartTransmitter(self._divisor)
        wiring.connect(m, receiver.o, deframer.i)
        m.d.comb += [receiver.rx.eq(self.rx), self.tx.eq(transmitter.tx)]

        protocol = _Protocol(m, self, deframer)
        with m.FSM() as fsm:
            protocol.header_states()
            protocol.transfer_states()
        protocol.datapath(fsm, transmitter)
        return m


class _Protocol:
    """The registers of a `Link`, and the parts of the state machine that works on them."""

    def __init__(self, m: Module, link: Link, deframer: Deframer) -> None:
        self._m, self._link, self._deframer = m, link, deframer
        bus = link.bus
        self.command = command = Signal(COMMAND, reset_less=True)
        self.address = address = Signal.like(bus.address, reset_less=True)
        self.value, self.crc = Signal(32, reset_less=True), Signal(32, reset_less=True)
        self.position = Signal(5, reset_less=True)
        self.step, self.word_end, self.damaged = Signal(), Signal(), Signal(reset_less=True)
        self.last, self.in_turn = Signal(reset_less=True), Signal(reset_less=True)
        self.reading, self.setting = command.operation == Operation.READ, command.operation[1]
        m.d.comb += [bus.space.eq(command.space), bus.write.eq(~self.reading)]
        m.d.comb += [bus.address.eq(address), bus.value.eq(self.value)]
        m.d.comb += self.word_end.eq(self.step & self.position.all())
        m.d.sync += self.last.eq(address[:PAGE_WORD_BITS] == command.number)
        m.d.sync += self.in_turn.eq(command.number[:SEQUENCE_BITS] == link.sets_done)
        m.d.sync += bus.start.eq(0)

    def header_states(self) -> None:
        m, bit, step, position = self._m, self._deframer.o.payload, self.step, self.position
        with m.State("IDLE"):
            self._await_word()
        with m.State("FLAG"):
            m.next = "COMMAND"
        with m.State("COMMAND"):
            _shift_in(m, self.command.as_value(), bit, step & (position < COMMAND.size))
            self._await_word("ADDRESS")
        with m.State("ADDRESS"):
            _shift_in(m, self.address, bit, step & (position < len(self.address)))
            self._await_word("VALUE")
        with m.State("VALUE"):
            self._await_word("CHECK")
        with m.State("CHECK"):
            self._await_word("DECIDE")
        with m.State("DECIDE"):
            with m.If(self.damaged | self.setting & ~self.in_turn):
                m.next = "IDLE"
            with m.Elif(self.reading | self.setting):
                self._access()
            with m.Else():
                m.next = "PAYLOAD"

    def transfer_states(self) -> None:
        m, link, address = self._m, self._link, self.address
        with m.State("PAYLOAD"):
            with m.If(self.word_end):
                self._access()
            self._await_word()
        with m.State("ACCESS"), m.If(link.bus.done):
            m.d.sync += link.sets_done.eq(link.sets_done + self.setting)
            with m.If(self.setting):
                m.next = "IDLE"
            with m.Elif(self.reading):
                m.next = "REPLY"
            with m.Else():
                m.next = "ADVANCE"
        with m.State("REPLY"):
            self._await_word("ADVANCE")
        with m.State("ADVANCE"):
            m.d.sync += address[:PAGE_WORD_BITS].eq(address[:PAGE_WORD_BITS] + 1)
            with m.If(self.last):
                m.next = "TRAILER"
            with m.Elif(self.reading):
                self._access()
            with m.Else():
                m.next = "PAYLOAD"
        with m.State("TRAILER"):
            self._await_word("IDLE")

    def datapath(self, fsm: Any, transmitter: UartTransmitter) -> None:
        """Shifts the value and the CRC by a bit at each step, in either direction."""
        m, bus, received = self._m, self._link.bus, self._deframer.o
        value, crc, step = self.value, self.crc, self.step
        position, damaged = self.position, self.damaged
        replying, trailing, checking = map(fsm.ongoing, ("REPLY", "TRAILER", "CHECK"))
        sending = replying | trailing
        m.d.comb += transmitter.i.valid.eq(sending)
        m.d.comb += transmitter.i.payload.eq(Mux(trailing, ~crc[0], value[0]))
        with m.If(fsm.ongoing("ACCESS")):
            m.d.sync += value.eq(Mux(bus.done, bus.result, value))
        with m.Else():
            m.d.comb += step.eq(Mux(sending, transmitter.i.ready, received.valid))
            _shift_in(m, value, received.payload, step & ~checking)

        # A CRC that is being compared or sent only rotates, which leaves it as it was.
        rotating = checking | trailing
        feedback = crc[0] ^ Mux(replying, value[0], received.payload)
        taps = Const(_POLYNOMIAL, 31) & (feedback & ~rotating).replicate(31)
        with m.If(fsm.ongoing("FLAG")):
            m.d.sync += [crc.eq(-1), position.eq(0), damaged.eq(0)]
        with m.Elif(step):
            m.d.sync += crc.eq(Cat(crc[1:] ^ taps, Mux(rotating, crc[0], feedback)))
            m.d.sync += [position.eq(position + 1), damaged.eq(damaged | checking & ~feedback)]

    def _await_word(self, after: str | None = None) -> None:
        """A FLAG starts a request at any time but during an access."""
        m = self._m
        if after is not None:
            with m.If(self.word_end):
                m.next = after
        with m.If(self._deframer.flag):
            m.next = "FLAG"

    def _access(self) -> None:
        self._m.d.sync += self._link.bus.start.eq(1)
        self._m.next = "ACCESS"


def _shift_in(m: Module, register: Value, bit: Value, enable: Value) -> None:
    with m.If(enable):
        m.d.sync += register.eq(Cat(register[1:], bit))
