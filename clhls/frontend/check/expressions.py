"""Gives each expression its type."""

from __future__ import annotations

import re
from copy import copy
from dataclasses import replace
from typing import Any

from pycparser import c_ast

from clhls.diagnostics import Span, counted
from clhls.frontend import literals, tree
from clhls.frontend.check import conversions, declarators, initialisers, operators, selections
from clhls.frontend.check.context import Context, Qualified
from clhls.frontend.dialect import Dialect
from clhls.frontend.library import catalogue
from clhls.frontend.lower import constants
from clhls.frontend.problems import Invalid
from clhls.frontend.syntax.parser import Parenthesised
from clhls.frontend.types import (
    CHAR,
    DOUBLE,
    INT,
    UINT,
    VOID,
    Array,
    Endpoint,
    Int,
    Number,
    Pointer,
    Qualifiers,
    Type,
    Vector,
    innermost,
    lanes_of,
)


class _Checked(c_ast.Node):
    """Puts a typed expression back into a syntax tree."""

    def __init__(self, expr: tree.Expr) -> None:
        self.expr = expr
        self.coord = expr.span


def rvalue(cx: Context, node: c_ast.Node) -> tree.Expr:
    return conversions.load(check(cx, node))


def discarded(cx: Context, node: c_ast.Node) -> tree.Expr:
    """An expression that is evaluated only for its effects."""
    expr = check(cx, node)
    if isinstance(expr, tree.Dereference) and not expr.type.complete:
        return expr.pointer
    return conversions.load(expr)


def integer_constant(cx: Context, node: Any, subject: str) -> int:
    expr = rvalue(cx, node)
    if not isinstance(expr.type, Int):
        raise Invalid(node.coord, f"{subject} must be an integer, not '{expr.type}'")
    if (value := constants.integer(expr)) is None:
        raise Invalid(node.coord, f"{subject} must be known at compile time")
    return value


def check(cx: Context, node: Any) -> tree.Expr:
    """An object is left as an object."""
    with cx.nested(node.coord):
        return _check(cx, node, node.coord)


def _check(cx: Context, node: Any, span: Span) -> tree.Expr:
    match node:
        case c_ast.ID():
            return _name(cx, node.name, span)
        case c_ast.Constant():
            return _constant(cx, node, span)
        case Parenthesised():
            return check(cx, node.inner)
        case _Checked():
            return node.expr
        case c_ast.BinaryOp():
            return operators.binary(
                cx, node.op, rvalue(cx, node.left), rvalue(cx, node.right), span
            )
        case c_ast.UnaryOp():
            return _unary(cx, node, span)
        case c_ast.ArrayRef():
            return selections.subscript(cx, check(cx, node.name), rvalue(cx, node.subscript), span)
        case c_ast.StructRef():
            base = check(cx, node.name)
            if node.type == "->":
                base = selections.dereference(conversions.load(base), span)
            return selections.member(cx, base, node.field.name, node.field.coord)
        case c_ast.Assignment(op="="):
            target = assignable(cx, check(cx, node.lvalue), span)
            value = conversions.implicit(cx, rvalue(cx, node.rvalue), target.type, "assign")
            return tree.Assign(target.type, span, target, value)
        case c_ast.Assignment():
            return _update(cx, node.op[:-1], check(cx, node.lvalue), rvalue(cx, node.rvalue), span)
        case c_ast.TernaryOp():
            condition, yes, no = (rvalue(cx, n) for n in (node.cond, node.iftrue, node.iffalse))
            return operators.conditional(cx, condition, yes, no, span)
        case c_ast.Cast():
            return _cast(cx, declarators.type_name(cx, node.to_type, span).type, node.expr, span)
        case c_ast.FuncCall():
            return _call(cx, node, span)
        case c_ast.ExprList():
            operands = [discarded(cx, operand) for operand in node.exprs]
            return tree.Comma(operands[-1].type, span, operands)
        case c_ast.CompoundLiteral():
            return _compound_literal(cx, node, span)
        case c_ast.Compound():
            raise Invalid(span, "statement expressions are not supported", "use a function")
    raise Invalid(span, "this kind of expression is not supported")


def _name(cx: Context, name: str, span: Span) -> tree.Expr:
    match symbol := cx.names.get(name):
        case tree.Variable():
            return tree.Name(symbol.type, span, symbol.qualifiers, symbol)
        case tree.Constant():
            return replace(symbol, span=span)
        case tree.Function():
            raise Invalid(span, f"'{name}' is a function, and can only be called")
    if name == "__func__" and cx.body:
        return _string(cx.body.function.name.encode(), span)
    known = (other for other, found in cx.names.items() if not isinstance(found, Qualified))
    raise cx.unknown(name, span, f"'{name}' is not declared", known)


def _constant(cx: Context, node: c_ast.Constant, span: Span) -> tree.Expr:
    if node.type == "string":
        return _string(literals.strings(node.value, span), span)
    if node.type == "character":
        return tree.Constant(INT, span, literals.character(node.value, span))
    if not literals.is_float(node.value):
        value, integer_type = literals.integer(node.value, span)
        return tree.Constant(integer_type, span, value)
    exact, suffixed = literals.real(node.value, span)
    type = suffixed or cx.literal_type
    if suffixed is None and type == DOUBLE:
        type = replace(type, literal=span)
    bits = literals.float_bits(exact, type)
    if bits == type.form.infinity or (exact and not bits):
        cx.problems.warn(span, f"'{node.value}' is {'infinity' if bits else 'zero'} as a {type}")
    return tree.Constant(type, span, bits)


def _string(text: bytes, span: Span) -> tree.Expr:
    type, qualifiers = Array(CHAR, len(text) + 1), Qualifiers("constant")
    variable = tree.Variable("string", type, span, qualifiers, True, text + b"\0")
    return tree.Name(type, span, qualifiers, variable)


def _unary(cx: Context, node: c_ast.UnaryOp, span: Span) -> tree.Expr:
    if node.op in ("sizeof", "_Alignof", "vec_step"):
        return tree.Constant(INT if node.op == "vec_step" else UINT, span, _measure(cx, node, span))
    operand = check(cx, node.expr)
    if node.op == "&":
        if not isinstance(operand, tree.LValue) or isinstance(operand.type, Endpoint):
            raise Invalid(span, "this expression has no address")
        if isinstance(operand, tree.Swizzle):
            raise Invalid(span, "the lanes of a vector have no address")
        pointer = Pointer(operand.type, replace(operand.qualifiers, restrict=False))
        return conversions.address_of(operand, pointer, span)
    if node.op.endswith(("++", "--")):
        one = tree.Constant(INT, span, 1)
        return _update(cx, node.op[-1], operand, one, span, postfix=node.op[0] == "p")
    if node.op == "*":
        return selections.dereference(conversions.load(operand), span)
    return operators.unary(cx, node.op, conversions.load(operand), span)


def _measure(cx: Context, node: c_ast.UnaryOp, span: Span) -> int:
    if isinstance(node.expr, c_ast.Typename):
        measured = declarators.type_name(cx, node.expr, span)
    else:
        measured = Qualified(check(cx, node.expr).type)
    type = measured.type
    declarators.require_size(type, span, f"the operand of '{node.op}'")
    if node.op == "_Alignof":
        return measured.qualifiers.align_bytes or type.align_bytes
    return type.size_bytes // (type.lane.size_bytes if node.op == "vec_step" else 1)


def assignable(cx: Context, expr: tree.Expr, span: Span) -> tree.LValue:
    """Also notes the assignment, for the loops round it."""
    target = selections.require_assignable(expr, span)
    declarators.require_value(target.type, span)
    if isinstance(target.type, Endpoint):
        raise Invalid(span, "a channel or a pipe cannot be assigned to")
    cx.mark_costly()
    if cx.body and (variable := tree.variable_of(target)):
        variable.in_memory |= cx.names.get(variable.name) is not variable
        for loop in cx.body.loops:
            loop.assigned[variable] = None
    return target


def _update(
    cx: Context,
    operator: str,
    expr: tree.Expr,
    operand: tree.Expr,
    span: Span,
    *,
    postfix: bool = False,
) -> tree.Expr:
    target = assignable(cx, expr, span)
    old, given = tree.Placeholder(target.type, span), tree.Placeholder(operand.type, span)
    result = operators.binary(cx, operator, old, given, span)
    result = conversions.implicit(cx, result, target.type, "assign")
    return tree.Update(target.type, span, target, operand, old, given, result, postfix)


def _cast(cx: Context, type: Type, operand: c_ast.Node, span: Span) -> tree.Expr:
    if isinstance(type, Vector) and (literal := _with_literal(cx, type, operand, span)):
        return check(cx, literal)
    value = discarded(cx, operand) if type == VOID else rvalue(cx, operand)
    return conversions.explicit(cx, value, type, span)


def _with_literal(cx: Context, type: Vector, node: Any, span: Span) -> c_ast.Node | None:
    """In `(int4)(a, b).xy`, the parentheses are a literal and the suffix applies to that."""
    if isinstance(node, Parenthesised):
        items = node.inner.exprs if isinstance(node.inner, c_ast.ExprList) else [node.inner]
        parts = [rvalue(cx, item) for item in items]
        if len(parts) == 1 and isinstance(parts[0].type, Number):
            return _Checked(conversions.to(parts[0], type))
        if len(parts) == 1:
            return _Checked(conversions.explicit(cx, parts[0], type, span))
        return _Checked(compose(cx, type, parts, span))
    suffixed = isinstance(node, c_ast.StructRef | c_ast.ArrayRef)
    if suffixed and (base := _with_literal(cx, type, node.name, span)):
        outer: Any = copy(node)
        outer.name = base
        return outer
    return None


def compose(cx: Context, type: Vector, parts: list[tree.Expr], span: Span) -> tree.Expr:
    """A vector from scalars and shorter vectors."""
    converted = []
    for part in parts:
        lanes = part.type.count if isinstance(part.type, Vector) else 1
        wanted = lanes_of(type.element, lanes)
        converted.append(conversions.implicit(cx, part, wanted, "use"))
    if (count := sum(part.type.scalar_count for part in parts)) != type.count:
        raise Invalid(span, f"'{type}' has {type.count} lanes, but {count} are given")
    return tree.Compose(type, span, converted)


def _compound_literal(cx: Context, node: c_ast.CompoundLiteral, span: Span) -> tree.Expr:
    declared = declarators.type_name(cx, node.type, span)
    if isinstance(innermost(declared.type), Endpoint):
        raise Invalid(span, "there are no literals of channels or pipes")
    type, initialiser = initialisers.check(cx, declared.type, node.init)
    declarators.require_value(type, span)
    variable = tree.Variable("literal", type, span)
    cx.mark_costly()
    return tree.Temporary(type, span, Qualifiers(), variable, initialiser)


def _call(cx: Context, node: c_ast.FuncCall, span: Span) -> tree.Expr:
    callee = node.name
    while isinstance(callee, Parenthesised):
        callee = callee.inner
    if not isinstance(callee, c_ast.ID):
        raise Invalid(span, "only a function can be called")
    name, given = callee.name, node.args.exprs if node.args else []
    if name == "offsetof":
        return _offset_of(cx, *given, span=span)
    function = cx.names.get(name)
    is_built_in = catalogue.has(cx.dialect, name)
    if isinstance(function, tree.Function) and name not in cx.defined and cx.dialect is Dialect.C:
        # C lets a program declare the library's functions for itself.
        function = None if is_built_in else function
    is_overloaded = function is None and f"__{name}_0" in cx.functions
    if function is None and not (is_built_in or is_overloaded):
        known = [other for other, found in cx.names.items() if isinstance(found, tree.Function)]
        if reason := catalogue.unsupported(cx.dialect, name):
            raise Invalid(span, f"'{name}' is not supported: {reason}")
        raise cx.unknown(
            name, span, f"function '{name}' is not declared", known + catalogue.names(cx.dialect)
        )
    arguments = [rvalue(cx, argument) for argument in given]
    if is_overloaded:
        function = _overload(cx, name, arguments, span)
    if function is None:
        return catalogue.call(cx, name, arguments, span)
    if not isinstance(function, tree.Function):
        raise Invalid(span, f"'{name}' is not a function here")
    if len(arguments) != len(function.parameters):
        takes = counted(len(function.parameters), "argument")
        message = f"'{name}' takes {takes}, not {len(arguments)}"
        raise Invalid(span, message, note=(function.span, "it is declared here"))
    pairs = zip(arguments, function.parameters, strict=True)
    passed = [conversions.implicit(cx, value, formal.type, "pass") for value, formal in pairs]
    call = tree.Call(function.result.type, span, function, passed)
    if cx.body:
        cx.body.function.calls.append(call)
    if function.costly or function.body is None:
        cx.mark_costly()
    return call


def _offset_of(cx: Context, type_name: Any, designator: Any, *, span: Span) -> tree.Expr:
    type = declarators.type_name(cx, type_name, span).type
    return tree.Constant(UINT, span, initialisers.offset_of(cx, type, designator)[1])


def _overload(cx: Context, name: str, arguments: list[tree.Expr], span: Span) -> tree.Function:
    """Of a built-in header's: the first in which most parameters have their arguments' types."""
    pattern = re.compile(rf"__{name}_\d+")
    named = (each for key, each in cx.functions.items() if pattern.fullmatch(key))
    if not (fitting := [each for each in named if len(each.parameters) == len(arguments)]):
        raise Invalid(span, f"there is no '{name}' with {counted(len(arguments), 'argument')}")

    def likeness(function: tree.Function) -> int:
        pairs = zip(function.parameters, arguments, strict=True)
        return sum(formal.type == given.type for formal, given in pairs)

    return max(fitting, key=likeness)
