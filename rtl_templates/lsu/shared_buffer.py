"""One RAM for the read buffers of several load units.

The bus brings one word at a time, so one write port serves them all. One read port does too, if
each unit takes several cycles over a word.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Elaboratable, Module, Mux, Signal, Value
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from clhls.rtl_templates.lsu.fetch import ReadBuffer
from clhls.rtl_templates.lsu.load import LoadWires
from clhls.rtl_templates.lsu.part import Figures, Ram, Stream, choice_luts
from clhls.rtl_templates.stream.counters import Cycle
from clhls.rtl_templates.stream.parts import choose

FEWEST_WORDS = 4


class SharePort(wiring.Signature):
    """A load unit's side of a `SharedBuffer`: a queue that cannot refuse a word.

    `spent` says that the lower half of the word on offer is no longer needed.
    """

    def __init__(self, word_bits: int) -> None:
        ends = {"data": Out(word_bits), "arrived": Out(1), "spent": Out(1)}
        super().__init__({**ends, "words": In(stream.Signature(word_bits))})


@dataclass(frozen=True)
class BufferShare(ReadBuffer):
    """A unit's part of a `SharedBuffer`: a slice of the RAM, and a register for the word on offer.

    The unit has the read port in one cycle of `clients`. So the register is empty for up to
    `refill_cycles` after a word, unless it is refilled by halves, each while the other is in use.
    The upper half comes up to `refill_cycles - 1` after the lower, and so the unit must take a
    word's elements in turn, for at least `refill_cycles` in each half.
    """

    ram: Ram
    clients: int
    group: int
    """Tells this RAM from others of the same loop."""
    index: int

    @staticmethod
    def refill_cycles(clients: int) -> int:
        return clients + 2

    @property
    def ports(self) -> dict[str, wiring.Member]:
        return {"share": Out(SharePort(self.ram.width))}

    @property
    def slice_words(self) -> int:
        return self.ram.depth >> int(ceil_log2(self.clients))

    @property
    def depth(self) -> int:
        return self.slice_words + 1

    @property
    def figures(self) -> Figures:
        """The first client is charged with the RAM."""
        bits = self.slice_words.bit_length()
        return Figures(
            latency_cycles=self.refill_cycles(self.clients),
            ends_stalls=True,
            luts=2 * bits + 1 + 2 * bits * choice_luts(self.clients) / self.clients,
            ffs=2 * bits + 6,
            lone_ffs=self.ram.width,
            tallies=(self.depth,),
            rams=() if self.index else (self.ram,),
        )

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        port = wires.unit.share
        m.d.comb += [port.arrived.eq(i.valid), port.data.eq(i.payload)]
        m.d.comb += port.spent.eq(wires.spent)
        return port.words


class SharedBuffer(Elaboratable):
    """The RAM that `share` is a part of. The words of all `ports` must come from one bus."""

    def __init__(self, share: BufferShare, ports: Sequence[Any]) -> None:
        if len(ports) != share.clients or share.slice_words < FEWEST_WORDS:
            raise ValueError(f"{len(ports)} ports do not fit {share}")
        self._share, self._ports = share, ports

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ports, (width, depth, storage) = self._ports, self._share.ram
        attrs = {"ram_style": "block" if storage == "bram" else "distributed", "no_rw_check": 1}
        m.submodules.ram = ram = memory.Memory(shape=width, depth=depth, init=[], attrs=attrs)
        domain = "sync" if storage == "bram" else "comb"
        write, read = ram.write_port(), ram.read_port(domain=domain)

        turn = Signal(range(len(ports)))
        m.d.sync += turn.eq(Mux(turn == len(ports) - 1, 0, turn + 1))
        places = Cycle(self._share.slice_words)
        heads, tails = zip(
            *(
                _serve(m, x, turn == k, read.data, places, f"client{k}")
                for k, x in enumerate(ports)
            ),
            strict=True,
        )
        address = Cat(choose(turn, heads), turn)
        if domain == "comb":
            wanted, address = address, Signal(len(address), name="address", reset_less=True)
            m.d.sync += address.eq(wanted)
        owner = Cat(
            Cat(port.arrived for k, port in enumerate(ports) if k >> bit & 1).any()
            for bit in range(len(turn))
        )
        m.d.comb += [
            read.addr.eq(address),
            write.addr.eq(Cat(choose(owner, tails), owner)),
            write.data.eq(ports[0].data),
            write.en.eq(Cat(port.arrived for port in ports).any()),
        ]
        return m


def _serve(
    m: Module, port: Any, turn: Value, word: Value, places: Cycle, name: str
) -> tuple[Value, Value]:
    """Decides in its `turn` which halves to read in the next cycle. Gives its head and tail."""
    head, tail = (Signal(places.bits + 1, name=f"{name}_{end}") for end in ("head", "tail"))
    reads_low, reads_high, has_next_low, owes_high = (
        Signal(name=f"{name}_{flag}")
        for flag in ("reads_low", "reads_high", "has_next_low", "owes_high")
    )
    words = port.words
    starts = turn & (head != tail) & ~has_next_low & ~owes_high
    advance = ~words.valid | words.ready
    m.d.sync += [
        reads_low.eq(starts & (~words.valid | port.spent)),
        reads_high.eq(starts & ~words.valid | turn & owes_high),
        has_next_low.eq(reads_low & ~reads_high | has_next_low & ~advance),
        owes_high.eq(has_next_low & advance | owes_high & ~reads_high),
    ]
    with m.If(advance):
        m.d.sync += words.valid.eq(has_next_low | reads_low & reads_high)
    for pointer, step in (head, reads_high), (tail, port.arrived):
        place, lap = pointer[:-1], pointer[-1]
        with m.If(step):
            m.d.sync += pointer.eq(Cat(places.after(place), lap ^ (place == 0)))

    held = Signal.like(word, name=f"{name}_word", reset_less=True)
    half = len(held) // 2
    for part, enable in (slice(half), reads_low), (slice(half, None), reads_high):
        with m.If(enable):
            m.d.sync += held[part].eq(word[part])
    m.d.comb += words.payload.eq(held)
    return head[:-1], tail[:-1]
