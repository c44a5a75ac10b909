"""Values as lists of scalars, in the order of their type's layout, and their bytes."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from clhls.frontend.types import Int, Layout, Number, Type
from clhls.ir.builder import Builder
from clhls.ir.nodes import Leaf, Node, const, undef
from clhls.ir.opcodes import Opcode

TAG_BITS = 16
NULL_TAG = 0


@dataclass(frozen=True)
class Reference:
    """A pointer or a channel: an object, by its tag, and a 32-bit byte offset into it."""

    candidates: frozenset[int]
    """The values that the tag can have."""
    tag: Node
    offset: Node

    @staticmethod
    def to(tag: int) -> Reference:
        return Reference(frozenset({tag}), const(TAG_BITS, tag), const(32, 0))

    @staticmethod
    def among(candidates: frozenset[int], offset: Node) -> Reference:
        """For at most one candidate."""
        tag = const(TAG_BITS, min(candidates)) if candidates else undef(TAG_BITS)
        return Reference(candidates, tag, offset)

    def moved(self, b: Builder, distance_bytes: Node | int) -> Reference:
        offset = b.no_wrap(Opcode.ADD, self.offset, distance_bytes)
        return Reference(self.candidates, self.tag, offset)

    def points_to(self, b: Builder, tag: int) -> Node:
        if tag not in self.candidates or len(self.candidates) == 1:
            return const(1, tag in self.candidates)
        return b.eq(self.tag, tag)


Scalar = Node | Reference
Value = list[Scalar]


def nodes(value: Value) -> list[Node]:
    """Of a value that holds no pointer."""
    return cast(list[Node], value)


def node(value: Value) -> Node:
    (only,) = value
    assert isinstance(only, Node)
    return only


def reference(value: Value) -> Reference:
    (only,) = value
    assert isinstance(only, Reference)
    return only


def undefined(layout: Layout) -> Value:
    nowhere = Reference.among(frozenset(), undef(32))
    return [undef(leaf.bits) if isinstance(leaf, Number) else nowhere for _, leaf in layout]


def zero(layout: Layout) -> Value:
    null = Reference.to(NULL_TAG)
    return [const(leaf.bits, 0) if isinstance(leaf, Number) else null for _, leaf in layout]


def select(b: Builder, condition: Node, if_true: Value, if_false: Value) -> Value:
    return [_select(b, condition, x, y) for x, y in zip(if_true, if_false, strict=True)]


def _select(b: Builder, condition: Node, x: Scalar, y: Scalar) -> Scalar:
    if x is y:
        return x
    if isinstance(x, Node):
        assert isinstance(y, Node)
        return b.select(condition, x, y)
    assert isinstance(y, Reference)
    candidates, offset = x.candidates | y.candidates, b.select(condition, x.offset, y.offset)
    if len(candidates) <= 1:
        return Reference.among(candidates, offset)
    return Reference(candidates, b.select(condition, x.tag, y.tag), offset)


def named(value: Value, name: str) -> Value:
    """Names the nodes that have no name yet."""
    for scalar in value:
        target = scalar if isinstance(scalar, Node) else scalar.offset
        if not target.name and not isinstance(target, Leaf):
            target.name = name
    return value


def stored(b: Builder, scalar: Node, type: Type) -> Node:
    """A number as whole bytes."""
    return b.resize(scalar, 8 * type.size_bytes, signed=isinstance(type, Int) and type.signed)


def loaded(b: Builder, bits: Node, type: Type) -> Node:
    assert isinstance(type, Number)
    return b.resize(bits, type.bits)


def pack(b: Builder, type: Type, value: Value) -> Node:
    """All the bytes of a value that holds no pointer. Padding is zero."""
    return _bytes_at(b, type, value, 0, type.size_bytes)


def unpack(b: Builder, type: Type, bits: Node) -> Value:
    return [loaded(b, b.slice(bits, 8 * at, 8 * leaf.size_bytes), leaf) for at, leaf in type.layout]


def extract(b: Builder, type: Type, value: Value, part: Layout) -> Value:
    """The scalars at the offsets of `part`, which need not be scalars of the whole."""
    result: Value = []
    for at, leaf in part:
        if (index := _index_of(type, at, leaf)) is not None:
            result.append(value[index])
        else:
            result.append(loaded(b, _bytes_at(b, type, value, at, leaf.size_bytes), leaf))
    return result


def insert(b: Builder, type: Type, value: Value, part: Layout, scalars: Value) -> None:
    """Overwrites, in place, what `extract` would give."""
    for (at, leaf), scalar in zip(part, scalars, strict=True):
        if (index := _index_of(type, at, leaf)) is not None:
            value[index] = scalar
            continue
        bits = stored(b, node([scalar]), leaf)
        for index, low, high in _overlaps(type, at, leaf.size_bytes):
            start, word = type.layout[index]
            old = stored(b, nodes(value)[index], word)
            spans = (
                (old, 0, low - start),
                (bits, low - at, high - low),
                (old, high - start, start + word.size_bytes - high),
            )
            pieces = [b.slice(source, 8 * first, 8 * size) for source, first, size in spans if size]
            value[index] = loaded(b, b.concat(*pieces), word)


def _index_of(type: Type, offset_bytes: int, leaf: Type) -> int | None:
    index = bisect_right(type.offsets, offset_bytes) - 1
    start, found = type.layout[index]
    if isinstance(leaf, Number) and isinstance(found, Number):
        return index if start == offset_bytes and found.bits == leaf.bits else None
    return index


def _overlaps(type: Type, start: int, size_bytes: int) -> Iterator[tuple[int, int, int]]:
    """Each scalar that meets a range of bytes: its index, and the range that they share."""
    end = start + size_bytes
    for index in range(bisect_right(type.offsets, start) - 1, bisect_right(type.offsets, end - 1)):
        at, leaf = type.layout[index]
        if at + leaf.size_bytes > start:
            yield index, max(at, start), min(at + leaf.size_bytes, end)


def _bytes_at(b: Builder, type: Type, value: Value, start: int, size_bytes: int) -> Node:
    pieces: list[Node] = []
    position = start
    for index, low, high in _overlaps(type, start, size_bytes):
        at, leaf = type.layout[index]
        if low > position:
            pieces.append(const(8 * (low - position), 0))
        whole = stored(b, nodes(value)[index], leaf)
        pieces.append(b.slice(whole, 8 * (low - at), 8 * (high - low)))
        position = high
    if position < start + size_bytes:
        pieces.append(const(8 * (start + size_bytes - position), 0))
    return b.concat(*pieces)
