"""One RAM for the read buffers of several load units.

The bus brings one word at a time, so one write port serves them all. One read port does too: the
units have it in turn, and each then takes a *chunk* of a word that lasts until its next turn.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Elaboratable, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2, exact_log2

from clhls.rtl_templates.lsu.bursts import counted_up
from clhls.rtl_templates.lsu.fetch import ReadBuffer
from clhls.rtl_templates.lsu.load import LoadWires
from clhls.rtl_templates.lsu.part import Figures, Ram, Stream, choice_luts
from clhls.rtl_templates.lsu.selection import (
    multiplexed,
    multiplexed_luts,
    picked,
    picking,
    with_inverse,
)
from clhls.rtl_templates.stream.counters import Cycle
from clhls.rtl_templates.stream.parts import choose, fires, join, new_stream, registered
from clhls.rtl_templates.stream.queue import RAM_STYLES

FEWEST_WORDS = 4
CHUNKS = 4
"""In a word."""
_CHUNK_BITS = exact_log2(CHUNKS)


class SharePort(wiring.Signature):
    """A load unit's side of a `SharedBuffer`: a queue that cannot refuse a word.

    `restart` drops what is left of the last word, and the next starts at its `first` chunk.
    `freed` is high whenever a word leaves the RAM.
    """

    def __init__(self, word_bits: int) -> None:
        ends = {"data": Out(word_bits), "arrived": Out(1), "freed": In(1)}
        ends |= {"restart": Out(1), "first": Out(_CHUNK_BITS)}
        super().__init__({**ends, "chunks": In(stream.Signature(word_bits // CHUNKS))})


@dataclass(frozen=True)
class BufferShare(ReadBuffer):
    """A unit's part of a `SharedBuffer`: a slice of the RAM, and registers for two chunks.

    It is for an `Unpacker`, and gives a chunk every `clients` cycles.
    """

    ram: Ram
    clients: int
    group: int
    """Tells this RAM from others of the same loop."""
    index: int
    copies: bool
    """There is no time for a multiplexer after the RAM, so each unit has a register for a word."""

    @property
    def ports(self) -> dict[str, wiring.Member]:
        return {"share": Out(SharePort(self.ram.width))}

    @property
    def depth(self) -> int:
        return self.ram.depth >> int(ceil_log2(self.clients))

    @property
    def width(self) -> int:
        return self.ram.width // CHUNKS

    @property
    def restarts(self) -> bool:
        return True

    @property
    def figures(self) -> Figures:
        """A word may wait for a turn. The first client is charged with the RAM."""
        bits = self.depth.bit_length() + _CHUNK_BITS
        own = Figures(
            latency_cycles=self.clients + 3,
            luts=2 * bits + bits * choice_luts(self.clients) / self.clients,
            ffs=2 * bits + 3,
            lone_ffs=2 * self.width,
            tallies=(self.depth,),
            rams=() if self.index else (self.ram,),
        )
        if self.copies:
            return own + picking(self.ram.width, _CHUNK_BITS)
        return own + Figures(luts=multiplexed_luts(self.ram.width, _CHUNK_BITS) / self.clients)

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        port = wires.unit.share
        m.d.comb += [
            port.arrived.eq(i.valid),
            port.data.eq(i.payload),
            port.restart.eq(wires.restarted),
            port.first.eq(wires.unit.request.payload.address[exact_log2(self.width // 8) :]),
        ]
        return port.chunks

    def frees(self, o: Stream, wires: LoadWires) -> Value:
        return wires.unit.share.freed


class SharedBuffer(Elaboratable):
    """The RAM that `share` is a part of. The words of all `ports` must come from one bus."""

    def __init__(self, share: BufferShare, ports: Sequence[Any]) -> None:
        if not 1 < len(ports) == share.clients or share.depth < FEWEST_WORDS:
            raise ValueError(f"{len(ports)} ports do not fit {share}")
        self._share, self._ports = share, ports

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ports, (width, depth, storage) = self._ports, self._share.ram
        attrs = {"ram_style": RAM_STYLES[storage], "no_rw_check": 1}
        m.submodules.ram = ram = memory.Memory(shape=width, depth=depth, init=[], attrs=attrs)
        domain = "sync" if storage == "bram" else "comb"
        write, read = ram.write_port(), ram.read_port(domain=domain)

        turn = Signal(range(len(ports)))
        m.d.sync += turn.eq(Mux(turn == len(ports) - 1, 0, turn + 1))
        readers = [_Reader(m, x, turn == k, self._share, k) for k, x in enumerate(ports)]
        address = Cat(choose(turn, [each.head for each in readers]), turn)
        if domain == "comb":
            wanted, address = address, Signal(len(address), name="address", reset_less=True)
            m.d.sync += address.eq(wanted)
        word = read.data
        if not self._share.copies:
            selects = Signal(_CHUNK_BITS + 1, reset_less=True)
            m.d.sync += selects.eq(with_inverse(choose(turn, [each.chunk for each in readers])))
            word = multiplexed(m, word, selects, "chunk")
        m.d.comb += [each.offered.payload.eq(word) for each in readers]

        owner = Cat(
            Cat(port.arrived for k, port in enumerate(ports) if k >> bit & 1).any()
            for bit in range(len(turn))
        )
        m.d.comb += [
            read.addr.eq(address),
            write.addr.eq(Cat(choose(owner, [each.tail for each in readers]), owner)),
            write.data.eq(ports[0].data),
            write.en.eq(Cat(port.arrived for port in ports).any()),
        ]
        return m


class _Reader:
    """One unit's pointers and registers. The RAM's data is `offered` only in the cycle after its
    turn, and what is not taken then is read again in the next."""

    def __init__(self, parent: Module, port: Any, turn: Value, share: BufferShare, k: int) -> None:
        places, m = Cycle(share.depth), Module()
        parent.submodules[f"client{k}"] = ResetInserter(port.restart)(m)
        head, tail = (Signal(places.bits + 1, name=f"{end}{k}") for end in ("head", "tail"))
        self.head, self.tail = head[:-1], tail[:-1]
        self.chunk = chunk = Signal(_CHUNK_BITS, name=f"chunk{k}", reset_less=True)
        self.offered = offered = new_stream(
            share.ram.width if share.copies else share.width, "read"
        )

        stored = Signal(name=f"stored{k}")
        parent.d.comb += stored.eq(head != tail)
        parent.d.comb += port.freed.eq(Mux(port.restart, stored, fires(offered) & chunk.all()))
        for pointer, step in (head, port.freed), (tail, port.arrived):
            place, lap = pointer[:-1], pointer[-1]
            with parent.If(step):
                parent.d.sync += pointer.eq(Cat(places.after(place), lap ^ (place == 0)))
        with parent.If(port.restart):
            parent.d.sync += chunk.eq(port.first)
        with parent.Elif(fires(offered)):
            parent.d.sync += chunk.eq(counted_up(chunk))

        m.d.sync += offered.valid.eq(turn & stored)
        chunks = self._copied(m) if share.copies else offered
        # The second register lets a unit take its chunks at any phase of the turns.
        for name in "waiting", "in_use":
            chunks = registered(m, name, chunks, share.width, chunks.payload)
        join(m, chunks, port.chunks)

    def _copied(self, m: Module) -> Stream:
        """The word's enable is a flip-flop, since it is loaded only when it is empty."""
        offered, o = self.offered, new_stream(len(self.offered.payload) // CHUNKS, "copied")
        picks = [self.chunk == k for k in range(CHUNKS)]
        m.d.sync += o.valid.eq(Mux(o.valid, ~o.ready, offered.valid))
        m.d.comb += offered.ready.eq(~o.valid)
        m.d.comb += o.payload.eq(picked(m, offered.ready, offered.payload, picks, "word"))
        return o
