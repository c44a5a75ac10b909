"""What each operation computes, as Python. The interpreter and constant folding both use this."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from clhls.ir import floats
from clhls.ir.opcodes import Attribute, FloatMode, Opcode

# Operands and results are unsigned. In a template, `m` is the result's mask, `w` the first
# operand's width and `s` its sign bit.
_TEMPLATES = {
    Opcode.ADD: "({0} + {1}) & {m}",
    Opcode.SUB: "({0} - {1}) & {m}",
    Opcode.MUL: "({0} * {1}) & {m}",
    Opcode.UDIV: "{0} // {1} if {1} else {m}",
    Opcode.UREM: "{0} % {1} if {1} else {0}",
    Opcode.AND: "{0} & {1}",
    Opcode.OR: "{0} | {1}",
    Opcode.XOR: "{0} ^ {1}",
    Opcode.NOT: "{0} ^ {m}",
    Opcode.CLZ: "{w} - ({0}).bit_length()",
    Opcode.POPCOUNT: "({0}).bit_count()",
    Opcode.SHL: "({0} << {1}) & {m} if {1} < {w} else 0",
    Opcode.LSHR: "{0} >> {1}",
    Opcode.ASHR: "((({0} ^ {s}) - {s}) >> {1}) & {m}",
    Opcode.EQ: "1 if {0} == {1} else 0",
    Opcode.ULT: "1 if {0} < {1} else 0",
    Opcode.SLT: "1 if {0} ^ {s} < {1} ^ {s} else 0",
    Opcode.SELECT: "{1} if {0} else {2}",
    Opcode.SLICE: "({0} >> {attr}) & {m}",
    Opcode.ZEXT: "{0}",
    Opcode.SEXT: "(({0} ^ {s}) - {s}) & {m}",
    Opcode.REG: "{0}",
    Opcode.MODELLED: "{1}",
}


def expression(
    code: Opcode, width: int, arg_widths: Sequence[int], attr: Attribute, args: Sequence[str]
) -> str | None:
    """Python for the operation on names or literals, or None if it takes a `function` call."""
    if code is Opcode.CONCAT:
        return " | ".join(f"{arg} << {sum(arg_widths[:k])}" for k, arg in enumerate(args))
    if code not in _TEMPLATES:
        return None
    first = arg_widths[0]
    return _TEMPLATES[code].format(*args, m=(1 << width) - 1, w=first, s=1 << first - 1, attr=attr)


@lru_cache(maxsize=4096)
def function(
    code: Opcode, width: int, arg_widths: tuple[int, ...], attr: Attribute
) -> Callable[..., int]:
    """The operation as a function. MATH has none: `clhls.arith` defines it."""
    mask = (1 << width) - 1
    match code, attr:
        case _, FloatMode():
            return floats.function(code, width, arg_widths, attr)
        case Opcode.SDIV | Opcode.SREM, _:
            return lambda a, b: _signed_divide(a, b, width)[code is Opcode.SREM] & mask
        case Opcode.TABLE, tuple(entries):
            return lambda index: entries[index] if index < len(entries) else 0
        case Opcode.PARITY, tuple(masks):
            return lambda x: sum(((x & m).bit_count() & 1) << k for k, m in enumerate(masks))
        case Opcode.PRODUCT, tuple(signs):
            sa, sb = (sign << bits - 1 for sign, bits in zip(signs, arg_widths, strict=True))
            return lambda a, b: ((a ^ sa) - sa) * ((b ^ sb) - sb) & mask
    names = [f"a{k}" for k in range(len(arg_widths))]
    source = expression(code, width, arg_widths, attr, names)
    assert source is not None, code
    compiled: Any = eval(f"lambda {', '.join(names)}: {source}")
    return compiled  # type: ignore[no-any-return]


def bits_for(count: int) -> int:
    """The width that holds 0 to `count - 1`."""
    return max((count - 1).bit_length(), 1)


def to_signed(value: int, width: int) -> int:
    return value - (value >> (width - 1) << width)


def _signed_divide(a: int, b: int, width: int) -> tuple[int, int]:
    a, b = to_signed(a, width), to_signed(b, width)
    quotient, remainder = divmod(abs(a), abs(b)) if b else (-1, abs(a))
    return -quotient if (a < 0) != (b < 0) else quotient, -remainder if a < 0 else remainder
