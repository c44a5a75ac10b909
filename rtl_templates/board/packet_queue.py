"""Whole, checked packets between a UDP port and the board's end of the packet link."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import crc, data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.board.packet_format import (
    FORMAT,
    HEADER_WORDS,
    KIND,
    MAGIC,
    Operation,
)

WORD = data.StructLayout({"data": 32, "last": 1})
DATAGRAM = data.StructLayout({"data": 32, "last": 1, "address": 32, "port": 16, "length": 16})
"""A word of a datagram, with the other end's address and port, and the length in bytes."""
_DEPTH = 1024
_CRC = crc.catalog.CRC32_ETHERNET(data_width=32)


class PacketQueue(wiring.Component):
    """Offers a packet only when its last word has come, and then with no gap.

    A packet whose last word comes with `drop` is forgotten. `o` comes from registers.
    """

    def __init__(self) -> None:
        words = stream.Signature(WORD)
        super().__init__({"i": In(words), "drop": In(1), "o": Out(words)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.ram = ram = memory.Memory(
            shape=WORD, depth=_DEPTH, init=[], attrs={"no_rw_check": 1}
        )
        write, read = ram.write_port(), ram.read_port()
        head, tail, committed = (Signal(range(_DEPTH), name=x) for x in ("head", "tail", "whole"))
        after = (tail + 1)[: len(tail)]
        m.d.comb += [write.addr.eq(tail), write.data.eq(self.i.payload), write.en.eq(1)]
        m.d.comb += self.i.ready.eq(after != head)
        with m.If(self.drop):
            m.d.sync += tail.eq(committed)
        with m.Elif(self.i.valid & self.i.ready):
            m.d.sync += [tail.eq(after), committed.eq(Mux(self.i.p.last, after, committed))]

        fetched, stored, advance = Signal(), head != committed, ~self.o.valid | self.o.ready
        m.d.comb += [read.addr.eq(head), read.en.eq(~fetched | advance)]
        with m.If(read.en):
            m.d.sync += [fetched.eq(stored), head.eq(head + stored)]
        with m.If(advance):
            m.d.sync += [self.o.valid.eq(fetched), self.o.payload.eq(read.data)]
        return m


class PacketReceiver(wiring.Component):
    """Keeps the requests from `host` that are valid and that it has room for. It never waits.

    In what it gives, the sender's port stands in the place of the magic number.
    """

    def __init__(self, host: int) -> None:
        self._host = host
        super().__init__({"i": In(stream.Signature(DATAGRAM)), "o": Out(stream.Signature(WORD))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.queue = queue = PacketQueue()
        m.submodules.check = check = _CRC.create()
        wiring.connect(m, queue.o, wiring.flipped(self.o))
        given, kind = self.i.payload, KIND(self.i.p.data)
        # A word is queued a cycle after it comes, when the CRC has taken it in.
        place, word, bad = Signal(HEADER_WORDS + 1, init=1), queue.i.payload, Signal()
        is_ours = (kind.magic == MAGIC) & (kind.format == FORMAT) & (given.address == self._host)
        m.d.comb += [self.i.ready.eq(1), check.valid.eq(self.i.valid), check.data.eq(given.data)]
        m.d.comb += check.start.eq(place[0])
        arrived, is_short = Signal(), Signal()
        m.d.sync += [arrived.eq(self.i.valid), word.last.eq(given.last), is_short.eq(~place[-1])]
        m.d.sync += word.data.eq(Mux(place[0], Cat(given.data[:16], given.port), given.data))
        with m.If(arrived & ~queue.i.ready):
            m.d.sync += bad.eq(1)
        with m.If(self.i.valid):
            m.d.sync += place.eq(Mux(given.last, 1, Mux(place[-1], place, place << 1)))
            with m.If(place[0]):
                m.d.sync += bad.eq(~is_ours)
        is_invalid = bad | is_short | ~check.match_detected | ~queue.i.ready
        m.d.comb += [queue.i.valid.eq(arrived), queue.drop.eq(arrived & word.last & is_invalid)]
        return m


class PacketSender(wiring.Component):
    """Sends each reply to `host`, with its CRC in the place of its last word."""

    def __init__(self, host: int) -> None:
        self._host = host
        super().__init__({"i": In(stream.Signature(WORD)), "o": Out(stream.Signature(DATAGRAM))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.queue = queue = PacketQueue()
        m.submodules.check = check = _CRC.create()
        wiring.connect(m, wiring.flipped(self.i), queue.i)
        word, sent, first = queue.o.payload, self.o.payload, Signal(init=1)
        kind = KIND(word.data)
        m.d.comb += [queue.o.ready.eq(~self.o.valid | self.o.ready), sent.address.eq(self._host)]
        m.d.comb += [check.start.eq(first), check.valid.eq(queue.o.valid & queue.o.ready)]
        m.d.comb += check.data.eq(Mux(first, word.data[:16] | MAGIC << 16, word.data))
        with m.If(queue.o.ready):
            m.d.sync += [self.o.valid.eq(queue.o.valid), sent.last.eq(word.last)]
            m.d.sync += sent.data.eq(Mux(word.last, check.crc, check.data))
        with m.If(check.valid):
            m.d.sync += first.eq(word.last)
            with m.If(first):
                words = HEADER_WORDS + 1 + Mux(kind.operation == Operation.READ, kind.count, 0)
                m.d.sync += [sent.port.eq(kind.magic), sent.length.eq(4 * words)]
        return m
