"""Collects a sequential store's beats in the register that then offers them to the bus."""

from __future__ import annotations

from dataclasses import dataclass

from amaranth import Module, Mux, Signal, Value

from clhls.rtl_templates.bus.ports import Element, Words
from clhls.rtl_templates.lsu.part import Figures, Stream
from clhls.rtl_templates.lsu.store import StorePart, StoreWires
from clhls.rtl_templates.stream.counters import Timer
from clhls.rtl_templates.stream.parts import fires, new_stream, parts

HELD_CYCLES = 2
"""From the offer of a beat until its register is vacant, on a bus that is not busy."""


@dataclass(frozen=True)
class DirectCombiner(StorePart):
    """Does the work of a `Combiner` and a `BeatRegister`, with one register for most of a word.

    A `Walker` is just before it, so the pieces of a word come in order. While a beat waits for the
    bus, only the first places of the next are due. Only those have a second register, and a piece
    for a later place waits until the beat is `taken`.
    """

    element: Element
    words: Words
    grain_bytes: int
    early_places: int
    """Those with a second register."""
    linger_cycles: int
    blanks: bool
    """A piece that is not valid has no strobes."""

    @property
    def _early_grains(self) -> int:
        return self.early_places * self.element.granule_bytes // self.grain_bytes

    @property
    def figures(self) -> Figures:
        """A beat that the next piece closes is offered a cycle sooner."""
        words, strobes = self.words, self.words.word_bytes // self.grain_bytes
        early_bits = self._early_grains * (8 * self.grain_bytes + 1)
        return Figures(
            latency_cycles=2,
            held_cycles=self.linger_cycles,
            ends_stalls=True,
            luts=strobes + 18,
            ffs=strobes + 11,
            lone_ffs=words.word_bits + early_bits + words.kept_bits,
        )

    def build(self, m: Module, i: Stream, wires: StoreWires) -> Stream:
        m.submodules.timer = timer = Timer(self.linger_cycles)
        o, piece, taken = new_stream(i.payload.shape(), "beat"), i.payload, wires.bus.taken
        is_open, waiting, vacant = Signal(), Signal(), Signal(init=1)
        is_late, has_room, closes, fresh = Signal(), Signal(), Signal(), Signal()
        copied = Signal(reset_less=True)
        (place,) = wires.places
        complete = is_open & ~piece.same
        overdue = is_open & ~i.valid & (timer.expired | ~wires.more())
        m.d.comb += [
            is_late.eq(place >= self.early_places),
            has_room.eq(vacant & ~complete),
            closes.eq(vacant & (complete | overdue)),
            fresh.eq(~is_open | closes),
            i.ready.eq(Mux(is_late, has_room, vacant | ~complete)),
            o.valid.eq(waiting | complete & copied),
            timer.restart.eq(fresh),
        ]
        m.d.sync += [
            is_open.eq(~fresh | fires(i) & piece.live),
            copied.eq(is_late & has_room),
            waiting.eq((closes | waiting) & ~fires(o)),
            vacant.eq(vacant & ~closes | taken),
        ]
        word = Signal.like(piece.word, name="word", reset_less=True)
        with m.If(has_room):
            m.d.sync += word.eq(piece.word)
        written = Signal.like(piece.strobe)
        m.d.comb += written.eq(Mux(i.ready if self.blanks else fires(i), piece.strobe, 0))
        for k, grain in enumerate(parts(piece.data, 8 * self.grain_bytes)):
            is_early = k < self._early_grains
            held = _grain(m, k, grain, written[k], fresh if is_early else taken | vacant & ~is_open)
            data, strobe = _copies(m, held, vacant) if is_early else held
            m.d.comb += o.payload.data.word_select(k, len(grain)).eq(data)
            m.d.comb += o.payload.strobe[k].eq(strobe)
        m.d.comb += o.payload.word.eq(word)
        wires.unsent.extend([is_open, waiting])
        # The address is copied from the walker's only once the beat before has gone.
        wires.unsettled.append(is_open & ~vacant)
        return o


def _grain(m: Module, k: int, grain: Value, written: Value, cleared: Value) -> list[Signal]:
    """The registers of a grain's data and its strobe."""
    data = Signal(len(grain), name=f"grain{k}", reset_less=True)
    # A flip-flop's set is free only if it powers up as 1. The strobe is cleared before use.
    strobe = Signal(init=1, name=f"strobe{k}", reset_less=True)
    with m.If(written):
        m.d.sync += [data.eq(grain), strobe.eq(1)]
    with m.Elif(cleared):
        m.d.sync += strobe.eq(0)
    return [data, strobe]


def _copies(m: Module, registers: list[Signal], enable: Value) -> list[Signal]:
    copies = [Signal.like(each, name_suffix="_held") for each in registers]
    with m.If(enable):
        m.d.sync += [copy.eq(each) for copy, each in zip(copies, registers, strict=True)]
    return copies
