"""A load unit: addresses in, elements out, in order."""

from __future__ import annotations

from amaranth import Cat, Module
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from clhls.rtl_templates.bus import Element, ReadPort
from clhls.rtl_templates.load_fetch import WordSource
from clhls.rtl_templates.load_steps import Assembler, Splitter
from clhls.rtl_templates.queue import Room
from clhls.rtl_templates.streams import (
    fires,
    join,
    mapped,
    mirrored,
    new_stream,
    queued,
    registered,
)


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
        elements are its words and whose requests are all enabled.
    reuse:
        Whether the words of one element may serve the next.
    in_place:
        Whether elements are picked straight from the source's output; see `Assembler`.
    backwards:
        Whether to see memory in a mirror, so that falling addresses get the treatment that rising
        ones otherwise do. The source must then make no bursts.
    """

    def __init__(
        self,
        element: Element,
        source: WordSource,
        *,
        requests: Room,
        steps: Room | None,
        reuse: bool,
        in_place: bool = False,
        backwards: bool = False,
    ) -> None:
        if backwards and source.traffic.burst_words > 1:
            raise ValueError(f"Bursts of {source.traffic.burst_words} words cannot run backwards")
        self._element = element
        self._source = source
        self._requests = requests
        self._steps = steps
        self._reuse = reuse
        self._in_place = in_place
        self._backwards = backwards
        request = data.StructLayout({"address": source.traffic.address_bits, "enable": 1})
        super().__init__(
            {
                "request": In(stream.Signature(request)),
                "response": Out(stream.Signature(8 * element.size_bytes)),
                "invalidate": In(1),
                "bus": Out(ReadPort(source.traffic)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.source = source = self._source
        m.submodules.splitter = splitter = Splitter(
            self._element,
            source.traffic.index_bits,
            reuse=self._reuse,
            block_bits=source.block_bits,
        )
        join(m, self._enter(m), splitter.i)
        m.d.comb += [splitter.invalidate.eq(self.invalidate), source.invalidate.eq(self.invalidate)]
        m.d.comb += source.more.eq(splitter.o.valid)
        m.d.comb += source.wanted.payload.eq(splitter.o.payload.wanted)

        if self._steps is None:
            m.d.comb += source.wanted.valid.eq(splitter.o.valid)
            m.d.comb += splitter.o.ready.eq(source.wanted.ready)
            elements = source.words
        else:
            elements = self._assemble(m, splitter.o, self._steps)

        wiring.connect(m, source.bus, wiring.flipped(self.bus))
        join(m, elements, self.response)
        if self._backwards:
            m.d.comb += [
                self.bus.address.payload.word.eq(~source.bus.address.payload.word),
                source.bus.data.eq(mirrored(self.bus.data, 8)),
                self.response.payload.eq(mirrored(elements.payload, 8)),
            ]
        return m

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

    def _assemble(self, m: Module, decided: stream.Interface, room: Room) -> stream.Interface:
        m.submodules.assembler = assembler = Assembler(self._element, in_place=self._in_place)
        wanted, fetch = self._source.wanted, decided.payload.step.fetch
        step = new_stream(decided.payload.step.shape(), "step")
        m.d.comb += [
            decided.ready.eq(step.ready & (~fetch | wanted.ready)),
            wanted.valid.eq(decided.valid & fetch & step.ready),
            step.valid.eq(fires(decided)),
            step.payload.eq(decided.payload.step),
        ]
        join(m, queued(m, "steps", step, room), assembler.steps)
        join(m, self._source.words, assembler.words)
        return assembler.o
