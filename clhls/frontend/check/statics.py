"""Variables that last between launches: C's static data, and OpenCL C 2.0's at program scope."""

from __future__ import annotations

from dataclasses import replace
from itertools import count

from pycparser import c_ast

from clhls.frontend import limits, tree
from clhls.frontend.check import declarators, initialisers
from clhls.frontend.check.context import Context
from clhls.frontend.dialect import Dialect
from clhls.frontend.lower import constants
from clhls.frontend.problems import Fatal, Invalid


def is_static(cx: Context, node: c_ast.Decl, variable: tree.Variable) -> bool:
    """A constant that its declaration defines is a table, and is not one of these."""
    qualifiers = variable.qualifiers
    lasting = cx.body is None or "static" in node.storage or "extern" in node.storage
    if not lasting or cx.dialect is Dialect.OPENCL_1 or qualifiers.space in ("constant", "local"):
        return False
    is_table = qualifiers.const and qualifiers.space == "private" and node.init is not None
    return not is_table or (cx.body is None and variable.name in cx.statics)


def declare(cx: Context, node: c_ast.Decl, variable: tree.Variable) -> None:
    """At file scope, a variable may be declared several times, and one of those may define it."""
    is_own = cx.body is not None and "extern" not in node.storage
    name = _unused_name(cx, variable) if is_own else variable.name
    if cx.dialect is Dialect.OPENCL_2:
        variable.qualifiers = replace(variable.qualifiers, space="global")
    variable.in_memory = True
    variable = _merged(cx.statics.setdefault(name, variable), variable)
    cx.declare(variable.name, variable, node.coord)
    if not variable.type.has_pointers:
        variable.static = variable.static or tree.Static(name)
    if node.init is not None or "extern" not in node.storage:
        _define(cx, node, variable)


def image(cx: Context, variable: tree.Variable, initialiser: tree.Initialiser) -> bytes | None:
    """The bytes of a variable, if they are all known. They count against the limit on tables."""
    cx.table_bytes += variable.type.size_bytes
    if cx.table_bytes > limits.TABLE_BYTES:
        limit = f"{limits.TABLE_BYTES:,} bytes"
        raise Fatal(variable.span, f"the program's constants are past the limit of {limit}")
    return constants.image(variable.type, initialiser)


def _unused_name(cx: Context, variable: tree.Variable) -> str:
    assert cx.body is not None
    stem = f"{cx.body.function.name}__{variable.name}"
    return next(name for k in count() if (name := stem + str(k or "")) not in cx.statics)


def _merged(old: tree.Variable, new: tree.Variable) -> tree.Variable:
    if not old.type.complete:
        old.type = new.type
    elif new.type.complete and new.type != old.type:
        note = old.span, "it was declared here"
        raise Invalid(new.span, f"'{new.name}' was declared before with another type", note=note)
    return old


def _define(cx: Context, node: c_ast.Decl, variable: tree.Variable) -> None:
    initialiser = tree.Initialiser([])
    if node.init is not None:
        variable.type, initialiser = initialisers.check(cx, variable.type, node.init)
    declarators.require_size(variable.type, node.coord, f"'{variable.name}'")
    if variable.static is None:
        # Global memory cannot hold a pointer, so each kernel makes a copy that it may only read.
        variable.qualifiers = replace(variable.qualifiers, space="constant")
        cx.program.prologue.append(tree.Declaration(node.coord, variable, initialiser))
        known = constants.are_addresses(initialiser)
    elif node.init is None and variable.static.initial is not None:
        return
    else:
        variable.static.initial = image(cx, variable, initialiser)
        known = variable.static.initial is not None
    if not known:
        message = f"the initialiser of '{variable.name}' must be known at compile time"
        raise Invalid(node.init.coord, message)
