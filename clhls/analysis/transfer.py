"""What is known of an operation's result, from what is known of its operands."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, reduce
from operator import and_, or_

from clhls.analysis.facts import Fact, exactly, fact, mask, of_bits
from clhls.ir.nodes import Const, Node, Op
from clhls.ir.opcodes import Attribute, Opcode
from clhls.ir.semantics import to_signed


def plain_range(node: Node, depth: int = 4) -> Fact:
    """What a look at the few operations under the node tells."""
    if isinstance(node, Const):
        return exactly(node.width, node.value)
    if not (isinstance(node, Op) and depth and len(node.args) <= 3):
        return of_bits(node.width)
    args = tuple(plain_range(arg, depth - 1) for arg in node.args)
    return transfer(node.code, node.width, args, node.attr)


@lru_cache(maxsize=1 << 14)
def transfer(code: Opcode, width: int, args: tuple[Fact, ...], attr: Attribute) -> Fact:
    match code, args, attr:
        case Opcode.ADD, [x, y], _:
            return _sum(x, y, 0)
        case Opcode.SUB, [x, y], _:
            return _sum(x, _inverted(y), 1)
        case Opcode.MUL, [x, y], _:
            return _product(x, y)
        case Opcode.UDIV | Opcode.SDIV | Opcode.UREM | Opcode.SREM, [x, y], _:
            return _division(code, x, y)
        case Opcode.AND, [x, y], _:
            high = min(x.unsigned[1], y.unsigned[1])
            return fact(width, 0, high, x.zeros | y.zeros, x.ones & y.ones)
        case Opcode.OR, [x, y], _:
            if not x.possible & y.possible:
                return _sum(x, y, 0)
            return _signs_kept(x, y, x.zeros & y.zeros, x.ones | y.ones)
        case Opcode.XOR, [x, y], _:
            zeros = x.zeros & y.zeros | x.ones & y.ones
            return _signs_kept(x, y, zeros, x.zeros & y.ones | x.ones & y.zeros)
        case Opcode.NOT, [x], _:
            return _inverted(x)
        case Opcode.CLZ, [x], _:
            return fact(width, *(width - each.bit_length() for each in x.unsigned[::-1]))
        case Opcode.POPCOUNT, [x], _:
            return fact(width, x.ones.bit_count(), x.possible.bit_count())
        case Opcode.SHL, [x, count], _:
            return _shifted_left(x, *(min(each, width) for each in count.unsigned))
        case Opcode.LSHR | Opcode.ASHR, [x, count], _:
            least, most = (min(each, width) for each in count.unsigned)
            return _shifted_right(x, least, most, signed=code is Opcode.ASHR)
        case Opcode.EQ | Opcode.ULT | Opcode.SLT, [x, y], _:
            return _comparison(code, x, y)
        case Opcode.SELECT, [condition, x, y], _:
            return x.join(y) if condition.unknown else x if condition.ones else y
        case Opcode.SLICE, [x], int(low):
            return fact(width, x.low >> low, x.high >> low, x.zeros >> low, x.ones >> low)
        case Opcode.CONCAT, _, _:
            return _concatenation(args, width)
        case Opcode.ZEXT, [x], _:
            return fact(width, *x.unsigned, ~x.possible, x.ones)
        case Opcode.SEXT, [x], _:
            return fact(width, *x.signed, to_signed(x.zeros, x.width), to_signed(x.ones, x.width))
        case Opcode.REG, [x], _:
            return x
        case Opcode.TABLE, [index], tuple(entries):
            low, high = index.unsigned
            return _one_of(width, [*entries[low : high + 1], *[0] * (high >= len(entries))])
        case Opcode.PARITY, [x], tuple(masks):
            return of_bits(width, sum((not m & x.possible) << k for k, m in enumerate(masks)))
        case Opcode.PRODUCT, [x, y], tuple(signs):
            return fact(width, *_corners(x.bounds(bool(signs[0])), y.bounds(bool(signs[1]))))
    return of_bits(width)


def _inverted(x: Fact) -> Fact:
    return fact(x.width, ~x.high, ~x.low, x.ones, x.zeros)


def _sum(x: Fact, y: Fact, carry: int) -> Fact:
    # A carry is known where it is the same for the least operands and for the greatest.
    least, most = x.ones + y.ones + carry, x.possible + y.possible + carry
    known = ~(x.unknown | y.unknown | least ^ most)
    low, high = x.low + y.low + carry, x.high + y.high + carry
    return fact(x.width, low, high, known & ~least, known & least)


def _corners(x: tuple[int, int], y: tuple[int, int]) -> tuple[int, int]:
    products = [p * q for p in x for q in y]
    return min(products), max(products)


def _nearest_zero(x: Fact) -> tuple[int, int]:
    return x.signed if x.low >> x.width - 1 == 1 else (x.low, x.high)


def _product(x: Fact, y: Fact) -> Fact:
    known = mask(min(x.trailing_known + y.trailing_zeros, y.trailing_known + x.trailing_zeros))
    bits = x.ones * y.ones
    return fact(x.width, *_corners(_nearest_zero(x), _nearest_zero(y)), known & ~bits, known & bits)


def _division(code: Opcode, x: Fact, y: Fact) -> Fact:
    signed = code in (Opcode.SDIV, Opcode.SREM)
    (low, high), (least, most) = x.bounds(signed), y.bounds(signed)
    if code in (Opcode.UREM, Opcode.SREM):
        limit = most - 1 if least > 0 else 1 << x.width
        return fact(x.width, max(min(low, 0), -limit), min(max(high, 0), limit))
    if least <= 0:
        return of_bits(x.width)
    quotients = [abs(p) // q * (1 if p > 0 else -1) for p in (low, high) for q in (least, most)]
    return fact(x.width, min(quotients), max(quotients))


def _signs_kept(x: Fact, y: Fact, zeros: int, ones: int) -> Fact:
    half = 1 << max(x.signed_bits, y.signed_bits) - 1
    return fact(x.width, -half, half - 1, zeros, ones)


def _shifted_left(x: Fact, least: int, most: int) -> Fact:
    low, high = _corners(_nearest_zero(x), (1 << least, 1 << most))
    if least == most:
        return fact(x.width, low, high, ~(x.possible << least), x.ones << least)
    return fact(x.width, low, high, mask(least + x.trailing_zeros))


def _shifted_right(x: Fact, least: int, most: int, *, signed: bool) -> Fact:
    ends = [end >> count for end in x.bounds(signed) for count in (least, most)]
    if least != most:
        return fact(x.width, min(ends), max(ends))
    return fact(x.width, min(ends), max(ends), x.zeros >> least, x.ones >> least)


def _comparison(code: Opcode, x: Fact, y: Fact) -> Fact:
    if code is Opcode.EQ:
        views = [(x.bounds(signed), y.bounds(signed)) for signed in (False, True)]
        if (
            x.zeros & y.ones
            or x.ones & y.zeros
            or any(a[1] < b[0] or b[1] < a[0] for a, b in views)
        ):
            return exactly(1, 0)
        return of_bits(1) if x.unknown or y.unknown else exactly(1, 1)
    a, b = x.bounds(code is Opcode.SLT), y.bounds(code is Opcode.SLT)
    return of_bits(1, a[0] >= b[1], a[1] < b[0])


def _concatenation(parts: Sequence[Fact], width: int) -> Fact:
    low = high = zeros = ones = start = 0
    for part in parts:
        least, most = (part.low, part.high) if start + part.width == width else part.unsigned
        low, high = low + (least << start), high + (most << start)
        zeros, ones = zeros | part.zeros << start, ones | part.ones << start
        start += part.width
    return fact(width, low, high, zeros, ones)


def _one_of(width: int, values: Sequence[int]) -> Fact:
    bits = ~reduce(or_, values), reduce(and_, values)
    signed = [to_signed(value, width) for value in values]
    by_sign = fact(width, min(signed), max(signed), *bits)
    return by_sign.meet(fact(width, min(values), max(values), *bits))
