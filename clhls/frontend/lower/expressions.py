"""Lowers expressions."""

from __future__ import annotations

from dataclasses import replace

from clhls.frontend import tree
from clhls.frontend.lower import initialisers, places, scalars, statements, values
from clhls.frontend.lower.places import InMemory, InValue, Place
from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import Reference, Value, node, nodes, reference
from clhls.frontend.types import VOID, Number, Pointer, Vector
from clhls.ir.nodes import FALSE, TRUE, Const, Node, const
from clhls.ir.opcodes import Opcode


def value(cx: Lowering, expr: tree.Expr) -> Value:
    b = cx.b
    outer, b.span = b.span, expr.span
    cx.charge(1)
    result = _value(cx, expr)
    b.span = outer
    return result


def condition(cx: Lowering, expr: tree.Expr) -> Node:
    return node(value(cx, expr))


def _value(cx: Lowering, expr: tree.Expr) -> Value:
    b = cx.b
    match expr:
        case tree.Constant(type=Number(bits=width)):
            return [const(width, expr.bits)]
        case tree.Read():
            return places.read(cx, place(cx, expr.source))
        case tree.Convert():
            return _convert(cx, expr)
        case tree.Binary():
            return _binary(cx, expr)
        case tree.Advance(type=Pointer(target=target)):
            pointer = reference(value(cx, expr.pointer))
            distance = places.distance(cx, node(value(cx, expr.elements)), target.size_bytes)
            move = Opcode.SUB if expr.backward else Opcode.ADD
            return [replace(pointer, offset=b.no_wrap(move, pointer.offset, distance))]
        case tree.AddressOf():
            return [_address(cx, expr.target)]
        case tree.Assign():
            result = value(cx, expr.value)
            _write(cx, expr.target, place(cx, expr.target), result)
            return result
        case tree.Update():
            return _update(cx, expr)
        case tree.Placeholder():
            cx.require_run_time()
            return cx.bound[expr]
        case tree.Unary(operator="-"):
            return [scalars.negate(b, expr.type.lane, x) for x in nodes(value(cx, expr.operand))]
        case tree.Unary():
            return [b.not_(x) for x in nodes(value(cx, expr.operand))]
        case tree.Logical():
            return [_logical(cx, expr)]
        case tree.Conditional():
            return _conditional(cx, expr)
        case tree.Comma():
            return [value(cx, operand) for operand in expr.operands][-1]
        case tree.Compose():
            return [scalar for part in expr.parts for scalar in value(cx, part)]
        case tree.Call():
            cx.require_run_time()
            return statements.inline(cx, expr, [value(cx, given) for given in expr.arguments])
        case tree.Intrinsic():
            if not expr.pure:
                cx.require_run_time()
            cx.charge(4 * expr.type.scalar_count)
            return expr.emit(cx, [value(cx, given) for given in expr.arguments])
    raise AssertionError(expr)


def place(cx: Lowering, expr: tree.LValue) -> Place:
    variable = _held_in(expr)
    if variable is None and not isinstance(expr, tree.Swizzle):
        layout, volatile = expr.type.layout, expr.qualifiers.volatile
        return InMemory(_address(cx, expr), layout, expr.align_bytes, volatile)
    match expr:
        case tree.Name():
            return InValue(expr.variable, expr.type.layout)
        case tree.Temporary():
            given = initialisers.evaluate(cx, expr.type, expr.initialiser)
            return InValue(expr.variable, expr.type.layout, temporary=given)
        case tree.Swizzle():
            base = place(cx, expr.base)
            return replace(base, layout=tuple(base.layout[lane] for lane in expr.lanes))
        case tree.Member():
            base = place(cx, expr.base)
            assert isinstance(base, InValue)
            offset = base.offset_bytes + expr.offset_bytes
            layout = places.shifted(expr.type.layout, offset)
            return replace(base, layout=layout, offset_bytes=offset)
    raise AssertionError(expr)


def _held_in(expr: tree.LValue) -> tree.Variable | None:
    """The plain value that the object is part of, if it is not in memory."""
    variable = tree.variable_of(expr)
    return None if variable is None or variable.in_memory else variable


def _address(cx: Lowering, expr: tree.LValue) -> Reference:
    match expr:
        case tree.Name():
            return places.pointer_to(cx, expr.variable)
        case tree.Temporary():
            initialisers.declare(cx, tree.Declaration(expr.span, expr.variable, expr.initialiser))
            return places.pointer_to(cx, expr.variable)
        case tree.Dereference():
            return reference(value(cx, expr.pointer))
        case tree.Member():
            return _address(cx, expr.base).moved(cx.b, expr.offset_bytes)
    raise AssertionError(expr)


def _write(cx: Lowering, target: tree.LValue, where: Place, result: Value) -> None:
    cx.b.span = target.span
    places.write(cx, where, result)


def _update(cx: Lowering, expr: tree.Update) -> Value:
    given = value(cx, expr.operand)
    where = place(cx, expr.target)
    cx.b.span = expr.target.span
    old = places.read(cx, where)
    cx.bound[expr.given], cx.bound[expr.old] = given, old
    result = value(cx, expr.result)
    _write(cx, expr.target, where, result)
    return old if expr.postfix else result


def _convert(cx: Lowering, expr: tree.Convert) -> Value:
    operand, source, target = value(cx, expr.operand), expr.operand.type, expr.type
    if target == VOID:
        return []
    lanes = [scalars.convert(cx, x, source.lane, target.lane) for x in operand]
    return lanes * (target.scalar_count // len(lanes))


def _binary(cx: Lowering, expr: tree.Binary) -> Value:
    b, type, result = cx.b, expr.left.type.lane, expr.type.lane
    left, right = value(cx, expr.left), value(cx, expr.right)
    if isinstance(type, Pointer):
        return [scalars.pointer_binary(cx, expr.operator, type, reference(left), reference(right))]
    assert isinstance(result, Number)
    cx.charge(len(left) - 1)
    pairs = zip(nodes(left), nodes(right), strict=True)
    lanes = [scalars.binary(b, expr.operator, type, x, y, expr.mode) for x, y in pairs]
    # In a vector, true is all ones.
    return [x if x.width == result.bits else b.resize(x, result.bits, signed=True) for x in lanes]


def _logical(cx: Lowering, expr: tree.Logical) -> Node:
    b, left = cx.b, condition(cx, expr.left)
    conjunction = expr.operator == "&&"
    needed = left if conjunction else b.not_(left)
    if needed is FALSE:
        return left
    right, _ = cx.flow.branch(needed, lambda: condition(cx, expr.right), lambda: left)
    return b.and_(left, right) if conjunction else b.or_(left, right)


def _conditional(cx: Lowering, expr: tree.Conditional) -> Value:
    b = cx.b
    if isinstance(expr.condition.type, Vector):
        operands = (nodes(value(cx, e)) for e in (expr.condition, expr.if_true, expr.if_false))
        return [b.select(scalars.sign(b, c), x, y) for c, x, y in zip(*operands, strict=True)]
    chosen = condition(cx, expr.condition)
    if isinstance(chosen, Const):
        return value(cx, expr.if_true if chosen is TRUE else expr.if_false)
    yes, no = cx.flow.branch(
        chosen, lambda: value(cx, expr.if_true), lambda: value(cx, expr.if_false)
    )
    return values.select(b, chosen, yes, no)
