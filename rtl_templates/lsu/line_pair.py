"""One LUT RAM for the lines of two slow streams."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Elaboratable, Module, Mux, Signal, Value
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.stream.counters import Cycle

_PLACE_BITS = 3
_PLACES = Cycle(1 << _PLACE_BITS)


class Shelf(wiring.Signature):
    """A load unit's side of a `LinePair`: a queue of nine lines that cannot refuse one.

    `spent` says that the lower half of the line on offer is no longer needed. If it has been high,
    the upper half of the next line comes up to three cycles after the lower.
    """

    def __init__(self, line_bits: int) -> None:
        super().__init__(
            {
                "data": Out(line_bits),
                "arrived": Out(1),
                "spent": Out(1),
                "words": In(stream.Signature(line_bits)),
            }
        )


class LinePair(Elaboratable):
    """Serves two shelves whose lines come from one bus, so never both in a cycle.

    Each has half of the RAM's 16 words, its read port in every other cycle, and a register for the
    line on offer. That is refilled by halves, each while the other is in use, so a stream that
    takes eight cycles over a line never waits for the port. The latency is 3 or 4.
    """

    def __init__(self, shelves: Sequence[Any]) -> None:
        self._shelves = shelves

    def elaborate(self, platform: object) -> Module:
        m = Module()
        first, second = self._shelves
        m.submodules.ram = ram = memory.Memory(
            shape=len(first.data),
            depth=2 << _PLACE_BITS,
            init=[],
            attrs={"ram_style": "distributed", "no_rw_check": 1},
        )
        write, read = ram.write_port(), ram.read_port(domain="comb")
        turn = Signal()
        heads, tails = zip(
            _serve(m, first, turn, read.data, "first"),
            _serve(m, second, ~turn, read.data, "second"),
            strict=True,
        )
        place = Signal(_PLACE_BITS, reset_less=True)
        m.d.sync += [turn.eq(~turn), place.eq(Mux(turn, *heads))]
        m.d.comb += [
            read.addr.eq(Cat(place, turn)),
            write.addr.eq(Cat(Mux(second.arrived, *reversed(tails)), second.arrived)),
            write.data.eq(first.data),
            write.en.eq(first.arrived | second.arrived),
        ]
        return m


def _serve(m: Module, shelf: Any, turn: Value, line: Value, name: str) -> tuple[Value, Value]:
    """Decides in its `turn` which halves to read in the next cycle. Gives its head and tail."""
    head, tail = (Signal(_PLACE_BITS + 1, name=f"{name}_{end}") for end in ("head", "tail"))
    reads_low, reads_high, has_next_low, owes_high = (
        Signal(name=f"{name}_{flag}")
        for flag in ("reads_low", "reads_high", "has_next_low", "owes_high")
    )
    words = shelf.words
    starts = turn & (head != tail) & ~has_next_low & ~owes_high
    advance = ~words.valid | words.ready
    m.d.sync += [
        reads_low.eq(starts & (~words.valid | shelf.spent)),
        reads_high.eq(starts & ~words.valid | turn & owes_high),
        has_next_low.eq(reads_low & ~reads_high | has_next_low & ~advance),
        owes_high.eq(has_next_low & advance | owes_high & ~reads_high),
    ]
    with m.If(advance):
        m.d.sync += words.valid.eq(has_next_low | reads_low & reads_high)
    for pointer, step in (head, reads_high), (tail, shelf.arrived):
        place, lap = pointer[:-1], pointer[-1]
        with m.If(step):
            m.d.sync += pointer.eq(Cat(_PLACES.after(place), lap ^ (place == 0)))

    held = Signal.like(line, name=f"{name}_line", reset_less=True)
    half = len(held) // 2
    for part, enable in (slice(half), reads_low), (slice(half, None), reads_high):
        with m.If(enable):
            m.d.sync += held[part].eq(line[part])
    m.d.comb += words.payload.eq(held)
    return head[:_PLACE_BITS], tail[:_PLACE_BITS]
