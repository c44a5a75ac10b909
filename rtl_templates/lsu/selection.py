"""Ways to take one part of a wide word that are smaller than a plain multiplexer."""

from __future__ import annotations

from functools import reduce
from math import ceil
from operator import or_

from amaranth import Cat, Const, Module, Mux, Signal, Value

from clhls.rtl_templates.lsu.part import Figures
from clhls.rtl_templates.stream.parts import choose, parts

SELECT_BITS_PER_STAGE = 3


def with_inverse(index: Value) -> Value:
    """For the register that steers `multiplexed`: the index, and the inverse of its top bit."""
    return Cat(index, ~index[-1:])


def multiplexed(m: Module, whole: Value, selects: Value, name: str) -> Value:
    """The part of `whole` that an index `with_inverse` names, in the same cycle.

    A choice among four takes two LUTs, if the first passes on a select bit when its own inputs are
    not wanted. Synthesis would undo that if it could see that both have the same top bit.
    """
    index, is_low = selects[:-1], selects[-1:]
    if len(index) >= 2:
        a, b, c, d = parts(whole, len(whole) // 4)
        first, whole = (Signal(len(a), name=f"{name}_{x}") for x in ("first", "quarter"))
        m.d.comb += first.eq(Mux(index[-1], index[-2].replicate(len(a)), Mux(index[-2], b, a)))
        m.d.comb += whole.eq(Mux(is_low, first, first & d | ~first & c))
        index = index[:-2]
    chosen = Signal(len(whole) >> len(index), name=name)
    m.d.comb += chosen.eq(choose(index, parts(whole, len(chosen))))
    return chosen


def one_of_eight(m: Module, whole: Value, is_odd: Value, quarters: Value) -> Value:
    """In five LUTs a bit, and two levels. `quarters` is a one-hot register that names a pair."""
    eighths = parts(whole, len(whole) // 8)
    pairs = zip(quarters, eighths[::2], eighths[1::2], strict=True)
    chosen = Signal(len(eighths[0]), name="eighth")
    m.d.comb += chosen.eq(reduce(or_, (Mux(hot, Mux(is_odd, b, a), 0) for hot, a, b in pairs)))
    return chosen


def multiplexed_luts(whole_bits: int, index_bits: int) -> int:
    ways = 1 << index_bits
    return (whole_bits >> index_bits) * (ways - 1 - ways // 4)


def picked(m: Module, advance: Value, whole: Value, picks: list[Value], name: str) -> Value:
    """The part of `whole` that is picked, a cycle later.

    The flip-flops of the other parts are cleared, which costs nothing, and so the choice is an
    OR: half the LUTs of a multiplexer.
    """
    candidates = parts(whole, len(whole) // len(picks))
    kept = [Signal(len(x), name=f"{name}_{k}", reset_less=True) for k, x in enumerate(candidates)]
    with m.If(advance):
        for part, pick, candidate in zip(kept, picks, candidates, strict=True):
            m.d.sync += part.eq(Mux(pick, candidate, 0))
    chosen = Signal(len(kept[0]), name=name)
    m.d.comb += chosen.eq(reduce(or_, kept))
    return chosen


def picked_in_stages(
    m: Module, advance: Value, valid: Value, word: Value, place: Value, known: Value | None = None
) -> tuple[Value, Value]:
    """`valid`, and the part of `word` at `place`. The part is zero while `known` is low."""
    for bits in _stage_bits(len(place)):
        picks = [
            (Const(1) if known is None else known) & (place[-bits:] == k) for k in range(1 << bits)
        ]
        word, known = picked(m, advance, word, picks, f"part{len(place)}"), None
        valid, place = stage(m, advance, valid, place=place[:-bits])
    return valid, word


def picking(word_bits: int, place_bits: int) -> Figures:
    """The figures of `picked_in_stages`."""
    figures = Figures()
    for bits in _stage_bits(place_bits):
        luts = (word_bits >> bits) * ceil(((1 << bits) - 1) / 3) + (1 << bits)
        figures += Figures(latency_cycles=1, luts=luts, ffs=1, lone_ffs=word_bits)
        word_bits >>= bits
    return figures


def _stage_bits(place_bits: int) -> list[int]:
    """A stage costs by its output's bits, so the last ones choose among the most."""
    if not place_bits:
        return []
    bits = place_bits // ceil(place_bits / SELECT_BITS_PER_STAGE)
    return [bits, *_stage_bits(place_bits - bits)]


def stage(m: Module, advance: Value, valid: Value, **values: Value) -> list[Signal]:
    """`valid` and the values, a cycle later."""
    held = [Signal(name="valid")]
    held += [Signal(len(value), name=name, reset_less=True) for name, value in values.items()]
    with m.If(advance):
        m.d.sync += [new.eq(old) for new, old in zip(held, [valid, *values.values()], strict=True)]
    return held
