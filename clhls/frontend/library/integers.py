"""The integer functions (OpenCL C 6.12.3), and `min`, `max` and `clamp` for all numbers."""

from __future__ import annotations

from collections.abc import Callable

from clhls.frontend.library.generic import REALS, Lane, lanewise
from clhls.frontend.library.sites import Handler
from clhls.frontend.types import INT, INTEGERS, UINT, Float, Int
from clhls.ir.builder import Builder
from clhls.ir.nodes import Node, const
from clhls.ir.opcodes import Opcode


def saturate(b: Builder, x: Node, signed: bool, target: Int) -> Node:
    """The value of the target type that is nearest to x."""
    source, result = Int(x.width, signed), b.resize(x, target.bits, signed=signed)
    if source.highest > target.highest:
        result = b.select(b.lt(target.highest, x, signed=signed), target.highest, result)
    if source.lowest < target.lowest:
        result = b.select(b.lt(x, target.lowest, signed=True), target.lowest, result)
    return result


def _widened(lane: Lane, extra_bits: int, *operands: Node) -> list[Node]:
    return [lane.b.resize(x, x.width + extra_bits, signed=lane.type.signed) for x in operands]


def _least(lane: Lane, x: Node, y: Node) -> Node:
    if isinstance(lane.type, Float):
        return lane.b.op(Opcode.FMIN, x.width, [x, y], lane.mode)
    return lane.b.select(lane.b.lt(y, x, signed=lane.type.signed), y, x)


def _most(lane: Lane, x: Node, y: Node) -> Node:
    if isinstance(lane.type, Float):
        return lane.b.op(Opcode.FMAX, x.width, [x, y], lane.mode)
    return lane.b.select(lane.b.lt(x, y, signed=lane.type.signed), y, x)


def _clamp(lane: Lane, x: Node, low: Node, high: Node) -> Node:
    if isinstance(lane.type, Float):
        return _least(lane, _most(lane, x, low), high)
    # Both comparisons are of x, so they run side by side.
    return lane.b.select(lane.b.lt(x, low, signed=lane.type.signed), low, _least(lane, x, high))


def _abs(lane: Lane, x: Node) -> Node:
    b = lane.b
    return b.select(b.slice(x, x.width - 1), b.sub(0, x), x) if lane.type.signed else x


def _abs_diff(lane: Lane, x: Node, y: Node) -> Node:
    b = lane.b
    return b.select(b.lt(x, y, signed=lane.type.signed), b.sub(y, x), b.sub(x, y))


def _add_sat(lane: Lane, x: Node, y: Node) -> Node:
    return _saturated(lane, lane.b.add(*_widened(lane, 1, x, y)), overflow=lane.type.highest)


def _sub_sat(lane: Lane, x: Node, y: Node) -> Node:
    return _saturated(lane, lane.b.sub(*_widened(lane, 1, x, y)), overflow=0)


def _saturated(lane: Lane, wide: Node, overflow: int) -> Node:
    """From a result with one more bit. An unsigned one that does not fit becomes `overflow`."""
    b, bits = lane.b, lane.type.bits
    low, carry = b.slice(wide, 0, bits), b.slice(wide, bits)
    if not lane.type.signed:
        return b.select(carry, overflow, low)
    limit = b.select(carry, const(bits, lane.type.lowest), lane.type.highest)
    return b.select(b.xor(carry, b.slice(wide, bits - 1)), limit, low)


def _halving_add(round_up: int) -> Callable[..., Node]:
    def function(lane: Lane, x: Node, y: Node) -> Node:
        b = lane.b
        return b.slice(b.add(b.add(*_widened(lane, 1, x, y)), round_up), 1, x.width)

    return function


def _mul_hi(lane: Lane, x: Node, y: Node) -> Node:
    return lane.b.slice(lane.b.mul(*_widened(lane, x.width, x, y)), x.width, x.width)


def _mad_sat(lane: Lane, x: Node, y: Node, z: Node) -> Node:
    x, y, z = _widened(lane, x.width, x, y, z)
    return saturate(lane.b, lane.b.add(lane.b.mul(x, y), z), lane.type.signed, lane.type)


def _mul24(lane: Lane, x: Node, y: Node) -> Node:
    """Only the low 24 bits of each operand count, which saves a DSP."""
    return lane.b.mul(*_widened(lane, 8, lane.b.slice(x, 0, 24), lane.b.slice(y, 0, 24)))


def _rotate(lane: Lane, x: Node, count: Node) -> Node:
    b = lane.b
    amount = b.slice(count, 0, (x.width - 1).bit_length())
    return b.slice(b.shl(b.concat(x, x), amount), x.width, x.width)


def _ctz(lane: Lane, x: Node) -> Node:
    b = lane.b
    return b.op(Opcode.POPCOUNT, x.width, [b.and_(b.not_(x), b.sub(x, 1))])


def _counting(code: Opcode) -> Callable[..., Node]:
    return lambda lane, x: lane.b.op(code, x.width, [x])


def handlers() -> dict[str, Handler]:
    numbers = (*INTEGERS, *REALS)
    return {
        "min": lanewise("T T T", numbers, _least),
        "max": lanewise("T T T", numbers, _most),
        "clamp": lanewise("T T T T", numbers, _clamp),
        "abs": lanewise("U T", INTEGERS, _abs),
        "abs_diff": lanewise("U T T", INTEGERS, _abs_diff),
        "add_sat": lanewise("T T T", INTEGERS, _add_sat),
        "sub_sat": lanewise("T T T", INTEGERS, _sub_sat),
        "hadd": lanewise("T T T", INTEGERS, _halving_add(0)),
        "rhadd": lanewise("T T T", INTEGERS, _halving_add(1)),
        "clz": lanewise("T T", INTEGERS, _counting(Opcode.CLZ)),
        "ctz": lanewise("T T", INTEGERS, _ctz),
        "popcount": lanewise("T T", INTEGERS, _counting(Opcode.POPCOUNT)),
        "mul_hi": lanewise("T T T", INTEGERS, _mul_hi),
        "mad_hi": lanewise("T T T T", INTEGERS, lambda k, x, y, z: k.b.add(_mul_hi(k, x, y), z)),
        "mad_sat": lanewise("T T T T", INTEGERS, _mad_sat),
        "mul24": lanewise("T T T", (INT, UINT), _mul24),
        "mad24": lanewise("T T T T", (INT, UINT), lambda k, x, y, z: k.b.add(_mul24(k, x, y), z)),
        "rotate": lanewise("T T T", INTEGERS, _rotate),
        "upsample": lanewise("W T U", INTEGERS[:6], lambda k, high, low: k.b.concat(low, high)),
    }
