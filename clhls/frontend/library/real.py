"""A float in the IR with Python's operators, so that formulas read as in the specification."""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction

from clhls.frontend import literals
from clhls.frontend.library.generic import Lane
from clhls.frontend.lower import scalars
from clhls.frontend.types import FLOAT, HALF
from clhls.ir.nodes import Node, const
from clhls.ir.opcodes import MathFunction, Opcode, Rounding


@dataclass(frozen=True, eq=False)
class Real:
    lane: Lane
    node: Node

    def of(self, other: Real | float) -> Real:
        if isinstance(other, Real):
            return other
        type = self.lane.type
        bits = literals.float_bits(Fraction(abs(other)), type) | type.form.sign * (other < 0)
        return self.from_bits(bits)

    def from_bits(self, bits: Node | int) -> Real:
        return Real(self.lane, const(self.node.width, bits) if isinstance(bits, int) else bits)

    def _binary(self, operator: str, other: Real | float) -> Node:
        lane = self.lane
        return scalars.binary(
            lane.b, operator, lane.type, self.node, self.of(other).node, lane.mode
        )

    def __add__(self, other: Real | float) -> Real:
        return self.from_bits(self._binary("+", other))

    def __sub__(self, other: Real | float) -> Real:
        return self.from_bits(self._binary("-", other))

    def __mul__(self, other: Real | float) -> Real:
        return self.from_bits(self._binary("*", other))

    def __truediv__(self, other: Real | float) -> Real:
        return self.from_bits(self._binary("/", other))

    def __lt__(self, other: Real | float) -> Node:
        return self._binary("<", other)

    def __gt__(self, other: Real | float) -> Node:
        return self._binary(">", other)

    def __abs__(self) -> Real:
        return self.from_bits(self.lane.b.and_(self.node, self.lane.type.form.sign - 1))

    def op(self, code: Opcode, *others: Real | float) -> Real:
        operands = [self.node, *(self.of(other).node for other in others)]
        return self.from_bits(self.lane.b.op(code, self.node.width, operands, self.lane.mode))

    def math(self, name: str, *others: Node, width: int | None = None) -> Node:
        """`width` is that of a result that is an integer."""
        b, type, mode = self.lane.b, self.lane.type, self.lane.mode
        operands, function = [self.node, *others], MathFunction(name, mode)
        if type != HALF or name == "nextafter":
            return b.op(Opcode.MATH, width or type.bits, operands, function)
        # The library has no circuits for halves, and rounding a float's result is good enough.
        wide = [
            scalars.convert_number(b, x, HALF, FLOAT, mode) if x.width == 16 else x
            for x in operands
        ]
        result = b.op(Opcode.MATH, 32, wide, function)
        return result if width else scalars.convert_number(b, result, FLOAT, HALF, mode)

    def rounded(self, rounding: Rounding) -> Real:
        mode = replace(self.lane.mode, rounding=rounding)
        return self.from_bits(self.lane.b.op(Opcode.FROUND, self.node.width, [self.node], mode))

    def with_sign_of(self, other: Real) -> Real:
        b = self.lane.b
        return self.from_bits(b.concat(self.magnitude, scalars.sign(b, other.node)))

    def unless(self, condition: Node, other: Real | float) -> Real:
        return self.from_bits(self.lane.b.select(condition, self.of(other).node, self.node))

    @property
    def magnitude(self) -> Node:
        return self.lane.b.slice(self.node, 0, self.node.width - 1)

    @property
    def exponent(self) -> Node:
        low = self.lane.type.form.fraction_bits
        return self.lane.b.slice(self.node, low, self.node.width - 1 - low)

    @property
    def is_zero(self) -> Node:
        return self.lane.b.eq(self.magnitude, 0)

    @property
    def is_finite(self) -> Node:
        return self.lane.b.ne(self.exponent, -1)

    @property
    def is_infinite(self) -> Node:
        return self.lane.b.eq(self.magnitude, self.lane.type.form.infinity)

    @property
    def is_nan(self) -> Node:
        b = self.lane.b
        fraction = b.slice(self.node, 0, self.lane.type.form.fraction_bits)
        return b.and_(b.eq(self.exponent, -1), b.ne(fraction, 0))
