"""Parts of objects: elements, members and the lanes of vectors (OpenCL C 6.1.7)."""

from __future__ import annotations

from dataclasses import replace

from clhls.diagnostics import Span
from clhls.frontend import tree
from clhls.frontend.check import conversions, operators
from clhls.frontend.check.context import Context
from clhls.frontend.lower import constants
from clhls.frontend.problems import Invalid
from clhls.frontend.types import (
    VECTOR_LENGTHS,
    Array,
    Field,
    Int,
    Pointer,
    Record,
    Vector,
    alignment_at,
    lanes_of,
)


def dereference(pointer: tree.Expr, span: Span) -> tree.LValue:
    if not isinstance(pointer.type, Pointer):
        raise Invalid(span, f"expected a pointer, not '{pointer.type}'")
    return tree.Dereference(pointer.type.target, span, pointer.type.qualifiers, pointer)


def subscript(cx: Context, base: tree.Expr, index: tree.Expr, span: Span) -> tree.LValue:
    if isinstance(base.type, Int) and isinstance(index.type, Pointer):
        base, index = index, conversions.load(base)
    if not isinstance(base.type, Pointer | Array | Vector):
        raise Invalid(span, f"'{base.type}' is not an array, a pointer or a vector")
    if not isinstance(index.type, Int):
        raise Invalid(index.span, f"an index must be an integer, not '{index.type}'")
    if isinstance(vector := base.type, Vector):
        whole = conversions.as_object(base)
        if (lane := constants.integer(index)) is not None:
            if not 0 <= lane < vector.count:
                raise Invalid(index.span, f"'{vector}' has no lane {lane}")
            return tree.Swizzle(vector.element, span, whole.qualifiers, whole, (lane,))
        if isinstance(whole, tree.Swizzle):
            whole = conversions.as_object(conversions.load(whole))
        align = min(whole.align_bytes, vector.element.size_bytes)
        pointer = Pointer(vector.element, replace(whole.qualifiers, align_bytes=align))
        base = conversions.address_of(whole, pointer, span)
    return dereference(operators.binary(cx, "+", conversions.load(base), index, span), span)


def member(cx: Context, base: tree.Expr, name: str, span: Span) -> tree.LValue:
    type = base.type
    if isinstance(type, Vector):
        lanes, whole = _lanes(type, name, span), conversions.as_object(base)
        result = lanes_of(type.element, len(lanes))
        return tree.Swizzle(result, span, whole.qualifiers, whole, lanes)
    if not isinstance(type, Record):
        help = "use '->'" if isinstance(type, Pointer) else ""
        raise Invalid(span, f"'{type}' has no members, so it has no '{name}'", help)
    part = conversions.as_object(base)
    for field in path_to(cx, type, name, span):
        qualifiers = replace(
            part.qualifiers,
            const=part.qualifiers.const or field.qualifiers.const,
            volatile=part.qualifiers.volatile or field.qualifiers.volatile,
            align_bytes=alignment_at(part.align_bytes, field.offset_bytes),
        )
        part = tree.Member(field.type, span, qualifiers, part, field.offset_bytes)
    return part


def path_to(cx: Context, record: Record, name: str, span: Span) -> list[Field]:
    if path := record.path_to(name):
        return path
    message = f"'{record}' has no member '{name}'" if record.complete else f"'{record}' has no body"
    raise cx.unknown(name, span, message, (field.name for field in record.fields if field.name))


def _lanes(vector: Vector, name: str, span: Span) -> tuple[int, ...]:
    padded = range(4 if vector.count == 3 else vector.count)
    half = len(padded) // 2
    halves = {"lo": padded[:half], "hi": padded[half:], "even": padded[::2], "odd": padded[1::2]}
    if name in halves:
        if (vector.count, name) == (3, "odd"):
            return 1, 1
        # The fourth lane of three is undefined, so the lane before stands in for it.
        return tuple(min(lane, vector.count - 1) for lane in halves[name])
    if name[0] in "sS" and len(name) > 1:
        lanes = tuple("0123456789abcdef".find(letter) for letter in name[1:].lower())
    else:
        lanes = tuple(("rgba" if name[0] in "rgba" else "xyzw").find(letter) for letter in name)
    if not all(0 <= lane < vector.count for lane in lanes):
        raise Invalid(span, f"'{vector}' has no lanes '{name}'")
    if len(lanes) not in (1, *VECTOR_LENGTHS):
        raise Invalid(span, f"'{name}' names {len(lanes)} lanes, and no vector is that long")
    return lanes


def require_assignable(target: tree.Expr, span: Span) -> tree.LValue:
    if not isinstance(target, tree.LValue):
        raise Invalid(span, "this expression cannot be assigned to")
    if isinstance(target.type, Array):
        raise Invalid(span, "an array cannot be assigned to", "copy its elements in a loop")
    if target.qualifiers.read_only:
        raise _read_only(target, span)
    if isinstance(target, tree.Swizzle):
        distinct = len(set(target.lanes)) == len(target.lanes)
        if not distinct and not (target.base.type.scalar_count == 3 and len(target.lanes) == 2):
            raise Invalid(span, "cannot assign to lanes among which one is repeated")
    return target


def _read_only(target: tree.LValue, span: Span) -> Invalid:
    why = "__constant" if target.qualifiers.space == "constant" else "const"
    root: tree.Expr = target
    while True:
        match root:
            case tree.Member(base=inner) | tree.Swizzle(base=inner):
                root = inner
            case tree.Read(source=inner) | tree.AddressOf(target=inner):
                root = inner
            case tree.Dereference(pointer=pointer) | tree.Advance(pointer=pointer):
                root = pointer
            case tree.Name(variable=variable) if why == "__constant" and _holds_pointers(variable):
                message = f"'{variable.name}' is static and holds a pointer, so it cannot change"
                return Invalid(span, message, "keep an index instead")
            case tree.Name(variable=variable):
                indirect = isinstance(variable.type, Pointer) and root is not target
                how = "through" if indirect else "to"
                note = variable.span, f"'{variable.name}' is declared here"
                return Invalid(
                    span, f"cannot assign {how} '{variable.name}': it is {why}", note=note
                )
            case tree.Temporary():
                return Invalid(span, "this expression cannot be assigned to")
            case _:
                return Invalid(span, f"cannot assign to this object: it is {why}")


def _holds_pointers(variable: tree.Variable) -> bool:
    return variable.qualifiers.space == "constant" and variable.type.has_pointers
