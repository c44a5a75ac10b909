"""Declarations of variables, typedefs and channels."""

from __future__ import annotations

from dataclasses import replace

from pycparser import c_ast

from clhls.frontend import limits, literals, tree
from clhls.frontend.check import (
    attributes,
    declarators,
    expressions,
    functions,
    initialisers,
    statics,
)
from clhls.frontend.check.context import Context, Qualified
from clhls.frontend.lower import constants
from clhls.frontend.lower.initialisers import PLAIN_SCALARS
from clhls.frontend.members import members_of
from clhls.frontend.problems import Invalid
from clhls.frontend.types import (
    VECTOR_LENGTHS,
    Array,
    Endpoint,
    Number,
    Record,
    Type,
    Vector,
    innermost,
    numpy_name,
)
from clhls.ir.objects import Channel, MemoryHints

_VALUE_SCALARS = 64
"""A larger struct starts in memory, so that no loop carries all of it to change a part."""


def check(
    cx: Context, node: c_ast.Decl | c_ast.Typedef | c_ast.StaticAssert
) -> tree.Declaration | None:
    """Gives a statement if the declaration has something to do at run time."""
    if isinstance(node, c_ast.StaticAssert):
        with cx.problems.recovering():
            _static_assert(cx, node)
        return None
    with cx.declaring(node.name):
        if isinstance(node, c_ast.Typedef):
            _typedef(cx, node)
        elif isinstance(node.type, c_ast.FuncDecl):
            functions.declare(cx, node)
        else:
            return _object(cx, node)
    return None


def _static_assert(cx: Context, node: c_ast.StaticAssert) -> None:
    if not expressions.integer_constant(cx, node.cond, "the condition of _Static_assert"):
        pieces = node.message.value if node.message else []
        text = literals.strings(pieces, node.coord)
        message = f"static assertion failed: {text.decode(errors='replace')}"
        raise Invalid(node.coord, message.rstrip(": "))


def _typedef(cx: Context, node: c_ast.Typedef) -> None:
    found = attributes.Attributes(cx)
    declared = declarators.resolve(cx, node.type, found, node.coord)
    type = declared.type
    if (count := found.integer("ext_vector_type")) is not None:
        if (
            not isinstance(type, Number)
            or type.bits not in (8, 16, 32, 64)
            or count not in VECTOR_LENGTHS
        ):
            raise Invalid(node.coord, "a vector has 2, 3, 4, 8 or 16 numbers")
        type = Vector(type, count)
    if isinstance(type, Record) and not type.name:
        type.name = node.name
    align = found.alignment() or declared.qualifiers.align_bytes
    found.finish()
    cx.declare(
        node.name, Qualified(type, replace(declared.qualifiers, align_bytes=align)), node.coord
    )


def _object(cx: Context, node: c_ast.Decl) -> tree.Declaration | None:
    found = attributes.Attributes(cx, node.quals if node.name is None else ())
    declared = declarators.resolve(cx, node.type, found, node.coord)
    if node.name is None:
        found.finish()
        return None
    if node.funcspec:
        raise Invalid(node.coord, f"'{node.funcspec[0]}' is only for functions")
    variable = tree.Variable(node.name, declared.type, node.coord, declared.qualifiers)
    if isinstance(endpoint := innermost(declared.type), Endpoint):
        _channel(cx, node, variable, endpoint, found)
        return None
    # On the chip every variable starts at offset 0 of its own memory, which is aligned enough.
    found.alignment()
    variable.hints = attributes.memory_hints(found)
    found.finish()
    if statics.is_static(cx, node, variable):
        statics.declare(cx, node, variable)
        return None
    if "extern" in node.storage and node.init is None:
        cx.externs.add(node.name)
        return None
    _place(cx, node, variable)
    if node.init is None or variable.type.complete:
        declarators.require_size(variable.type, node.coord, f"'{node.name}'")
    cx.declare(node.name, variable, node.coord)
    declaration = tree.Declaration(node.coord, variable, None)
    if node.init is not None:
        _initialise(cx, node, declaration)
    if variable.qualifiers.space == "private" and variable.contents is None:
        if variable.in_memory:
            cx.mark_costly()
        return declaration
    if variable.qualifiers.space == "constant" and variable.contents is None:
        cx.program.prologue.append(declaration)
    return None


def _place(cx: Context, node: c_ast.Decl, variable: tree.Variable) -> None:
    """Checks the address space, and says whether the variable is in memory."""
    name, span, qualifiers = variable.name, variable.span, variable.qualifiers
    lasting = cx.body is None or "static" in node.storage
    if lasting and qualifiers.space != "constant":
        if not qualifiers.const or qualifiers.space != "private":
            where = "a static variable" if cx.body else "a variable at program scope"
            help = "to keep data between launches, pass a __global buffer or -cl-std=CL2.0"
            raise Invalid(span, f"'{name}' is {where}, so it must be __constant", help)
        if cx.body is None:
            variable.qualifiers = qualifiers = replace(qualifiers, space="constant")
    if qualifiers.space in ("global", "generic"):
        reason = "only what a pointer points to can be"
        raise Invalid(span, f"'{name}' cannot be __{qualifiers.space}: {reason}")
    if qualifiers.space == "constant" and node.init is None:
        raise Invalid(span, f"the constant '{name}' needs an initialiser")
    if qualifiers.space == "local" and node.init is not None:
        raise Invalid(span, f"the __local variable '{name}' cannot have an initialiser")
    variable.in_memory = (
        qualifiers.space != "private"
        or isinstance(variable.type, Array)
        or variable.type.scalar_count > _VALUE_SCALARS
        or replace(variable.hints, storage=None) != MemoryHints()
    )


def _initialise(cx: Context, node: c_ast.Decl, declaration: tree.Declaration) -> None:
    variable = declaration.variable
    variable.type, initialiser = initialisers.check(cx, variable.type, node.init)
    declarators.require_size(variable.type, variable.span, f"'{variable.name}'")
    declaration.initialiser = initialiser
    must_be_known = variable.qualifiers.space == "constant" or "static" in node.storage
    if must_be_known or variable.qualifiers.const:
        variable.contents = statics.image(cx, variable, initialiser)
        variable.in_memory |= variable.contents is not None
    elif len(initialiser.parts) > PLAIN_SCALARS:
        declaration.image = statics.image(cx, variable, initialiser)
    if must_be_known and variable.contents is None and not constants.are_addresses(initialiser):
        message = f"the initialiser of '{variable.name}' must be known at compile time"
        raise Invalid(node.init.coord, message)


def _channel(
    cx: Context,
    node: c_ast.Decl,
    variable: tree.Variable,
    endpoint: Endpoint,
    found: attributes.Attributes,
) -> None:
    if cx.body or node.init:
        kind = "pipe is an argument, or" if endpoint.pipe else "channel"
        raise Invalid(node.coord, f"a {kind} is declared at program scope, with no initialiser")
    if endpoint.pipe:
        variable.type = _with_both_ends(variable.type)
    declarators.require_size(variable.type, node.coord, f"'{node.name}'")
    if variable.type.size_bytes > limits.CHANNELS:
        raise Invalid(
            node.coord, f"'{node.name}' is past the limit of {limits.CHANNELS:,} channels"
        )
    variable.qualifiers = replace(variable.qualifiers, space="channel")
    variable.in_memory = True
    cx.declare(node.name, variable, node.coord)
    variable.channel = new_channel(cx, variable, endpoint, found)
    found.finish()


def _with_both_ends(type: Type) -> Type:
    if isinstance(type, Array):
        return replace(type, element=_with_both_ends(type.element))
    assert isinstance(type, Endpoint)
    return replace(type, pipe="read_write")


def new_channel(
    cx: Context, variable: tree.Variable, endpoint: Endpoint, found: attributes.Attributes
) -> Channel:
    port = found.take("io")
    channel = Channel(
        name=variable.name,
        width=8 * endpoint.payload.size_bytes,
        count=variable.type.size_bytes,
        depth=found.integer("depth", least=0) or found.integer("xcl_reqd_pipe_depth") or 0,
        io=found.string(port) if port else None,
        scalar=numpy_name(endpoint.payload),
        members=members_of(endpoint.payload),
        span=variable.span,
    )
    cx.program.channels.append(channel)
    return channel
