"""The board's end of the packet link. `packet_format` says what a packet holds."""

from __future__ import annotations

from functools import partial
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from clhls.rtl_templates.board.packet_format import ADDRESS_BITS, KIND, Operation
from clhls.rtl_templates.board.packet_queue import DATAGRAM, PacketReceiver, PacketSender
from clhls.rtl_templates.board.ram_port import WORD_BYTES, ram_port
from clhls.rtl_templates.board.word_bus import Space, word_bus
from clhls.rtl_templates.stream.parts import fires
from clhls.rtl_templates.stream.queue import Queue

_ADDRESS = data.StructLayout({"word": ADDRESS_BITS, "space": 3})
_MOST_IN_FLIGHT = 31


class PacketLink(wiring.Component):
    """Serves requests in the order they come, and replies when all their accesses are done.

    It moves a word of `ram` in every cycle. `dram` is the bus of `Space.DRAM`, and `bus` that of
    the other spaces. `host` is the IPv4 address that it listens and replies to.
    """

    def __init__(
        self, host: int, *, address_bits: int, memory_address_bits: int, data_bits: int
    ) -> None:
        self._host = host
        datagrams, bus = stream.Signature(DATAGRAM), word_bus(address_bits)
        ram = ram_port(memory_address_bits, data_bits)
        super().__init__(
            {
                "i": In(datagrams),
                "o": Out(datagrams),
                "ram": Out(ram),
                "bus": Out(bus),
                "dram": Out(bus),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.receiver = receiver = PacketReceiver(self._host)
        m.submodules.sender = sender = PacketSender(self._host)
        wiring.connect(m, wiring.flipped(self.i), receiver.i)
        wiring.connect(m, sender.o, wiring.flipped(self.o))
        m.submodules.accesses = accesses = _Accesses(self)
        request, reply, access = receiver.o, sender.i, accesses.access
        kind, address = Signal(KIND), Signal(_ADDRESS)
        tag, turn, in_turn = Signal(32), Signal(32), Signal()
        reading, setting = kind.operation == Operation.READ, kind.operation[1]
        m.d.comb += [access.p.address.eq(address), access.p.value.eq(request.p.data)]
        m.d.comb += access.p.write.eq(~reading)
        with m.If(fires(access)):
            m.d.sync += [address.word.eq(address.word + 1), kind.count.eq(kind.count - 1)]

        take = partial(_take, m, request, reply)
        with m.FSM():
            with m.State("KIND"):
                take(kind, request.p.data, "TAG")
            with m.State("TAG"):
                take(tag, request.p.data, "TURN")
            with m.State("TURN"):
                matches = request.p.data == turn
                take(turn, after := Mux(matches & setting, tag, turn), "ADDRESS")
                m.d.comb += reply.p.data.eq(after)
                m.d.sync += in_turn.eq(matches)
            with m.State("ADDRESS"):
                take(address, request.p.data, "NEXT")
            with m.State("NEXT"):
                with m.If(reading):
                    m.next = "READ"
                with m.Elif(~in_turn | request.p.last):
                    m.next = "SKIP"
                with m.Elif(setting):
                    take(address, request.p.data, "WRITE", echo=False)
                with m.Else():
                    m.next = "WRITE"
            with m.State("WRITE"):
                m.d.comb += access.valid.eq(request.valid & ~request.p.last)
                m.d.comb += request.ready.eq(fires(access))
                with m.If(request.p.last | setting & fires(access)):
                    m.next = "NEXT"
            _closing_states(m, request, reply, accesses, kind.count)
        m.d.comb += accesses.found.ready.eq(reply.ready)
        with m.If(accesses.found.valid):
            m.d.comb += [reply.valid.eq(1), reply.p.data.eq(accesses.found.payload)]
        return m


def _take(
    m: Module, request: Any, reply: Any, register: Value, value: Value, then: str, echo: bool = True
) -> None:
    """Takes a word of the request into a register, and repeats it in the reply."""
    m.d.comb += [request.ready.eq(reply.ready), reply.p.data.eq(request.p.data)]
    m.d.comb += reply.valid.eq(request.valid & echo)
    with m.If(fires(request)):
        m.d.sync += register.eq(value)
        m.next = then


def _closing_states(m: Module, request: Any, reply: Any, accesses: _Accesses, count: Value) -> None:
    """Reads `count` words, drops the rest of the request, and ends the reply."""
    with m.State("READ"):
        m.d.comb += accesses.access.valid.eq(count != 0)
        with m.If(count == 0):
            m.next = "SKIP"
    with m.State("SKIP"):
        m.d.comb += request.ready.eq(1)
        with m.If(request.valid & request.p.last):
            m.next = "FINISH"
    with m.State("FINISH"), m.If(accesses.idle):
        m.d.comb += [reply.valid.eq(1), reply.p.last.eq(1)]
        with m.If(reply.ready):
            m.next = "KIND"


class _Accesses(wiring.Component):
    """Does accesses on a link's three ports, and gives the words that are read, in order."""

    def __init__(self, link: PacketLink) -> None:
        self._ram, self._bus, self._dram = link.ram, link.bus, link.dram
        access = data.StructLayout({"address": _ADDRESS, "value": 32, "write": 1})
        found = stream.Signature(32)
        super().__init__(
            {"access": In(stream.Signature(access)), "found": Out(found), "idle": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.found = found = Queue(32, _MOST_IN_FLIGHT, "lutram", guarded=False)
        wiring.connect(m, found.o, wiring.flipped(self.found))
        access, response = self.access, self._ram.response
        space = access.p.address.space
        is_memory = space == Space.MEMORY
        in_flight, on_bus = Signal(range(_MOST_IN_FLIGHT + 1)), Signal()
        bus_done = self._bus.done | self._dram.done
        stored = response.valid & response.p.tag.write | bus_done & self._bus.write
        m.d.sync += in_flight.eq(in_flight + fires(access) - stored - fires(self.found))
        m.d.comb += self.idle.eq(in_flight == 0)

        may_ask = is_memory & ~on_bus & (in_flight != _MOST_IN_FLIGHT)
        word = self._memory(m, access.valid & may_ask)
        m.d.comb += access.ready.eq(Mux(is_memory, may_ask & self._ram.command.ready, self.idle))
        starts = access.valid & ~is_memory & self.idle
        m.d.sync += on_bus.eq(starts | on_bus & ~bus_done)
        for bus, chosen in ((self._bus, space < Space.DRAM), (self._dram, space >= Space.DRAM)):
            m.d.sync += bus.start.eq(starts & chosen)
            with m.If(starts):
                m.d.sync += [bus.space.eq(space), bus.address.eq(access.p.address.word)]
                m.d.sync += [bus.write.eq(access.p.write), bus.value.eq(access.p.value)]
        result = Mux(self._dram.done, self._dram.result, self._bus.result)
        m.d.comb += found.i.valid.eq((response.valid | bus_done) & ~stored)
        m.d.comb += found.i.payload.eq(Mux(on_bus, result, word))
        return m

    def _memory(self, m: Module, valid: Value) -> Value:
        """Gives the word of a response. The reads that are in flight are of consecutive words."""
        access, command, response = self.access.payload, self._ram.command, self._ram.response
        lanes = len(command.p.data) // 32
        lane_bits = exact_log2(lanes)
        lane, answered = access.address.word[:lane_bits], Signal(lane_bits)
        m.d.comb += [
            command.valid.eq(valid),
            command.p.tag.write.eq(access.write),
            command.p.address.eq(access.address.word[lane_bits:]),
            command.p.data.eq(access.value.replicate(lanes)),
            command.p.mask.eq(Cat((lane == k).replicate(WORD_BYTES) for k in range(lanes))),
        ]
        m.d.sync += answered.eq(Mux(self.idle, lane, answered + response.valid))
        return response.p.data.word_select(answered, 32)
