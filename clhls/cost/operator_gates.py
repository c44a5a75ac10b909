"""Each operation as gates, in the form that `backend/operators.py` and then Yosys give it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from clhls.cost.delays import LUT_INPUTS
from clhls.cost.gates import ONE, ZERO, Bit, Gates, Kind
from clhls.ir.nodes import Op
from clhls.ir.opcodes import Opcode
from clhls.target import Family

Word = list[Bit]

_LONGEST_SUM_IN_LUTS = 4
_CHAIN_END_CELLS = 4
"""nextpnr takes a pair of cells to start an ECP5's carry chain, and a pair to end it."""


def constant(value: int, width: int) -> Word:
    return [value >> bit & 1 for bit in range(width)]


def resized(word: Word, width: int, *, signed: bool = False) -> Word:
    return word[:width] + [word[-1] if signed else ZERO] * (width - len(word))


def tree(join: Callable[[Bit, Bit], Bit], bits: Sequence[Bit], empty: Bit) -> Bit:
    """Groups of four, as they fall into LUTs."""
    level = list(bits) or [empty]
    while len(level) > 1:
        group, level = level[:LUT_INPUTS], level[LUT_INPUTS:]
        joined = group.pop()
        for bit in group:
            joined = join(joined, bit)
        level.append(joined)
    return level[0]


def equal(gates: Gates[Any], a: Word, b: Word) -> Bit:
    """Two pairs of bits go in a LUT, or four bits that meet constants."""
    same = [gates.differ(x, y) ^ 1 for x, y in zip(a, b, strict=True)]
    pairs = [bit for bit, x, y in zip(same, a, b, strict=True) if min(x, y) > ONE]
    lone = [bit for bit, x, y in zip(same, a, b, strict=True) if min(x, y) <= ONE and bit != ONE]
    twos = [tree(gates.both, pairs[k : k + 2], ONE) for k in range(0, len(pairs), 2)]
    return tree(gates.both, lone + twos, ONE)


def chosen(gates: Gates[Any], condition: Bit, then: Word, otherwise: Word) -> Word:
    return [gates.choose(condition, x, y) for x, y in zip(then, otherwise, strict=True)]


def operate(gates: Gates[Any], op: Op, args: list[Word], family: Family) -> Word:
    a, b, width = args[0], args[-1], op.width
    match op.code:
        case Opcode.ADD | Opcode.SUB:
            return _sum(gates, a, b, family, subtract=op.code is Opcode.SUB)
        case Opcode.ULT | Opcode.SLT:
            a, b = (resized(x, len(x) + 1, signed=op.code is Opcode.SLT) for x in (a, b))
            return _sum(gates, a, b, family, subtract=True)[-1:]
        case Opcode.AND:
            return list(map(gates.both, a, b))
        case Opcode.OR:
            return list(map(gates.either, a, b))
        case Opcode.XOR:
            return list(map(gates.differ, a, b))
        case Opcode.NOT:
            return [bit ^ 1 for bit in a]
        case Opcode.SHL | Opcode.LSHR | Opcode.ASHR:
            return _shift(gates, op.code, a, b)
        case Opcode.EQ:
            return [equal(gates, a, b)]
        case Opcode.SELECT:
            return chosen(gates, a[0], args[1], b)
        case Opcode.SLICE:
            assert isinstance(op.attr, int)
            return a[op.attr : op.attr + width]
        case Opcode.CONCAT:
            return [bit for arg in args for bit in arg]
        case Opcode.ZEXT | Opcode.SEXT | Opcode.REG:
            return resized(a, width, signed=op.code is Opcode.SEXT)
        case Opcode.PARITY:
            assert isinstance(op.attr, tuple)
            picked = ([bit for k, bit in enumerate(a) if mask >> k & 1] for mask in op.attr)
            return [tree(gates.differ, bits, ZERO) for bits in picked]
        case Opcode.TABLE:
            assert isinstance(op.attr, tuple)
            columns = ([entry >> bit & 1 for entry in op.attr] for bit in range(width))
            return [_function(gates, column, a) for column in columns]
        case Opcode.PRODUCT:
            dsp = gates.gate(Kind.DSP, (op.attr, len(a)), *a, *b)
            product = [gates.gate(Kind.SOURCE, bit, dsp) for bit in range(len(a) + len(b))]
            return resized(product, width, signed=op.attr != (False, False))
    raise AssertionError(f"{op.code} was not expanded")


def _sum(gates: Gates[Any], a: Word, b: Word, family: Family, *, subtract: bool) -> Word:
    """Low bits that meet a zero pass by the chain, and those above the carry out are not built."""
    low, high = 0, len(a)
    while low < high and (b[low] == ZERO or (a[low] == ZERO and not subtract)):
        low += 1
    while high - low > 1 and a[high - 2 : high] == b[high - 2 : high] == [ZERO, ZERO]:
        high -= 1
    total = [x | y for x, y in zip(a[:low], b, strict=False)]
    pairs = list(zip(a[low:high], b[low:high], strict=True))
    if len(pairs) <= _LONGEST_SUM_IN_LUTS:
        carry = int(subtract)
        for x, y in pairs:
            half = gates.differ(x, y ^ subtract)
            total.append(gates.differ(half, carry))
            carry = gates.choose(half, carry, x)
    else:
        # An iCE40's chain has cheaper ends, but cannot invert the operand that is subtracted.
        carry, ends = ZERO, _CHAIN_END_CELLS if family.has_lutram else 1
        for _ in range(ends):
            carry = gates.gate(Kind.CARRY, (subtract, *pairs), carry)
        for x, y in pairs:
            carry = gates.gate(Kind.CARRY, "sum", x, y ^ (subtract > family.has_lutram), carry)
            total.append(carry)
    return resized(total, len(a), signed=subtract)


def _shift(gates: Gates[Any], code: Opcode, word: Word, count: Word) -> Word:
    width, steps = len(word), (len(word) - 1).bit_length()
    fill = [word[-1] if code is Opcode.ASHR else ZERO] * width
    for step, bit in enumerate(count[:steps]):
        by = 1 << step
        moved = fill[:by] + word[:-by] if code is Opcode.SHL else word[by:] + fill[:by]
        word = chosen(gates, bit, moved, word)
    return chosen(gates, tree(gates.either, count[steps:], ZERO), fill, word)


def _function(gates: Gates[Any], column: list[int], index: Word) -> Bit:
    """One bit of a table: a tree of choices, whose lowest four levels fall into one LUT."""
    column = column[: 1 << len(index)]
    if not index or not any(column):
        return int(any(column))
    half = 1 << len(index) - 1
    low, high = (_function(gates, each, index[:-1]) for each in (column[:half], column[half:]))
    if len(index) > LUT_INPUTS or min(low, high) <= ONE or low == high:
        return gates.choose(index[-1], high, low)
    return gates.gate(Kind.LOGIC, tuple(column), *index)
