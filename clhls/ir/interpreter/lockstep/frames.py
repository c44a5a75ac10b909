"""The values of the lanes that are running a body, or taking a branch."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from clhls.ir.interpreter.lockstep.memories import Doubt
from clhls.ir.interpreter.lockstep.operators import Array, Bits, lane_type, spread
from clhls.ir.nodes import Const, Node, Op, Undef
from clhls.ir.opcodes import Opcode


class Value(NamedTuple):
    bits: Bits
    undefined: Array | None = None
    """Whether each lane may have uninitialised bits; None if no lane has."""

    def of(self, chosen: Array) -> Value:
        bits = self.bits if isinstance(self.bits, int) else self.bits[chosen]
        return Value(bits, None if self.undefined is None else self.undefined[chosen])


class Frame:
    """Some of the lanes of its parent, from which it gathers a value when it first needs it."""

    def __init__(
        self, lanes: Array, parent: Frame | None = None, chosen: Array | None = None
    ) -> None:
        self.lanes, self.count = lanes, len(lanes)
        """Their numbers in the batch."""
        self.chosen = chosen
        """Their places in the parent; None for all."""
        self.values: dict[Node, Value] = {}
        self._parent = parent

    def __getitem__(self, node: Node) -> Value:
        if (value := self.values.get(node)) is None:
            if isinstance(node, Const):
                value = Value(node.value)
            elif isinstance(node, Undef):
                value = Value(0, np.ones(self.count, bool))
            else:
                assert self._parent is not None, node
                value = self._parent[node]
                value = value if self.chosen is None else value.of(self.chosen)
            self.values[node] = value
        return value

    def defined(self, node: Node) -> Bits:
        """The bits of a value that must not be uninitialised."""
        bits, undefined = self[node]
        if undefined is not None and undefined.any():
            raise Doubt
        return bits

    def part(self, chosen: Array | None) -> Frame:
        return Frame(self.lanes if chosen is None else self.lanes[chosen], self, chosen)

    def where(self, pred: Node) -> Frame | None:
        """The lanes in which the predicate holds."""
        holds = self.defined(pred)
        if isinstance(holds, int):
            return self if holds else None
        chosen = np.flatnonzero(holds)
        return self if len(chosen) == self.count else self.part(chosen) if len(chosen) else None


class Merge:
    """Puts together a value that different lanes got in different ways."""

    def __init__(self, others: Value, count: int, width: int) -> None:
        self._bits = np.array(spread(others.bits, count, width), lane_type(width))
        self._undefined = None if others.undefined is None else others.undefined.copy()

    def put(self, places: Array, value: Value) -> Merge:
        self._bits[places] = value.bits
        if value.undefined is not None and self._undefined is None:
            self._undefined = np.zeros(len(self._bits), bool)
        if self._undefined is not None:
            self._undefined[places] = False if value.undefined is None else value.undefined
        return self

    def value(self) -> Value:
        return Value(self._bits, self._undefined)


def undefined_lanes(op: Op, args: list[Value]) -> Array | None:
    """Every lane in which `definedness.shadow` has a bit set, and perhaps others."""
    if all(arg.undefined is None for arg in args):
        return None
    flags = [np.False_ if arg.undefined is None else arg.undefined for arg in args]
    found: Array
    if op.code is Opcode.SELECT:
        found = flags[0] | np.where(args[0].bits, flags[1], flags[2])
    elif op.code in (Opcode.AND, Opcode.OR) and op.width == 1:
        decisive = int(op.code is Opcode.OR)
        a, b = (flag | (arg.bits != decisive) for flag, arg in zip(flags, args, strict=True))
        found = (flags[0] | flags[1]) & a & b
    else:
        found = np.logical_or.reduce([arg.undefined for arg in args if arg.undefined is not None])
    return found if found.any() else None
