"""C's `memcpy`, `memmove` and `memset`, as loops over the elements that the pointers lead to."""

from __future__ import annotations

from collections.abc import Callable
from math import gcd

from clhls.frontend import tree
from clhls.frontend.library.sites import Handler, Site
from clhls.frontend.lower import constants, places, scalars, values
from clhls.frontend.lower.places import InMemory
from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import Reference, Value, node, reference
from clhls.frontend.problems import Invalid
from clhls.frontend.types import (
    UCHAR,
    UINT,
    VOID,
    Int,
    Pointer,
    Qualifiers,
    Type,
    align_of,
    innermost,
)
from clhls.ir.nodes import FALSE, TRUE, Node, const
from clhls.ir.objects import LoopHints
from clhls.ir.opcodes import Opcode

_WIDEST_BYTES = 8
_ANY_POINTER = Pointer(VOID, Qualifiers("generic"))


def _pointer(site: Site, index: int, *, writes: bool) -> Pointer:
    """The argument's type before any cast to `void *`, which says nothing of its elements."""
    type, given = site.pointer(index, writes=writes), site.arguments[index]
    while type.target == VOID and isinstance(given, tree.Convert):
        given = given.operand
        type = given.type if isinstance(given.type, Pointer) else type
    return type


def _factor(count: tree.Expr) -> int:
    """A number that is sure to divide the count."""
    match count:
        case tree.Binary(operator="*"):
            return _factor(count.left) * _factor(count.right)
        case tree.Binary(operator="+" | "-"):
            return gcd(_factor(count.left), _factor(count.right))
        case tree.Convert(type=Int(), operand=tree.Expr(type=Int())):
            return _factor(count.operand)
    return 1 if (known := constants.integer(count)) is None else known


def _units(site: Site, pointers: list[Pointer]) -> list[Type]:
    """What to move at a time: whole elements, and then any bytes that may be left."""
    factor = _factor(site.arguments[2])
    elements = {innermost(pointer.target) for pointer in pointers}
    if any(element.has_pointers for element in elements):
        element = elements.pop()
        is_zero = site.name != "memset" or constants.integer(site.arguments[1]) == 0
        if elements or factor % element.size_bytes or not is_zero:
            message = f"'{site.name}' can only copy or clear whole elements that hold pointers"
            raise Invalid(site.span, message)
        return [element]
    size = min(_WIDEST_BYTES, *map(align_of, pointers), *(each.align_bytes for each in elements))
    return [Int(8 * size, False), *[UCHAR] * bool(factor % size)]


def _each(
    cx: Lowering,
    units: list[Type],
    size_bytes: Node,
    move: Callable[[Type, Node], None],
    backward: Node = FALSE,
) -> None:
    """Calls `move` with each unit's type and byte offset, in a loop for each type."""
    b, outer = cx.b, cx.flow.pred
    start: Node = const(32, 0)
    for unit in units:
        step = unit.size_bytes
        count = b.binary(Opcode.UDIV, b.sub(size_bytes, start), step)
        if (pred := b.and_(outer, b.ne(count, 0))) is not FALSE:
            last = b.sub(count, 1)
            with b.loop(pred, LoopHints(origin="generated"), last):
                cx.flow.pred, index = TRUE, b.carried(const(32, 0))
                position = b.select(backward, b.sub(last, index), index)
                move(unit, b.no_wrap(Opcode.ADD, start, b.no_wrap(Opcode.MUL, position, step)))
                index.next = b.no_wrap(Opcode.ADD, index, 1)
        start = b.add(start, b.mul(count, step))
    cx.flow.pred = outer


def _place(cx: Lowering, start: Reference, unit: Type, offset: Node) -> InMemory:
    return InMemory(start.moved(cx.b, offset), unit.layout, unit.align_bytes)


def _copy(site: Site) -> tree.Expr:
    site.expect(3)
    pointers = [_pointer(site, 0, writes=True), _pointer(site, 1, writes=False)]
    site.convert(2, UINT)
    units, may_overlap = _units(site, pointers), site.name == "memmove"
    if may_overlap:  # two loops could not both run in either direction
        units = units[-1:]

    def emit(cx: Lowering, given: list[Value]) -> Value:
        b, target, source = cx.b, reference(given[0]), reference(given[1])

        def move(unit: Type, offset: Node) -> None:
            found = places.read(cx, _place(cx, source, unit, offset))
            places.write(cx, _place(cx, target, unit, offset), found)

        backward: Node = FALSE
        if may_overlap:
            backward = b.lt(scalars.address(cx, source), scalars.address(cx, target))
        _each(cx, units, node(given[2]), move, backward)
        return given[0]

    return site.effect(_ANY_POINTER, emit)


def _set(site: Site) -> tree.Expr:
    site.expect(3)
    pointer = _pointer(site, 0, writes=True)
    site.convert(1, UCHAR)
    site.convert(2, UINT)
    units = _units(site, [pointer])

    def emit(cx: Lowering, given: list[Value]) -> Value:
        def move(unit: Type, offset: Node) -> None:
            filling = values.zero(unit.layout)
            if not unit.has_pointers:
                filling = [cx.b.concat(*[node(given[1])] * unit.size_bytes)]
            places.write(cx, _place(cx, reference(given[0]), unit, offset), filling)

        _each(cx, units, node(given[2]), move)
        return given[0]

    return site.effect(_ANY_POINTER, emit)


def handlers() -> dict[str, Handler]:
    table: dict[str, Handler] = {"memcpy": _copy, "memmove": _copy, "memset": _set}
    return table | {f"__builtin_{name}": handler for name, handler in table.items()}
