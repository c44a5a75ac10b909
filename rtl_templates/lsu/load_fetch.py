"""Three ways for a load unit to get words: straight from memory, ahead of time, or from a cache.

Each takes a stream of `wanted` words and gives their contents on `words`, in order. `more` says
that further words may be wanted soon.
"""

from __future__ import annotations

from functools import reduce
from operator import xor
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from clhls.rtl_templates.bus.axi import PAGE_BYTES
from clhls.rtl_templates.bus.ports import ReadPort, Words
from clhls.rtl_templates.lsu.bursts import Gatherer, wanted_word
from clhls.rtl_templates.lsu.line_pair import Shelf
from clhls.rtl_templates.stream.counters import Cycle, Tally
from clhls.rtl_templates.stream.parts import (
    fires,
    join,
    mapped,
    new_stream,
    parts,
    queued,
    registered,
)
from clhls.rtl_templates.stream.queue import Queue, Room


class WordSource(wiring.Component):
    """The ports that all three have.

    `block_bits` is the size of the blocks within which `follows` should be reported. Unless it
    is `ready_when_idle`, `wanted.ready` may stay low for as long as no word is wanted.
    """

    def __init__(self, words: Words, block_bits: int) -> None:
        self.traffic = words
        self.block_bits = block_bits
        self.ready_when_idle = True
        self.shelf: Any = None
        super().__init__(
            {
                "wanted": In(stream.Signature(wanted_word(words.index_bits))),
                "more": In(1),
                "invalidate": In(1),
                "words": Out(stream.Signature(words.word_bits)),
                "bus": Out(ReadPort(words)),
            }
        )


class Fetcher(WordSource):
    """Reads each word from memory, once there is `room` for it. One word a cycle.

    If it is `buffered` or makes bursts, an address waits for the bus in a register. That adds a
    cycle of latency, and up to `linger_cycles` while `more` is high. If it is `paired`, its words
    wait on its `shelf`, which must be given to a `LinePair`.
    """

    def __init__(
        self, words: Words, room: Room, linger_cycles: int, *, buffered: bool, paired: bool = False
    ) -> None:
        self._buffered = buffered or words.burst_words > 1
        self._room = room
        self._linger_cycles = linger_cycles
        super().__init__(words, exact_log2(words.burst_words))
        self.ready_when_idle = self._buffered  # the bus gives turns only to those that ask
        if paired:
            self.shelf = Shelf(words.word_bits).create()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.reserved = reserved = Tally(self._room.depth)
        m.d.comb += [reserved.up.eq(fires(self.wanted)), reserved.down.eq(fires(self.words))]
        join(m, self._arrivals(m), self.words)

        if self._buffered:
            m.submodules.gatherer = gatherer = Gatherer(self.traffic, self._linger_cycles)
            sink = gatherer.i
            m.d.comb += [sink.payload.eq(self.wanted.payload), gatherer.more.eq(self.more)]
            join(m, gatherer.o, self.bus.address)
        else:
            sink = self.bus.address
            m.d.comb += sink.payload.word.eq(self.wanted.payload.word)
        m.d.comb += sink.valid.eq(self.wanted.valid & ~reserved.full)
        m.d.comb += self.wanted.ready.eq(sink.ready & ~reserved.full)
        return m

    def _arrivals(self, m: Module) -> Any:
        if shelf := self.shelf:
            m.d.comb += [shelf.arrived.eq(self.bus.arrived), shelf.data.eq(self.bus.data)]
            return shelf.words
        m.submodules.arrivals = arrivals = Queue(self.traffic.word_bits, *self._room, guarded=False)
        m.d.comb += [arrivals.i.valid.eq(self.bus.arrived), arrivals.i.payload.eq(self.bus.data)]
        return arrivals.o


class Prefetcher(WordSource):
    """Reads whole bursts, up to `ahead_words` beyond the latest wanted word, but not past its page.

    A word that does not follow the one before starts a new run, and what is left of the old run is
    thrown away at one word a cycle. `claims` remembers which words are to be kept. The first word
    after `invalidate` never follows, so that input is not needed here.
    """

    def __init__(self, fetcher: Fetcher, ahead_words: int, claims: Room) -> None:
        self._fetcher = fetcher
        self._ahead_words = ahead_words
        self._claims = claims
        words = fetcher.traffic
        super().__init__(words, min(exact_log2(PAGE_BYTES // words.word_bytes), words.index_bits))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.fetcher = fetcher = self._fetcher
        m.submodules.claims = claims = Queue(1, *self._claims)
        wiring.connect(m, fetcher.bus, wiring.flipped(self.bus))
        wanted = queued(m, "waiting", self.wanted, Room(2))

        # `spare` counts the words that have been asked for and are not claimed yet.
        spare = Signal(range(self._ahead_words + self.traffic.burst_words + 1))
        cursor = Signal(self.traffic.index_bits, reset_less=True)
        running = Signal()
        started = Signal()
        in_burst = Signal()
        some = Signal()
        continues = started | wanted.payload.follows
        stale = wanted.valid & ~continues
        m.d.comb += [
            claims.i.valid.eq(wanted.valid & some),
            claims.i.payload.eq(continues),
            wanted.ready.eq(claims.i.ready & some & continues),
            fetcher.wanted.valid.eq(running & ~stale & (in_burst | (spare < self._ahead_words))),
            fetcher.wanted.payload.eq(Cat(cursor, in_burst)),
            fetcher.more.eq(in_burst),
        ]
        asks, claimed = fires(fetcher.wanted), fires(claims.i)
        with m.If(asks ^ claimed):
            m.d.sync += [spare.eq(spare + Mux(claimed, -1, 1)), some.eq(~claimed | (spare != 1))]
        with m.If(asks):
            in_page = cursor[: self.block_bits]
            m.d.sync += [in_page.eq(in_page + 1), running.eq(~in_page.all())]
            m.d.sync += in_burst.eq(~cursor[: fetcher.block_bits].all())
        with m.If(stale & ~some):
            m.d.sync += [cursor.eq(wanted.payload.word), running.eq(1), in_burst.eq(0)]
            m.d.sync += started.eq(1)
        with m.If(fires(wanted)):
            m.d.sync += started.eq(0)

        keep = claims.o.payload
        m.d.comb += [
            self.words.valid.eq(claims.o.valid & keep & fetcher.words.valid),
            self.words.payload.eq(fetcher.words.payload),
            fetcher.words.ready.eq(claims.o.valid & (~keep | self.words.ready)),
            claims.o.ready.eq(fetcher.words.valid & (~keep | self.words.ready)),
        ]
        return m


class Cache(WordSource):
    """A direct-mapped cache of `lines` words in block RAM. Hits and misses take one a cycle.

    A tag changes when its word is asked for, and the line when the `lookups` before it have been
    served, so a word that is still on its way counts as a hit. `invalidate` starts a sweep of one
    tag a cycle, during which every word misses. `words` comes straight from the block RAM.
    """

    def __init__(self, fetcher: Fetcher, lines: int, lookups: Room) -> None:
        self._fetcher = fetcher
        self._line_bits = exact_log2(lines)
        if self._line_bits < 2:
            raise ValueError(f"A cache has at least 4 lines, not {lines}")
        self._lookups = lookups
        super().__init__(fetcher.traffic, 0)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.fetcher = fetcher = self._fetcher
        wiring.connect(m, fetcher.bus, wiring.flipped(self.bus))
        looked_up = queued(m, "looked_up", self._look_up(m), Room(2))

        lookup = new_stream(data.StructLayout({"line": self._line_bits, "miss": 1}), "lookup")
        miss = looked_up.payload.miss
        m.d.comb += [
            looked_up.ready.eq(lookup.ready & (~miss | fetcher.wanted.ready)),
            lookup.valid.eq(fires(looked_up)),
            lookup.payload.line.eq(looked_up.payload.word),
            lookup.payload.miss.eq(miss),
            fetcher.wanted.valid.eq(looked_up.valid & miss & lookup.ready),
            fetcher.wanted.payload.word.eq(self._scatter(looked_up.payload.word)),
        ]
        self._serve(m, queued(m, "lookups", lookup, self._lookups))
        return m

    def _scatter(self, word: Value) -> Value:
        """Folds the tag into the line, or back out, so that a column does not map to one line."""
        line, *above = parts(word, self._line_bits)
        return Cat(reduce(xor, above[:2], line), *above)

    def _look_up(self, m: Module) -> stream.Interface:
        word = Signal.like(self.wanted.payload.word)
        m.d.comb += word.eq(self._scatter(self.wanted.payload.word))
        line, tag = word[: self._line_bits], word[self._line_bits :]
        m.submodules.tags = tags = memory.Memory(
            shape=len(tag) + 1, depth=1 << self._line_bits, init=[], attrs={"ram_style": "block"}
        )
        write, read = tags.write_port(), tags.read_port()

        cycle = Cycle(1 << self._line_bits)
        sweeping = Signal(init=1)
        swept = Signal(self._line_bits)
        with m.If(sweeping):
            m.d.sync += swept.eq(cycle.after(swept))
            m.d.sync += sweeping.eq(swept != cycle.nth((1 << self._line_bits) - 1))
        with m.Else():
            m.d.sync += sweeping.eq(self.invalidate)
        m.d.comb += [
            write.addr.eq(Mux(sweeping, swept, line)),
            write.data.eq(Cat(tag, ~sweeping)),
            write.en.eq(sweeping | fires(self.wanted)),
            read.addr.eq(line),
            read.en.eq(self.wanted.ready),
        ]

        fields = {"word": len(word), "sweeping": 1}
        asked = registered(m, "asked", self.wanted, data.StructLayout(fields), Cat(word, sweeping))
        layout = data.StructLayout({**fields, "tag": len(read.data)})
        answered = registered(m, "answered", asked, layout, Cat(asked.payload, read.data))
        found = answered.payload
        miss = found.sweeping | (found.tag != Cat(found.word[self._line_bits :], 1))
        layout = data.StructLayout({"word": len(word), "miss": 1})
        return mapped(m, "judged", answered, layout, Cat(found.word, miss))

    def _serve(self, m: Module, lookups: stream.Interface) -> None:
        """A miss writes its line, and a cycle later reads it as a hit does."""
        m.submodules.lines = lines = memory.Memory(
            shape=self.traffic.word_bits,
            depth=1 << self._line_bits,
            init=[],
            attrs={"ram_style": "block", "no_rw_check": 1},
        )
        write, read = lines.write_port(), lines.read_port()
        fetched, lookup = self._fetcher.words, lookups.payload
        reading = Signal()
        line = Signal(self._line_bits, reset_less=True)

        # A miss may not overwrite a line that the lookup before it has yet to read.
        writable = ~(reading & (line == lookup.line))
        advance = ~self.words.valid | self.words.ready
        m.d.comb += [
            lookups.ready.eq(advance & (~lookup.miss | fetched.valid & writable)),
            fetched.ready.eq(advance & lookups.valid & lookup.miss & writable),
            write.addr.eq(lookup.line),
            write.data.eq(fetched.payload),
            write.en.eq(fires(fetched)),
            read.addr.eq(line),
            read.en.eq(advance),
            self.words.payload.eq(read.data),
        ]
        with m.If(advance):
            m.d.sync += [reading.eq(fires(lookups)), line.eq(lookup.line)]
            m.d.sync += self.words.valid.eq(reading)
