"""The microinstructions. Each reads the 32-bit registers a, b and c, and may write a fourth."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

WORD_BITS = 32
WORD_BYTES = 4
PLACE_BITS = 5
"""Of a bit's place in its word."""
ONES = (1 << WORD_BITS) - 1
SIGN = 1 << WORD_BITS - 1

RESULT_DISTANCE = 2
"""A result can be read by the instruction that comes this many places later."""


class Code(Enum):
    """`c0` is the lowest bit of c."""

    SELECT = auto()  # a if bit `number` of c is 1, else b
    MERGE = auto()  # where c has a 1, the bit of a rotated right by `number`; elsewhere that of b
    XOR = auto()
    ADD = auto()  # a + b + c0
    SUBTRACT = auto()  # a + ~b + c0
    CARRY = auto()  # out of a + b + c0
    ABOVE = auto()  # the carry out of a + ~b + c0: whether a > b, or if c0 whether a >= b
    GREATER = auto()  # the same for signed operands
    EQUAL = auto()  # c0, if a == b
    FUNNEL = auto()  # b and a side by side, shifted right by c modulo 32
    ZEROS = auto()  # those that lead a
    LOW = auto()  # of the unsigned product a * b
    HIGH = auto()
    TABLE = auto()  # word a of the tables
    INPUT = auto()  # word `number` of the launch's inputs
    # The rest keep their order.
    ANSWER = auto()  # word `number` of what the last port gave
    LOAD = auto()  # the word of the arrays that has byte a
    STORE = auto()  # b into that word if c0, but for the bytes that the next four bits of c name
    CHECK = auto()  # if c0, a simulator makes bounds check `number` of the offset in b and a
    PUSH = auto()  # keeps a and b for a port that takes more than two words
    TRAP = auto()  # if c0, waits until port `number` has dealt with a, b and c
    JUMP = auto()  # to address a, if c0


WRITES_NOTHING = frozenset({Code.STORE, Code.CHECK, Code.PUSH, Code.TRAP, Code.JUMP})
IN_ORDER = WRITES_NOTHING | {Code.ANSWER, Code.LOAD}


@dataclass(eq=False)
class Word:
    """A register, before it has a number."""

    mask: int = ONES
    """The bits that can be 1."""
    value: int | None = None
    """Of a constant."""
    depth: int = 0
    """How many loops are round the place where it gets its value."""


@dataclass(eq=False)
class Label(Word):
    """A place in the program. As an operand, it is a constant: the address of that place."""


@dataclass(eq=False)
class Instruction:
    code: Code
    target: Word | None
    operands: tuple[Word, Word, Word]
    number: int = 0
    executions: float = 1
    """How often it is likely to run in a launch, or in one call of its subroutine."""


Line = Instruction | Label


def word_count(bits: int) -> int:
    return -(-bits // WORD_BITS)


def rotated(value: int, distance: int) -> int:
    return (value << WORD_BITS | value) >> distance & ONES


def compute(code: Code, a: int, b: int, c: int, number: int = 0) -> int | None:
    """The result of an instruction that needs nothing but its operands."""
    match code:
        case Code.SELECT:
            return a if c >> number & 1 else b
        case Code.MERGE:
            return rotated(a, number) & c | b & ~c
        case Code.XOR:
            return a ^ b
        case Code.ADD | Code.SUBTRACT:
            return a + (b if code is Code.ADD else ONES ^ b) + (c & 1) & ONES
        case Code.CARRY | Code.ABOVE:
            return a + (b if code is Code.CARRY else ONES ^ b) + (c & 1) >> WORD_BITS
        case Code.GREATER:
            return compute(Code.ABOVE, a ^ SIGN, b ^ SIGN, c)
        case Code.EQUAL:
            return (a == b) & c
        case Code.FUNNEL:
            return (b << WORD_BITS | a) >> c % WORD_BITS & ONES
        case Code.ZEROS:
            return WORD_BITS - a.bit_length()
        case Code.LOW | Code.HIGH:
            return a * b >> WORD_BITS * (code is Code.HIGH) & ONES
    return None


def result_mask(code: Code, a: Word, b: Word, c: Word, number: int) -> int:
    """The bits of the result that can be 1."""
    match code:
        case Code.MERGE if c.value is not None:
            return rotated(a.mask, number) & c.value | b.mask & ~c.value
        case Code.MERGE:
            return rotated(a.mask, number) & c.mask | b.mask
        case Code.SELECT | Code.XOR:
            return a.mask | b.mask
        case Code.ADD:
            return _up_to(a.mask + b.mask + (c.mask & 1))
        case Code.CARRY:
            return a.mask + b.mask + (c.mask & 1) >> WORD_BITS
        case Code.ABOVE | Code.GREATER | Code.EQUAL:
            return 1
        case Code.ZEROS:
            return _up_to(WORD_BITS)
        case Code.FUNNEL if c.value is not None:
            return (b.mask << WORD_BITS | a.mask) >> c.value % WORD_BITS & ONES
        case Code.FUNNEL if not b.mask:
            return _up_to(a.mask)
        case Code.LOW | Code.HIGH:
            return _up_to(a.mask * b.mask >> WORD_BITS * (code is Code.HIGH))
    return ONES


def _up_to(most: int) -> int:
    return (1 << most.bit_length()) - 1 & ONES
