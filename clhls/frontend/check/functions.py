"""Functions and kernels: their signatures, their bodies and the calls between them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from pycparser import c_ast

from clhls.frontend import tree
from clhls.frontend.check import attributes, declarations, declarators, jumps, statements
from clhls.frontend.check.context import Body, Context, Qualified, Signature
from clhls.frontend.dialect import Dialect
from clhls.frontend.problems import AlreadyReported, Invalid
from clhls.frontend.types import VOID, Array, Endpoint, Pointer, Qualifiers


def declare(cx: Context, node: c_ast.Decl) -> tuple[tree.Function, list[tree.Variable]]:
    """Gives the function, which may have been declared before, and these parameters."""
    found = attributes.Attributes(cx, node.type.attributes)
    result = declarators.resolve(cx, node.type.type, found, node.coord).type
    if isinstance(result, Array):
        raise Invalid(node.coord, "a function cannot return an array")
    if result != VOID:
        declarators.require_value(result, node.coord)
    given = node.type.args.params if node.type.args else []
    lengths: list[tree.Declaration] = []
    with cx.scope(), _variable_arrays(cx, lengths):
        pairs = [_parameter(cx, parameter, node) for parameter in given]
    if len(pairs) == 1 and pairs[0][0].type == VOID and not pairs[0][0].name:
        pairs = []
    parameters = [parameter for parameter, _ in pairs]
    for parameter in parameters:
        declarators.require_value(parameter.type, parameter.span)
    returned = tree.Variable(node.name, result, node.coord)
    function = _same_function(cx, tree.Function(node.name, node.coord, returned, parameters))
    signature = cx.signatures.setdefault(function, Signature(attributes.Attributes(cx)))
    signature.is_kernel |= "kernel" in node.funcspec or node.name in cx.tops
    signature.attributes.absorb(found)
    if function.body is None:
        signature.parameter_attributes = [own for _, own in pairs]
        signature.lengths = lengths
    return function, parameters


@contextmanager
def _variable_arrays(cx: Context, lengths: list[tree.Declaration]) -> Iterator[None]:
    cx.lengths = lengths if cx.dialect is Dialect.C else None
    try:
        yield
    finally:
        cx.lengths = None


def _same_function(cx: Context, function: tree.Function) -> tree.Function:
    def types(of: tree.Function) -> list[object]:
        return [variable.type for variable in (of.result, *of.parameters)]

    old = cx.functions.setdefault(function.name, function)
    if types(old) != types(function):
        message = f"'{function.name}' was declared before with other types"
        help = "make the types agree, or rename one: functions cannot be overloaded"
        raise Invalid(function.span, message, help, note=(old.span, "it was declared here"))
    cx.declare(function.name, old, function.span)
    return old


def _parameter(
    cx: Context, node: c_ast.Node, function: c_ast.Decl
) -> tuple[tree.Variable, attributes.Attributes]:
    span = node.coord or function.coord
    if not isinstance(node, c_ast.Decl | c_ast.Typename):
        raise Invalid(span, cx.dialect.lacks("functions with a variable number of arguments"))
    found = attributes.Attributes(cx, node.attributes)
    declared = declarators.resolve(cx, node.type, found, span)
    type, qualifiers = declared.type, declared.qualifiers
    bounds = type if isinstance(type, Array) and type.complete and cx.dialect is Dialect.C else None
    if isinstance(type, Array):
        if isinstance(type.element, Endpoint):
            qualifiers = replace(qualifiers, space="channel")
        words = node.type.dim_quals if isinstance(node.type, c_ast.ArrayDecl) else []
        type = declarators.pointer_to(cx, Qualified(type.element, qualifiers), node.type)
        qualifiers = Qualifiers(const="const" in words, restrict="restrict" in words)
    if qualifiers.space != "private":
        message = f"a parameter cannot be __{qualifiers.space}: only what it points to can be"
        raise Invalid(span, message)
    if isinstance(type, Endpoint) and type.pipe:
        type = replace(type, blocking=found.take("blocking") is not None)
    parameter = tree.Variable(node.name or "", type, span, qualifiers, bounds=bounds)
    cx.names[parameter.name] = parameter  # it may be the length of a later one's rows
    return parameter, found


def define(cx: Context, node: c_ast.FuncDef) -> None:
    if not isinstance(node.decl.type, c_ast.FuncDecl):
        raise Invalid(node.coord, f"expected '=' or parameters after '{node.decl.name}'")
    function, parameters = declare(cx, node.decl)
    if function.body is not None:
        note = function.span, "it was first defined here"
        raise Invalid(node.decl.coord, f"'{function.name}' is already defined", note=note)
    function.parameters, function.span = parameters, node.decl.coord
    signature = cx.signatures[function]
    if signature.is_kernel and function.result.type != VOID and cx.dialect is not Dialect.C:
        cx.problems.report(Invalid(function.span, "a kernel must return void"))
    elif signature.is_kernel and function.result.type.has_pointers:
        message = f"'{function.name}' cannot return a pointer to the host"
        cx.problems.report(Invalid(function.span, message, "return an index"))
    body = cx.body = Body(function)
    with cx.scope():
        for parameter, found in zip(parameters, signature.parameter_attributes, strict=True):
            with cx.declaring(parameter.name):
                if not parameter.name:
                    raise Invalid(parameter.span, "this parameter needs a name")
                cx.declare(parameter.name, parameter, parameter.span)
                if signature.is_kernel:
                    _kernel_parameter(cx, parameter, found)
                found.finish()
        function.body = statements.block(cx, node.body.block_items or [], node.body.coord)
    function.body.statements[:0] = signature.lengths
    cx.body = None
    if body.is_unstructured:
        jumps.structure(function)
        function.costly += 1
    for name, goto in body.gotos.items():
        if goto.defined is None:
            defined = (other for other, label in body.gotos.items() if label.defined)
            with cx.problems.recovering():
                raise cx.unknown(name, goto.uses[0][0], f"there is no label '{name}'", defined)


def _kernel_parameter(cx: Context, parameter: tree.Variable, found: attributes.Attributes) -> None:
    type, name = parameter.type, parameter.name
    if isinstance(type, Endpoint) and type.pipe:
        _pipe(cx, parameter, type, found)
    elif (type.target if isinstance(type, Pointer) else type).has_pointers:
        message = f"the host cannot give '{name}', since it holds a pointer or a channel"
        raise Invalid(parameter.span, message, "pass each buffer as an argument of its own")
    elif cx.dialect is Dialect.C:
        return
    elif isinstance(type, Pointer) and type.qualifiers.space in ("private", "generic"):
        message = f"the kernel's argument '{name}' needs an address space"
        raise Invalid(parameter.span, message, "point it to __global, __constant or __local")
    elif isinstance(type, Pointer) and type.qualifiers.space == "local":
        parameter.local_bytes = found.integer("local_mem_size") or parameter.local_bytes
        parameter.hints = attributes.memory_hints(found)


def _pipe(
    cx: Context, parameter: tree.Variable, endpoint: Endpoint, found: attributes.Attributes
) -> None:
    """Pipe arguments with one name are the ends of one pipe."""
    channel = declarations.new_channel(cx, parameter, endpoint, found)
    if found.take("intel_host_accessible"):
        channel.io = parameter.name
    first = cx.pipes.setdefault(parameter.name, parameter)
    if first.channel is not None:
        cx.program.channels.remove(channel)
        assert isinstance(first.type, Endpoint)
        if first.type.payload != endpoint.payload:
            message = f"pipe '{first.name}' carries '{first.type.payload}' at its other end"
            raise Invalid(parameter.span, message, note=(first.span, "the other end is here"))
        first.channel.depth = max(first.channel.depth, channel.depth)
        first.channel.io = first.channel.io or channel.io
    parameter.channel = first.channel or channel


def finish(cx: Context) -> None:
    """Follows the calls from each kernel, now that every function is known."""
    reaches_work_items: dict[tree.Function, bool] = {}
    for function, signature in cx.signatures.items():
        with cx.problems.recovering():
            if signature.is_kernel and function.body is not None:
                uses = _follow(cx, function, {}, reaches_work_items)
                cx.program.entries.append(attributes.entry(function, signature.attributes, uses))
            signature.attributes.finish()


def _follow(
    cx: Context,
    function: tree.Function,
    callers: dict[tree.Function, None],
    done: dict[tree.Function, bool],
) -> bool:
    """Whether the function, or one that it calls, uses work-items."""
    if function in done:
        return done[function]
    uses = function.uses_work_items
    callers[function] = None
    for call in function.calls:
        callee = call.function
        if callee in callers:
            cycle = [caller.name for caller in callers][list(callers).index(callee) :]
            route = " -> ".join([*cycle, callee.name])
            lack = (
                "recursion is not supported"
                if cx.dialect is Dialect.C
                else "OpenCL C has no recursion"
            )
            raise Invalid(call.span, f"{lack}: {route}", "write it as a loop")
        if callee.body is None:
            if callee.name in cx.skipped_names:
                raise AlreadyReported
            note = callee.span, "it is declared here"
            raise Invalid(call.span, f"'{callee.name}' is never defined", note=note)
        with cx.nested(call.span):
            uses |= _follow(cx, callee, callers, done)
    del callers[function]
    done[function] = uses
    return uses
