"""Types from declarators, and the layout of structs, unions and enums."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pycparser import c_ast

from clhls.diagnostics import Span
from clhls.frontend import limits, tree
from clhls.frontend.check import attributes, conversions, expressions
from clhls.frontend.check.context import Context, Qualified
from clhls.frontend.dialect import Dialect
from clhls.frontend.lower import constants
from clhls.frontend.problems import AlreadyReported, Fatal, Invalid
from clhls.frontend.types import (
    BOOL,
    DOUBLE,
    FLOAT,
    INT,
    INTEGERS,
    LONG,
    UINT,
    ULONG,
    VOID,
    Array,
    Endpoint,
    Field,
    Int,
    Pointer,
    Qualifiers,
    Record,
    Type,
    VariableArray,
    innermost,
    round_up,
)

_INTEGER_BITS = {
    "char": 8,
    "short": 16,
    "int short": 16,
    "": 32,
    "int": 32,
    "long": 64,
    "int long": 64,
    "long long": 64,
    "int long long": 64,
}
_OTHER_TYPES: dict[str, Type] = {"void": VOID, "float": FLOAT, "double": DOUBLE, "_Bool": BOOL}
_SPACES = ("global", "local", "constant", "private", "generic")


def resolve(cx: Context, node: c_ast.Node, found: attributes.Attributes, span: Span) -> Qualified:
    """The type that a declarator gives. Its attributes are added to `found`."""
    with cx.nested(span):
        declared = _resolve(cx, node, found, span)
    if declared.type.depth > limits.NESTING:
        raise Fatal(span, f"the type nests past the limit of {limits.NESTING} levels")
    return declared


def _resolve(cx: Context, node: c_ast.Node, found: attributes.Attributes, span: Span) -> Qualified:
    match node:
        case c_ast.TypeDecl():
            found.add([*node.quals, *node.attributes])
            return _qualified(cx, _sized(_specified(cx, node.type), found, span), node.quals, span)
        case c_ast.PtrDecl():
            target = resolve(cx, node.type, found, span)
            if isinstance(innermost(target.type), Endpoint):
                raise Invalid(span, "there are no pointers to channels or pipes")
            found.add([*node.quals, *node.attributes])
            pointer = pointer_to(cx, target, node)
            return _qualified(cx, Qualified(pointer), node.quals, span)
        case c_ast.ArrayDecl():
            element = resolve(cx, node.type, found, span)
            found.add([*node.attributes, *node.dim_quals])
            return replace(element, type=_array(cx, element.type, node.dim, span))
        case c_ast.FuncDecl():
            raise Invalid(span, cx.dialect.lacks("pointers to functions"))
    return _specified(cx, node)


def pointer_to(cx: Context, target: Qualified, declarator: Any) -> Pointer:
    """The type of a pointer's declarator, or of an array parameter's."""
    qualifiers = replace(target.qualifiers, restrict=False)
    inner = declarator if isinstance(declarator, c_ast.TypeDecl) else declarator.type
    while isinstance(inner, c_ast.ArrayDecl):
        inner = inner.type
    unnamed = qualifiers.space == "private" and "private" not in getattr(inner, "quals", ())
    if unnamed and cx.dialect.has_generic_pointers:
        qualifiers = replace(qualifiers, space="generic")
    return Pointer(target.type, qualifiers)


def _sized(base: Qualified, found: attributes.Attributes, span: Span) -> Qualified:
    if (bits := found.integer("ap_int")) is None:
        return base
    if not isinstance(base.type, Int) or bits > limits.INTEGER_BITS:
        message = f"'ap_int' makes an integer type of 1 to {limits.INTEGER_BITS:,} bits"
        raise Invalid(span, message)
    return replace(base, type=Int(bits, base.type.signed, arbitrary=True))


def type_name(cx: Context, node: c_ast.Typename, span: Span) -> Qualified:
    found = attributes.Attributes(cx)
    result = resolve(cx, node.type, found, span)
    found.finish()
    return result


def require_size(type: Type, span: Span, subject: str) -> None:
    if not type.complete:
        raise Invalid(span, f"{subject} has the incomplete type '{type}'")
    if type.size_bytes > limits.OBJECT_BYTES:
        limit = f"{limits.OBJECT_BYTES:,} bytes"
        raise Invalid(span, f"{subject} takes {type.size_bytes:,} bytes, past the limit of {limit}")


def require_value(type: Type, span: Span) -> None:
    """For an object that is to be handled whole."""
    if not type.complete:
        raise Invalid(span, f"a value cannot have the incomplete type '{type}'")
    if type.scalar_count > limits.VALUE_SCALARS:
        message = f"'{type}' is past the limit of {limits.VALUE_SCALARS:,} scalars in one value"
        raise Invalid(span, message, "pass a pointer to it, or copy it in a loop")


def _array(cx: Context, element: Type, dimension: c_ast.Node | None, span: Span) -> Array:
    if cx.lengths is not None and dimension is not None:
        length = expressions.rvalue(cx, dimension)
        varies = constants.integer(length) is None or isinstance(element, VariableArray)
        if isinstance(length.type, Int) and varies:
            kept = tree.Variable("length", INT, span)
            value = tree.Initialiser([(0, conversions.to(length, INT))])
            cx.lengths.append(tree.Declaration(span, kept, value))
            return VariableArray(
                element, None, tree.Read(INT, span, tree.Name(INT, span, Qualifiers(), kept))
            )
    if dimension is not None or not isinstance(element, VariableArray):
        require_size(element, span, "the array's element")
    if dimension is None:
        return Array(element, None)
    count = expressions.integer_constant(cx, dimension, "the size of an array")
    if count <= 0:
        raise Invalid(dimension.coord, f"the size of an array must be positive, not {count}")
    if cx.lengths is None:  # a C parameter is in global memory, which has no such limit
        require_size(Array(element, count), span, "the array")
    return Array(element, count)


def _qualified(cx: Context, base: Qualified, words: list[str], span: Span) -> Qualified:
    if "generic" in words and not cx.dialect.has_generic_pointers:
        raise Invalid(span, "the generic address space needs OpenCL C 2.0", "pass -cl-std=CL2.0")
    if "_Atomic" in words:
        raise Invalid(span, "_Atomic is not supported", "use atomic_add and the like on an int")
    if "restrict" in words and not isinstance(innermost(base.type), Pointer):
        raise Invalid(span, "only a pointer can be 'restrict'", "write it after the '*'")
    old = base.qualifiers
    spaces: set[Any] = {word for word in words if word in _SPACES} | {old.space} - {"private"}
    if len(spaces) > 1:
        raise Invalid(span, f"two address spaces in one type: {' and '.join(sorted(spaces))}")
    qualifiers = Qualifiers(
        spaces.pop() if spaces else "private",
        old.const or "const" in words,
        old.volatile or "volatile" in words,
        old.restrict or "restrict" in words,
        old.align_bytes,
    )
    if "channel" not in words and "pipe" not in words:
        return Qualified(base.type, qualifiers)
    require_value(base.type, span)
    if base.type.has_pointers:
        raise Invalid(span, "a channel or a pipe cannot carry pointers")
    if "channel" in words:
        return Qualified(Endpoint(base.type))
    return Qualified(Endpoint(base.type, "write_only" if "write_only" in words else "read_only"))


def _specified(cx: Context, node: Any) -> Qualified:
    match node:
        case c_ast.IdentifierType():
            return _named(cx, node.names, node.coord)
        case c_ast.Struct() | c_ast.Union() | c_ast.Enum():
            if node not in cx.definitions:
                is_enum = isinstance(node, c_ast.Enum)
                cx.definitions[node] = _enum(cx, node) if is_enum else _record(cx, node)
            return Qualified(cx.definitions[node])
        case c_ast.TypeOf(expr=c_ast.Typename()):
            return type_name(cx, node.expr, node.coord)
        case c_ast.TypeOf():
            return Qualified(expressions.check(cx, node.expr).type)
    raise Invalid(node.coord, "this type is not supported")


def _named(cx: Context, names: list[str], span: Span) -> Qualified:
    signs = [name for name in names if name in ("signed", "unsigned")]
    rest = " ".join(sorted(name for name in names if name not in signs))
    if rest in _INTEGER_BITS and len(signs) <= 1:
        return Qualified(Int(_INTEGER_BITS[rest], signs != ["unsigned"]))
    if rest == "__int128" and len(signs) <= 1:
        return Qualified(Int(128, signs != ["unsigned"], arbitrary=True))
    if cx.dialect is Dialect.C and (rest == "double long" or "_Complex" in names):
        raise Invalid(span, f"the type '{' '.join(names)}' is not supported")
    if len(names) == 1 and rest in _OTHER_TYPES:
        return Qualified(_OTHER_TYPES[rest])
    if len(names) == 1 and isinstance(typedef := cx.names.get(rest), Qualified):
        return typedef
    raise cx.unknown(rest, span, f"'{' '.join(names)}' is not a type of {cx.dialect.value}", ())


def _record(cx: Context, node: c_ast.Struct | c_ast.Union) -> Record:
    union = isinstance(node, c_ast.Union)
    name = f"{'union' if union else 'struct'} {node.name}" if node.name else ""
    visible = cx.tags if node.decls is None else cx.tags.maps[0]
    record = visible.get(node.name) or Record(name, union=union)
    if not isinstance(record, Record) or record.union != union:
        raise Invalid(node.coord, f"'{node.name}' is already the tag of another kind of type")
    if node.name:
        cx.tags[node.name] = record
    found = attributes.Attributes(cx, node.attributes)
    if node.decls is not None:
        if record.complete:
            raise Invalid(node.coord, f"'{record}' is already defined")
        _lay_out(cx, record, node, found)
    found.finish()
    return record


def _lay_out(
    cx: Context, record: Record, node: c_ast.Struct | c_ast.Union, found: attributes.Attributes
) -> None:
    packed = found.take("packed") is not None
    fields: dict[str | int, Field] = {}
    end, record_align = 0, found.alignment() or 1
    members = [member for member in node.decls if isinstance(member, c_ast.Decl)]
    if len(members) < len(node.decls) or not members:
        raise Invalid(node.coord, f"'{record}' must hold one or more members, and nothing else")
    for member in members:
        with cx.declaring(member.name):
            declared, align = _member(cx, member, packed=packed)
            if member.name in fields:
                raise Invalid(member.coord, f"'{record}' already has a member '{member.name}'")
            if record.union and declared.type.has_pointers:
                raise Invalid(member.coord, "pointers in unions are not supported")
            offset = 0 if record.union else round_up(end, align)
            field = Field(member.name, declared.type, declared.qualifiers, offset)
            fields[member.name or len(fields)] = field
            end, record_align = offset + declared.type.size_bytes, max(record_align, align)
    if not fields:
        raise AlreadyReported
    if record.complete:
        raise Invalid(node.coord, f"'{record}' is defined inside itself")
    record.define(list(fields.values()), record_align)
    require_size(record, node.coord, f"'{record}'")


def _member(cx: Context, node: c_ast.Decl, *, packed: bool) -> tuple[Qualified, int]:
    """A member's type and alignment."""
    if node.bitsize is not None:
        help = "use masks and shifts, or the types of ihc_apint.h"
        raise Invalid(node.coord or node.bitsize.coord, cx.dialect.lacks("bit-fields"), help)
    if node.align:
        raise Invalid(node.coord, "_Alignas is not supported", "use __attribute__((aligned(N)))")
    found = attributes.Attributes(cx)
    declared = resolve(cx, node.type, found, node.coord)
    is_anonymous = isinstance(node.type, c_ast.Struct | c_ast.Union) and not node.type.name
    if node.name is None and not is_anonymous:
        raise Invalid(node.coord, "expected the name of a member")
    require_size(declared.type, node.coord, f"member '{node.name}'")
    if isinstance(innermost(declared.type), Endpoint) or declared.qualifiers.space != "private":
        raise Invalid(node.coord, "a member cannot be a channel, or have its own address space")
    natural = declared.qualifiers.align_bytes or declared.type.align_bytes
    align = max(1 if found.take("packed") or packed else natural, found.alignment() or 1)
    found.finish()
    return declared, align


def _enum(cx: Context, node: c_ast.Enum) -> Type:
    """As in GCC and Clang, an enum is unsigned unless one of its values is negative."""
    if node.values is None:
        if not isinstance(known := cx.tags.get(node.name), Int):
            raise cx.unknown(node.name, node.coord, f"there is no 'enum {node.name}'", cx.tags)
        return known
    if node.name in cx.tags.maps[0]:
        raise Invalid(node.coord, f"the tag '{node.name}' is already defined")
    members = [item for item in node.values.enumerators if isinstance(item, c_ast.Enumerator)]
    values: list[int] = []
    for member in members:
        value = values[-1] + 1 if values else 0
        with cx.problems.recovering():
            if member.value is not None:
                value = expressions.integer_constant(cx, member.value, "the value of an enumerator")
        values.append(value)
        own = next((t for t in (INT, UINT, LONG, ULONG) if t.lowest <= value <= t.highest), INT)
        cx.declare(member.name, tree.Constant(own, member.coord, value), member.coord)
    found = attributes.Attributes(cx, node.attributes)
    least_bits, low, high = 8 if found.take("packed") else 32, min(values), max(values)
    found.finish()
    fitting = (
        t for t in INTEGERS if t.signed == (low < 0) and t.lowest <= low and high <= t.highest
    )
    if (type := next((t for t in fitting if t.bits >= least_bits), None)) is None:
        raise Invalid(node.coord, "no integer type holds all of this enum's values")
    if node.name:
        cx.tags[node.name] = type
    return type
