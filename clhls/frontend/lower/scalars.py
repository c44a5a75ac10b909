"""C's conversions and operators on one number or pointer."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import NULL_TAG, Reference, Scalar
from clhls.frontend.problems import Invalid
from clhls.frontend.types import BOOL, Float, Int, Number, Pointer, Type
from clhls.ir.builder import Builder
from clhls.ir.nodes import FALSE, Const, Node, Op, const, undef
from clhls.ir.opcodes import FloatMode, Opcode, Rounding

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")

# For unsigned and for signed operands.
_INTEGER = {
    "+": (Opcode.ADD, Opcode.ADD),
    "-": (Opcode.SUB, Opcode.SUB),
    "*": (Opcode.MUL, Opcode.MUL),
    "/": (Opcode.UDIV, Opcode.SDIV),
    "%": (Opcode.UREM, Opcode.SREM),
    "&": (Opcode.AND, Opcode.AND),
    "|": (Opcode.OR, Opcode.OR),
    "^": (Opcode.XOR, Opcode.XOR),
    "<<": (Opcode.SHL, Opcode.SHL),
    ">>": (Opcode.LSHR, Opcode.ASHR),
}
_FLOAT = {"+": Opcode.FADD, "-": Opcode.FADD, "*": Opcode.FMUL, "/": Opcode.FDIV}


def sign(b: Builder, x: Node) -> Node:
    return b.slice(x, x.width - 1)


def negate(b: Builder, type: Type, x: Node) -> Node:
    return b.xor(x, type.form.sign) if isinstance(type, Float) else b.sub(0, x)


def truth(b: Builder, type: Type, x: Node) -> Node:
    if isinstance(type, Float):
        return b.ne(b.slice(x, 0, x.width - 1), 0)
    while isinstance(x, Op) and x.code in (Opcode.ZEXT, Opcode.SEXT):
        x = x.args[0]
    return x if x.width == 1 else b.ne(x, 0)


def convert_number(
    b: Builder,
    x: Node,
    source: Type,
    target: Type,
    mode: FloatMode,
    rounding: Rounding | None = None,
) -> Node:
    assert isinstance(target, Number)
    if source == target:
        return x
    if target == BOOL:
        return truth(b, source, x)
    if isinstance(source, Int):
        if isinstance(target, Int):
            return b.resize(x, target.bits, signed=source.signed)
        mode = replace(mode, signed=source.signed, rounding=rounding or "rte")
        wide = b.resize(x, max(32, 8 * source.size_bytes), signed=source.signed)
        return b.op(Opcode.ITOF, target.bits, [wide], mode)
    if isinstance(target, Int):
        mode = replace(mode, signed=target.signed, rounding=rounding or "rtz")
        return b.op(Opcode.FTOI, target.bits, [x], mode)
    return b.op(Opcode.FCONVERT, target.bits, [x], replace(mode, rounding=rounding or "rte"))


def convert(cx: Lowering, x: Scalar, source: Type, target: Type) -> Scalar:
    if isinstance(x, Reference):
        if not isinstance(target, Number):
            return x
        if target == BOOL:
            return cx.b.not_(_is_null(cx, x))
        assert isinstance(source, Pointer)
        cx.require_run_time()
        for space in {source.qualifiers.space, "generic"}:
            cx.objects.observe(("exposed", space), x.candidates - {NULL_TAG})
        return cx.b.resize(address(cx, x), target.bits)
    if isinstance(target, Pointer):
        return _from_integer(cx, cx.b.resize(x, 32), target)
    if isinstance(source, Float) and isinstance(target, Int) and 1 < target.bits < 32:
        # Out of range the result is undefined. CPUs go by way of an int, and programs rely on it.
        wide = convert_number(cx.b, x, source, Int(32, True), cx.mode)
        return cx.b.resize(wide, target.bits)
    return convert_number(cx.b, x, source, target, cx.mode)


def _from_integer(cx: Lowering, x: Node, target: Pointer) -> Reference:
    """An integer can only lead back to an object whose address has been made an integer."""
    if isinstance(x, Const) and x.value == 0:
        return Reference.to(NULL_TAG)
    exposed = cx.objects.assume(("exposed", target.qualifiers.space))
    if len(exposed) != 1:
        raise Invalid(
            cx.b.span,
            "cannot tell which object this integer is an address in",
            "do the arithmetic on a pointer to char",
        )
    return Reference.among(exposed, cx.b.sub(x, cx.objects.address(min(exposed))))


def _is_null(cx: Lowering, pointer: Reference) -> Node:
    b, tags = cx.b, sorted(pointer.candidates)
    cases = (b.and_(pointer.points_to(b, tag), cx.objects.is_null(tag)) for tag in tags)
    return reduce(b.or_, [FALSE, *cases])


def address(cx: Lowering, pointer: Reference) -> Node:
    b = cx.b
    base: Node = undef(32)
    for k, tag in enumerate(sorted(pointer.candidates)):
        start = cx.objects.address(tag)
        base = b.select(pointer.points_to(b, tag), start, base) if k else start
    return b.add(base, pointer.offset)


def binary(b: Builder, operator: str, type: Type, x: Node, y: Node, mode: FloatMode) -> Node:
    """A comparison gives one bit."""
    if operator in COMPARISONS:
        return _compare(b, operator, type, x, y, mode)
    if isinstance(type, Float):
        y = negate(b, type, y) if operator == "-" else y
        return b.op(_FLOAT[operator], type.bits, [x, y], mode)
    assert isinstance(type, Int)
    if operator in ("<<", ">>"):
        y = _shift_count(b, y, type.bits)
    code = _INTEGER[operator][type.signed]
    if operator in ("+", "-", "*") and type.signed and type.bits >= 32 and not type.arbitrary:
        # C99 6.5.5: signed overflow is undefined. Unsigned sums, shifts and conversions wrap.
        return b.no_wrap(code, x, y)
    return b.op(code, type.bits, [x, y])


def _shift_count(b: Builder, count: Node, bits: int) -> Node:
    """OpenCL C 6.3.j: the count is taken modulo the width, which need not be a power of two."""
    if bits.bit_count() > 1 and bits < 1 << count.width:
        count = b.binary(Opcode.UREM, count, bits)
    count = b.resize(count, (bits - 1).bit_length()) if bits > 1 else const(1, 0)
    return const(32, count.value) if isinstance(count, Const) else count


def _compare(b: Builder, operator: str, type: Type, x: Node, y: Node, mode: FloatMode) -> Node:
    if operator == "!=":
        return b.not_(_compare(b, "==", type, x, y, mode))
    if operator in (">", ">="):
        return _compare(b, operator.replace(">", "<"), type, y, x, mode)
    if isinstance(type, Int):
        if operator == "==":
            return b.eq(x, y)
        return (b.lt if operator == "<" else b.le)(x, y, signed=type.signed)
    return b.op({"==": Opcode.FEQ, "<": Opcode.FLT, "<=": Opcode.FLE}[operator], 1, [x, y], mode)


def pointer_binary(cx: Lowering, operator: str, type: Pointer, x: Reference, y: Reference) -> Node:
    """A comparison, or a difference in elements."""
    b = cx.b
    if operator in ("==", "!="):
        objects = x.candidates | y.candidates
        # Two buffer arguments may be one buffer, and a buffer may start at address 0.
        buffers = [tag for tag in objects if not isinstance(cx.objects.address(tag), Const)]
        if len(buffers) > 1:
            same = b.eq(x.points_to(b, NULL_TAG), y.points_to(b, NULL_TAG))
            equal = b.and_(same, b.eq(address(cx, x), address(cx, y)))
        else:
            equal = b.and_(b.eq(x.tag, y.tag), b.eq(x.offset, y.offset))
        if len(objects) > 1:
            equal = b.or_(equal, b.and_(_is_null(cx, x), _is_null(cx, y)))
        return equal if operator == "==" else b.not_(equal)
    # C99 6.5.6 and 6.5.8 define the rest only within one object, so the offsets decide. They are
    # signed, so that a pointer may step to just before its object.
    if operator != "-":
        return _compare(b, operator, Int(32, True), x.offset, y.offset, cx.mode)
    distance, stride = b.sub(x.offset, y.offset), type.target.size_bytes
    if stride & (stride - 1):
        return b.binary(Opcode.SDIV, distance, stride)
    return b.ashr(distance, stride.bit_length() - 1)
