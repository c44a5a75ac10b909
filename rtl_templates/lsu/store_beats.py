"""The back of a store unit: collects pieces into beats, and beats into bursts."""

from __future__ import annotations

from dataclasses import dataclass

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data

from clhls.rtl_templates.bus.ports import WIDE_WORD_BYTES, Element, Words
from clhls.rtl_templates.lsu.bursts import Gatherer, GatherWires, neighbours, wanted_word
from clhls.rtl_templates.lsu.part import (
    COMPARE_LUTS_PER_BIT,
    Fifo,
    Figures,
    Stream,
    room,
    spared_ffs,
)
from clhls.rtl_templates.lsu.store import StorePart, StoreWires
from clhls.rtl_templates.lsu.store_pieces import piece_layout
from clhls.rtl_templates.stream.counters import Timer
from clhls.rtl_templates.stream.parts import (
    fires,
    mapped,
    new_stream,
    parts,
    queued,
    registered,
    stretched,
)
from clhls.rtl_templates.stream.queue import Queue, Room


@dataclass(frozen=True)
class Tagger(StorePart):
    """Counts the requests so far, and notes how each piece lies to the live one before it."""

    element: Element
    grain_bytes: int
    block_bits: int | None
    """None if nothing is to be compared, because a `Walker` knows, or because nobody asks."""
    count_bits: int

    @property
    def figures(self) -> Figures:
        element = self.element
        return Figures(
            latency_cycles=1,
            luts=4 if self.block_bits is None else COMPARE_LUTS_PER_BIT * element.index_bits + 10,
            ffs=element.word_bytes // self.grain_bytes + 4,
            lone_ffs=element.index_bits + 8 * min(element.size_bytes, element.word_bytes),
        )

    def build(self, m: Module, i: Stream, wires: StoreWires) -> Stream:
        piece = i.payload
        last = Signal(len(piece.word), reset_less=True)
        count = Signal(self.count_bits)
        with m.If(fires(i) & piece.live):
            m.d.sync += last.eq(piece.word)
        with m.If(fires(i)):
            m.d.sync += count.eq(count + piece.count)
        flags = piece.same, piece.follows
        if self.block_bits is not None:
            flags = neighbours(m, piece.word, last, self.block_bits)
        rest = Cat(piece.data, piece.strobe, piece.live, *flags)
        tagged = registered(m, "tagged", i, len(rest), rest)
        layout = piece_layout(self.element, self.grain_bytes, self.count_bits)
        o = mapped(m, "piece", tagged, layout, Cat(last, tagged.payload, count))
        wires.uncounted.append(o.valid)
        wires.unsent.append(o.valid & o.payload.live)
        wires.counts.append(count)
        return o


@dataclass(frozen=True)
class LivePieces(StorePart):
    """Makes a beat of each piece that is live."""

    @property
    def figures(self) -> Figures:
        return Figures()

    def build(self, m: Module, i: Stream, wires: StoreWires) -> Stream:
        o = mapped(m, "beat", i, i.payload.shape(), i.payload)
        m.d.comb += [o.valid.eq(i.valid & i.payload.live), i.ready.eq(o.ready | ~i.payload.live)]
        return o


@dataclass(frozen=True)
class Combiner(StorePart):
    """Collects the pieces of one word into a beat, which may grow until it is taken.

    Unless it is flushed, a beat waits up to `linger_cycles` for more of its bytes.
    """

    words: Words
    grain_bytes: int
    linger_cycles: int
    foresees: bool
    """A `Walker` is just before it, so `same` is known before the piece comes."""
    blanks: bool
    """A piece that is not valid has no strobes."""
    eager: bool
    """If it `foresees`, each grain is written once, and so may copy the input until it has its
    strobe. That takes a LUT for each, but puts its many enables one LUT from registers. For the
    same reason it heeds its timer and a flush a cycle late."""

    @property
    def figures(self) -> Figures:
        words, strobes = self.words, self.words.word_bytes // self.grain_bytes
        return Figures(
            latency_cycles=1 + self.eager,
            held_cycles=self.linger_cycles,
            luts=(2 + self.eager) * strobes + 20,
            ffs=strobes + 6,
            lone_ffs=words.word_bits + words.kept_bits,
        )

    def build(self, m: Module, i: Stream, wires: StoreWires) -> Stream:
        m.submodules.timer = timer = Timer(self.linger_cycles)
        o, piece = new_stream(i.payload.shape(), "beat"), i.payload
        # A flip-flop's set is free only if it powers up as 1. The strobes are cleared before use.
        word = Signal(piece.shape(), init={"strobe": (1 << len(piece.strobe)) - 1}, reset_less=True)
        is_open = Signal()
        fresh = Signal()
        adds = Signal()
        elsewhere = ~piece.same if self.foresees else piece.live & ~piece.same
        complete = elsewhere if self.foresees else i.valid & elsewhere
        overdue = Signal()
        if self.eager:
            m.d.sync += overdue.eq(~fresh & (timer.expired | ~wires.more()))
        else:
            m.d.comb += overdue.eq(timer.expired | ~wires.more())
        m.d.comb += [
            o.valid.eq(is_open & (complete | overdue)),
            o.payload.eq(word),
            o.payload.live.eq(is_open),
            i.ready.eq(~is_open | ~elsewhere | o.ready),
            fresh.eq(~is_open | fires(o)),
            adds.eq(fires(i) & piece.live),
            timer.restart.eq(fresh),
        ]
        with m.If(fresh):
            m.d.sync += [word.word.eq(piece.word), word.follows.eq(piece.follows)]
            m.d.sync += [is_open.eq(adds), word.strobe.eq(0)]
        with m.If(fires(i)):
            m.d.sync += word.count.eq(piece.count)
        written = Signal.like(piece.strobe)
        m.d.comb += written.eq(Mux(i.ready if self.blanks else adds, piece.strobe, 0))
        loads = written
        if self.eager:
            loads = Signal.like(written)
            m.d.comb += loads.eq(~word.strobe | (elsewhere & o.ready).replicate(len(loads)))
        grain_bits = 8 * self.grain_bytes
        for k, grain in enumerate(parts(piece.data, grain_bits)):
            with m.If(loads[k]):
                m.d.sync += word.data.word_select(k, grain_bits).eq(grain)
            with m.If(written[k]):
                m.d.sync += word.strobe[k].eq(1)
        wires.unsent.append(is_open)
        return o


@dataclass(frozen=True)
class BeatRegister(StorePart):
    """Where a beat waits for the bus, so that the pipeline need not."""

    words: Words
    grain_bytes: int

    @property
    def _depth(self) -> int | None:
        """A stall of the bus must not have to reach all the enables of a wide word in its cycle.
        None stands for a plain register, which lets it through."""
        if self.words.sparse:
            return 1
        return 2 if self.words.word_bytes >= WIDE_WORD_BYTES else None

    @property
    def figures(self) -> Figures:
        words = self.words
        skid_bits = words.word_bits + words.kept_bits if self._depth == 2 else 0
        return Figures(
            latency_cycles=1,
            ends_stalls=self._depth is not None,
            luts=skid_bits,
            ffs=skid_bits,
            lone_ffs=words.word_bits + words.word_bytes // self.grain_bytes + words.kept_bits,
        )

    def build(self, m: Module, i: Stream, wires: StoreWires) -> Stream:
        if self.words.holds:
            o = self._held(m, i, wires.bus.taken)
        elif self._depth is None:
            o = registered(m, "finished", i, i.payload.shape(), i.payload)
        else:
            o = queued(m, "finished", i, Room(self._depth))
        wires.unsent.append(o.valid)
        return o

    def _held(self, m: Module, i: Stream, taken: Value) -> Stream:
        """Offers a beat once, and keeps it until the bus has taken its word."""
        o = new_stream(i.payload.shape(), "finished")
        beat = Signal(i.payload.shape(), reset_less=True)
        vacant = Signal(init=1)
        m.d.comb += [i.ready.eq(vacant), o.payload.eq(beat)]
        m.d.sync += [
            vacant.eq(vacant & ~i.valid | taken),
            o.valid.eq(fires(i) | o.valid & ~o.ready),
        ]
        with m.If(vacant):
            m.d.sync += beat.eq(i.payload)
        return o


def _burst_layout(words: Words, count: Value) -> data.StructLayout:
    return data.StructLayout({"count": len(count), "burst": words.burst})


def _drive(m: Module, wires: StoreWires, content: Value, strobe: Value) -> None:
    m.d.comb += wires.bus.data.eq(content)
    m.d.comb += wires.bus.strobe.eq(stretched(strobe, len(wires.bus.strobe) // len(strobe)))


@dataclass(frozen=True)
class SingleBeats(StorePart):
    """Makes a burst of each beat."""

    words: Words

    @property
    def figures(self) -> Figures:
        return Figures()

    def build(self, m: Module, i: Stream, wires: StoreWires) -> Stream:
        beat = i.payload
        _drive(m, wires, beat.data, beat.strobe)
        layout = _burst_layout(self.words, beat.count)
        return mapped(m, "burst", i, layout, Cat(beat.count, beat.word, beat.strobe[-1]))


@dataclass(frozen=True)
class BurstBuffer(StorePart):
    """Offers a burst only when all its beats are queued, so that it never stalls the bus."""

    gatherer: Gatherer
    beats: Fifo
    bursts: Fifo
    """Those that are complete."""
    element_words: int
    """The most beats that one request makes."""
    direct: bool
    """There is time for the interconnect's multiplexer straight after the RAM of `beats`."""

    @property
    def figures(self) -> Figures:
        """A burst's address passes the gatherer and its queue while the data passes the other."""
        own, burst_words = self.gatherer.figures, self.gatherer.words.burst_words
        address_cycles = own.latency_cycles - self.gatherer.linger_cycles
        first_cycles = max(address_cycles + self.bursts.latency_cycles, self.beats.latency_cycles)
        return Figures(
            latency_cycles=first_cycles + min(self.element_words, burst_words) - 1,
            held_cycles=self.gatherer.linger_cycles + burst_words - 1,
            ends_stalls=True,
            luts=own.luts,
            ffs=own.ffs,
            lone_ffs=own.lone_ffs - self.direct * spared_ffs(self.beats),
            queues=(self.beats, self.bursts),
        )

    def build(self, m: Module, i: Stream, wires: StoreWires) -> Stream:
        beat, words = i.payload, self.gatherer.words
        strobe = beat.strobe if len(beat.strobe) > 1 else Const(0, 0)
        m.submodules.beats = waiting = Queue(
            len(beat.data) + len(strobe), *room(self.beats), direct=self.direct
        )
        wanted = new_stream(wanted_word(words.index_bits), "wanted")
        m.d.comb += [
            i.ready.eq(waiting.i.ready & wanted.ready),
            waiting.i.valid.eq(i.valid & wanted.ready),
            waiting.i.payload.eq(Cat(beat.data, strobe)),
            waiting.o.ready.eq(wires.bus.taken),
            wanted.valid.eq(i.valid & waiting.i.ready),
            wanted.payload.eq(Cat(beat.word, beat.follows)),
        ]
        content, strobes = waiting.o.payload[: len(beat.data)], waiting.o.payload[len(beat.data) :]
        _drive(m, wires, content, strobes if len(strobes) else Const(1))

        more = wires.more() & waiting.i.ready  # a full queue lets no more in
        urgency = GatherWires(more, is_final=beat.strobe[-1])
        gathered = self.gatherer.add_to(m, wanted, urgency)
        count = Signal(len(beat.count) if wires.counts else 0, reset_less=True)
        with m.If(fires(i)):
            m.d.sync += count.eq(beat.count)
        layout = _burst_layout(words, count)
        closed = mapped(m, "closed", gathered, layout, Cat(count, gathered.payload))
        bursts = queued(m, "bursts", closed, room(self.bursts))
        wires.unsent.extend([urgency.busy, bursts.valid])

        # The address can overtake the first word on its way through a block RAM, but no other.
        o = mapped(m, "burst", bursts, layout, bursts.payload)
        m.d.comb += o.valid.eq(bursts.valid & waiting.o.valid)
        m.d.comb += bursts.ready.eq(o.ready & waiting.o.valid)
        return o
