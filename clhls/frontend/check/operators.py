"""The types of C's operators on scalars, vectors and pointers (C99 6.5, OpenCL C 6.3)."""

from __future__ import annotations

from dataclasses import replace

from clhls.diagnostics import Span
from clhls.frontend import tree
from clhls.frontend.check import conversions
from clhls.frontend.check.context import Context
from clhls.frontend.check.conversions import to
from clhls.frontend.lower.scalars import COMPARISONS
from clhls.frontend.problems import Invalid
from clhls.frontend.types import (
    BOOL,
    INT,
    VOID,
    Float,
    Int,
    Number,
    Pointer,
    Type,
    VariableArray,
    Vector,
    align_of,
    common_type,
    mask_type,
    promoted,
    shaped_like,
)

_INTEGER_ONLY = ("%", "&", "|", "^", "<<", ">>")


def unary(cx: Context, operator: str, operand: tree.Expr, span: Span) -> tree.Expr:
    type = operand.type
    if operator == "!" and isinstance(type, Number | Pointer):
        return to(tree.Unary(BOOL, span, "~", to(operand, BOOL)), INT)
    if not isinstance(type.lane, Int if operator == "~" else Number):
        raise Invalid(span, f"'{operator}' cannot be applied to '{type}'")
    if operator == "!":
        return binary(cx, "==", operand, tree.Constant(INT, span, 0), span)
    operand = to(operand, promoted(type))
    if operator == "+":
        return operand
    return tree.Unary(operand.type, span, "-" if operator == "-" else "~", operand)


def binary(cx: Context, operator: str, left: tree.Expr, right: tree.Expr, span: Span) -> tree.Expr:
    if operator in ("&&", "||"):
        return _logical(cx, operator, left, right, span)
    if isinstance(left.type, Pointer) or isinstance(right.type, Pointer):
        return _on_pointers(cx, operator, left, right, span)
    lane_kind = Int if operator in _INTEGER_ONLY else Number
    if not (isinstance(left.type.lane, lane_kind) and isinstance(right.type.lane, lane_kind)):
        help = "use fmod()" if operator == "%" and isinstance(left.type.lane, Number) else ""
        raise _mismatch(operator, left, right, span, help)
    if operator in ("<<", ">>"):
        return _shift(cx, operator, left, right, span)
    type = _operand_type(operator, left, right, span)
    left, right = to(left, type), to(right, type)
    cx.note_arithmetic(type, span)
    if operator in COMPARISONS:
        if isinstance(type, Vector):
            return tree.Binary(mask_type(type), span, operator, left, right, cx.mode)
        return to(tree.Binary(BOOL, span, operator, left, right, cx.mode), INT)
    if isinstance(type.lane, Float):
        cx.mark_costly()
    elif operator in ("/", "%") and isinstance(right, tree.Constant) and right.bits == 0:
        cx.problems.warn(span, "division by zero")
    return tree.Binary(type, span, operator, left, right, cx.mode)


def conditional(
    cx: Context, condition: tree.Expr, yes: tree.Expr, no: tree.Expr, span: Span
) -> tree.Expr:
    chooser = condition.type
    if isinstance(yes.type.lane, Number) and isinstance(no.type.lane, Number):
        type = _operand_type("?:", yes, no, span)
    elif isinstance(yes.type, Pointer) or isinstance(no.type, Pointer):
        type = _common_pointer(cx, yes, no)
        yes, no = (conversions.implicit(cx, side, type, "use") for side in (yes, no))
    elif yes.type == no.type or VOID in (yes.type, no.type):
        type = yes.type if yes.type == no.type else VOID
    else:
        raise _mismatch("?:", yes, no, span)
    if isinstance(chooser, Vector):
        if isinstance(lane := yes.type if yes.type == no.type else type, Number):
            type = Vector(lane, chooser.count)
        if not isinstance(chooser.lane, Int) or mask_type(chooser) != mask_type(type):
            raise Invalid(span, f"a condition of type '{chooser}' cannot choose a '{type}'")
    else:
        condition = conversions.condition(condition)
    return tree.Conditional(type, span, condition, to(yes, type), to(no, type))


def _mismatch(
    operator: str, left: tree.Expr, right: tree.Expr, span: Span, help: str = ""
) -> Invalid:
    return Invalid(
        span, f"'{operator}' cannot be applied to '{left.type}' and '{right.type}'", help
    )


def _operand_type(operator: str, left: tree.Expr, right: tree.Expr, span: Span) -> Type:
    vectors = [side.type for side in (left, right) if isinstance(side.type, Vector)]
    if not vectors:
        return common_type(left.type, right.type)
    vector = vectors[0]
    if vector != vectors[-1]:
        help = f"use convert_{vector}()" if vector.count == vectors[-1].count else ""
        raise _mismatch(operator, left, right, span, help)
    if isinstance(vector.lane, Int) and any(isinstance(s.type, Float) for s in (left, right)):
        raise _mismatch(operator, left, right, span, "convert the vector to floats first")
    return vector


def _shift(cx: Context, operator: str, left: tree.Expr, right: tree.Expr, span: Span) -> tree.Expr:
    type = promoted(left.type)
    if right.type.scalar_count not in (1, type.scalar_count):
        raise _mismatch(operator, left, right, span)
    count = to(right, type)
    if isinstance(lane := type.lane, Int) and lane.arbitrary:
        # The count may not fit the type, and must be whole for its remainder to be right.
        whole = right.type.lane
        assert isinstance(whole, Int)
        count = to(right, shaped_like(type, whole))
    return tree.Binary(type, span, operator, to(left, type), count, cx.mode)


def _logical(
    cx: Context, operator: str, left: tree.Expr, right: tree.Expr, span: Span
) -> tree.Expr:
    if not (isinstance(left.type, Vector) or isinstance(right.type, Vector)):
        left, right = conversions.condition(left), conversions.condition(right)
        return to(tree.Logical(BOOL, span, operator, left, right), INT)
    if not (isinstance(left.type.lane, Number) and isinstance(right.type.lane, Number)):
        raise _mismatch(operator, left, right, span)
    type, zero = _operand_type(operator, left, right, span), tree.Constant(INT, span, 0)
    left, right = (binary(cx, "!=", to(side, type), zero, span) for side in (left, right))
    return tree.Binary(left.type, span, operator[0], left, right, cx.mode)


def _common_pointer(cx: Context, left: tree.Expr, right: tree.Expr) -> Pointer:
    pointers = [side for side in (left, right) if isinstance(side.type, Pointer)]
    real = [side for side in pointers if not conversions.is_null(side)] or pointers
    first, last = real[0].type, real[-1].type
    assert isinstance(first, Pointer) and isinstance(last, Pointer)
    qualifiers = replace(
        first.qualifiers,
        const=first.qualifiers.const or last.qualifiers.const,
        volatile=first.qualifiers.volatile or last.qualifiers.volatile,
        align_bytes=min(align_of(first), align_of(last)),
    )
    if cx.dialect.has_generic_pointers and first.qualifiers.space != last.qualifiers.space:
        qualifiers = replace(qualifiers, space="generic")
    return Pointer(VOID if last.target == VOID else first.target, qualifiers)


def _on_pointers(
    cx: Context, operator: str, left: tree.Expr, right: tree.Expr, span: Span
) -> tree.Expr:
    if operator in COMPARISONS:
        type = _common_pointer(cx, left, right)
        left, right = (conversions.implicit(cx, side, type, "compare") for side in (left, right))
        return to(tree.Binary(BOOL, span, operator, left, right, cx.mode), INT)
    if operator == "+" and isinstance(left.type, Int):
        left, right = right, left
    pointer = left.type
    if operator not in ("+", "-") or not isinstance(pointer, Pointer):
        raise _mismatch(operator, left, right, span)
    if isinstance(pointer.target, VariableArray) and isinstance(right.type, Int):
        return _advance_rows(cx, operator, left, to(right, INT), span)
    if not pointer.target.complete and pointer.target != VOID:
        raise Invalid(span, f"arithmetic on a pointer to the incomplete type '{pointer.target}'")
    if isinstance(right.type, Int):
        if (align := pointer.qualifiers.align_bytes) and align > pointer.target.align_bytes:
            pointer = replace(pointer, qualifiers=replace(pointer.qualifiers, align_bytes=None))
        return tree.Advance(pointer, span, left, to(right, INT), backward=operator == "-")
    other = right.type
    if operator == "+" or not isinstance(other, Pointer) or other.target != pointer.target:
        raise _mismatch(operator, left, right, span)
    if other.qualifiers.space != pointer.qualifiers.space and not cx.dialect.has_generic_pointers:
        raise _mismatch(operator, left, right, span)
    return tree.Binary(INT, span, "-", left, right, cx.mode)


def _advance_rows(
    cx: Context, operator: str, pointer: tree.Expr, count: tree.Expr, span: Span
) -> tree.Expr:
    """Moves a pointer by rows of variable length, as one to their elements would move."""
    assert isinstance(pointer.type, Pointer)
    element = pointer.type.target
    while isinstance(element, VariableArray):
        count, element = binary(cx, "*", count, element.length, span), element.element
    flat = to(pointer, replace(pointer.type, target=element))
    return to(_on_pointers(cx, operator, flat, count, span), pointer.type)
