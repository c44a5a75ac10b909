"""The microinstructions. Each reads two fields of registers and a bit, and may write a register."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

OPERANDS = 3
"""The most that an instruction reads."""
WORD_BITS = 32
WORD_BYTES = 4
PLACE_BITS = 5
"""Of a bit's place in its word."""
ONES = (1 << WORD_BITS) - 1
SIGN = 1 << WORD_BITS - 1


class Code(Enum):
    """The fields are a and b, and the bit is c."""

    __hash__ = object.__hash__  # Enum's own is written in Python

    SELECT = auto()  # a if c, else b
    AND = auto()
    OR = auto()
    XOR = auto()  # which also moves a field, and joins two
    ADD = auto()  # a + b + c
    SUBTRACT = auto()  # a + ~b + c
    CARRY = auto()  # out of a + b + c
    ABOVE = auto()  # the carry out of a + ~b + c: whether a > b, or if c whether a >= b
    GREATER = auto()  # the same for signed operands
    EQUAL = auto()  # c, if a == b
    ZEROS = auto()  # those that lead a ^ b
    LOW = auto()  # of the unsigned product a * b
    HIGH = auto()
    # A shift takes a whole register as a, counts by c's register modulo 32, and ends with ^ b.
    LEFT = auto()
    RIGHT = auto()
    SIGNED_RIGHT = auto()
    LEFT_OUT = auto()  # what a shift to the left moves into the word above
    RIGHT_OUT = auto()  # what a shift to the right moves into the word below
    CIRCUIT = auto()  # what circuit `number` makes of three whole registers
    TABLE = auto()  # word a + b of the tables
    INPUT = auto()  # word `number` of the launch's inputs
    # The rest keep their order.
    ANSWER = auto()  # word `number` of what the last port gave
    SET = auto()  # a into word `number` of the steppers. The last word of each starts it
    GET = auto()  # word `number` of the steppers
    LOAD = auto()  # the word of the arrays that has byte a + b
    STORE = auto()  # if c, b into the word that has byte a, but for the bytes that c's next 4 name
    CHECK = auto()  # if c, a simulator makes bounds check `number` of the offset in b and a
    PUSH = auto()  # keeps a and b for a port that takes more than two words
    TRAP = auto()  # if c, waits until port `number` has dealt with a, b and c
    JUMP = auto()  # to address a, if c


WRITES_NOTHING = frozenset({Code.SET, Code.STORE, Code.CHECK, Code.PUSH, Code.TRAP, Code.JUMP})
IN_ORDER = WRITES_NOTHING | {Code.ANSWER, Code.GET, Code.LOAD}
SHIFTS = frozenset({Code.LEFT, Code.RIGHT, Code.SIGNED_RIGHT, Code.LEFT_OUT, Code.RIGHT_OUT})

STORE_DISTANCE = 2
"""A LOAD sees what a STORE wrote if it comes this many places later."""


@dataclass(eq=False)
class Word:
    """A register, before it has a number."""

    mask: int = ONES
    """The bits that can be 1."""
    ones: int = 0
    """The bits that must be."""
    depth: int = 0
    """How many loops are round the place where it gets its value."""


@dataclass(eq=False)
class Label(Word):
    """A place in the program. As an operand, it is a constant: the address of that place."""


class Field(NamedTuple):
    """A register, rotated right. Of that, the bits from `low` up to `high` stay where they are.

    The others are zeros, but if it is `signed`, those above are copies of the highest that stays.
    """

    word: Word
    rotation: int = 0
    low: int = 0
    high: int = WORD_BITS
    signed: bool = False

    def of(self, content: int) -> int:
        """Its value, if the register has this one."""
        kept = rotated(content, self.rotation) & (1 << self.high) - (1 << self.low)
        return kept | ONES << self.high & ONES if self.signed and kept >> self.high - 1 else kept

    @property
    def mask(self) -> int:
        return self.of(self.word.mask)

    @property
    def ones(self) -> int:
        return self.of(self.word.ones)

    @property
    def value(self) -> int | None:
        """Of a constant."""
        return self.mask if self.word.mask == self.word.ones else None

    @property
    def is_whole(self) -> bool:
        return self[1:4] == (0, 0, WORD_BITS)


@cache
def constant(value: int) -> Field:
    return Field(Word(value, value))


ZERO = constant(0)


class Bit(NamedTuple):
    word: Word
    position: int = 0
    inverted: bool = False

    def __invert__(self) -> Bit:
        return Bit(self.word, self.position, not self.inverted)

    @property
    def is_constant(self) -> bool:
        return self.word is ZERO.word


LOW, HIGH = Bit(ZERO.word), Bit(ZERO.word, inverted=True)


@dataclass(eq=False)
class Instruction:
    code: Code
    target: Word | None
    a: Field = ZERO
    b: Field = ZERO
    c: Bit = LOW
    number: int = 0
    executions: float = 1
    """How often it is likely to run in a launch, or in one call of its subroutine."""
    delay: int = 0
    """The fewest places from this one to the next of `IN_ORDER`."""
    pauses: bool = False
    """The next one starts only once all results have been written, as after a jump."""

    @property
    def operands(self) -> tuple[Word, Word, Word]:
        return self.a.word, self.b.word, self.c.word

    @property
    def is_move(self) -> bool:
        return self.code is Code.XOR and self.a.is_whole and self.b == ZERO


Line = Instruction | Label


def word_count(bits: int) -> int:
    return -(-bits // WORD_BITS)


def rotated(value: int, distance: int) -> int:
    return (value << WORD_BITS | value) >> distance & ONES


def compute(code: Code, a: int, b: int, c: bool) -> int | None:
    """The result of an instruction that needs nothing but its fields and its bit."""
    match code:
        case Code.SELECT:
            return a if c else b
        case Code.AND:
            return a & b
        case Code.OR:
            return a | b
        case Code.XOR:
            return a ^ b
        case Code.ADD | Code.SUBTRACT:
            return a + (b if code is Code.ADD else ONES ^ b) + c & ONES
        case Code.CARRY | Code.ABOVE:
            return a + (b if code is Code.CARRY else ONES ^ b) + c >> WORD_BITS
        case Code.GREATER:
            return compute(Code.ABOVE, a ^ SIGN, b ^ SIGN, c)
        case Code.EQUAL:
            return int(a == b and c)
        case Code.ZEROS:
            return WORD_BITS - (a ^ b).bit_length()
        case Code.LOW | Code.HIGH:
            return a * b >> WORD_BITS * (code is Code.HIGH) & ONES
    return None


def result_mask(code: Code, a: Field, b: Field, c: Bit) -> int:
    """The bits of the result that can be 1."""
    match code:
        case Code.AND:
            return a.mask & b.mask
        case Code.SELECT | Code.OR | Code.XOR:
            return a.mask | b.mask
        case Code.ADD:
            return _up_to(a.mask + b.mask + (c != LOW))
        case Code.CARRY:
            return a.mask + b.mask + (c != LOW) >> WORD_BITS
        case Code.ABOVE | Code.GREATER | Code.EQUAL:
            return 1
        case Code.ZEROS:
            return _up_to(WORD_BITS - result_ones(Code.XOR, a, b).bit_length())
        case Code.RIGHT:
            return _up_to(a.mask) | b.mask
        case Code.LOW | Code.HIGH:
            return _up_to(a.mask * b.mask >> WORD_BITS * (code is Code.HIGH))
    return ONES if a.mask or code not in SHIFTS else b.mask


def result_ones(code: Code, a: Field, b: Field) -> int:
    """The bits of the result that must be 1."""
    match code:
        case Code.SELECT | Code.AND:
            return a.ones & b.ones
        case Code.OR:
            return a.ones | b.ones
        case Code.XOR:
            return a.ones & ~b.mask | b.ones & ~a.mask
    return 0


def _up_to(most: int) -> int:
    return (1 << most.bit_length()) - 1 & ONES
