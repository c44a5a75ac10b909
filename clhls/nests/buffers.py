"""On-chip arrays that the optimiser adds, with a bank for each lane."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod

from clhls.diagnostics import Span
from clhls.ir.builder import Builder
from clhls.ir.nodes import TRUE, Declare, Node
from clhls.ir.objects import Memory, MemoryHints, Space

Lane = tuple[int, ...]


@dataclass(frozen=True)
class BufferShape:
    width: int
    """The bits of an element."""
    words: int
    """The elements in one copy of one bank."""
    lanes: Lane = ()
    """There is a bank for each combination of these."""
    copies: int = 1
    """With two, one is filled while the other is used."""
    spread: int = 1
    """The neighbouring words that are read at once, for which each bank will be split again."""
    readers: int = 1
    """The read ports that each bank needs."""

    @property
    def element_bytes(self) -> int:
        return 1 << max((self.width - 1).bit_length() - 3, 0)

    @property
    def banks(self) -> int:
        return prod(self.lanes)

    @property
    def size_bytes(self) -> int:
        return self.element_bytes * self.words * self.banks * self.copies


HintsOf = Callable[[BufferShape], MemoryHints]


class Buffer:
    """An index is a 32-bit count of elements. A lane is a place in each of `shape.lanes`."""

    def __init__(
        self, b: Builder, name: str, span: Span, shape: BufferShape, hints: MemoryHints
    ) -> None:
        self._b, self.shape = b, shape
        size = shape.element_bytes
        whole = Memory(
            name=name,
            space=Space.PRIVATE,
            size_bytes=size * shape.words * shape.banks,
            element_bytes=size,
            span=span,
            hints=hints,
        )
        self._banks = {
            lane: replace(whole, size_bytes=size * shape.words, bank_of=whole)
            for lane in product(*map(range, shape.lanes))
        }

    @property
    def memories(self) -> tuple[Memory, ...]:
        return tuple(self._banks.values())

    def declare(self) -> None:
        """Starts the buffer's life in the open loop, whose iterations use its copies in turn."""
        for bank in self._banks.values():
            self._b.append(Declare(memory=bank))

    def read(self, lane: Lane, index: Node, pred: Node = TRUE) -> Node:
        b, size = self._b, self.shape.element_bytes
        load = b.load(pred, self._banks[lane], self._offset(index), 8 * size, align_bytes=size)
        return b.resize(load, self.shape.width)

    def write(self, lane: Lane, index: Node, value: Node, pred: Node = TRUE) -> None:
        b, size = self._b, self.shape.element_bytes
        word = b.resize(value, 8 * size)
        b.store(pred, self._banks[lane], self._offset(index), word, align_bytes=size)

    def read_any(self, lane: Sequence[Node], index: Node) -> Node:
        """From the lane that the run picks."""
        values = [self.read(each, index) for each in self._banks]
        for count, place in zip(self.shape.lanes[::-1], lane[::-1], strict=True):
            groups = (values[k : k + count] for k in range(0, len(values), count))
            values = [self._b.pick(place, group) for group in groups]
        return values[0]

    def write_any(self, lane: Sequence[Node], index: Node, value: Node) -> None:
        b = self._b
        for each in self._banks:
            pred: Node = TRUE
            for place, wanted in zip(lane, each, strict=True):
                pred = b.and_(pred, b.eq(place, wanted))
            self.write(each, index, value, pred)

    def _offset(self, index: Node) -> Node:
        return self._b.shl(index, self.shape.element_bytes.bit_length() - 1)
