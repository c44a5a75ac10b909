"""The near end of a load unit: from requests to steps.

The far end keeps a window on the latest words. A *step* may shift a newly fetched word into the
window, and may then take an element that ends in the newest word. The near end decides on the
steps, so it knows what the window will hold without waiting for it.
"""

from __future__ import annotations

from dataclasses import dataclass

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.utils import exact_log2

from clhls.rtl_templates.bus.ports import Element
from clhls.rtl_templates.lsu.bursts import neighbours, wanted_word
from clhls.rtl_templates.lsu.load import LoadPart, LoadWires
from clhls.rtl_templates.lsu.part import COMPARE_LUTS_PER_BIT, Fifo, Figures, Stream, room, through
from clhls.rtl_templates.lsu.walker import Loading, Walker
from clhls.rtl_templates.stream.parts import fires, mapped, new_stream, queued


def step_layout(element: Element) -> data.StructLayout:
    """`partial` says that no element is complete yet. `end` is the place of its last granule."""
    return data.StructLayout(
        {"fetch": 1, "partial": int(element.span > 1), "end": element.place_bits}
    )


def decision_layout(element: Element) -> data.StructLayout:
    """A step, and the word that it wants if it fetches one."""
    wanted = wanted_word(element.index_bits)
    return data.StructLayout({"step": step_layout(element), "wanted": wanted})


@dataclass(frozen=True)
class Walk(LoadPart):
    """Queues the requests of a sequential access, and counts their addresses itself.

    Requests come in runs, each begun by a pulse on `restart` when the last has been answered. The
    request's address is the first element's from that pulse on, and each request is for the
    next. No element may straddle words. In a `steady` run `enable` holds still, and so does
    memory, so the queue only counts.
    """

    element: Element
    queue: Fifo
    block_bits: int
    steady: bool
    loading: Loading
    word_bits: int
    """Those of a word's address that it counts."""

    @property
    def figures(self) -> Figures:
        bits = self.element.place_bits + self.word_bits
        return through(self.queue) + Walker.figures(bits, self.loading)

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        element, request = self.element, i.payload
        start = request.address[exact_log2(element.size_bytes) :]
        m.submodules.walker = walker = Walker(
            element.place_bits + self.word_bits,
            place_bits=element.place_bits,
            block_bits=self.block_bits,
            loading=self.loading,
        )
        varying = Const(0, 0) if self.steady else request.enable
        entering = mapped(m, "entering", i, len(varying), varying)
        entered = queued(m, "requests", entering, room(self.queue))
        enable = Const(1) if self.steady else entered.payload
        m.d.comb += [
            walker.restart.eq(wires.unit.restart),
            walker.start.eq(start),
            walker.step.eq(fires(entered)),
            walker.live.eq(enable),
            walker.skips.eq(~request.enable if self.steady else 0),
            walker.forget.eq(wires.restarted | (0 if self.steady else wires.unit.invalidate)),
        ]
        at = Cat(walker.at, Const(0, len(start) - len(walker.at)))
        decision = Cat(enable & ~walker.same, at, walker.follows)
        return mapped(m, "decided", entered, decision_layout(element), decision)


@dataclass(frozen=True)
class SingleStep(LoadPart):
    """For elements that lie in one word: each request that is enabled fetches its word."""

    element: Element

    @property
    def figures(self) -> Figures:
        return Figures()

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        decision = Cat(i.payload.enable, i.payload.address)
        return mapped(m, "decided", i, decision_layout(self.element), decision)


@dataclass(frozen=True)
class Coalescer(LoadPart):
    """For elements that lie in one word: a request fetches it unless the one before it did.

    `follows` is reported within blocks of `2**block_bits` words.
    """

    element: Element
    block_bits: int

    @property
    def figures(self) -> Figures:
        bits = self.element.index_bits
        luts, lone_ffs = COMPARE_LUTS_PER_BIT * bits + 10, bits + self.element.place_bits
        return Figures(latency_cycles=1, luts=luts, ffs=4, lone_ffs=lone_ffs)

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        place, word = self.element.split(i.payload.address)
        last, held = _latest_word(m, i, word, wires.unit.invalidate)
        o = new_stream(decision_layout(self.element), "decided")
        step = Signal(step_layout(self.element), reset_less=True)
        follows = Signal(reset_less=True)
        same, is_next = neighbours(m, word, last, self.block_bits)
        m.d.comb += [i.ready.eq(~o.valid | o.ready), o.payload.eq(Cat(step, last, follows))]
        with m.If(i.ready):
            m.d.sync += [
                o.valid.eq(i.valid),
                step.fetch.eq(i.payload.enable & ~(held & same)),
                step.end.eq(place),
                follows.eq(held & is_next),
            ]
        return o


@dataclass(frozen=True)
class Splitter(LoadPart):
    """For elements that can span words: makes one step a cycle, and at least one for each request.

    With `reuse`, words that the window still holds are not fetched again.
    """

    element: Element
    block_bits: int
    reuse: bool

    @property
    def figures(self) -> Figures:
        """Two stages, and a cycle for each word after the first."""
        bits = self.element.index_bits
        return Figures(
            latency_cycles=2 + self.element.span - 1,
            luts=(4.5 if self.reuse else 2) * bits + 50,
            ffs=bits + 16,
            lone_ffs=bits,
        )

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        element, request = self.element, i.payload
        place, word = element.split(request.address)
        last, held = _latest_word(m, i, word, wires.unit.invalidate if self.reuse else Const(1))
        count = range(element.span + 1)
        valid = Signal()
        advance = Signal()
        enable = Signal(reset_less=True)
        near = Signal(reset_less=True)
        needed = Signal(count, reset_less=True)
        had = Signal(count, reset_less=True)
        moved = Signal(count, reset_less=True)
        end = Signal(element.place_bits, reset_less=True)

        distance = Signal.like(last)
        m.d.comb += [distance.eq(word - last), i.ready.eq(~valid | advance)]
        last_granule = place + (element.granules - 1)
        with m.If(i.ready):
            m.d.sync += [valid.eq(i.valid), enable.eq(request.enable), end.eq(last_granule)]
            m.d.sync += [moved.eq(distance), near.eq(held & (distance[len(moved) :] == 0))]
        with m.If(fires(i) & request.enable):
            m.d.sync += [needed.eq((last_granule >> element.place_bits) + 1), had.eq(needed)]

        # The window serves if it reaches at least up to this element's start, but not past its end.
        kept = Signal(count)
        slides = Signal()
        m.d.comb += kept.eq(had - moved)
        m.d.comb += slides.eq(near & (moved <= had) & (kept <= needed))
        missing = Mux(enable, needed - Mux(slides, kept, 0), 0)
        return self._count_out(m, valid, advance, missing, end, jump=enable & ~slides, to=last)

    def _count_out(
        self,
        m: Module,
        valid: Signal,
        advance: Signal,
        missing: Value,
        end: Signal,
        *,
        jump: Value,
        to: Signal,
    ) -> Stream:
        """Fetches `missing` words, from where the last fetch stopped unless there is a `jump`."""
        o = new_stream(decision_layout(self.element), "decided")
        step = Signal(step_layout(self.element), reset_less=True)
        left = Signal(range(self.element.span + 1), reset_less=True)
        cursor = Signal.like(to, reset_less=True)
        unbroken = Signal(reset_less=True)

        m.d.comb += advance.eq(~o.valid | o.ready & ~step.partial)
        with m.If(fires(o) & step.fetch):
            m.d.sync += [cursor.eq(cursor + 1), unbroken.eq(1)]
            m.d.sync += [left.eq(left - 1), step.partial.eq(left > 2)]
        with m.If(advance):
            m.d.sync += [o.valid.eq(valid), left.eq(missing), step.end.eq(end)]
            m.d.sync += [step.fetch.eq(missing != 0), step.partial.eq(missing > 1)]
            with m.If(valid & jump):
                m.d.sync += [cursor.eq(to), unbroken.eq(0)]
        follows = unbroken & cursor[: self.block_bits].any() if self.block_bits else Const(0)
        m.d.comb += o.payload.eq(Cat(step, cursor, follows))
        return o


def _latest_word(m: Module, i: Stream, word: Value, invalidate: Value) -> tuple[Signal, Signal]:
    """The first word of the latest enabled request, and whether its words may be used again."""
    last = Signal(len(word), reset_less=True)
    held = Signal()
    with m.If(fires(i) & i.payload.enable):
        m.d.sync += [last.eq(word), held.eq(1)]
    with m.If(invalidate):
        m.d.sync += held.eq(0)
    return last, held
