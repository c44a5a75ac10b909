"""Implicit and explicit conversions (C99 6.3, OpenCL C 6.2)."""

from __future__ import annotations

from dataclasses import replace

from clhls.diagnostics import Span
from clhls.frontend import tree
from clhls.frontend.check import declarators
from clhls.frontend.check.context import Context
from clhls.frontend.dialect import Dialect
from clhls.frontend.lower import constants
from clhls.frontend.problems import Invalid
from clhls.frontend.types import (
    BOOL,
    INT,
    VOID,
    Array,
    Endpoint,
    Int,
    Number,
    Pointer,
    Qualifiers,
    Type,
    Vector,
    Void,
    alignment_at,
)


def load(expr: tree.Expr) -> tree.Expr:
    """An object's value, or for an array the address of its first element."""
    if not isinstance(expr, tree.LValue):
        return expr
    if isinstance(expr.type, Array):
        element = expr.type.element
        align = min(alignment_at(expr.align_bytes, element.size_bytes), element.align_bytes)
        qualifiers = replace(expr.qualifiers, align_bytes=align, restrict=False)
        return address_of(expr, Pointer(element, qualifiers), expr.span)
    if isinstance(expr.type, Endpoint) and expr.qualifiers.space == "channel":
        return address_of(expr, expr.type, expr.span)
    declarators.require_value(expr.type, expr.span)
    return tree.Read(expr.type, expr.span, expr)


def address_of(target: tree.LValue, type: Type, span: Span) -> tree.Expr:
    if variable := tree.variable_of(target):
        variable.in_memory = True
    return tree.AddressOf(type, span, target)


def as_object(expr: tree.Expr) -> tree.LValue:
    """Lets part of any value be taken."""
    if isinstance(expr, tree.LValue):
        return expr
    variable = tree.Variable("temporary", expr.type, expr.span)
    qualifiers = replace(variable.qualifiers, const=True)
    return tree.Temporary(expr.type, expr.span, qualifiers, variable, tree.Initialiser([(0, expr)]))


def to(expr: tree.Expr, type: Type) -> tree.Expr:
    """Converts with no questions asked."""
    if expr.type == type and not isinstance(type, Pointer):
        return expr
    if type == BOOL and isinstance(expr, tree.Convert) and expr.operand.type == BOOL:
        return expr.operand
    return tree.Convert(type, expr.span, expr)


def condition(expr: tree.Expr) -> tree.Expr:
    if not isinstance(expr.type, Number | Pointer):
        help = "use any() or all()" if isinstance(expr.type, Vector) else ""
        raise Invalid(expr.span, f"a condition must be a scalar, not '{expr.type}'", help)
    return to(expr, BOOL)


def is_null(expr: tree.Expr) -> bool:
    match expr:
        case tree.Convert(type=Pointer(Void(), Qualifiers(space="private" | "generic"))):
            expr = expr.operand
    return constants.integer(expr) == 0


def implicit(cx: Context, expr: tree.Expr, target: Type, action: str) -> tree.Expr:
    """As by assignment. The action, such as "assign", is for messages."""
    source = expr.type
    if isinstance(target, Pointer) and is_null(expr):
        return to(tree.Constant(INT, expr.span, 0), target)
    if isinstance(target, Pointer) and isinstance(source, Pointer):
        _check_pointers(cx, source, target, expr.span)
        return to(expr, target)
    if source == target or (isinstance(source, Pointer) and target == BOOL):
        return to(expr, target)
    if isinstance(source, Number) and isinstance(target, Number | Vector):
        return _number(expr, target)
    raise Invalid(expr.span, f"cannot {action} '{source}' as '{target}'", _remedy(source, target))


def explicit(cx: Context, expr: tree.Expr, target: Type, span: Span) -> tree.Expr:
    source = expr.type
    if isinstance(source, Pointer) and isinstance(target, Pointer):
        if is_null(expr):
            return to(tree.Constant(INT, span, 0), target)
        if source.qualifiers.space != "generic" or target.qualifiers.space == "constant":
            _check_spaces(cx, source, target, span)
    elif isinstance(source, Number) and isinstance(target, Number | Vector):
        return _number(expr, target)
    elif not (
        target in (source, VOID)
        or (isinstance(source, Pointer) and isinstance(target, Int))
        or (isinstance(source, Int) and isinstance(target, Pointer))
    ):
        raise Invalid(span, f"cannot cast '{source}' to '{target}'", _remedy(source, target))
    return to(expr, target)


def _number(expr: tree.Expr, target: Type) -> tree.Expr:
    if expr.type == BOOL and isinstance(target, Vector):
        # OpenCL C 6.2.2: in a vector, true is -1.
        expr = tree.Unary(INT, expr.span, "-", to(expr, INT))
    return to(expr, target)


def _remedy(source: Type, target: Type) -> str:
    if not (isinstance(source, Vector) and isinstance(target, Vector)):
        return ""
    if source.count == target.count:
        return f"use convert_{target}()"
    return f"use as_{target}() to keep the bits" if source.size_bytes == target.size_bytes else ""


def _check_spaces(cx: Context, source: Pointer, target: Pointer, span: Span) -> None:
    space = source.qualifiers.space
    # OpenCL C 2.0, 6.5.5: the generic space holds all but the constant one.
    is_generic = space in ("private", "global", "local") or cx.dialect is Dialect.C
    if space != target.qualifiers.space and not (
        is_generic and target.qualifiers.space == "generic"
    ):
        message = f"converting '{source}' to '{target}' changes the pointer's address space"
        help = {"channel": "", "generic": "cast it"}.get(
            space, f"declare what it points to as __{space}"
        )
        raise Invalid(span, message, help)


def _check_pointers(cx: Context, source: Pointer, target: Pointer, span: Span) -> None:
    _check_spaces(cx, source, target, span)
    if not _compatible(source.target, target.target) and VOID not in (source.target, target.target):
        cx.problems.warn(span, f"'{source}' is used as '{target}' without a cast")
    elif source.qualifiers.const and not target.qualifiers.read_only:
        cx.problems.warn(span, f"using '{source}' as '{target}' discards 'const'")


def _compatible(one: Type, other: Type) -> bool:
    if isinstance(one, Array) and isinstance(other, Array) and None in (one.count, other.count):
        return _compatible(one.element, other.element)
    return one == other
