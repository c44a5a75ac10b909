"""The parts of the datapath that keep no state."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from clhls.ir.builder import Builder
from clhls.ir.nodes import FALSE, Node
from clhls.ir.opcodes import Opcode
from clhls.microcode.isa import PLACE_BITS, WORD_BITS, WORD_BYTES

_GROUP_BITS = 2
"""A mask is decoded in groups of four bits, which leaves one LUT for each."""


class Shape(NamedTuple):
    """A field without its register. All is zero for a whole one."""

    rotation: Node
    low: Node
    cut: Node
    """How many bits are above the field."""
    signed: Node


def chosen(b: Builder, options: Sequence[tuple[Node, Node]]) -> Node:
    """The value whose condition holds, through a tree of selects. If none does, any of them."""
    if len(options) == 1:
        return options[0][1]
    first, second = options[: len(options) // 2], options[len(options) // 2 :]
    return b.select(any_of(b, [bit for bit, _ in first]), chosen(b, first), chosen(b, second))


def any_of(b: Builder, bits: Sequence[Node]) -> Node:
    return reduce(b.or_, bits)


def gated(b: Builder, condition: Node, value: Node) -> Node:
    return b.and_(value, b.resize(condition, value.width, signed=True))


def one_of(b: Builder, options: Sequence[tuple[Node, Node]]) -> Node:
    """The value whose condition holds, or zero. Each pair shares a LUT, and the last is nearest."""
    terms = [gated(b, *each) for each in options]
    return any_of(b, [any_of(b, terms[k : k + 2]) for k in range(0, len(terms), 2)])


def words_of(b: Builder, value: Node) -> list[Node]:
    lows = range(0, value.width, WORD_BITS)
    return [b.resize(b.slice(value, k, min(WORD_BITS, value.width - k)), WORD_BITS) for k in lows]


def word_offset(b: Builder, address: Node, bits: int = WORD_BITS) -> Node:
    """The offset of the word that has this byte, if addresses have so many bits."""
    return b.resize(b.append_zeros(b.slice(address, 2, max(bits - 2, 1)), 2), WORD_BITS)


def store_mask(b: Builder, enable: Node) -> Node:
    return b.not_(b.slice(enable, 1, WORD_BYTES))


def bit_of(b: Builder, word: Node, position: Node) -> Node:
    return b.slice(b.lshr(word, b.resize(position, PLACE_BITS)), 0)


def bits_of(b: Builder, value: Node, width: int) -> list[Node]:
    return [b.slice(value, k) if k < value.width else FALSE for k in range(width)]


def sign_of(b: Builder, word: Node, shape: Shape) -> Node:
    """What fills the field above its highest bit. It need not wait for the rotation."""
    rotation, cut = (b.resize(each, PLACE_BITS) for each in (shape.rotation, shape.cut))
    return b.and_(shape.signed, bit_of(b, word, b.add(rotation, b.not_(cut))))


def cut_out(b: Builder, word: Node, shape: Shape, sign: Node) -> Node:
    """The field of the word. A `low` or a `cut` of 32 leaves nothing."""
    for k, bit in enumerate(bits_of(b, shape.rotation, PLACE_BITS)):
        turned = b.concat(b.slice(word, 1 << k, WORD_BITS - (1 << k)), b.slice(word, 0, 1 << k))
        word = b.select(bit, turned, word)
    below, above = _ones(b, shape.low, range(WORD_BITS)), _ones(b, shape.cut, range(31, -1, -1))
    return b.or_(b.and_(word, b.not_(b.or_(below, above))), gated(b, sign, above))


def _ones(b: Builder, count: Node, places: range) -> Node:
    """A word with a one for each of the places that is less than the count."""
    count = b.resize(count, max(count.width, _GROUP_BITS + 1))
    coarse = b.slice(count, _GROUP_BITS, count.width - _GROUP_BITS)
    fine = b.slice(count, 0, _GROUP_BITS)

    def at_least(number: Node, bounds: list[int]) -> Node:
        tables = {n: tuple(int(k >= n) for k in range(1 << number.width)) for n in bounds}
        return b.concat(*(b.op(Opcode.TABLE, 1, [number], tables[n]) for n in bounds))

    groups = [k >> _GROUP_BITS for k in places]
    within = at_least(fine, [k % (1 << _GROUP_BITS) + 1 for k in places])
    passed = at_least(coarse, [each + 1 for each in groups])
    return b.or_(passed, b.and_(at_least(coarse, groups), within))
