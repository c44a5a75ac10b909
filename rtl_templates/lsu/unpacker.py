"""The far end of a steady sequential load, which needs no steps: it gives each word's elements."""

from __future__ import annotations

from dataclasses import dataclass, replace

from amaranth import Module, Mux, ResetInserter, Signal, Value
from amaranth.utils import exact_log2

from clhls.rtl_templates.bus.ports import WIDE_WORD_BYTES, Element
from clhls.rtl_templates.lsu.bursts import counted_up
from clhls.rtl_templates.lsu.fetch import Fetcher, OwnBuffer
from clhls.rtl_templates.lsu.load import LoadPart, LoadWires
from clhls.rtl_templates.lsu.part import FAR_STALL_LUTS, Fifo, Figures, Stream, room, through
from clhls.rtl_templates.lsu.selection import (
    SELECT_BITS_PER_STAGE,
    multiplexed,
    multiplexed_luts,
    one_of_eight,
    picked_in_stages,
    picking,
    stage,
    with_inverse,
)
from clhls.rtl_templates.stream.parts import new_stream, queued, registered
from clhls.rtl_templates.stream.queue import Storage


@dataclass(frozen=True)
class Unpacker(LoadPart):
    """Gives an element a cycle, from the run's first, for as long as there are words.

    It answers unasked: with the rest of a run's last word, and always in a run that is disabled. A
    restart throws those answers away, so no queue may follow.
    """

    element: Element
    source: Fetcher
    select_luts: int
    """The levels of LUTs for which there is time after the source's buffer."""
    queue: Fifo | None
    """Takes the place of the last register. All stages then stop only when it is full."""
    spaced: bool = False
    """The last register stays before the queue, so that the wire between them may be long."""

    @property
    def _place_bits(self) -> int:
        """Of an element's place in what the buffer offers at once."""
        return int(exact_log2(self.source.buffer.width // (8 * self.element.size_bytes)))

    @property
    def _storage(self) -> Storage | None:
        buffer = self.source.buffer
        return buffer.queue.storage if isinstance(buffer, OwnBuffer) else None

    @property
    def _direct_bits(self) -> int:
        """Those that go to multiplexers, which need no copy of the word. A level takes one.

        A stage that picks has half their LUTs. It comes first for 32 elements or more in a chain.
        """
        if self._place_bits <= min(self.select_luts, SELECT_BITS_PER_STAGE):
            return self._place_bits
        is_long = self._storage == "chain" and self._place_bits >= 2 + SELECT_BITS_PER_STAGE
        return 2 if self.select_luts >= 2 and not is_long else 0

    @property
    def _stalls_far(self) -> bool:
        """Whether a stall has to reach a block RAM, or the registers of a wide word."""
        is_wide = self.source.buffer.width >= 8 * WIDE_WORD_BYTES
        return is_wide and not (self._storage == "lutram" and self._direct_bits)

    @property
    def figures(self) -> Figures:
        width, direct, bits = self.source.buffer.width, self._direct_bits, self._place_bits
        own = Figures(
            stall_luts=FAR_STALL_LUTS * self._stalls_far,
            luts=multiplexed_luts(width, direct) + 2 * bits + 4,
            ffs=bits + 2,
        )
        last = Figures(latency_cycles=1, ffs=8 * self.element.size_bytes + 1)
        own += picking(width >> direct, bits - direct)
        own += last if self.spaced or not self.queue else Figures()
        return self.source.figures + own + (through(self.queue) if self.queue else Figures())

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        wanted, fetch = new_stream(i.payload.wanted.shape(), "wanted"), i.payload.step.fetch
        m.d.comb += [
            wanted.payload.eq(i.payload.wanted),
            wanted.valid.eq(i.valid & fetch),
            i.ready.eq(~fetch | wanted.ready),
        ]
        words = self.source.add_to(m, wanted, replace(wires, more=i.valid))

        request, advance = wires.unit.request.payload, Signal()
        selects = Signal(self._place_bits + 1, reset_less=True)
        place, start = selects[:-1], request.address[exact_log2(self.element.size_bytes) :]
        following, is_last = Signal.like(place), Signal(reset_less=True)
        m.d.comb += following.eq(Mux(wires.restarted, start, counted_up(place)))
        with m.If(wires.restarted | advance & words.valid):
            m.d.sync += [selects.eq(with_inverse(following)), is_last.eq(following.all())]
            if self._direct_bits == SELECT_BITS_PER_STAGE:
                quarters = Signal(4, reset_less=True)
                m.d.sync += quarters.eq(1 << following[1:])
        drops = 0 if self.source.buffer.restarts else wires.restarted
        m.d.comb += words.ready.eq(drops | advance & is_last)

        stages, rest = Module(), self._place_bits - self._direct_bits
        m.submodules.stages = ResetInserter(wires.restarted)(stages)
        if self._direct_bits == SELECT_BITS_PER_STAGE:
            word = one_of_eight(stages, words.payload, place[0], quarters)
        else:
            word = multiplexed(stages, words.payload, selects[rest:], "chosen")
        return self._finish(stages, advance, words.valid | ~request.enable, word, place[:rest])

    def _finish(
        self, m: Module, advance: Signal, valid: Value, word: Value, place: Value
    ) -> Stream:
        valid, word = picked_in_stages(m, advance, valid, word, place)
        if self.spaced:
            valid, word = stage(m, advance, valid, element=word)
        found = new_stream(len(word), "found")
        m.d.comb += [found.valid.eq(valid), found.payload.eq(word), advance.eq(found.ready)]
        if self.queue:
            return queued(m, "elements", found, room(self.queue))
        return registered(m, "element", found, len(word), word)
