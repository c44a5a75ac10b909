"""The far end of a load unit: from steps, and the words that a source fetches, to elements."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import ceil

from amaranth import Cat, Const, Module, Mux, Signal, Value

from clhls.rtl_templates.bus.ports import WIDE_WORD_BYTES, Element
from clhls.rtl_templates.lsu.fetch import WordSource
from clhls.rtl_templates.lsu.load import LoadPart, LoadWires
from clhls.rtl_templates.lsu.load_steps import step_layout
from clhls.rtl_templates.lsu.part import FAR_STALL_LUTS, Fifo, Figures, Stream, choice_luts, room
from clhls.rtl_templates.lsu.selection import SELECT_BITS_PER_STAGE, picked_in_stages, stage
from clhls.rtl_templates.stream.parts import fires, mapped, new_stream, queued


def _ask(m: Module, source: WordSource, i: Stream, wires: LoadWires) -> tuple[Stream, Stream]:
    """Adds the source. Gives its stream of wanted words, whose `valid` is open, and its answers."""
    wanted = new_stream(i.payload.wanted.shape(), "wanted")
    m.d.comb += wanted.payload.eq(i.payload.wanted)
    return wanted, source.add_to(m, wanted, replace(wires, more=i.valid))


@dataclass(frozen=True)
class WholeWords(LoadPart):
    """For elements that are words, where every step fetches one.

    Or else the unit is `steady`: in a run that is disabled, an answer is then always there, so no
    queue may follow.
    """

    source: WordSource
    steady: bool

    @property
    def figures(self) -> Figures:
        return self.source.figures

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        wanted, words = _ask(m, self.source, i, wires)
        skips = ~wires.unit.request.payload.enable if self.steady else Const(0)
        m.d.comb += [wanted.valid.eq(i.valid & ~skips), i.ready.eq(wanted.ready)]
        if self.steady and not self.source.ready_when_idle:
            m.d.comb += i.ready.eq(wanted.ready | skips)
        elements = mapped(m, "element", words, len(words.payload), words.payload)
        m.d.comb += elements.valid.eq(words.valid | skips)
        return elements


@dataclass(frozen=True)
class Assembler(LoadPart):
    """Sends each step's word to the source, and carries out one step a cycle as the words come."""

    element: Element
    source: WordSource
    steps: Fifo
    """Where the steps wait for their words."""
    in_place: bool
    """For elements of one granule: there is no window, and a word stays at the head of the source
    until the next is due. So the source must have room for two."""
    queued: bool
    """A queue follows. All stages stop whenever that is full, so their enable is a flip-flop. With
    `in_place`, it also takes the place of the last register."""

    def __post_init__(self) -> None:
        if self.in_place and self.element.granules > 1:
            raise ValueError(f"Elements of {self.element.granules} granules need a window")

    @property
    def figures(self) -> Figures:
        element = self.element
        granule_bits, granules = 8 * element.granule_bytes, element.granules
        levels = [granule_bits * (granules + (1 << bit) - 1) for bit in range(element.place_bits)]
        luts = granule_bits * choice_luts(element.places) if granules == 1 else sum(levels)
        window_stages = 0 if self.in_place and self.queued else 1
        return self.source.figures + Figures(
            latency_cycles=window_stages + ceil(element.place_bits / SELECT_BITS_PER_STAGE),
            stall_luts=FAR_STALL_LUTS * (element.word_bytes >= WIDE_WORD_BYTES),
            luts=luts * (0.65 if self.in_place else 1) + 6,
            ffs=sum(levels[::SELECT_BITS_PER_STAGE]) + 2,
            lone_ffs=granule_bits * (granules + element.places - 1) + element.place_bits,
            queues=(self.steps,),
        )

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        wanted, words = _ask(m, self.source, i, wires)
        fetch = i.payload.step.fetch
        step = new_stream(step_layout(self.element), "step")
        m.d.comb += [
            i.ready.eq(step.ready & (~fetch | wanted.ready)),
            wanted.valid.eq(i.valid & fetch & step.ready),
            step.valid.eq(fires(i)),
            step.payload.eq(i.payload.step),
        ]
        # In place, `fetch` drops the word before. The very first fetch has none to drop.
        begun = Signal(name="begun") if self.in_place else Const(1)
        m.d.sync += [begun.eq(begun | fires(wanted))] if self.in_place else []
        m.d.comb += step.payload.fetch.eq(fetch & begun)
        steps = queued(m, "steps", step, room(self.steps))

        o = new_stream(8 * self.element.granule_bytes * self.element.granules, "element")
        advance = Signal()
        m.d.comb += advance.eq(o.ready if self.queued else ~o.valid | o.ready)
        if self.in_place:
            valid, place = _follow(m, steps, words, advance, begun)
            valid, element = picked_in_stages(m, advance, valid, words.payload, place, begun)
            if not self.queued:
                valid, element = stage(m, advance, valid, element=element)
        else:
            valid, element = self._shift(m, advance, *self._slide(m, steps, words, advance))
        m.d.comb += [o.valid.eq(valid), o.payload.eq(element)]
        return o

    def _slide(
        self, m: Module, steps: Stream, words: Stream, advance: Value
    ) -> tuple[Value, Value, Value]:
        """Gives whether an element is due, the window, and the place where the element ends."""
        element, step = self.element, steps.payload
        m.d.comb += steps.ready.eq(advance & (~step.fetch | words.valid))
        m.d.comb += words.ready.eq(advance & steps.valid & step.fetch)
        granules = element.granules + element.places - 1
        window = Signal(8 * element.granule_bytes * granules, reset_less=True)
        with m.If(fires(words)):
            m.d.sync += window.eq(Cat(window[len(words.payload) :], words.payload))
        valid, end = stage(m, advance, fires(steps) & ~step.partial.any(), end=step.end)
        return valid, window, end

    def _shift(
        self, m: Module, advance: Value, valid: Value, window: Value, end: Value
    ) -> tuple[Value, Value]:
        """A shifter that makes its longest move first, so each level is narrower than the last."""
        while len(end):
            rest = max(len(end) - SELECT_BITS_PER_STAGE, 0)
            for bit in reversed(range(rest, len(end))):
                move_bits = 8 * self.element.granule_bytes << bit
                moved = Signal(len(window) - move_bits, name=f"moved{bit}")
                m.d.comb += moved.eq(Mux(end[bit], window[move_bits:], window[:-move_bits]))
                window = moved
            valid, window, end = stage(m, advance, valid, window=window, end=end[:rest])
        return valid, window


def _follow(
    m: Module, steps: Stream, words: Stream, advance: Value, begun: Value
) -> tuple[Value, Value]:
    """Gives whether an element is due, and its place in the word at the head of `words`."""
    due, place = stage(m, steps.ready, steps.valid, place=steps.payload.end)
    at_hand = words.valid | ~begun
    m.d.comb += [
        steps.ready.eq(advance & (at_hand | ~due)),
        words.ready.eq(advance & steps.valid & steps.payload.fetch),
    ]
    return due & at_hand, place
