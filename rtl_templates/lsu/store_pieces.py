"""The front of a store unit: cuts items into *pieces*, each of which lies in one word."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import ceil

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data
from amaranth.utils import ceil_log2

from clhls.rtl_templates.bus.ports import Element
from clhls.rtl_templates.lsu.part import Figures, Stream, choice_luts
from clhls.rtl_templates.lsu.store import StorePart, StoreWires, item_layout
from clhls.rtl_templates.stream.parts import choose, fires, mapped, new_stream, parts, registered


def piece_layout(element: Element, grain_bytes: int, count_bits: int = 2) -> data.StructLayout:
    """A piece is `live` if it has a strobe. `same` and `follows` compare its word with the last
    live one. `count` is of the requests that end with it, or once they are counted, up to it."""
    fields = {"word": element.index_bits, "data": 8 * element.word_bytes}
    fields |= {"strobe": element.word_bytes // grain_bytes, "live": 1, "same": 1, "follows": 1}
    return data.StructLayout({**fields, "count": count_bits})


@dataclass(frozen=True)
class _Cutter(StorePart):
    element: Element
    grain_bytes: int
    """What one strobe covers. It divides the granule."""

    @property
    def word_grains(self) -> int:
        return self.element.word_bytes // self.grain_bytes


@dataclass(frozen=True)
class Placer(_Cutter):
    """For items that lie in one word."""

    @property
    def figures(self) -> Figures:
        return Figures(luts=self.word_grains if self.element.places > 1 else 0)

    def build(self, m: Module, i: Stream, wires: StoreWires) -> Stream:
        element, item = self.element, i.payload
        place, word = element.split(item.granule)
        strobe = Cat(Mux(place == k, item.strobe, 0) for k in range(element.places))
        flags = item.strobe.any(), item.same, item.follows, item.last
        piece = Cat(word, item.data.replicate(element.places), strobe, *flags)
        return mapped(m, "placed", i, piece_layout(element, self.grain_bytes), piece)


@dataclass(frozen=True)
class Chopper(_Cutter):
    """Cuts each item into `chunks` that are as long as a word, though not aligned to one."""

    @property
    def chunks(self) -> int:
        return ceil(self.element.granules / self.element.places)

    @property
    def chunk(self) -> Element:
        return replace(self.element, size_bytes=self.element.word_bytes)

    @property
    def figures(self) -> Figures:
        bits, word_bits = self.element.index_bits, 8 * self.element.word_bytes
        luts = word_bits * choice_luts(self.chunks) + bits + 10
        return Figures(latency_cycles=self.chunks, luts=luts, ffs=word_bits + bits + 8)

    def build(self, m: Module, i: Stream, wires: StoreWires) -> Stream:
        item, layout = i.payload, item_layout(self.chunk, self.grain_bytes)
        index = Signal(range(self.chunks))
        last = Signal()
        part = new_stream(layout, "part")
        m.d.comb += [
            part.valid.eq(i.valid),
            part.payload.granule.eq(item.granule + index.shift_left(self.element.place_bits)),
            part.payload.data.eq(choose(index, parts(item.data, layout["data"].width))),
            part.payload.strobe.eq(choose(index, parts(item.strobe, layout["strobe"].width))),
            part.payload.last.eq(last),
            i.ready.eq(part.ready & last),
        ]
        with m.If(fires(part)):
            m.d.sync += [index.eq(Mux(last, 0, index + 1)), last.eq(index == self.chunks - 2)]
        chopped = registered(m, "chopped", part, layout, part.payload)
        wires.uncounted.append(chopped.valid)
        return chopped


@dataclass(frozen=True)
class Realigner(_Cutter):
    """For items of at most a word that can straddle two. What spills into the next word leaves a
    cycle later: with the next item, if it can."""

    @property
    def figures(self) -> Figures:
        element, bits = self.element, self.element.index_bits
        turn_bits = ceil_log2(element.granules)
        turned_bits = 8 * element.granule_bytes << turn_bits
        spill_bits = 8 * element.granule_bytes * (element.granules - 1)
        return Figures(
            latency_cycles=2,
            luts=turned_bits * turn_bits + spill_bits + 3 * bits + 4 * self.word_grains,
            ffs=turned_bits + spill_bits + bits,
            lone_ffs=spill_bits + 2 * bits,
        )

    def build(self, m: Module, i: Stream, wires: StoreWires) -> Stream:
        rotated = self._rotate(m, i)
        item, grain_bits = rotated.payload, 8 * self.grain_bytes
        spread = item.data.replicate(8 * self.element.word_bytes // len(item.data))

        spilled = Signal()
        spill_ends = Signal()
        spill_strobe = Signal(len(item.high))
        spill_word = Signal(self.element.index_bits, reset_less=True)
        spill_data = Signal(grain_bits * len(item.high), reset_less=True)
        goes = Signal()
        spills = Signal()
        m.d.comb += goes.eq(rotated.valid & (~spilled | item.joins))
        m.d.comb += spills.eq(goes & item.high.any())

        pieces = new_stream(piece_layout(self.element, self.grain_bytes), "realigned")
        piece, low = pieces.payload, Mux(goes, item.low, 0)
        m.d.comb += [
            pieces.valid.eq(rotated.valid | spilled),
            rotated.ready.eq(pieces.ready & (~spilled | item.joins)),
            piece.word.eq(Mux(spilled, spill_word, item.word)),
            piece.data.eq(spread),
            piece.strobe.eq(low | spill_strobe),
            piece.live.eq(spilled | item.low.any()),
            piece.count.eq(spill_ends + (goes & item.last & ~spills)),
        ]
        for k, grain in enumerate(parts(spill_data, grain_bits)):
            with m.If(~low[k]):
                m.d.comb += piece.data.word_select(k, grain_bits).eq(grain)
        with m.If(pieces.ready):
            m.d.sync += [spilled.eq(spills), spill_ends.eq(spills & item.last)]
            m.d.sync += [spill_strobe.eq(Mux(goes, item.high, 0)), spill_data.eq(spread)]
            m.d.sync += spill_word.eq(item.next_word)
        wires.uncounted.append(pieces.valid)
        return pieces

    def _rotate(self, m: Module, items: Stream) -> Stream:
        """Moves each granule to its place, modulo the fewest places that hold the element.

        `joins` says that the item starts in the word after its predecessor's first.
        """
        element, item = self.element, items.payload
        place, word = element.split(item.granule)
        granule_bits = 8 * element.granule_bytes
        turn_bits = ceil_log2(element.granules)
        turned = Cat(item.data, Const(0, (granule_bits << turn_bits) - len(item.data)))
        for bit in range(turn_bits):
            level = Signal(len(turned), name=f"turned{bit}")
            m.d.comb += level.eq(Mux(place[bit], turned.rotate_left(granule_bits << bit), turned))
            turned = level

        grains = element.granule_bytes // self.grain_bytes
        strobe = Signal(grains * (element.places + element.granules - 1))
        m.d.comb += strobe.eq(item.strobe << Cat(Const(0, ceil_log2(grains)), place))
        low, high = strobe[: grains * element.places], strobe[grains * element.places :]

        next_word = Signal(len(word), reset_less=True)
        joins = Signal(reset_less=True)
        fields = {"word": word, "data": turned, "low": low, "high": high, "last": item.last}
        fields |= {"next_word": next_word, "joins": joins}
        layout = data.StructLayout({name: len(value) for name, value in fields.items()})
        rotated = registered(m, "rotated", items, layout, Cat(fields.values()))
        m.d.comb += [next_word.eq(word + 1), joins.eq(word == rotated.payload.next_word)]
        return rotated
