"""The front of a store unit: cuts elements into *pieces*, each of which lies in one word."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.utils import ceil_log2

from clhls.rtl_templates.bus.ports import Element
from clhls.rtl_templates.stream.parts import choose, fires, mapped, new_stream, parts, registered


@dataclass(frozen=True)
class Cutter:
    """Builds the stages for one shape of element. Each takes and gives one item a cycle."""

    element: Element
    grain_bytes: int
    """What one strobe covers. It divides the granule."""
    index_bits: int

    @property
    def item(self) -> data.StructLayout:
        """An element, or a part of one that is `last` if it ends a request."""
        size_bytes = self.element.granules * self.element.granule_bytes
        return data.StructLayout(
            {
                "granule": self.index_bits + self.element.place_bits,
                "data": 8 * size_bytes,
                "strobe": size_bytes // self.grain_bytes,
                "last": 1,
            }
        )

    @property
    def piece(self) -> data.StructLayout:
        """A piece is `live` if it has a strobe. With it, `ends` requests have been passed on."""
        return data.StructLayout(
            {
                "word": self.index_bits,
                "data": 8 * self.element.word_bytes,
                "strobe": self.element.word_bytes // self.grain_bytes,
                "live": 1,
                "ends": 2,
            }
        )

    def cut(self, m: Module, items: Any) -> tuple[Any, list[Value]]:
        """The pieces, and a signal for each stage that is high while it holds something."""
        element = self.element
        if element.granules > element.places:
            narrow = replace(self, element=replace(element, size_bytes=element.word_bytes))
            chopped = self._chop(m, items, narrow.item)
            pieces, busy = narrow.cut(m, chopped)
            return pieces, [chopped.valid, *busy]
        if element.span > 1:
            return self._realign(m, items)
        item = items.payload
        place, word = item.granule[: element.place_bits], item.granule[element.place_bits :]
        strobe = Cat(Mux(place == k, item.strobe, 0) for k in range(element.places))
        piece = Cat(word, item.data.replicate(element.places), strobe, item.strobe.any(), item.last)
        return mapped(m, "placed", items, self.piece, piece), []

    def _chop(self, m: Module, items: Any, layout: data.StructLayout) -> Any:
        """Parts as long as a word, though not aligned to one. Latency 1."""
        item = items.payload
        chunks = parts(item.data, layout["data"].width)
        index = Signal(range(len(chunks)))
        part = new_stream(layout, "part")
        m.d.comb += [
            part.valid.eq(items.valid),
            part.payload.granule.eq(item.granule + index.shift_left(self.element.place_bits)),
            part.payload.data.eq(choose(index, chunks)),
            part.payload.strobe.eq(choose(index, parts(item.strobe, layout["strobe"].width))),
        ]
        last = Signal()
        m.d.comb += [part.payload.last.eq(last), items.ready.eq(part.ready & last)]
        with m.If(fires(part)):
            m.d.sync += [index.eq(Mux(last, 0, index + 1)), last.eq(index == len(chunks) - 2)]
        return registered(m, "chopped", part, layout, part.payload)

    def _rotate(self, m: Module, items: Any) -> Any:
        """Moves each granule to its place, modulo the fewest places that hold the element.

        Latency 1. `joins` says that the item starts in the word after its predecessor's first.
        """
        element, item = self.element, items.payload
        place, word = item.granule[: element.place_bits], item.granule[element.place_bits :]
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

    def _realign(self, m: Module, items: Any) -> tuple[Any, list[Value]]:
        """What spills into the next word leaves a cycle later: with the next item, if it can."""
        rotated = self._rotate(m, items)
        item, grain_bits = rotated.payload, 8 * self.grain_bytes
        spread = item.data.replicate(8 * self.element.word_bytes // len(item.data))

        spilled = Signal()
        spill_ends = Signal()
        spill_strobe = Signal(len(item.high))
        spill_word = Signal(self.index_bits, reset_less=True)
        spill_data = Signal(grain_bits * len(item.high), reset_less=True)
        goes = Signal()
        spills = Signal()
        m.d.comb += goes.eq(rotated.valid & (~spilled | item.joins))
        m.d.comb += spills.eq(goes & item.high.any())

        pieces = new_stream(self.piece, "realigned")
        piece, low = pieces.payload, Mux(goes, item.low, 0)
        m.d.comb += [
            pieces.valid.eq(rotated.valid | spilled),
            rotated.ready.eq(pieces.ready & (~spilled | item.joins)),
            piece.word.eq(Mux(spilled, spill_word, item.word)),
            piece.data.eq(spread),
            piece.strobe.eq(low | spill_strobe),
            piece.live.eq(spilled | item.low.any()),
            piece.ends.eq(spill_ends + (goes & item.last & ~spills)),
        ]
        for k, grain in enumerate(parts(spill_data, grain_bits)):
            with m.If(~low[k]):
                m.d.comb += piece.data.word_select(k, grain_bits).eq(grain)
        with m.If(pieces.ready):
            m.d.sync += [spilled.eq(spills), spill_ends.eq(spills & item.last)]
            m.d.sync += [spill_strobe.eq(Mux(goes, item.high, 0)), spill_data.eq(spread)]
            m.d.sync += spill_word.eq(item.next_word)
        return pieces, [pieces.valid]
