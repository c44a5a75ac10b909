"""The pure operations. Every one is total: it has a result for all operands."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from clhls.libraries import LibraryFunction


class Opcode(Enum):
    """Values are bit vectors; signedness and being a float belong to the operation."""

    __hash__ = object.__hash__  # Enum's own is written in Python, and the builder calls it a lot

    # Operands and result have one width, and the result wraps.
    ADD = auto()
    SUB = auto()
    MUL = auto()
    UDIV = auto()  # x / 0 is all ones
    SDIV = auto()  # the quotient of the magnitudes by UDIV, negated if the signs differ
    UREM = auto()  # x % 0 is x
    SREM = auto()  # the remainder of the magnitudes by UREM, with the dividend's sign
    AND = auto()
    OR = auto()
    XOR = auto()
    NOT = auto()
    CLZ = auto()  # the width, for 0
    POPCOUNT = auto()

    # The count is unsigned, of any width. One past the value's width shifts every bit out.
    SHL = auto()
    LSHR = auto()
    ASHR = auto()

    # One bit, from two operands of one width.
    EQ = auto()
    ULT = auto()
    SLT = auto()

    SELECT = auto()  # (one bit, value if it is 1, value if it is 0)
    SLICE = auto()  # attr: the lowest bit taken
    CONCAT = auto()  # least significant first
    ZEXT = auto()
    SEXT = auto()
    TABLE = auto()  # attr: a tuple of the entries; 0 past its end
    PARITY = auto()  # attr: a mask for each result bit, which is the XOR of the bits it picks
    PRODUCT = auto()  # one DSP. Operands of any widths; attr: whether each is signed
    REG = auto()  # the operand, through at least one register

    # IEEE 754 on 16, 32 or 64 bits; attr is a FloatMode. A NaN result is the positive quiet NaN
    # with an empty payload. Subtraction, negation, fabs and copysign are XOR and AND on the sign.
    FADD = auto()
    FMUL = auto()
    FMA = auto()
    FDIV = auto()
    FSQRT = auto()
    FMIN = auto()  # an operand: a NaN loses to a number, else by sign and magnitude, so -0 < +0
    FMAX = auto()
    FEQ = auto()  # one bit; 0 if either is a NaN
    FLT = auto()
    FLE = auto()
    FROUND = auto()  # to an integral float
    FCONVERT = auto()  # float to float
    FTOI = auto()  # saturates; a NaN gives 0
    ITOF = auto()

    MATH = auto()  # attr: a MathFunction
    # attr: a LibraryFunction. The first operand is all its arguments, the first lowest.
    MODELLED = auto()  # the second operand, which its C model has worked out
    EXTERNAL = auto()  # what its Verilog module gives


Rounding = Literal["rte", "rtz", "rtp", "rtn", "away"]
"""To nearest even, toward zero, up, down; "away" is to nearest with ties away from zero."""


@dataclass(frozen=True)
class FloatMode:
    rounding: Rounding = "rte"
    signed: bool = True
    """Of the integer side of FTOI and ITOF."""
    reassociate: bool = False
    flush_denormals: bool = False
    finite_only: bool = False
    lut_bits: int = 0
    """Of FMUL: so many top bits of one significand are multiplied in LUTs, to spare DSPs."""


@dataclass(frozen=True)
class MathFunction:
    """A scalar function of the math library, by its OpenCL name, such as "native_exp".

    Operands and result are as in OpenCL C, an `int` being 32 bits. The second result of a
    function that has a pointer argument is a function of its own, without that argument:
    "frexp_exponent", "remquo_quotient" and "lgamma_sign".
    """

    name: str
    mode: FloatMode = FloatMode()


Attribute = int | tuple[int, ...] | FloatMode | MathFunction | LibraryFunction | None

OPAQUE = frozenset({Opcode.MATH, Opcode.EXTERNAL})
"""`semantics` cannot compute these."""

COMMUTATIVE = frozenset(
    {Opcode.ADD, Opcode.MUL, Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.EQ, Opcode.FADD, Opcode.FMUL}
)


COMPARISONS = Opcode.EQ, Opcode.SLT, Opcode.ULT
"""Of integers."""
