"""What each operation computes on many lanes. `clhls.ir.semantics` has the definitions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from clhls.ir import floats, semantics
from clhls.ir.nodes import Op
from clhls.ir.opcodes import FloatMode, Opcode

Array = Any
"""A NumPy array of one dimension. Its dtype depends on the width of the IR's value."""
Bits = Any
"""An `int` if all lanes agree. Else an `Array` of `lane_type`."""

_Function = Callable[..., Array]

_REALS = {16: (np.uint16, np.float16), 32: (np.uint32, np.float32), 64: (np.uint64, np.float64)}
_ARITHMETIC: dict[Opcode, _Function] = {
    Opcode.FADD: np.add,
    Opcode.FMUL: np.multiply,
    Opcode.FDIV: np.divide,
    Opcode.FSQRT: np.sqrt,
    Opcode.FCONVERT: lambda x: x,
}
_ORDERINGS: dict[Opcode, _Function] = {
    Opcode.FEQ: np.equal,
    Opcode.FLT: np.less,
    Opcode.FLE: np.less_equal,
}
_ROUNDINGS: dict[str, _Function] = {
    "rte": np.rint,
    "rtz": np.trunc,
    "rtp": np.ceil,
    "rtn": np.floor,
}


def lane_type(width: int) -> Any:
    return np.uint64 if width <= 64 else object


def spread(bits: Bits, lanes: int, width: int = 64) -> Array:
    return np.full(lanes, bits, lane_type(width)) if isinstance(bits, int) else bits


def function(op: Op) -> Callable[[Sequence[Bits], int], Bits]:
    """The operation as a function of its operands and the number of lanes."""
    widths = tuple(arg.width for arg in op.args)
    one = semantics.function(op.code, op.width, widths, op.attr)

    def lane_by_lane(*args: Array) -> Array:
        results = map(one, *(arg.tolist() for arg in args))
        return np.fromiter(results, lane_type(op.width), len(args[0]))

    if max(op.width, *widths) > 64:
        many: _Function = lane_by_lane
    elif isinstance(op.attr, FloatMode):
        many = _real(op, op.attr, lane_by_lane)
    else:
        many = _integer(op) or lane_by_lane

    def compute(args: Sequence[Bits], lanes: int) -> Bits:
        if all(isinstance(arg, int) for arg in args):
            return one(*args)
        if op.code is Opcode.SELECT and isinstance(args[0], int):
            return args[1] if args[0] else args[2]
        return many(*(spread(arg, lanes, w) for arg, w in zip(args, widths, strict=True)))

    return compute


def _signed(bits: Array, width: int) -> Array:
    return bits.view(np.int64) << 64 - width >> 64 - width


def _integer(op: Op) -> _Function | None:
    mask, width = np.uint64((1 << op.width) - 1), op.args[0].width

    def flag(holds: Array) -> Array:
        return holds.astype(np.uint64)

    match op.code, op.attr:
        case Opcode.ADD, _:
            return lambda a, b: (a + b) & mask
        case Opcode.SUB, _:
            return lambda a, b: (a - b) & mask
        case Opcode.MUL, _:
            return lambda a, b: (a * b) & mask
        case Opcode.UDIV, _:
            return lambda a, b: np.where(b, a // np.maximum(b, 1), mask)
        case Opcode.UREM, _:
            return lambda a, b: np.where(b, a % np.maximum(b, 1), a)
        case Opcode.SDIV | Opcode.SREM, _:
            return lambda a, b: _signed_division(a, b, width, op.code is Opcode.SREM) & mask
        case Opcode.AND, _:
            return np.bitwise_and
        case Opcode.OR, _:
            return np.bitwise_or
        case Opcode.XOR, _:
            return np.bitwise_xor
        case Opcode.NOT, _:
            return lambda a: a ^ mask
        case Opcode.SHL, _:
            return lambda a, b: (a << b) & mask  # NumPy shifts every bit out, as the IR does
        case Opcode.LSHR, _:
            return np.right_shift
        case Opcode.ASHR, _:
            return lambda a, b: (
                (_signed(a, width) >> np.minimum(b, 63).view(np.int64)).view(np.uint64) & mask
            )
        case Opcode.EQ, _:
            return lambda a, b: flag(a == b)
        case Opcode.ULT, _:
            return lambda a, b: flag(a < b)
        case Opcode.SLT, _:
            return lambda a, b: flag(_signed(a, width) < _signed(b, width))
        case Opcode.SELECT, _:
            return np.where
        case Opcode.SLICE, int(low):
            return lambda a: (a >> low) & mask
        case Opcode.CONCAT, _:
            lows = np.cumsum([0, *(arg.width for arg in op.args)]).tolist()
            return lambda *parts: reduce(np.bitwise_or, map(np.left_shift, parts, lows))
        case Opcode.ZEXT | Opcode.REG, _:
            return lambda a: a
        case Opcode.MODELLED, _:
            return lambda operands, model: model
        case Opcode.SEXT, _:
            return lambda a: _signed(a, width).view(np.uint64) & mask
        case Opcode.TABLE, tuple(entries):
            table = np.array([*entries, 0], np.uint64)
            return lambda index: table[np.minimum(index, len(entries))]
    return None


def _signed_division(a: Array, b: Array, width: int, remainder: bool) -> Array:
    x, y = _signed(a, width), _signed(b, width)
    top, bottom = np.abs(x).view(np.uint64), np.abs(y).view(np.uint64)
    quotient, rest = np.divmod(top, np.maximum(bottom, 1))
    if remainder:
        size, negative = np.where(bottom, rest, top), x < 0
    else:
        size, negative = np.where(bottom, quotient, ~np.uint64(0)), (x < 0) != (y < 0)
    return np.where(negative, -size, size)


def _real(op: Op, mode: FloatMode, exact: _Function) -> _Function:
    """Uses the host's arithmetic where that gives the defined bits, and `exact` in other lanes."""
    mode, source = floats.effective_mode(op.code, mode), op.args[0].width
    on_host = _on_host(op, mode)
    if on_host is None:
        return exact
    gives_float = op.code not in (*_ORDERINGS, Opcode.FTOI)
    is_relaxed = mode.flush_denormals or mode.finite_only
    is_ieee = not is_relaxed and op.code not in (Opcode.FMIN, Opcode.FMAX)

    def is_special(bits: Array, width: int) -> Array:
        form = floats.FORMATS[width]
        magnitude = bits & form.sign - 1
        if mode.flush_denormals:
            return (magnitude >= form.infinity) | (magnitude <= 1 << form.fraction_bits)
        return magnitude >= form.infinity

    def compute(*args: Array) -> Array:
        special = np.zeros(len(args[0]), bool)
        with np.errstate(all="ignore"):
            if op.code is Opcode.ITOF:
                result = on_host(*args)
            else:
                whole, real = _REALS[source]
                result = on_host(*(arg.astype(whole).view(real) for arg in args))
                for arg in () if is_ieee else args:
                    special |= is_special(arg, source)
            if gives_float:
                whole, real = _REALS[op.width]
                bits: Array = result.astype(real).view(whole).astype(np.uint64)
                bits[np.isnan(result)] = floats.FORMATS[op.width].nan
                special |= not is_ieee and is_special(bits, op.width)
            elif op.code is Opcode.FTOI:
                least = -(mode.signed << op.width - 1)
                result = np.nan_to_num(result).clip(least, least + 2.0**op.width - 1)
                special |= result >= 2.0**53  # the upper limit may have been rounded
                bits = result.astype(np.int64).view(np.uint64) & (1 << op.width) - 1
            else:
                bits = result.astype(np.uint64)
        if special.any():
            bits[special] = exact(*(arg[special] for arg in args))
        return bits

    return compute


def _fused(x: Array, y: Array, z: Array) -> Array:
    """x * y + z as a double that is rounded to odd, so that rounding it to a float is exact."""
    product, addend = x.astype(np.float64) * y, z.astype(np.float64)
    total = product + addend
    share = total - product
    lost = (product - (total - share)) + (addend - share)  # Knuth's two-sum
    is_even = total.view(np.uint64) & 1 == 0
    return np.where(is_even & (np.abs(lost) > 0), np.nextafter(total, lost * np.inf), total)


def _on_host(op: Op, mode: FloatMode) -> _Function | None:
    source = op.args[0].width
    if op.code in _ORDERINGS:
        return _ORDERINGS[op.code]
    if op.code in (Opcode.FMIN, Opcode.FMAX):
        greater = op.code is Opcode.FMAX
        return lambda x, y: np.where(((x < y) | ((x == y) & np.signbit(x))) == greater, y, x)
    if op.code in (Opcode.FROUND, Opcode.FTOI):
        whole = _ROUNDINGS.get(mode.rounding)
        return whole and (lambda x: whole(x.astype(np.float64)))
    if mode.rounding != "rte":
        return None
    if op.code is Opcode.ITOF and source <= 53:
        return lambda a: (_signed(a, source) if mode.signed else a).astype(np.float64)
    if op.code is Opcode.FMA and source < 64:
        return _fused
    return _ARITHMETIC.get(op.code)
