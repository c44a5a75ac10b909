"""Turns a run of neighbouring words into one burst."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.bus.ports import Words
from clhls.rtl_templates.stream.counters import Timer
from clhls.rtl_templates.stream.parts import fires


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


class Gatherer(wiring.Component):
    """Merges each word that `follows` into the burst before it, if that has not left yet.

    A burst is offered at once unless `more` says that words may be on their way and its block
    has room for them, and after `linger_cycles` at the latest.
    It keeps growing while it waits to be taken. Latency 1, one word
    a cycle whether or not it merges. `ready` passes through combinationally, unless the words
    are `sparse`: a new burst then starts a cycle after the last one left, and `o.valid` is a
    register, which may take a cycle more.
    """

    def __init__(self, words: Words, linger_cycles: int) -> None:
        self._linger_cycles = linger_cycles
        self._sparse = words.sparse
        super().__init__(
            {
                "i": In(stream.Signature(wanted_word(words.index_bits))),
                "more": In(1),
                "o": Out(stream.Signature(words.burst)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o = self.i, self.o
        burst = Signal(o.payload.shape(), reset_less=True)
        due = self.busy
        if self._linger_cycles:
            m.submodules.timer = timer = Timer(self._linger_cycles)
            m.d.comb += timer.restart.eq(~self.busy | fires(o))
            offered = Signal()
            ends_block = i.payload.word[: len(burst.length)].all()
            due &= offered | timer.expired | ~self.more | i.valid & ~i.payload.follows
            m.d.sync += offered.eq(due & ~fires(o) | fires(i) & ends_block)
            if self._sparse:
                due = offered

        m.d.comb += [
            o.valid.eq(due),
            o.payload.eq(burst),
            i.ready.eq(~self.busy | i.payload.follows | (0 if self._sparse else o.ready)),
        ]
        with m.If(~self.busy | fires(o)):
            m.d.sync += [self.busy.eq(fires(i)), burst.word.eq(i.payload.word), burst.length.eq(0)]
        with m.Elif(i.valid & i.payload.follows):
            m.d.sync += burst.length.eq(counted_up(burst.length))
        return m
