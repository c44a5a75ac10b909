"""A load unit: addresses in, elements out, in order."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from clhls.rtl_templates.bus.ports import Element, ReadPort
from clhls.rtl_templates.lsu.bursts import counted_up
from clhls.rtl_templates.lsu.load_fetch import WordSource
from clhls.rtl_templates.lsu.load_steps import Assembler, Splitter, decision_layout
from clhls.rtl_templates.lsu.walker import Walker
from clhls.rtl_templates.stream.parts import (
    fires,
    join,
    mapped,
    mirrored,
    new_stream,
    queued,
    registered,
)
from clhls.rtl_templates.stream.queue import Room


class LoadUnit(wiring.Component):
    """Answers each request with the element at its address, or with old data if it is disabled.

    One request a cycle, less one for each word beyond the first that it has to fetch.
    `request.ready` and `response` come from flip-flops. After a pulse on `invalidate`, no later
    request is served from anything that was read before.

    Parameters
    ----------
    source:
        Where the words come from.
    requests:
        The queue at the entrance. At depth 1 it takes a request every other cycle.
    steps:
        The queue of steps that wait for their words. `None` is for a unit without `reuse` whose
        elements are its words and whose requests are all enabled, or which is `steady`.
    responses:
        A queue at the exit, so that a stall of the pipeline does not have to reach the source in
        its cycle.
    reuse:
        Whether the words of one element may serve the next.
    in_place:
        Whether elements are picked straight from the source's output; see `Assembler`.
    backwards:
        Whether to see memory in a mirror, so that falling addresses get the treatment that rising
        ones otherwise do. The source must then make no bursts.
    sequential:
        Requests come in runs, each begun by a pulse on `restart` when the last has been answered.
        The request's address is read with that pulse; it is the first element's, and each
        request is for the next. No element may straddle words.
    steady:
        For a sequential unit: `enable` holds still from one `restart` to the next, and so does
        memory. The steps are then known beforehand, and their queue only counts.
    """

    def __init__(
        self,
        element: Element,
        source: WordSource,
        *,
        requests: Room,
        steps: Room | None,
        reuse: bool,
        responses: Room | None = None,
        in_place: bool = False,
        backwards: bool = False,
        sequential: bool = False,
        steady: bool = False,
    ) -> None:
        if backwards and source.traffic.burst_words > 1:
            raise ValueError(f"Bursts of {source.traffic.burst_words} words cannot run backwards")
        if steady and steps is None and responses is not None:
            raise ValueError(f"A steady unit with no steps cannot queue {responses.depth} answers")
        self._element = element
        self._source = source
        self._requests = requests
        self._steps = steps
        self._reuse = reuse
        self._in_place = in_place
        self._backwards = backwards
        self._responses = responses
        self._sequential = sequential
        self._steady = steady
        self.shelf = source.shelf
        request = data.StructLayout({"address": source.traffic.address_bits, "enable": 1})
        super().__init__(
            {
                "request": In(stream.Signature(request)),
                "response": Out(stream.Signature(8 * element.size_bytes)),
                "invalidate": In(1),
                **({"restart": In(1)} if sequential else {}),
                "bus": Out(ReadPort(source.traffic)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.source = source = self._source
        decided = self._walk(m) if self._sequential else self._split(m)
        m.d.comb += [source.invalidate.eq(self.invalidate), source.more.eq(decided.valid)]
        m.d.comb += source.wanted.payload.eq(decided.payload.wanted)

        if self._steps is None:
            elements = self._pass_on(m, decided)
        else:
            elements = self._assemble(m, decided, self._steps)
        if self._responses is not None:
            elements = queued(m, "responses", elements, self._responses)

        wiring.connect(m, source.bus, wiring.flipped(self.bus))
        join(m, elements, self.response)
        if self._backwards:
            m.d.comb += [
                self.bus.address.payload.word.eq(~source.bus.address.payload.word),
                source.bus.data.eq(mirrored(self.bus.data, 8)),
                self.response.payload.eq(mirrored(elements.payload, 8)),
            ]
        return m

    def _split(self, m: Module) -> stream.Interface:
        source = self._source
        m.submodules.splitter = splitter = Splitter(
            self._element,
            source.traffic.index_bits,
            reuse=self._reuse,
            block_bits=source.block_bits,
        )
        join(m, self._enter(m), splitter.i)
        m.d.comb += splitter.invalidate.eq(self.invalidate)
        return splitter.o

    def _walk(self, m: Module) -> stream.Interface:
        """As `_split`, with no addresses to queue or to compare."""
        element, request, source = self._element, self.request.payload, self._source
        start = request.address[exact_log2(element.size_bytes) :]
        m.submodules.walker = walker = Walker(
            len(start), place_bits=element.place_bits, block_bits=source.block_bits
        )
        varying = Const(0, 0) if self._steady else request.enable
        entering = mapped(m, "entering", self.request, len(varying), varying)
        entered = queued(m, "requests", entering, self._requests)
        enable = request.enable if self._steady else entered.payload
        m.d.comb += [
            walker.restart.eq(self.restart),
            walker.start.eq(start),
            walker.step.eq(fires(entered)),
            walker.live.eq(1 if self._steady else enable),
            walker.forget.eq(0 if self._steady else self.invalidate),
        ]
        layout = decision_layout(element, source.traffic.index_bits)
        decision = Cat(enable & ~walker.same, walker.at, walker.follows)
        return mapped(m, "decided", entered, layout, decision)

    def _enter(self, m: Module) -> stream.Interface:
        """The requests, with addresses in granules."""
        element, request = self._element, self.request.payload
        aligned = request.address[exact_log2(element.align_bytes) :]
        payload = Cat(aligned, request.enable)
        entering = mapped(m, "entering", self.request, len(payload), payload)
        entered = queued(m, "requests", entering, self._requests)

        zeros = exact_log2(element.align_bytes // element.granule_bytes)
        granule, enable = entered.payload[:-1].shift_left(zeros), entered.payload[-1]
        if self._backwards:
            payload = Cat(element.mirror(granule), enable)
            return registered(m, "mirror", entered, len(payload), payload)
        return mapped(m, "granule", entered, len(granule) + 1, Cat(granule, enable))

    def _pass_on(self, m: Module, decided: stream.Interface) -> stream.Interface:
        """Words are elements. In a run that is disabled, an answer is always there."""
        wanted, words = self._source.wanted, self._source.words
        skips = ~self.request.payload.enable if self._steady else Const(0)
        m.d.comb += [wanted.valid.eq(decided.valid & ~skips), decided.ready.eq(wanted.ready)]
        if self._steady and not self._source.ready_when_idle:
            m.d.comb += decided.ready.eq(wanted.ready | skips)
        elements = mapped(m, "element", words, len(words.payload), words.payload)
        m.d.comb += elements.valid.eq(words.valid | skips)
        return elements

    def _assemble(self, m: Module, decided: stream.Interface, room: Room) -> stream.Interface:
        m.submodules.assembler = assembler = Assembler(
            self._element, in_place=self._in_place, queued=self._responses is not None
        )
        wanted, fetch = self._source.wanted, decided.payload.step.fetch
        step = new_stream(0 if self._steady else decided.payload.step.shape(), "step")
        m.d.comb += [
            decided.ready.eq(step.ready & (~fetch | wanted.ready)),
            wanted.valid.eq(decided.valid & fetch & step.ready),
            step.valid.eq(fires(decided)),
            step.payload.eq(decided.payload.step),
        ]
        begun = assembler.begun
        if self._in_place:
            m.d.sync += begun.eq(begun | fires(wanted))
        else:
            m.d.comb += begun.eq(1)
        if not self._steady:
            m.d.comb += step.payload.fetch.eq(fetch & begun)
        steps = queued(m, "steps", step, room)
        join(m, self._retrace(m, steps, begun) if self._steady else steps, assembler.steps)
        join(m, self._source.words, assembler.words)
        if self.shelf:
            m.d.comb += self.shelf.spent.eq(assembler.in_upper_half)
        return assembler.o

    def _retrace(self, m: Module, steps: stream.Interface, begun: Signal) -> stream.Interface:
        """Gives a steady run's steps their contents again."""
        request, place_bits = self.request.payload, self._element.place_bits
        place = Signal(place_bits, reset_less=True)
        fetch = Signal(reset_less=True)
        with m.If(self.restart):
            start = request.address[exact_log2(self._element.size_bytes) :]
            m.d.sync += [place.eq(start), fetch.eq(request.enable & begun)]
        with m.Elif(fires(steps)):
            m.d.sync += [place.eq(counted_up(place)), fetch.eq(request.enable & place.all())]
        return mapped(m, "retraced", steps, 1 + place_bits, Cat(fetch, place))
