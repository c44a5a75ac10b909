"""A bit vector with Python's operators, so that a circuit reads as its formula."""

from __future__ import annotations

from dataclasses import dataclass

from clhls.ir.builder import Builder
from clhls.ir.nodes import Const, Node, const
from clhls.ir.opcodes import Opcode


@dataclass(frozen=True, eq=False)
class Bits:
    """A node, and the builder that takes the operations on it.

    Of two operands the narrower is extended with zeros, and sums wrap. Bits are indexed as a list
    is, the least significant first. A shift by an int keeps the width.
    """

    b: Builder
    node: Node

    @property
    def width(self) -> int:
        return self.node.width

    @property
    def value(self) -> int | None:
        """The value, if it is a constant."""
        return self.node.value if isinstance(self.node, Const) else None

    def const(self, value: int, width: int = 1) -> Bits:
        return Bits(self.b, const(width, value))

    def __getitem__(self, index: int | slice) -> Bits:
        picked = range(self.width)[index]
        low, width = (picked, 1) if isinstance(picked, int) else (picked.start, len(picked))
        assert width > 0, (index, self.width)
        return Bits(self.b, self.b.slice(self.node, low, width))

    def resized(self, width: int, *, signed: bool = False) -> Bits:
        return Bits(self.b, self.b.resize(self.node, width, signed=signed))

    def padded(self, zeros: int) -> Bits:
        """With this many zeros below it."""
        return cat(self.const(0, zeros), self) if zeros else self

    def spread(self, width: int) -> Bits:
        """Copies of one bit."""
        return self.resized(width, signed=True)

    def __invert__(self) -> Bits:
        return Bits(self.b, self.b.not_(self.node))

    def __and__(self, other: Bits | int) -> Bits:
        return Bits(self.b, self.b.and_(*_nodes(self, other)))

    def __or__(self, other: Bits | int) -> Bits:
        return Bits(self.b, self.b.or_(*_nodes(self, other)))

    def __xor__(self, other: Bits | int) -> Bits:
        return Bits(self.b, self.b.xor(*_nodes(self, other)))

    def __add__(self, other: Bits | int) -> Bits:
        return Bits(self.b, self.b.add(*_nodes(self, other)))

    def __sub__(self, other: Bits | int) -> Bits:
        return Bits(self.b, self.b.sub(*_nodes(self, other)))

    def __mul__(self, other: Bits | int) -> Bits:
        return Bits(self.b, self.b.mul(*_nodes(self, other)))

    def __floordiv__(self, other: Bits | int) -> Bits:
        return Bits(self.b, self.b.binary(Opcode.UDIV, *_nodes(self, other)))

    def __mod__(self, other: Bits | int) -> Bits:
        return Bits(self.b, self.b.binary(Opcode.UREM, *_nodes(self, other)))

    def __lshift__(self, count: Bits | int) -> Bits:
        return Bits(self.b, self.b.shl(self.node, count if isinstance(count, int) else count.node))

    def __rshift__(self, count: Bits | int) -> Bits:
        return Bits(self.b, self.b.lshr(self.node, count if isinstance(count, int) else count.node))

    def plus(self, other: Bits | int, carry: Bits) -> Bits:
        """The sum of three, in one carry chain."""
        first, second = (Bits(self.b, node) for node in _nodes(self, other))
        if second.value == 0:
            return first + carry
        if carry.value == 0:
            return first + second
        return (cat(self.const(1), first) + cat(carry, second))[1:]

    def flipped(self, condition: Bits) -> Bits:
        return self ^ condition.spread(self.width)

    def negated(self, condition: Bits) -> Bits:
        return self.flipped(condition) + condition

    def eq(self, other: Bits | int) -> Bits:
        return Bits(self.b, self.b.eq(*_nodes(self, other)))

    def lt(self, other: Bits | int, *, signed: bool = False) -> Bits:
        return Bits(self.b, self.b.lt(*_nodes(self, other), signed=signed))

    def any(self) -> Bits:
        return self if self.width == 1 else ~self.eq(0)

    def all(self) -> Bits:
        return self.eq(-1)

    def pick(self, if_true: Bits | int, if_false: Bits | int) -> Bits:
        """What this one bit chooses."""
        return Bits(self.b, self.b.select(self.node, *_nodes(if_true, if_false)))

    def look_up(self, entries: list[int], width: int) -> Bits:
        """The entry at this index."""
        table = tuple(entry & (1 << width) - 1 for entry in entries)
        return Bits(self.b, self.b.op(Opcode.TABLE, width, [self.node], table))


def cat(*parts: Bits) -> Bits:
    """Least significant first."""
    b = parts[0].b
    return Bits(b, b.concat(*(part.node for part in parts)))


def _nodes(a: Bits | int, b: Bits | int) -> tuple[Node, Node]:
    width = max(operand.width for operand in (a, b) if isinstance(operand, Bits))
    first, second = (
        const(width, operand) if isinstance(operand, int) else operand.resized(width).node
        for operand in (a, b)
    )
    return first, second
