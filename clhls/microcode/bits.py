"""Values as lists of bits that lie anywhere in the registers.

Slices, extensions, constant shifts and inversions only rearrange such a list. Instructions are
spent when an operation needs the bits together in one word.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clhls.microcode.emitter import ZERO, Emitter, constant
from clhls.microcode.isa import ONES, WORD_BITS, Code, Word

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


@dataclass
class _Funnel:
    """The bits that one funnel shift brings to their places."""

    distance: int
    words: list[Word | None]
    mask: int = 0


def _pack_word(emit: Emitter, bits: Sequence[Bit]) -> Word:
    inverted = sum(each.inverted << k for k, each in enumerate(bits))
    parts = _parts(emit, bits)
    if not parts:
        return constant(inverted)
    (word, varying), *others = parts
    for other, mask in others:
        word, varying = emit.pure(Code.MERGE, other, word, constant(mask)), varying | mask
    if word.mask & ~varying & (1 << len(bits)) - 1:
        word = emit.pure(Code.MERGE, word, constant(inverted & ~varying), constant(varying))
        inverted &= varying
    return emit.pure(Code.XOR, word, constant(inverted))


def _parts(emit: Emitter, bits: Sequence[Bit]) -> list[tuple[Word, int]]:
    """Words that have some of the bits in their places, each with the mask of those places."""
    uses = Counter((each.word, each.position) for each in bits)
    spread: dict[Bit, int] = {}
    funnels: list[_Funnel] = []
    for k, (word, position, _) in enumerate(bits):
        if word is ZERO:
            continue
        if uses[word, position] >= _FEWEST_SPREAD:
            spread[Bit(word, position)] = spread.get(Bit(word, position), 0) | 1 << k
            continue
        distance, side = (position - k) % WORD_BITS, int(position < k)
        free = (x for x in funnels if x.distance == distance and x.words[side] in (None, word))
        if (funnel := next(free, None)) is None:
            funnels.append(funnel := _Funnel(distance, [None, None]))
        funnel.words[side] = word
        funnel.mask |= 1 << k
    parts = [
        (emit.pure(Code.FUNNEL, low or ZERO, high or ZERO, constant(each.distance)), each.mask)
        for each in funnels
        for low, high in [each.words]
    ]
    for bit, mask in spread.items():
        parts.append((emit.pure(Code.SELECT, constant(ONES), ZERO, condition(emit, bit)), mask))
    return parts
