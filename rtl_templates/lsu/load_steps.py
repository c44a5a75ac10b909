"""The two ends of a load unit: from requests to steps, and from steps and words to elements.

The far end keeps a window on the latest words. A *step* may shift a newly fetched word into the
window, and may then take an element that ends in the newest word. The near end decides on the
steps, so it knows what the window will hold without waiting for it.
"""

from __future__ import annotations

from functools import reduce
from operator import or_

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.bus.ports import Element
from clhls.rtl_templates.lsu.bursts import neighbours, wanted_word
from clhls.rtl_templates.stream.parts import fires, parts

SELECT_BITS_PER_STAGE = 3


def step_layout(element: Element) -> data.StructLayout:
    """`partial` says that no element is complete yet. `end` is the place of its last granule."""
    return data.StructLayout(
        {"fetch": 1, "partial": int(element.span > 1), "end": element.place_bits}
    )


def decision_layout(element: Element, index_bits: int) -> data.StructLayout:
    """A step, and the word that it wants if it fetches one."""
    return data.StructLayout({"step": step_layout(element), "wanted": wanted_word(index_bits)})


class Splitter(wiring.Component):
    """Makes one step a cycle, and at least one for each request.

    With `reuse`, words that the window still holds are not fetched again. The latency is 2 if an
    element can span words, else 1 with `reuse` and 0 without. `ready` is combinational.
    """

    def __init__(self, element: Element, index_bits: int, *, reuse: bool, block_bits: int) -> None:
        self._element = element
        self._reuse = reuse
        self._block_bits = block_bits
        request = data.StructLayout({"place": element.place_bits, "word": index_bits, "enable": 1})
        super().__init__(
            {
                "i": In(stream.Signature(request)),
                "invalidate": In(1),
                "o": Out(stream.Signature(decision_layout(element, index_bits))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, step, wanted = self.i.payload, self.o.payload.step, self.o.payload.wanted
        if self._element.span == 1 and not self._reuse:
            m.d.comb += [self.o.valid.eq(self.i.valid), self.i.ready.eq(self.o.ready)]
            m.d.comb += [step.fetch.eq(request.enable), step.end.eq(request.place)]
            m.d.comb += wanted.word.eq(request.word)
            return m

        # The first word of the latest enabled request, and whether its words may be used again.
        last = Signal.like(request.word, reset_less=True)
        held = Signal()
        with m.If(fires(self.i) & request.enable):
            m.d.sync += [last.eq(request.word), held.eq(self._reuse)]
        with m.If(self.invalidate):
            m.d.sync += held.eq(0)

        if self._element.span == 1:
            self._one_word(m, last, held)
        else:
            self._many_words(m, last, held)
        return m

    def _one_word(self, m: Module, last: Signal, held: Signal) -> None:
        request = self.i.payload
        step = Signal(self.o.payload.step.shape(), reset_less=True)
        follows = Signal(reset_less=True)
        same, is_next = neighbours(m, request.word, last, self._block_bits)
        m.d.comb += self.i.ready.eq(~self.o.valid | self.o.ready)
        with m.If(self.i.ready):
            m.d.sync += [
                self.o.valid.eq(self.i.valid),
                step.fetch.eq(request.enable & ~(held & same)),
                step.end.eq(request.place),
                follows.eq(held & is_next),
            ]
        m.d.comb += self.o.payload.eq(Cat(step, last, follows))

    def _many_words(self, m: Module, last: Signal, held: Signal) -> None:
        element, request = self._element, self.i.payload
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
        m.d.comb += [distance.eq(request.word - last), self.i.ready.eq(~valid | advance)]
        last_granule = request.place + (element.granules - 1)
        with m.If(self.i.ready):
            m.d.sync += [valid.eq(self.i.valid), enable.eq(request.enable), end.eq(last_granule)]
            m.d.sync += [moved.eq(distance), near.eq(held & (distance[len(moved) :] == 0))]
        with m.If(fires(self.i) & request.enable):
            m.d.sync += [needed.eq((last_granule >> element.place_bits) + 1), had.eq(needed)]

        # The window serves if it reaches at least up to this element's start, but not past its end.
        kept = Signal(count)
        slides = Signal()
        m.d.comb += kept.eq(had - moved)
        m.d.comb += slides.eq(near & (moved <= had) & (kept <= needed))
        missing = Mux(enable, needed - Mux(slides, kept, 0), 0)
        self._count_out(m, valid, advance, missing, end, jump=enable & ~slides, to=last)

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
    ) -> None:
        """Fetches `missing` words, from where the last fetch stopped unless there is a `jump`."""
        step = Signal(self.o.payload.step.shape(), reset_less=True)
        left = Signal(range(self._element.span + 1), reset_less=True)
        cursor = Signal.like(to, reset_less=True)
        unbroken = Signal(reset_less=True)

        m.d.comb += advance.eq(~self.o.valid | self.o.ready & ~step.partial)
        with m.If(fires(self.o) & step.fetch):
            m.d.sync += [cursor.eq(cursor + 1), unbroken.eq(1)]
            m.d.sync += [left.eq(left - 1), step.partial.eq(left > 2)]
        with m.If(advance):
            m.d.sync += [self.o.valid.eq(valid), left.eq(missing), step.end.eq(end)]
            m.d.sync += [step.fetch.eq(missing != 0), step.partial.eq(missing > 1)]
            with m.If(valid & jump):
                m.d.sync += [cursor.eq(to), unbroken.eq(0)]
        follows = unbroken & cursor[: self._block_bits].any() if self._block_bits else Const(0)
        m.d.comb += self.o.payload.eq(Cat(step, cursor, follows))


class Assembler(wiring.Component):
    """Carries out one step a cycle. `o` comes from registers; `ready` is combinational.

    The latency is 1, and 1 more for every SELECT_BITS_PER_STAGE bits of a place in a word.

    With `in_place`, for elements of one granule, there is no window: a word stays at the head of
    `words` until the next is due, so whatever supplies them must have room for two. The step that
    fetches the very first word has none to drop, so it must not say `fetch`; `begun` is high from
    then on. `in_upper_half` tells where in its word the element lies that is due.

    If `o` is `queued`, all stages stop whenever that queue is full, so their enable is a
    flip-flop. With `in_place`, the queue also takes the place of the last register.
    """

    def __init__(self, element: Element, *, in_place: bool = False, queued: bool = False) -> None:
        if in_place and element.granules > 1:
            raise ValueError(f"Elements of {element.granules} granules need a window")
        self._element = element
        self._in_place = in_place
        self._queued = queued
        super().__init__(
            {
                "steps": In(stream.Signature(step_layout(element))),
                "words": In(stream.Signature(8 * element.word_bytes)),
                "o": Out(stream.Signature(8 * element.granule_bytes * element.granules)),
                "begun": In(1),
                "in_upper_half": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        advance = Signal()
        m.d.comb += advance.eq(self.o.ready if self._queued else ~self.o.valid | self.o.ready)

        def stage(name: str, value: Value) -> Signal:
            held = Signal(len(value), name=f"{name}{len(end)}", reset_less=name != "valid")
            with m.If(advance):
                m.d.sync += held.eq(value)
            return held

        if self._in_place:
            window, known = self.words.payload, self.begun
            valid, end = self._follow(m, advance)
            while len(end):
                # A stage costs by its output's bits, so the last ones choose among the most.
                bits = len(end) // -(-len(end) // SELECT_BITS_PER_STAGE)
                picks = [known & (end[-bits:] == k) for k in range(1 << bits)]
                window = _picked(m, advance, window, picks, f"part{len(end)}")
                end, known = end[:-bits], Const(1)
                valid, end = stage("valid", valid), stage("end", end)
            if not self._queued:
                valid, window = stage("valid", valid), stage("window", window)
        else:
            valid, window, end = self._slide(m, advance)

        # A shifter that makes its longest move first, so that each level is narrower than the last.
        while len(end):
            rest = max(len(end) - SELECT_BITS_PER_STAGE, 0)
            for bit in reversed(range(rest, len(end))):
                move_bits = 8 * self._element.granule_bytes << bit
                moved = Signal(len(window) - move_bits, name=f"moved{bit}")
                m.d.comb += moved.eq(Mux(end[bit], window[move_bits:], window[:-move_bits]))
                window = moved
            end = end[:rest]
            valid, window, end = stage("valid", valid), stage("window", window), stage("end", end)
        m.d.comb += [self.o.valid.eq(valid), self.o.payload.eq(window)]
        return m

    def _slide(self, m: Module, advance: Value) -> tuple[Value, Value, Value]:
        """Gives whether an element is due, the window, and the place where the element ends."""
        element, step = self._element, self.steps.payload
        word_bits = 8 * element.word_bytes
        m.d.comb += self.steps.ready.eq(advance & (~step.fetch | self.words.valid))
        m.d.comb += self.words.ready.eq(advance & self.steps.valid & step.fetch)

        valid = Signal()
        window = Signal(
            len(self.o.payload) + word_bits - 8 * element.granule_bytes, reset_less=True
        )
        end = Signal(element.place_bits, reset_less=True)
        with m.If(fires(self.words)):
            m.d.sync += window.eq(Cat(window[word_bits:], self.words.payload))
        with m.If(advance):
            m.d.sync += [valid.eq(fires(self.steps) & ~step.partial.any()), end.eq(step.end)]
        return valid, window, end

    def _follow(self, m: Module, advance: Value) -> tuple[Value, Value]:
        """Gives whether an element is due, and its place in the word at the head of `words`."""
        step = self.steps.payload
        due = Signal()
        place = Signal(len(step.end), reset_less=True)
        at_hand = self.words.valid | ~self.begun
        m.d.comb += [
            self.steps.ready.eq(advance & (at_hand | ~due)),
            self.words.ready.eq(advance & self.steps.valid & step.fetch),
            self.in_upper_half.eq(due & place[-1]),
        ]
        with m.If(self.steps.ready):
            m.d.sync += [due.eq(self.steps.valid), place.eq(step.end)]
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
