"""Turns a run of neighbouring words into one burst."""

from __future__ import annotations

from dataclasses import dataclass, field

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data

from clhls.rtl_templates.bus.ports import Words
from clhls.rtl_templates.lsu.part import Figures, Part, Stream
from clhls.rtl_templates.stream.counters import Timer
from clhls.rtl_templates.stream.parts import fires, new_stream


def wanted_word(index_bits: int) -> data.StructLayout:
    """`follows` says that `word` is the next after the word before it, in the same block."""
    return data.StructLayout({"word": index_bits, "follows": 1})


def neighbours(m: Module, word: Value, last: Value, block_bits: int) -> tuple[Value, Value]:
    """Whether `word` is `last`, and whether it is the next in a block of 2**block_bits words."""
    same_block = Signal()
    m.d.comb += same_block.eq(word[block_bits:] == last[block_bits:])
    if not block_bits:
        return same_block, Const(0)
    low, last_low = word[:block_bits], last[:block_bits]
    return same_block & (low == last_low), same_block & (low == counted_up(last_low)) & low.any()


def counted_up(value: Value) -> Value:
    """`value + 1` in as many bits, without a carry chain: that is cheaper for a few bits."""
    return value ^ Cat(1, *(value[:k].all() for k in range(1, len(value))))


@dataclass(frozen=True)
class GatherWires:
    more: Value
    """In: further words may be on their way."""
    is_final: Value | int = 1
    """In: the wanted word will not come again in this run."""
    busy: Signal = field(default_factory=lambda: Signal(name="busy"))
    """Out: a burst is here."""


@dataclass(frozen=True)
class Gatherer(Part[GatherWires]):
    """Merges each wanted word that `follows` into the burst before it, if that has not left yet.

    A burst is offered as soon as it cannot grow. Otherwise it stays for up to `linger_cycles`
    while there may be `more`. It keeps growing while it waits to be taken.

    It takes one word a cycle. `ready` passes through combinationally, unless the words are
    `sparse`: a new burst then starts a cycle after the last one left, and `valid` is a register,
    which may take a cycle more.
    """

    words: Words
    linger_cycles: int

    @property
    def figures(self) -> Figures:
        words = self.words
        if words.burst_words == 1:
            return Figures(latency_cycles=1, luts=2, ffs=1, lone_ffs=words.kept_bits)
        return Figures(
            latency_cycles=1 + self.linger_cycles,
            luts=(22 if self.linger_cycles else 12) + 2 * max(words.block_bits - 4, 0),
            ffs=max(8, words.block_bits + self.linger_cycles.bit_length()),
            lone_ffs=words.kept_bits,
        )

    def build(self, m: Module, i: Stream, wires: GatherWires) -> Stream:
        o, busy = new_stream(self.words.burst, "burst"), wires.busy
        burst = Signal(self.words.burst, reset_less=True)
        m.d.comb += [
            o.valid.eq(self._due(m, i, o, wires) if self.linger_cycles else busy),
            o.payload.eq(burst),
            i.ready.eq(~busy | i.payload.follows | (0 if self.words.sparse else o.ready)),
        ]
        ends = burst.ends.eq(wires.is_final & i.payload.word[: self.words.block_bits].all())
        with m.If(~busy | fires(o)):
            m.d.sync += [busy.eq(fires(i)), burst.word.eq(i.payload.word), burst.length.eq(0), ends]
        with m.Elif(i.valid & i.payload.follows):
            m.d.sync += [burst.length.eq(counted_up(burst.length)), ends]
        return o

    def _due(self, m: Module, i: Stream, o: Stream, wires: GatherWires) -> Value:
        m.submodules.timer = timer = Timer(self.linger_cycles)
        m.d.comb += timer.restart.eq(~wires.busy | fires(o))
        offered = Signal()
        due = wires.busy & (offered | timer.expired | ~wires.more | i.valid & ~i.payload.follows)
        ends_block = i.payload.word[: self.words.block_bits].all()
        m.d.sync += offered.eq(due & ~fires(o) | fires(i) & ends_block)
        return offered if self.words.sparse else due
