"""Shares one AXI4 port among all load units, store units and atomic sites."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import Out
from amaranth.utils import ceil_log2, exact_log2

from clhls.rtl_templates.bus.axi import BURST_INCR, CACHE_NORMAL, axi4
from clhls.rtl_templates.bus.halves import read_in_halves, write_in_halves
from clhls.rtl_templates.bus.ports import Words
from clhls.rtl_templates.lsu.atomic import AtomicEngine
from clhls.rtl_templates.stream.parts import choose, fires
from clhls.rtl_templates.stream.queue import Queue, Room
from clhls.rtl_templates.stream.round_robin import RoundRobin

MOST_OUTSTANDING = 128
"""Bursts in flight in each direction."""


def routes_needed(ports: Sequence[Words]) -> tuple[int, bool]:
    """How many bursts to keep notes of, and whether the ports could ever ask for more."""
    wanted = sum(port.outstanding for port in ports)
    is_enough = wanted <= MOST_OUTSTANDING and all(port.bounded for port in ports)
    return min(wanted, MOST_OUTSTANDING), not is_enough


def _vacant(ports: Sequence[Any], valid: Value, ready: Value, *, bursts: bool = False) -> Value:
    """Whether an output register can be loaded.

    A few sparse ports can wait until it is empty, and so keep `ready` out of their own paths.
    """
    can_wait = len(ports) <= 2 and all(port.signature.words.sparse for port in ports)
    return ~valid if can_wait and not bursts else ~valid | ready


class MemoryInterconnect(wiring.Component):
    """Connects the `bus` ports that it is given to `axi`, whose outputs all come from registers.

    One address and one beat a cycle in each direction, shared in turn, with no gap between units.
    A unit that did not have the last turn waits a cycle for it. A read takes 2 cycles more than
    the memory does, or 3 for a port narrower than a beat; a write takes 2 more. A read takes one
    less unless it `registers_reads`. Responses are never refused.
    `room_for(width, depth)` chooses the storage of each queue.
    """

    def __init__(
        self,
        readers: Sequence[Any],
        writers: Sequence[Any],
        atomics: Sequence[Any],
        *,
        data_bits: int,
        address_bits: int,
        room_for: Callable[[int, int], Room],
        registers_reads: bool = True,
    ) -> None:
        self._registers_reads = registers_reads
        self._readers = list(readers)
        self._writers = list(writers)
        self._atomics = list(atomics)
        self._beat_bytes = data_bits // 8
        self._address_bits = address_bits
        self._room_for = room_for
        super().__init__({"axi": Out(axi4(data_bits=data_bits))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        readers, writers = self._readers, self._writers
        if self._atomics:
            engine = AtomicEngine(self._atomics, self._address_bits, self._room_for)
            m.submodules.atomics = engine
            reader, writer = engine.reader, engine.writer
            if len(reader.data) > 8 * self._beat_bytes:
                reader, writer = read_in_halves(m, reader), write_in_halves(m, writer)
            readers, writers = [*readers, reader], [*writers, writer]

        for channel in ("ar", "aw"):
            m.d.comb += [
                getattr(self.axi, f"{channel}size").eq(exact_log2(self._beat_bytes)),
                getattr(self.axi, f"{channel}burst").eq(BURST_INCR),
                getattr(self.axi, f"{channel}cache").eq(CACHE_NORMAL),
            ]
        m.d.comb += [self.axi.rready.eq(1), self.axi.bready.eq(1)]
        if readers:
            self._read(m, readers)
        if writers:
            # Neighbours of one width share the part of the data multiplexer that is theirs.
            self._write(m, sorted(writers, key=lambda port: port.signature.words.word_bytes))
        return m

    def _turns(self, m: Module, name: str, ports: list[Any]) -> tuple[RoundRobin, Value, Value]:
        """An arbiter over the ports' addresses, with the chosen byte address and length."""
        m.submodules[f"{name}_turns"] = turns = RoundRobin(len(ports))
        m.d.comb += turns.requests.eq(Cat(port.address.valid for port in ports))
        starts = [
            port.address.payload.word.shift_left(exact_log2(port.signature.words.word_bytes))
            for port in ports
        ]
        lengths = [port.address.payload.length for port in ports]
        address = Signal(self._address_bits, name=f"{name}_address")
        length = Signal(max(map(len, lengths)), name=f"{name}_length")
        m.d.comb += address.eq(choose(turns.index, starts))
        m.d.comb += length.eq(choose(turns.index, lengths))
        return turns, address, length

    def _routes(self, m: Module, name: str, ports: list[Any], note: Value) -> tuple[Queue, Value]:
        """A queue that keeps `note` for each burst in flight, and whether it has room."""
        wanted, guarded = routes_needed([port.signature.words for port in ports])
        depth, storage = self._room_for(len(note), wanted)
        if name == "read" and storage == "bram" and not self._registers_reads:
            storage = "lutram"  # an answer may come two cycles after its route was noted
        routes = Queue(len(note), depth, storage, guarded=guarded)
        m.submodules[f"{name}_routes"] = routes
        m.d.comb += routes.i.payload.eq(note)
        return routes, routes.i.ready if len(note) else Const(1)

    def _hold(self, m: Module, enable: Value, **outputs: Value) -> None:
        """Drives each named output of `axi` from a register with no reset."""
        for name, value in outputs.items():
            held = Signal(len(value), name=name, reset_less=True)
            with m.If(enable):
                m.d.sync += held.eq(value)
            m.d.comb += getattr(self.axi, name).eq(held)

    def _hold_burst(
        self, m: Module, name: str, ports: list[Any], vacant: Value, address: Value, length: Value
    ) -> None:
        """For the channel "ar" or "aw". A lone unit's counter of blocks drives the bus itself."""
        axi, words = self.axi, ports[0].signature.words
        lends = len(ports) == 1 and words.counts_blocks
        low = words.block_address_bits if lends else len(address)
        held = Signal(low, name=f"{name}addr", reset_less=True)
        ends = Signal(name=f"{name}_ends", reset_less=True)
        with m.If(vacant):
            m.d.sync += held.eq(self._beat_of(address))
        m.d.comb += getattr(axi, f"{name}addr").eq(Cat(held, address[low:]))
        self._hold(m, vacant, **{f"{name}len": length})
        for port in (each for each in ports if each.signature.words.counts_blocks):
            if lends:
                with m.If(vacant):
                    m.d.sync += ends.eq(port.address.payload.ends)
                leaves = getattr(axi, f"{name}valid") & getattr(axi, f"{name}ready")
                m.d.comb += port.next_block.eq(leaves & ends)
            else:
                m.d.comb += port.next_block.eq(fires(port.address) & port.address.payload.ends)

    def _beat_of(self, address: Value) -> Value:
        place_bits = exact_log2(self._beat_bytes)
        return address[place_bits:].shift_left(place_bits)

    def _read(self, m: Module, ports: list[Any]) -> None:
        axi = self.axi
        turns, address, length = self._turns(m, "read", ports)
        least_bytes = min(port.signature.words.word_bytes for port in ports)
        place = address[exact_log2(least_bytes) : exact_log2(self._beat_bytes)]
        routes, room = self._routes(m, "read", ports, Cat(turns.index, place))

        vacant = Signal()
        free = Signal()
        m.d.comb += [vacant.eq(_vacant(ports, axi.arvalid, axi.arready)), free.eq(vacant & room)]
        m.d.comb += [turns.done.eq(free), routes.i.valid.eq(free & turns.chosen)]
        for port, granted in zip(ports, turns.grant, strict=True):
            m.d.comb += port.address.ready.eq(free & granted)
        m.d.sync += axi.arvalid.eq(free & turns.chosen | axi.arvalid & ~axi.arready)
        self._hold_burst(m, "ar", ports, vacant, address, length)

        beat, place, arrivals = self._answers(m, routes, len(ports))
        words = {self._beat_bytes: beat}
        half: Value = beat
        for bit in reversed(place):
            half = Mux(bit, half[len(half) // 2 :], half[: len(half) // 2])
            word = Signal(len(half), name=f"word{len(half)}", reset_less=True)
            chosen = Signal(len(half), name=f"half{len(half)}")
            m.d.comb += chosen.eq(half)
            m.d.sync += word.eq(chosen)
            words[len(half) // 8], half = word, chosen
        for port, arrived in zip(ports, arrivals, strict=True):
            word_bytes = port.signature.words.word_bytes
            domain = "comb" if word_bytes == self._beat_bytes else "sync"
            m.d[domain] += port.arrived.eq(arrived)
            m.d.comb += port.data.eq(words[word_bytes])

    def _answers(self, m: Module, routes: Queue, count: int) -> tuple[Value, Value, Value]:
        """A beat, the place in it that was asked for, and a bit for the port that it has come for.

        If the routes are quick enough, the port is found before the register and not after it.
        """
        axi, owner_bits = self.axi, ceil_log2(count)
        decodes_first = self._registers_reads and routes.storage == "lutram"
        before = m.d.sync if self._registers_reads and not decodes_first else m.d.comb
        after = m.d.sync if decodes_first else m.d.comb
        arrived, arrivals = Signal(), Signal(count)
        beat = Signal(len(axi.rdata), reset_less=True)
        place = Signal(len(routes.o.payload) - owner_bits, reset_less=True)
        m.d["sync" if self._registers_reads else "comb"] += beat.eq(axi.rdata)
        before += [arrived.eq(axi.rvalid), routes.o.ready.eq(axi.rvalid & axi.rlast)]
        owner = routes.o.payload[:owner_bits]
        after += arrivals.eq(Cat(arrived & (owner == index) for index in range(count)))
        after += place.eq(routes.o.payload[owner_bits:])
        return beat, place, arrivals

    def _write(self, m: Module, ports: list[Any]) -> None:
        """A burst's address and first word are offered together; neither waits for the other."""
        axi = self.axi
        turns, address, length = self._turns(m, "write", ports)
        routes, room = self._routes(m, "write", ports, turns.index)

        left = Signal(len(length), reset_less=True)
        inside = Signal()
        last = Signal()
        aw_vacant = Signal()
        w_vacant = Signal()
        free = Signal()
        starts = Signal()
        m.d.comb += [
            aw_vacant.eq(_vacant(ports, axi.awvalid, axi.awready)),
            w_vacant.eq(_vacant(ports, axi.wvalid, axi.wready, bursts=len(length) > 0)),
            free.eq(~inside & aw_vacant & w_vacant & room),
            starts.eq(free & turns.chosen),
            last.eq(Mux(inside, left == 1, length == 0)),
            turns.done.eq(Mux(inside, w_vacant, free) & last),
            turns.locked.eq(inside),
            routes.i.valid.eq(starts),
        ]
        for port, granted in zip(ports, turns.grant, strict=True):
            m.d.comb += port.address.ready.eq(granted & free)
        m.d.sync += axi.awvalid.eq(starts | axi.awvalid & ~axi.awready)
        m.d.sync += axi.wvalid.eq(inside | starts | axi.wvalid & ~axi.wready)
        if len(length):
            with m.If(w_vacant):
                m.d.sync += inside.eq((inside | starts) & ~last)
                m.d.sync += left.eq(Mux(inside, left - 1, length))
        content, strobe = self._spread(m, ports, turns.index, address)
        self._hold(m, w_vacant, wlast=last)
        if len(ports) == 1 and ports[0].signature.words.holds:
            self._lend(m, ports[0], self._beat_of(address), content)
            if len(ports[0].strobe) == len(strobe):
                m.d.comb += axi.wstrb.eq(ports[0].strobe)
            else:
                self._hold(m, w_vacant, wstrb=strobe)
        else:
            self._hold_burst(m, "aw", ports, aw_vacant, address, length)
            self._hold(m, w_vacant, wdata=content, wstrb=strobe)
            for port, granted in zip(ports, turns.grant, strict=True):
                goes = Mux(inside, w_vacant, free & port.address.valid)
                m.d.comb += port.taken.eq(granted & goes)

        m.d.sync += routes.o.ready.eq(axi.bvalid)
        for index, port in enumerate(ports):
            m.d.comb += port.acknowledged.eq(routes.o.ready & (routes.o.payload == index))

    def _lend(self, m: Module, port: Any, address: Value, content: Value) -> None:
        """The only unit's registers drive the bus, until both its channels have moved."""
        axi = self.axi
        waits = axi.awvalid & ~axi.awready | axi.wvalid & ~axi.wready
        m.d.comb += [axi.awaddr.eq(address), axi.wdata.eq(content)]
        m.d.comb += port.taken.eq((axi.awvalid | axi.wvalid) & ~waits)
        m.d.comb += port.next_block.eq(port.taken & port.address.payload.ends.any())

    def _spread(
        self, m: Module, ports: list[Any], index: Value, address: Value
    ) -> tuple[Value, Value]:
        """The chosen port's word in every place of the beat, and its strobes in the right one."""
        copies = [self._beat_bytes // port.signature.words.word_bytes for port in ports]
        pairs = list(zip(ports, copies, strict=True))
        content = choose(index, [port.data.replicate(n) for port, n in pairs])
        strobe = Signal(self._beat_bytes)
        m.d.comb += strobe.eq(choose(index, [port.strobe.replicate(n) for port, n in pairs]))

        place_bits = ceil_log2(self._beat_bytes)
        above_word = Signal(place_bits)
        masks = [Const(-port.signature.words.word_bytes, place_bits) for port in ports]
        m.d.comb += above_word.eq(choose(index, masks))
        here = [(address[:place_bits] ^ k) & above_word == 0 for k in range(self._beat_bytes)]
        return content, strobe & Cat(here)
