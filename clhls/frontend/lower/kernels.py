"""Lowers each kernel, from its arguments on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from clhls.frontend import limits, tree
from clhls.frontend.lower import statements, values
from clhls.frontend.lower.objects import Objects
from clhls.frontend.lower.state import Budget, Lowering
from clhls.frontend.lower.values import Reference, Value
from clhls.frontend.members import members_of
from clhls.frontend.problems import Fatal, Problems
from clhls.frontend.types import Pointer, innermost, numpy_name
from clhls.ir.kernel import Argument, Kernel, Notes, Size3
from clhls.ir.nodes import Loop, Role, launch_input, walk
from clhls.ir.objects import Memory, Space
from clhls.ir.opcodes import FloatMode


def lower_program(program: tree.Program, mode: FloatMode, problems: Problems) -> list[Kernel]:
    budget = Budget()
    kernels = []
    for entry in program.entries:
        with problems.recovering():
            for compute_id in _copies(entry):
                kernels.append(_kernel(program, entry, compute_id, mode, budget, problems))
    return kernels


def _copies(entry: tree.Entry) -> Iterator[Size3 | None]:
    if entry.copies is None:
        yield None
    else:
        yield from ((x, y, z) for x, y, z in product(*map(range, entry.copies)))


def _kernel(
    program: tree.Program,
    entry: tree.Entry,
    compute_id: Size3 | None,
    mode: FloatMode,
    budget: Budget,
    problems: Problems,
) -> Kernel:
    function, objects = entry.function, Objects()
    while True:
        objects.start_attempt()
        cx = Lowering(mode, objects, budget, entry, compute_id)
        cx.b.span = function.span
        pairs = [_argument(cx, index, given) for index, given in enumerate(function.parameters)]
        try:
            for declaration in program.prologue:
                statements.run(cx, declaration)
            statements.run_function(cx, function, [value for _, value in pairs])
        except RecursionError:
            message = f"with its calls inlined, the code nests past {limits.TREE_DEPTH:,} levels"
            raise Fatal(function.span, message) from None
        if objects.settled:
            break
    for span, message in cx.warnings:
        problems.warn(span, message)
    loops = (x for x in walk(cx.b.body) if isinstance(x, Loop) and x.hints.origin == "source")
    for number, loop in enumerate(loops, 1):
        loop.hints = replace(loop.hints, id=number)
    arguments = tuple(argument for argument, _ in pairs)
    notes = Notes(double_literals=tuple(program.double_literals.items()))
    return Kernel(
        function.name,
        entry.kind,
        arguments,
        cx.b.body,
        entry.attributes,
        function.span,
        compute_id,
        notes=notes,
    )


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
    )
    tag = cx.objects.tag(index, lambda: memory)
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
