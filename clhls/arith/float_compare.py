"""Float comparisons, minimum and maximum.

A running minimum or maximum has one cycle for its comparison and its choice. So from an operand
that a loop carries, each of these is only one carry chain and one LUT deep.
"""

from __future__ import annotations

from clhls.arith.bits import Bits, cat
from clhls.arith.packing import Float
from clhls.ir.nodes import Carried, Node, Op
from clhls.ir.opcodes import Opcode

_WIRING = (Opcode.SLICE, Opcode.CONCAT, Opcode.ZEXT)


def equal(x: Float, y: Float) -> Bits:
    return x.magnitude.eq(y.magnitude) & (x.sign.eq(y.sign) | y.zero) & ~y.nan


def less(x: Float, y: Float) -> Bits:
    return _below(x, y) & ~_nan(x) & ~_nan(y)


def less_or_equal(x: Float, y: Float) -> Bits:
    return ~_below(y, x) & ~_nan(x) & ~_nan(y)


def minimum(x: Float, y: Float) -> Bits:
    return _extreme(x, y, _before(x, x.sign, y, y.sign))


def maximum(x: Float, y: Float) -> Bits:
    return _extreme(x, y, ~_before(x, x.sign, y, y.sign))


def _extreme(x: Float, y: Float, first_wins: Bits) -> Bits:
    return (first_wins & (~_nan(x) | _nan(y)) | ~_nan(x) & _nan(y)).pick(x.bits, y.bits)


def _below(x: Float, y: Float) -> Bits:
    """Whether x < y, if neither is a NaN. Where it is free to, one zero takes the other's side."""
    if x.bits.value is not None or _is_carried(y.bits.node):
        return _before(x, x.sign & ~x.zero, y, y.sign)
    if y.bits.value is not None or _is_carried(x.bits.node):
        return _before(x, x.sign, y, y.sign | y.zero)
    return _before(x, x.sign, y, y.sign) & ~(x.zero & y.zero)


def _before(x: Float, x_sign: Bits, y: Float, y_sign: Bits) -> Bits:
    """The strict order of the magnitudes with these signs, in which -0 is below +0."""
    # For two negatives this is x <= y in magnitude, which is then reversed.
    first, second = cat(x_sign.const(0), x.magnitude, ~x_sign), cat(y_sign, y.magnitude, ~y_sign)
    return first.lt(second) ^ x_sign & y_sign


def _nan(x: Float) -> Bits:
    """A carry chain is larger than a tree of LUTs, but sooner done."""
    if _is_carried(x.bits.node) and not x.mode.finite_only:
        return x.bits.const(x.form.infinity, x.magnitude.width).lt(x.magnitude)
    return x.nan


def _is_carried(node: Node) -> bool:
    wired = isinstance(node, Op) and node.code in _WIRING
    return any(map(_is_carried, node.args)) if wired else isinstance(node, Carried)
