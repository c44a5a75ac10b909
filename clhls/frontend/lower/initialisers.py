"""Gives variables their first values."""

from __future__ import annotations

from clhls.frontend import tree
from clhls.frontend.lower import expressions, places, values
from clhls.frontend.lower.places import InMemory
from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import Reference, Value
from clhls.frontend.types import Array, Record, Type, Vector, alignment_at, innermost
from clhls.ir.nodes import TRUE, Const, Declare, Node, const
from clhls.ir.objects import LoopHints

PLAIN_SCALARS = 8
"""A larger variable is filled by a loop, since each store widens the multiplexer at a RAM."""


def declare(cx: Lowering, declaration: tree.Declaration) -> None:
    variable = declaration.variable
    initialiser = None if cx.flow.dead else declaration.initialiser
    if not variable.in_memory:
        cx.charge(variable.type.scalar_count)
        cx.flow.values[variable] = values.undefined(variable.type.layout)
        if initialiser:
            value = evaluate(cx, variable.type, initialiser)
            cx.flow.values[variable] = values.named(value, variable.name)
        return
    pointer = (places.pointer_to if declaration.hoisted else start_life)(cx, variable)
    if initialiser and declaration.image and any(declaration.image):
        table = tree.Variable(f"{variable.name}_initial", variable.type, variable.span)
        table.contents = declaration.image
        fill(cx, variable.type, pointer, places.pointer_to(cx, table), variable.type.align_bytes)
    elif initialiser:
        _initialise(cx, variable, pointer, initialiser)


def bind(cx: Lowering, parameter: tree.Variable, value: Value) -> None:
    if parameter.in_memory:
        type = parameter.type
        places.write(cx, InMemory(start_life(cx, parameter), type.layout, type.align_bytes), value)
    else:
        cx.flow.values[parameter] = values.named(value, parameter.name)


def start_life(cx: Lowering, variable: tree.Variable) -> Reference:
    pointer = places.pointer_to(cx, variable)
    for memory in places.memories_of(cx, min(pointer.candidates)):
        cx.b.append(Declare(memory=memory, span=variable.span))
    return pointer


def evaluate(cx: Lowering, type: Type, initialiser: tree.Initialiser) -> Value:
    match initialiser.parts:
        case [(0, whole)] if whole.type == type:
            return expressions.value(cx, whole)
    result = values.zero(type.layout)
    for offset, part in initialiser.parts:
        layout = places.shifted(part.type.layout, offset)
        values.insert(cx.b, type, result, layout, expressions.value(cx, part))
    return result


def _initialise(
    cx: Lowering, variable: tree.Variable, pointer: Reference, initialiser: tree.Initialiser
) -> None:
    type, align_bytes = variable.type, variable.type.align_bytes
    given = sum(part.type.scalar_count for _, part in initialiser.parts)
    if type.scalar_count <= max(PLAIN_SCALARS, given):
        cx.charge(type.scalar_count)
        value = evaluate(cx, type, initialiser)
        cx.b.span = variable.span
        places.write(cx, InMemory(pointer, type.layout, align_bytes), value)
        return
    fill(cx, type, pointer, None, align_bytes)
    written_bytes = 0
    for offset, part in initialiser.parts:
        value = expressions.value(cx, part)
        is_zero = all(isinstance(scalar, Const) and scalar.value == 0 for scalar in value)
        if not is_zero or offset < written_bytes:
            layout = places.shifted(part.type.layout, offset)
            places.write(cx, InMemory(pointer, layout, align_bytes), value)
            written_bytes = max(written_bytes, offset + part.type.size_bytes)


def fill(
    cx: Lowering, type: Type, target: Reference, source: Reference | None, align_bytes: int
) -> None:
    """Copies from the source, or with none, writes zeros."""
    b = cx.b

    def fill_part(part: Type, offset: Node | int, align_bytes: int) -> None:
        fill(cx, part, target.moved(b, offset), source and source.moved(b, offset), align_bytes)

    if type.scalar_count <= PLAIN_SCALARS or isinstance(type, Vector):
        value = values.zero(type.layout)
        if source:
            value = places.read(cx, InMemory(source, type.layout, align_bytes))
        places.write(cx, InMemory(target, type.layout, align_bytes), value)
    elif isinstance(type, Record):
        for offset, part in type.parts:
            fill_part(part, offset, alignment_at(align_bytes, offset))
    else:
        assert isinstance(type, Array)
        element, outer = innermost(type), cx.flow.pred
        repeats = const(32, type.size_bytes // element.size_bytes - 1)
        with b.loop(outer, LoopHints(origin="generated"), repeats):
            cx.flow.pred = TRUE
            index = b.carried(const(32, 0))
            stride = element.size_bytes
            fill_part(element, b.mul(index, stride), alignment_at(align_bytes, stride))
            index.next = b.add(index, 1)
        cx.flow.pred = outer
