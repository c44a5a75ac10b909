"""Lowers each kernel, from its arguments on."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product

from clhls.diagnostics import Span
from clhls.frontend import limits, tree
from clhls.frontend.lower import initialisers, places, statements, values
from clhls.frontend.lower.objects import Objects
from clhls.frontend.lower.places import InMemory
from clhls.frontend.lower.state import Budget, Lowering
from clhls.frontend.lower.statics import ON_CHIP_BYTES, Statics
from clhls.frontend.lower.values import Reference, Value
from clhls.frontend.members import members_of
from clhls.frontend.problems import Fatal, Invalid, Problems
from clhls.frontend.types import VOID, Array, Pointer, Qualifiers, innermost, numpy_name
from clhls.ir.kernel import Argument, ArgumentRole, Kernel, Notes, Size3
from clhls.ir.nodes import Loop, Role, launch_input, walk
from clhls.ir.objects import Memory, Space
from clhls.ir.opcodes import FloatMode


def lower_program(program: tree.Program, mode: FloatMode, problems: Problems) -> list[Kernel]:
    statics = Statics()
    while True:
        budget, statics.settled = Budget(), True
        lowered = []
        for entry in program.entries:
            with problems.recovering():
                for compute_id in _copies(entry):
                    start = partial(Lowering, mode, Objects(), budget, entry, compute_id, statics)
                    lowered.append(_kernel(program, start))
        if statics.settled:
            break
    for span, message in (warning for _, warnings in lowered for warning in warnings):
        problems.warn(span, message)
    return [kernel for kernel, _ in lowered]


def _copies(entry: tree.Entry) -> Iterator[Size3 | None]:
    if entry.copies is None:
        yield None
    else:
        yield from ((x, y, z) for x, y, z in product(*map(range, entry.copies)))


def _kernel(
    program: tree.Program, start: Callable[[], Lowering]
) -> tuple[Kernel, list[tuple[Span, str]]]:
    """Also gives the warnings."""
    while True:
        cx = start()
        cx.objects.start_attempt()
        entry, function = cx.entry, cx.entry.function
        try:
            arguments = _run(cx, program)
        except RecursionError:
            message = f"with its calls inlined, the code nests past {limits.TREE_DEPTH:,} levels"
            raise Fatal(function.span, message) from None
        if cx.objects.settled or not cx.statics.settled:
            break
    loops = (x for x in walk(cx.b.body) if isinstance(x, Loop) and x.hints.origin == "source")
    for number, loop in enumerate(loops, 1):
        loop.hints = replace(loop.hints, id=number)
    notes = Notes(double_literals=tuple(program.double_literals.items()))
    kernel = Kernel(
        function.name,
        entry.kind,
        arguments,
        cx.b.body,
        entry.attributes,
        function.span,
        cx.compute_id,
        notes=notes,
    )
    return kernel, cx.warnings


def _run(cx: Lowering, program: tree.Program) -> tuple[Argument, ...]:
    function = cx.entry.function
    cx.b.span = function.span
    pairs = [_argument(cx, index, given) for index, given in enumerate(function.parameters)]
    arguments = [argument for argument, _ in pairs]
    copies = _bring_in_statics(cx, arguments)
    for declaration in program.prologue:
        statements.run(cx, declaration)
    for declaration in program.prologue:
        cx.read_only |= places.pointer_to(cx, declaration.variable).candidates
    result = statements.run_function(cx, function, [value for _, value in pairs])
    if (type := function.result.type) != VOID:
        cx.b.span = function.span
        returned = replace(function.result, name="returned")
        target = _hidden(cx, arguments, returned, returned.name, "result", ("result",))
        places.write(cx, InMemory(target, type.layout, type.align_bytes), result)
    for variable, home in copies:
        cx.b.span, type = variable.span, variable.type
        initialisers.fill(cx, type, home, places.pointer_to(cx, variable), type.align_bytes)
    return tuple(arguments)


def _bring_in_statics(
    cx: Lowering, arguments: list[Argument]
) -> list[tuple[tree.Variable, Reference]]:
    """Gives the variables to write back at the end, each with its buffer."""
    copies = []
    for variable, written in cx.statics.changing(cx.entry).items():
        assert variable.static is not None
        if cx.entry.kind == "autorun":
            message = f"an autorun kernel has no global memory, so it cannot use '{variable.name}'"
            raise Invalid(cx.entry.function.span, message)
        cx.b.span, type = variable.span, variable.type
        is_copied = variable.qualifiers.space == "private" and type.size_bytes <= ON_CHIP_BYTES
        key = ("home", variable) if is_copied else variable
        home = _hidden(cx, arguments, variable, f"static_{variable.static.name}", "static", key)
        if is_copied:
            cx.objects.tag(variable, partial(places.on_chip, variable, Space.PRIVATE, None))
            copy = initialisers.start_life(cx, variable)
            initialisers.fill(cx, type, copy, home, type.align_bytes)
            copies += [(variable, home)] * written
    return copies


def _hidden(
    cx: Lowering,
    arguments: list[Argument],
    variable: tree.Variable,
    name: str,
    role: ArgumentRole,
    key: Hashable,
) -> Reference:
    """Adds an argument that the device gives: a buffer that holds one variable."""
    bounds = variable.type if isinstance(variable.type, Array) else Array(variable.type, 1)
    pointer = Pointer(bounds.element, Qualifiers("generic"))
    parameter = tree.Variable(
        name, pointer, variable.span, Qualifiers(restrict=True), bounds=bounds
    )
    argument, value = _buffer(cx, len(arguments), parameter, pointer, key)
    initial = variable.static and variable.static.initial
    arguments.append(replace(argument, role=role, initial=(initial or b"").rstrip(b"\0")))
    return values.reference(value)


def _argument(cx: Lowering, index: int, parameter: tree.Variable) -> tuple[Argument, Value]:
    name, type = parameter.name, parameter.type
    if (channel := parameter.channel) is not None:
        pipe = Argument(name, "pipe", str(type), channel.width // 8, channel.scalar)
        return pipe, [Reference.to(cx.objects.tag(index, lambda: channel))]
    if not isinstance(type, Pointer):
        cx.charge(type.scalar_count)
        bits = launch_input(Role.VALUE, index, 8 * type.size_bytes)
        by_value = Argument(
            name, "value", str(type), type.size_bytes, numpy_name(type), members=members_of(type)
        )
        return by_value, values.unpack(cx.b, type, bits)
    return _buffer(cx, index, parameter, type, index)


def _shape(bounds: Array | None) -> tuple[int, ...]:
    if bounds is None or bounds.count is None:
        return ()
    return bounds.count, *_shape(bounds.element if isinstance(bounds.element, Array) else None)


def _buffer(
    cx: Lowering, index: int, parameter: tree.Variable, type: Pointer, key: Hashable
) -> tuple[Argument, Value]:
    name = parameter.name
    local, element = type.qualifiers.space == "local", innermost(type.target)
    element_bytes = element.size_bytes or 1
    memory = Memory(
        name=name,
        space=Space.LOCAL if local else Space.GLOBAL,
        size_bytes=parameter.local_bytes if local else None,
        element_bytes=element_bytes,
        span=parameter.span,
        argument=index,
        restrict=parameter.qualifiers.restrict,
        read_only=type.qualifiers.space == "constant",
        hints=parameter.hints,
        shape=_shape(parameter.bounds),
    )
    tag = cx.objects.tag(key, lambda: memory)
    buffer = Argument(
        name,
        "local" if local else "buffer",
        str(type),
        element_bytes,
        numpy_name(element),
        cx.objects.memory(tag),
        members_of(element),
    )
    return buffer, [Reference.to(tag)]
