"""The addresses of a sequential access, which a unit counts for itself."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.bus.ports import Words
from clhls.rtl_templates.lsu.bursts import counted_up
from clhls.rtl_templates.lsu.part import Figures, Part, Stream
from clhls.rtl_templates.stream.parts import mapped

Loading = Literal["before the adder", "after the adder", "through the adder"]
"""Where a counter's first value goes in. An ECP5's carry cell has room for a multiplexer before
its adder, and an iCE40's for one after it. Elsewhere it is cheaper to clear the counter and to add
the first value from a register."""
_LONGEST_IN_LUTS = 5
"""A counter of so few bits is smaller without a carry chain."""


def _counter(m: Module, start: Value, restart: Value, moves: Value, how: Loading) -> Signal:
    """Takes `start` in the cycle after `restart`, in which it `moves`. Later moves add one."""
    at = Signal(len(start), name="at", reset_less=True)
    loading = Signal(reset_less=True)
    m.d.sync += loading.eq(restart)
    is_long = len(at) > _LONGEST_IN_LUTS
    if not is_long:
        following = Mux(loading, start, counted_up(at))
    elif how == "before the adder":
        following = Mux(loading, start, at) + ~loading
    elif how == "after the adder":  # with `loading` as an operand, it takes no further LUT input
        following = Mux(loading, start, at + Cat(1, loading.replicate(len(at))))
    else:
        increment = Signal.like(at, name="increment")
        m.d.sync += increment.eq(Mux(restart, start, 1))
        following = at + increment
    with m.If(moves):
        m.d.sync += at.eq(following)
    if is_long and how == "through the adder":
        with m.If(restart):
            m.d.sync += at.eq(0)
    return at


def _counter_figures(bits: int, how: Loading) -> Figures:
    if bits <= _LONGEST_IN_LUTS:
        return Figures(luts=bits + max(bits - 2, 0), ffs=bits + 1)
    return Figures(luts=bits + 4, ffs=bits + 1, lone_ffs=bits * (how == "through the adder"))


class Walker(wiring.Component):
    """Counts elements from `start`, one for each `step`, and tells how they lie in words.

    `same` says that the element `at` is in the word of the latest `live` one, and `follows` that it
    is in the next word of the same block of `2**block_bits` words. Neither holds after `forget`,
    which must come with `restart` or in the next cycle. If a whole run `skips` its elements, `same`
    always holds.

    All outputs are registers. `start` must hold in the cycle of `restart` and the next,
    and the first step may come after those.
    """

    def __init__(self, bits: int, *, place_bits: int, block_bits: int, loading: Loading) -> None:
        self._place_bits = place_bits
        self._block_bits = block_bits
        self._loading = loading
        inputs = dict.fromkeys(("restart", "step", "live", "forget", "skips"), In(1))
        super().__init__(
            {**inputs, "start": In(bits), "at": Out(bits), "same": Out(1), "follows": Out(1)}
        )

    @staticmethod
    def figures(bits: int, loading: Loading) -> Figures:
        return _counter_figures(bits, loading) + Figures(luts=4, ffs=2)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        restarted = Signal(reset_less=True)
        m.d.sync += restarted.eq(self.restart)
        at = _counter(m, self.start, self.restart, restarted | self.step, self._loading)
        m.d.comb += self.at.eq(at)
        ends_word = at[: self._place_bits].all()
        ends_block = at[self._place_bits :][: self._block_bits].all()
        touched = self.live | self.same
        flags = Cat(self.same, self.follows)
        with m.If(self.forget):
            m.d.sync += flags.eq(self.skips)
        with m.Elif(self.step & ends_word):
            m.d.sync += flags.eq(Cat(self.skips, touched & ~ends_block))
        with m.Elif(self.step):
            m.d.sync += flags.eq(Cat(touched, self.follows & ~self.live))
        return m


@dataclass(frozen=True)
class BlockCounter(Part[Any]):
    """The last part of a unit that `counts_blocks`: it gives each burst the number of its block.

    The unit's `Walker` then counts only within a block, and no stage between the two keeps the rest
    of an address. No burst of the run before may be under way at a restart.
    """

    words: Words
    loading: Loading

    @property
    def figures(self) -> Figures:
        bits = self.words.index_bits - self.words.block_bits
        return _counter_figures(bits, self.loading) + Figures(luts=3, ffs=1)

    def build(self, m: Module, i: Stream, wires: Any) -> Stream:
        words, restart, step = self.words, wires.unit.restart, wires.bus.next_block
        early = Signal(reset_less=True)
        # The next burst of a sparse port is at least two cycles away, so its step can be late.
        m.d.sync += early.eq(restart | (step if words.sparse else 0))
        moves = early if words.sparse else early | step
        start = wires.unit.request.payload.address[words.block_address_bits :]
        block = _counter(m, start, restart, moves, self.loading)
        o = mapped(m, "numbered", i, words.burst, i.payload)
        m.d.comb += o.payload.word[words.block_bits :].eq(block)
        return o
