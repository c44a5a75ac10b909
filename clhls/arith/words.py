"""Shifts and counts of zeros for a datapath that has them as instructions.

They stand in for the parts of `shifts` that are built of multiplexers, and give the same bits.
"""

from __future__ import annotations

from clhls.arith.bits import Bits, cat
from clhls.arith.steps import IterativeBuilder
from clhls.ir.opcodes import Opcode

_WORD_BITS = 32


class WordBuilder(IterativeBuilder):
    """Circuits that are built on one of these use whole shifts, and count zeros in one step."""


def has_word_operations(operand: Bits) -> bool:
    return isinstance(operand.b, WordBuilder)


def leading_zeros(x: Bits) -> Bits:
    """Zero counts as if it were 1."""
    odd = cat(x.const(1), x[1:]) if x.width > 1 else x.const(1)
    return Bits(x.b, x.b.op(Opcode.CLZ, x.width, [odd.node]))[: max(x.width - 1, 1).bit_length()]


def zeros_within(x: Bits, most: int, limit: Bits) -> Bits:
    """The leading zeros, but no more than `most` or `limit`."""
    zeros = leading_zeros(x.padded(most + 1)[-most - 1 :])
    return zeros.lt(limit).pick(zeros, limit)[: zeros.width]


def shift_right(x: Bits, count: Bits) -> tuple[Bits, Bits]:
    """Also gives whether a one was shifted out."""
    below = -(-(1 << count.width) // _WORD_BITS) * _WORD_BITS
    shifted = x.padded(below) >> count
    return shifted[below:], shifted[:below].any()
