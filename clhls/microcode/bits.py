"""Values as lists of bits that lie anywhere in the registers.

Slices, extensions, constant shifts and inversions only rearrange such a list. Instructions are
spent when an operation needs bits together that no one field has.
"""

from __future__ import annotations

from collections.abc import Sequence

from clhls.microcode.emitter import Emitter
from clhls.microcode.isa import HIGH, LOW, WORD_BITS, ZERO, Bit, Code, Field, constant

Value = list[Bit]
"""Least significant first."""


def literal(value: int, width: int) -> Value:
    return [HIGH if value >> k & 1 else LOW for k in range(width)]


def literal_of(bits: Sequence[Bit]) -> int | None:
    if not all(each.is_constant for each in bits):
        return None
    return sum(each.inverted << k for k, each in enumerate(bits))


def resized(bits: Sequence[Bit], width: int, fill: Bit = LOW) -> Value:
    return [*bits[:width], *[fill] * (width - len(bits))]


def unpack(fields: Sequence[Field], width: int) -> Value:
    bits: Value = []
    for field in fields:
        word, rotation, top = field.word, field.rotation, field.high - 1
        ones, varying = field.ones, field.mask & ~field.ones
        bits += (
            Bit(word, (min(k, top) + rotation) % WORD_BITS)
            if varying >> k & 1
            else (LOW, HIGH)[ones >> k & 1]
            for k in range(min(WORD_BITS, width - len(bits)))
        )
    return resized(bits, width)


def pieces(bits: Sequence[Bit]) -> list[Sequence[Bit]]:
    """Those of each word."""
    return [bits[k : k + WORD_BITS] for k in range(0, len(bits), WORD_BITS)]


def pack(emit: Emitter, bits: Sequence[Bit], *, clean: bool = False) -> list[Field]:
    """The bits above the value are zero if it is `clean`, and otherwise may be anything."""
    words = (resized(each, WORD_BITS) if clean else each for each in pieces(bits))
    return [pack_word(emit, each) for each in words]


def pack_word(emit: Emitter, bits: Sequence[Bit]) -> Field:
    return emit.pure(Code.XOR, *halves(emit, bits))


def halves(emit: Emitter, bits: Sequence[Bit]) -> tuple[Field, Field]:
    """Two fields whose XOR has these bits, which are at most a word."""
    fields, flips, floor = [], sum(each.inverted << k for k, each in enumerate(bits)), 0
    for start, bit in enumerate(bits):
        if start >= floor and not bit.is_constant:
            fields.append(field := _run(emit, bits, floor, start))
            flips &= ~field.ones
            floor = WORD_BITS if field.signed else field.high
    fields += [constant(flips)] * bool(flips)
    while len(fields) > 2:
        fields = [*fields[2:], emit.pure(Code.XOR, fields[0], fields[1])]
    first, second, *_ = *fields, ZERO, ZERO
    return first, second


def _run(emit: Emitter, bits: Sequence[Bit], floor: int, start: int) -> Field:
    """The longest field from `floor` on that has the bit at `start`, but for inversions."""
    word, position, _ = bits[start]
    turned = Field(word, rotation := (position - start) % WORD_BITS)
    ones, zeros = turned.ones, ~turned.mask

    def holds(k: int) -> bool:
        if bits[k].is_constant:
            return bool((ones if bits[k].inverted else zeros) >> k & 1)
        return bits[k][:2] == (word, (k + rotation) % WORD_BITS)

    low = next((k + 1 for k in reversed(range(floor, start)) if not holds(k)), floor)
    high = next((k for k in range(start, len(bits)) if not holds(k)), WORD_BITS)
    if high == WORD_BITS or bits[high - 1].is_constant:
        return Field(word, rotation, low, high)
    end = next((k for k in range(high, len(bits)) if bits[k][:2] != bits[high - 1][:2]), WORD_BITS)
    extended = Field(word, rotation, low, high, signed=end > high)
    return extended if end in (high, WORD_BITS) else emit.whole(extended)._replace(high=end)
