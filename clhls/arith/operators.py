"""Each operation that the scheduler has no primitive for, as a circuit of those that it has."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from clhls.arith import float_add, float_compare, float_convert, float_multiply
from clhls.arith.bits import Bits, cat
from clhls.arith.divide import divide
from clhls.arith.multiply import multiply
from clhls.arith.packing import Float
from clhls.arith.shifts import leading_zeros, population_count
from clhls.ir.floats import FORMATS, effective_mode
from clhls.ir.nodes import Const, Node, Op
from clhls.ir.opcodes import Attribute, FloatMode, Opcode

_FLOAT_TYPES = {16: "half", 32: "float", 64: "double"}

_INTEGER_NAMES = {
    Opcode.MUL: "multiply",
    Opcode.UDIV: "divide",
    Opcode.SDIV: "divide",
    Opcode.UREM: "remainder",
    Opcode.SREM: "remainder",
    Opcode.CLZ: "clz",
    Opcode.POPCOUNT: "popcount",
}

_FLOAT_OPERATORS: dict[Opcode, tuple[str, Callable[..., Bits]]] = {
    Opcode.FADD: ("add", float_add.add),
    Opcode.FMUL: ("multiply", float_multiply.multiply),
    Opcode.FMA: ("fma", float_add.fused_multiply_add),
    Opcode.FDIV: ("divide", float_multiply.divide),
    Opcode.FSQRT: ("sqrt", float_multiply.square_root),
    Opcode.FMIN: ("min", float_compare.minimum),
    Opcode.FMAX: ("max", float_compare.maximum),
    Opcode.FEQ: ("compare", float_compare.equal),
    Opcode.FLT: ("compare", float_compare.less),
    Opcode.FLE: ("compare", float_compare.less_or_equal),
    Opcode.FROUND: ("round", float_convert.to_integral),
}

COMPOSITE = frozenset(
    {*_INTEGER_NAMES, *_FLOAT_OPERATORS, Opcode.FCONVERT, Opcode.FTOI, Opcode.ITOF}
)


def composites(nodes: Iterable[Node]) -> list[Op]:
    """The operations that have no primitive: each is either expanded or given a circuit."""
    ops = (node for node in nodes if isinstance(node, Op))
    return [op for op in ops if op.code in COMPOSITE or op.code is Opcode.MATH]


def is_costly(node: Node) -> bool:
    """Whether it is one of the `composites`, and not an integer operation with a constant."""
    if not isinstance(node, Op):
        return False
    is_scaling = isinstance(node.args[-1], Const) and node.attr is None
    return node.code is Opcode.MATH or (node.code in COMPOSITE and not is_scaling)


def operator_name(code: Opcode, width: int, operand_width: int) -> str:
    """What reports and Verilog call the inside of an operation, such as "float_add"."""
    if code in _INTEGER_NAMES:
        return _INTEGER_NAMES[code]
    if code in _FLOAT_OPERATORS:
        return f"{_FLOAT_TYPES[operand_width]}_{_FLOAT_OPERATORS[code][0]}"
    source = "int" if code is Opcode.ITOF else _FLOAT_TYPES[operand_width]
    return f"{source}_to_{'int' if code is Opcode.FTOI else _FLOAT_TYPES[width]}"


def circuit(
    code: Opcode,
    width: int,
    args: Sequence[Bits],
    attr: Attribute,
    dsp_bits: int,
    extra_bits: int = 0,
) -> Bits:
    """One of COMPOSITE, in simpler operations. Those may include MUL."""
    first = args[0]
    if isinstance(attr, FloatMode):
        return _float_circuit(code, width, args, effective_mode(code, attr))
    match code:
        case Opcode.MUL:
            return multiply(first, args[1], dsp_bits, extra_bits)
        case Opcode.CLZ:
            return leading_zeros(cat(first.const(1), first)).word(width)
        case Opcode.POPCOUNT:
            return population_count(first)
    quotient, remainder = divide(first, args[1], signed=code in (Opcode.SDIV, Opcode.SREM))
    return quotient if code in (Opcode.UDIV, Opcode.SDIV) else remainder


def _float_circuit(code: Opcode, width: int, args: Sequence[Bits], mode: FloatMode) -> Bits:
    match code:
        case Opcode.ITOF:
            return float_convert.from_integer(args[0], FORMATS[width], mode)
        case Opcode.FTOI:
            return float_convert.to_integer(Float(args[0], mode), width)
        case Opcode.FCONVERT:
            return float_convert.to_float(Float(args[0], mode), FORMATS[width])
    return _FLOAT_OPERATORS[code][1](*(Float(arg, mode) for arg in args))
