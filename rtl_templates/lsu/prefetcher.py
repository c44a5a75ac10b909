"""A source of words that reads ahead of a load unit's requests."""

from __future__ import annotations

from dataclasses import dataclass, replace

from amaranth import Cat, Module, Mux, Signal
from amaranth.utils import exact_log2

from clhls.rtl_templates.bus.axi import PAGE_BYTES
from clhls.rtl_templates.lsu.fetch import Fetcher, WordSource
from clhls.rtl_templates.lsu.load import LoadWires
from clhls.rtl_templates.lsu.part import FAR_STALL_LUTS, Fifo, Figures, Stream, room
from clhls.rtl_templates.stream.parts import fires, new_stream, queued
from clhls.rtl_templates.stream.queue import Queue, Room


@dataclass(frozen=True)
class Prefetcher(WordSource):
    """Reads whole bursts, up to `ahead_words` beyond the latest wanted word, but not past its page.

    A word that does not follow the one before starts a new run, and what is left of the old run is
    thrown away at one word a cycle. `claims` remembers which words are to be kept. The first word
    after `invalidate` never follows, so that input is not needed here.
    """

    fetcher: Fetcher
    ahead_words: int
    claims: Fifo

    @property
    def block_bits(self) -> int:
        words = self.fetcher.words
        return min(exact_log2(PAGE_BYTES // words.word_bytes), words.index_bits)

    @property
    def figures(self) -> Figures:
        """The latency is that of the first word after a jump."""
        bits = self.fetcher.words.index_bits
        before = Figures(latency_cycles=2, luts=bits + 70, ffs=bits + 20, lone_ffs=2 * bits)
        return (
            before
            + self.fetcher.figures
            + Figures(stall_luts=FAR_STALL_LUTS, queues=(self.claims,))
        )

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        traffic = self.fetcher.words
        m.submodules.claims = claims = Queue(1, *room(self.claims))
        wanted = queued(m, "waiting", i, Room(2))
        asked, o = new_stream(i.payload.shape(), "asked"), new_stream(traffic.word_bits, "kept")
        in_burst = Signal()
        fetched = self.fetcher.add_to(m, asked, replace(wires, more=in_burst))

        # `spare` counts the words that have been asked for and are not claimed yet.
        spare = Signal(range(self.ahead_words + traffic.burst_words + 1))
        cursor = Signal(traffic.index_bits, reset_less=True)
        running = Signal()
        started = Signal()
        some = Signal()
        continues = started | wanted.payload.follows
        stale = wanted.valid & ~continues
        m.d.comb += [
            claims.i.valid.eq(wanted.valid & some),
            claims.i.payload.eq(continues),
            wanted.ready.eq(claims.i.ready & some & continues),
            asked.valid.eq(running & ~stale & (in_burst | (spare < self.ahead_words))),
            asked.payload.eq(Cat(cursor, in_burst)),
        ]
        asks, claimed = fires(asked), fires(claims.i)
        with m.If(asks ^ claimed):
            m.d.sync += [spare.eq(spare + Mux(claimed, -1, 1)), some.eq(~claimed | (spare != 1))]
        with m.If(asks):
            in_page = cursor[: self.block_bits]
            m.d.sync += [in_page.eq(in_page + 1), running.eq(~in_page.all())]
            m.d.sync += in_burst.eq(~cursor[: traffic.block_bits].all())
        with m.If(stale & ~some):
            m.d.sync += [cursor.eq(wanted.payload.word), running.eq(1), in_burst.eq(0)]
            m.d.sync += started.eq(1)
        with m.If(fires(wanted)):
            m.d.sync += started.eq(0)

        keep = claims.o.payload
        m.d.comb += [
            o.valid.eq(claims.o.valid & keep & fetched.valid),
            o.payload.eq(fetched.payload),
            fetched.ready.eq(claims.o.valid & (~keep | o.ready)),
            claims.o.ready.eq(fetched.valid & (~keep | o.ready)),
        ]
        return o
