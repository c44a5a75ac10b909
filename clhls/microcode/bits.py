"""Values as lists of bits that lie anywhere in the registers.

Slices, extensions, constant shifts and inversions only rearrange such a list. Instructions are
spent when an operation needs the bits together in one word.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from clhls.microcode.emitter import ZERO, Emitter, constant
from clhls.microcode.isa import ONES, WORD_BITS, Code, Word, rotated

_FEWEST_SPREAD = 3
"""A bit that is wanted in so many places is spread by one select, and not shifted to each."""


class Bit(NamedTuple):
    word: Word
    position: int
    inverted: bool = False

    def __invert__(self) -> Bit:
        return Bit(self.word, self.position, not self.inverted)

    @property
    def is_constant(self) -> bool:
        return self.word is ZERO


LOW, HIGH = Bit(ZERO, 0), Bit(ZERO, 0, inverted=True)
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


def unpack(words: Sequence[Word], width: int) -> Value:
    bits: Value = []
    for word in words:
        if word.value is None:
            bits += (Bit(word, k) if word.mask >> k & 1 else LOW for k in range(WORD_BITS))
        else:
            bits += literal(word.value, WORD_BITS)
    return resized(bits, width)


def pieces(bits: Sequence[Bit]) -> list[Sequence[Bit]]:
    """Those of each word."""
    return [bits[k : k + WORD_BITS] for k in range(0, len(bits), WORD_BITS)]


def pack(emit: Emitter, bits: Sequence[Bit], *, clean: bool = False) -> list[Word]:
    """The bits above the value are zero if it is `clean`, and otherwise may be anything."""
    return [_pack_word(emit, resized(each, WORD_BITS) if clean else each) for each in pieces(bits)]


def condition(emit: Emitter, bit: Bit) -> Word:
    """A word whose lowest bit this is."""
    return _pack_word(emit, [bit])


def _pack_word(emit: Emitter, bits: Sequence[Bit]) -> Word:
    inverted = sum(each.inverted << k for k, each in enumerate(bits))
    parts = sorted(_parts(emit, bits).items(), key=lambda part: part[0][1] != 0)
    varying = sum(mask for _, mask in parts)
    if not parts:
        return constant(inverted)
    (first, distance), mask = parts[0]
    if rotated(first.mask, distance) & ~varying & (1 << len(bits)) - 1:
        word = emit.pure(Code.MERGE, first, constant(inverted & ~varying), constant(mask), distance)
        inverted &= varying
    else:
        word = emit.pure(Code.MERGE, first, ZERO, constant(ONES), distance)
    for (other, distance), mask in parts[1:]:
        word = emit.pure(Code.MERGE, other, word, constant(mask), distance)
    return emit.pure(Code.XOR, word, constant(inverted))


def _parts(emit: Emitter, bits: Sequence[Bit]) -> dict[tuple[Word, int], int]:
    """For each word and rotation that brings some of the bits to their places, those places."""
    uses = Counter((each.word, each.position) for each in bits)
    parts: dict[tuple[Word, int], int] = defaultdict(int)
    for k, (word, position, _) in enumerate(bits):
        if word is not ZERO and uses[word, position] >= _FEWEST_SPREAD:
            parts[emit.pure(Code.SELECT, constant(ONES), ZERO, word, position), 0] |= 1 << k
        elif word is not ZERO:
            parts[word, (position - k) % WORD_BITS] |= 1 << k
    return parts
