"""A source of words that keeps what a load unit has read."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from operator import xor

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, memory
from amaranth.utils import exact_log2

from clhls.rtl_templates.lsu.bursts import counted_up, wanted_word
from clhls.rtl_templates.lsu.fetch import Fetcher, WordSource
from clhls.rtl_templates.lsu.load import LoadWires
from clhls.rtl_templates.lsu.part import FAR_STALL_LUTS, Fifo, Figures, Ram, Stream, room
from clhls.rtl_templates.stream.counters import Cycle
from clhls.rtl_templates.stream.parts import fires, mapped, new_stream, parts, queued, registered
from clhls.rtl_templates.stream.queue import Room


@dataclass(frozen=True)
class Cache(WordSource):
    """A direct-mapped cache in block RAM. A hit takes a cycle, and a miss one for each word in a
    cache line.

    A tag changes when its line is asked for, and the line when the `lookups` before it have been
    served, so a word that is still on its way counts as a hit. `invalidate` starts a sweep of one
    tag a cycle, during which every word misses. The words come straight from the block RAM.
    """

    fetcher: Fetcher
    lines: int
    line_words: int
    lookups: Fifo

    def __post_init__(self) -> None:
        if self.lines < 4:
            raise ValueError(f"A cache has at least 4 lines, not {self.lines}")

    @property
    def _line_bits(self) -> int:
        return int(exact_log2(self.lines))

    @property
    def _word_bits(self) -> int:
        """Of a word's place in its cache line."""
        return int(exact_log2(self.line_words))

    @property
    def figures(self) -> Figures:
        """The latency is that of a miss: three stages to find it, and two to pass the RAM."""
        words = self.fetcher.words
        bits, tag_bits = words.index_bits, words.index_bits - self._line_bits - self._word_bits
        rams = Ram(tag_bits + 1, self.lines), Ram(words.word_bits, self.lines * self.line_words)
        look_up = Figures(latency_cycles=3, luts=3 * bits + 50, ffs=bits + 16, lone_ffs=5 * bits)
        if self.line_words > 1:
            look_up += Figures(latency_cycles=self.line_words, luts=bits + 20, ffs=2 * bits)
        serve = Figures(
            latency_cycles=2, stall_luts=FAR_STALL_LUTS, queues=(self.lookups,), rams=rams
        )
        return look_up + self.fetcher.figures + serve

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        looked_up = queued(m, "looked_up", self._look_up(m, i, wires.unit.invalidate), Room(2))
        word, miss = looked_up.payload.word, looked_up.payload.miss
        fields = {"word": self._word_bits, "line": self._line_bits, "miss": 1}
        lookup = new_stream(data.StructLayout(fields), "lookup")
        missed = new_stream(len(word) - self._word_bits, "missed")
        m.d.comb += [
            looked_up.ready.eq(lookup.ready & (~miss | missed.ready)),
            lookup.valid.eq(fires(looked_up)),
            lookup.payload.eq(Cat(word[: self._word_bits + self._line_bits], miss)),
            missed.valid.eq(looked_up.valid & miss & lookup.ready),
            missed.payload.eq(self._scatter(word)[self._word_bits :]),
        ]
        wanted = self._words_of(m, missed)
        fetched = self.fetcher.add_to(m, wanted, replace(wires, more=wanted.valid))
        return self._serve(m, queued(m, "lookups", lookup, room(self.lookups)), fetched)

    def _words_of(self, m: Module, lines: Stream) -> Stream:
        """Asks for all the words of each line."""
        layout = wanted_word(self.fetcher.words.index_bits)
        if self.line_words == 1:
            return mapped(m, "wanted", lines, layout, lines.payload)
        lines = queued(m, "missed_lines", lines, Room(2))
        place = Signal(self._word_bits)
        wanted = mapped(m, "wanted", lines, layout, Cat(place, lines.payload, place.any()))
        m.d.comb += lines.ready.eq(wanted.ready & place.all())
        with m.If(fires(wanted)):
            m.d.sync += place.eq(counted_up(place))
        return wanted

    def _scatter(self, word: Value) -> Value:
        """Folds the tag into the line, or back out, so that a column does not map to one line."""
        line, *above = parts(word[self._word_bits :], self._line_bits)
        return Cat(word[: self._word_bits], reduce(xor, above[:2], line), *above)

    def _look_up(self, m: Module, wanted: Stream, invalidate: Value) -> Stream:
        word = Signal.like(wanted.payload.word)
        m.d.comb += word.eq(self._scatter(wanted.payload.word))
        untagged_bits = self._word_bits + self._line_bits
        line, tag = word[self._word_bits : untagged_bits], word[untagged_bits:]
        m.submodules.tags = tags = memory.Memory(
            shape=len(tag) + 1, depth=self.lines, init=[], attrs={"ram_style": "block"}
        )
        write, read = tags.write_port(), tags.read_port()

        cycle = Cycle(self.lines)
        sweeping = Signal(init=1)
        swept = Signal(self._line_bits)
        with m.If(sweeping):
            m.d.sync += swept.eq(cycle.after(swept))
            m.d.sync += sweeping.eq(swept != cycle.nth(self.lines - 1))
        with m.Else():
            m.d.sync += sweeping.eq(invalidate)
        m.d.comb += [
            write.addr.eq(Mux(sweeping, swept, line)),
            write.data.eq(Cat(tag, ~sweeping)),
            write.en.eq(sweeping | fires(wanted)),
            read.addr.eq(line),
            read.en.eq(wanted.ready),
        ]

        fields = {"word": len(word), "sweeping": 1}
        asked = registered(m, "asked", wanted, data.StructLayout(fields), Cat(word, sweeping))
        layout = data.StructLayout({**fields, "tag": len(read.data)})
        answered = registered(m, "answered", asked, layout, Cat(asked.payload, read.data))
        found = answered.payload
        miss = found.sweeping | (found.tag != Cat(found.word[untagged_bits:], 1))
        layout = data.StructLayout({"word": len(word), "miss": 1})
        return mapped(m, "judged", answered, layout, Cat(found.word, miss))

    def _serve(self, m: Module, lookups: Stream, fetched: Stream) -> Stream:
        """A miss writes its line, and a cycle later reads its word as a hit does."""
        m.submodules.lines = lines = memory.Memory(
            shape=len(fetched.payload),
            depth=self.lines * self.line_words,
            init=[],
            attrs={"ram_style": "block", "no_rw_check": 1},
        )
        write, read = lines.write_port(), lines.read_port()
        o, lookup = new_stream(len(fetched.payload), "word"), lookups.payload
        reading = Signal()
        latest = Signal(lookup.shape(), reset_less=True)
        filled = Signal(self._word_bits) if self._word_bits else Const(0, 0)

        # A miss may not overwrite a line that the lookup before it has yet to read.
        writable = ~(reading & (latest.line == lookup.line))
        advance = ~o.valid | o.ready
        m.d.comb += [
            lookups.ready.eq(advance & (~lookup.miss | fetched.valid & writable & filled.all())),
            fetched.ready.eq(advance & lookups.valid & lookup.miss & writable),
            write.addr.eq(Cat(filled, lookup.line)),
            write.data.eq(fetched.payload),
            write.en.eq(fires(fetched)),
            read.addr.eq(Cat(latest.word, latest.line)),
            read.en.eq(advance),
            o.payload.eq(read.data),
        ]
        with m.If(advance):
            m.d.sync += [reading.eq(fires(lookups)), latest.eq(lookup), o.valid.eq(reading)]
        with m.If(fires(fetched)):
            m.d.sync += [filled.eq(counted_up(filled))] if self._word_bits else []
        return o
