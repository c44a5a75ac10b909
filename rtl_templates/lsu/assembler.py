"""The far end of a load unit: from steps, and the words that a source fetches, to elements."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from math import ceil
from operator import or_

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.utils import exact_log2

from clhls.rtl_templates.bus.ports import WIDE_WORD_BYTES, Element
from clhls.rtl_templates.lsu.bursts import counted_up
from clhls.rtl_templates.lsu.fetch import WordSource
from clhls.rtl_templates.lsu.load import LoadPart, LoadWires
from clhls.rtl_templates.lsu.load_steps import step_layout
from clhls.rtl_templates.lsu.part import FAR_STALL_LUTS, Fifo, Figures, Stream, choice_luts, room
from clhls.rtl_templates.stream.parts import fires, mapped, new_stream, parts, queued

SELECT_BITS_PER_STAGE = 3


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
    steady: bool
    """The steps are those of a steady `Walk`. They are known beforehand, so `steps` only counts."""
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
        step = new_stream(0 if self.steady else step_layout(self.element), "step")
        m.d.comb += [
            i.ready.eq(step.ready & (~fetch | wanted.ready)),
            wanted.valid.eq(i.valid & fetch & step.ready),
            step.valid.eq(fires(i)),
            step.payload.eq(i.payload.step),
        ]
        # In place, `fetch` drops the word before. The very first fetch has none to drop.
        begun = Signal(name="begun") if self.in_place else Const(1)
        m.d.sync += [begun.eq(begun | fires(wanted))] if self.in_place else []
        if not self.steady:
            m.d.comb += step.payload.fetch.eq(fetch & begun)
        steps = queued(m, "steps", step, room(self.steps))
        if self.steady:
            steps = self._retrace(m, steps, begun, wires)

        o = new_stream(8 * self.element.granule_bytes * self.element.granules, "element")
        advance = Signal()
        m.d.comb += advance.eq(o.ready if self.queued else ~o.valid | o.ready)
        if self.in_place:
            valid, place = _follow(m, steps, words, advance, begun, wires.spent)
            valid, element = self._pick(m, advance, valid, words.payload, place, begun)
        else:
            valid, element = self._shift(m, advance, *self._slide(m, steps, words, advance))
        m.d.comb += [o.valid.eq(valid), o.payload.eq(element)]
        return o

    def _retrace(self, m: Module, steps: Stream, begun: Value, wires: LoadWires) -> Stream:
        """Gives a steady run's steps their contents again."""
        request = wires.unit.request.payload
        place = Signal(self.element.place_bits, reset_less=True)
        fetch = Signal(reset_less=True)
        with m.If(wires.unit.restart):
            start = request.address[exact_log2(self.element.size_bytes) :]
            m.d.sync += [place.eq(start), fetch.eq(request.enable & begun)]
        with m.Elif(fires(steps)):
            m.d.sync += [place.eq(counted_up(place)), fetch.eq(request.enable & place.all())]
        return mapped(m, "retraced", steps, step_layout(self.element), Cat(fetch, place))

    def _pick(
        self, m: Module, advance: Value, valid: Value, word: Value, place: Value, known: Value
    ) -> tuple[Value, Value]:
        while len(place):
            # A stage costs by its output's bits, so the last ones choose among the most.
            bits = len(place) // ceil(len(place) / SELECT_BITS_PER_STAGE)
            picks = [known & (place[-bits:] == k) for k in range(1 << bits)]
            word, known = _picked(m, advance, word, picks, f"part{len(place)}"), Const(1)
            valid, place = _stage(m, advance, valid, place=place[:-bits])
        if not self.queued:
            valid, word = _stage(m, advance, valid, element=word)
        return valid, word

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
        valid, end = _stage(m, advance, fires(steps) & ~step.partial.any(), end=step.end)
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
            valid, window, end = _stage(m, advance, valid, window=window, end=end[:rest])
        return valid, window


def _stage(m: Module, advance: Value, valid: Value, **values: Value) -> list[Signal]:
    """`valid` and the values, a cycle later."""
    held = [Signal(name="valid")]
    held += [Signal(len(value), name=name, reset_less=True) for name, value in values.items()]
    with m.If(advance):
        m.d.sync += [new.eq(old) for new, old in zip(held, [valid, *values.values()], strict=True)]
    return held


def _follow(
    m: Module, steps: Stream, words: Stream, advance: Value, begun: Value, spent: Signal
) -> tuple[Value, Value]:
    """Gives whether an element is due, and its place in the word at the head of `words`."""
    due, place = _stage(m, steps.ready, steps.valid, place=steps.payload.end)
    at_hand = words.valid | ~begun
    m.d.comb += [
        steps.ready.eq(advance & (at_hand | ~due)),
        words.ready.eq(advance & steps.valid & steps.payload.fetch),
        spent.eq(due & place[-1]),
    ]
    return due & at_hand, place


def _picked(m: Module, advance: Value, whole: Value, picks: list[Value], name: str) -> Value:
    """The part of `whole` that is picked, a cycle later.

    The flip-flops of the other parts are cleared, which costs nothing, and so the choice is an
    OR: half the LUTs of a multiplexer.
    """
    candidates = parts(whole, len(whole) // len(picks))
    kept = [Signal(len(x), name=f"{name}_{k}", reset_less=True) for k, x in enumerate(candidates)]
    with m.If(advance):
        for part, pick, candidate in zip(kept, picks, candidates, strict=True):
            m.d.sync += part.eq(Mux(pick, candidate, 0))
    chosen = Signal(len(kept[0]), name=name)
    m.d.comb += chosen.eq(reduce(or_, kept))
    return chosen
