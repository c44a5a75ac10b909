"""Vector loads and stores, atomics, and the choice of load-store unit."""

from __future__ import annotations

from functools import partial

from clhls.frontend import tree
from clhls.frontend.check import declarators
from clhls.frontend.library.casts import ROUNDINGS
from clhls.frontend.library.sites import Handler, Site
from clhls.frontend.lower import constants, places, scalars
from clhls.frontend.lower.places import InMemory
from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import Value, node, nodes, reference
from clhls.frontend.problems import Invalid
from clhls.frontend.types import (
    DOUBLE,
    FLOAT,
    HALF,
    INT,
    LONG,
    UINT,
    ULONG,
    VECTOR_LENGTHS,
    VOID,
    Int,
    Number,
    Pointer,
    align_of,
    lanes_of,
    repeated,
)
from clhls.ir.nodes import Atomic, AtomicKind, LsuKind, Node, const, undef
from clhls.ir.opcodes import Rounding

# For unsigned and for signed operands.
_ATOMICS: dict[str, tuple[AtomicKind, AtomicKind]] = {
    "add": ("add", "add"),
    "sub": ("add", "add"),
    "inc": ("add", "add"),
    "dec": ("add", "add"),
    "and": ("and", "and"),
    "or": ("or", "or"),
    "xor": ("xor", "xor"),
    "min": ("umin", "smin"),
    "max": ("umax", "smax"),
    "xchg": ("xchg", "xchg"),
    "cmpxchg": ("cmpxchg", "cmpxchg"),
}
_UNITS: dict[str, LsuKind] = {
    "__pipelined": "pipelined",
    "__prefetching": "prefetching",
    "__burst_coalesced": "burst-coalesced",
    "__burst_coalesced_cached": "cached",
}


def _vector_place(
    cx: Lowering, pointer: Pointer, count: int, aligned: bool, index: Value, base: Value
) -> InMemory:
    element = pointer.target
    stride = element.size_bytes * (4 if aligned and count == 3 else count)
    start = reference(base).moved(cx.b, places.distance(cx, node(index), stride))
    align_bytes = stride if aligned else min(align_of(pointer), element.size_bytes)
    return InMemory(start, repeated(element, count), align_bytes, pointer.qualifiers.volatile)


def _elements(site: Site, *, writes: bool) -> tuple[Pointer, Number, bool]:
    """Checks the index and the pointer that end a call. Also says whether it converts halves."""
    site.expect(2 + writes)
    site.convert(writes, UINT)
    pointer, halves = site.pointer(1 + writes, writes=writes), "half" in site.name
    element = pointer.target
    if not isinstance(element, Number) or element.bits % 8 or (halves and element != HALF):
        raise site.no_match()
    return pointer, element, halves


def _vload(count: int, site: Site) -> tree.Expr:
    pointer, element, halves = _elements(site, writes=False)
    lane = FLOAT if halves else element

    def emit(cx: Lowering, given: list[Value]) -> Value:
        found = places.read(cx, _vector_place(cx, pointer, count, "vloada" in site.name, *given))
        return [scalars.convert_number(cx.b, x, element, lane, cx.mode) for x in nodes(found)]

    return site.launch_value(lanes_of(lane, count), emit)


def _vstore(count: int, rounding: Rounding | None, site: Site) -> tree.Expr:
    pointer, element, halves = _elements(site, writes=True)
    lane = element
    if halves:
        lane = DOUBLE if site.types[0].lane == DOUBLE else FLOAT
    site.convert(0, lanes_of(lane, count))

    def emit(cx: Lowering, given: list[Value]) -> Value:
        data = nodes(given[0])
        place = _vector_place(cx, pointer, count, "vstorea" in site.name, *given[1:])
        stored: Value = [
            scalars.convert_number(cx.b, x, lane, element, cx.mode, rounding) for x in data
        ]
        places.write(cx, place, stored)
        return []

    return site.effect(VOID, emit)


def _atomic(operation: str, site: Site) -> tree.Expr:
    site.expect({"inc": 1, "dec": 1, "cmpxchg": 3}.get(operation, 2))
    pointer = site.pointer(0, writes=True)
    type = pointer.target
    if pointer.qualifiers.space == "private":
        raise site.no_match("atomics are for __global and __local memory")
    if type not in (INT, UINT, LONG, ULONG) and (type, operation) != (FLOAT, "xchg"):
        raise site.no_match("atomics are for integers of 32 or 64 bits, and atomic_xchg for floats")
    for index in range(1, len(site.arguments)):
        site.convert(index, type)
    kind = _ATOMICS[operation][isinstance(type, Int) and type.signed]
    width = 8 * type.size_bytes

    def emit(cx: Lowering, given: list[Value]) -> Value:
        b, target = cx.b, reference(given[0])
        operands = [node(operand) for operand in given[:0:-1]] or [const(width, 1)]
        if operation in ("sub", "dec"):
            operands = [b.sub(0, operands[0])]
        old: Node | None = None
        for tag, pred in places.targets(cx, target, type.layout, writes=True):
            found = b.append(
                Atomic(
                    width=width,
                    args=[pred, target.offset, *operands],
                    memory=cx.objects.memory(tag),
                    align_bytes=type.size_bytes,
                    atomic=True,
                    kind=kind,
                )
            )
            old = found if old is None else b.select(target.points_to(b, tag), found, old)
        return [old or undef(width)]

    return site.effect(type, emit)


def _through_unit(lsu: LsuKind, site: Site) -> tree.Expr:
    writes = site.name.endswith("_store")
    site.expect(2 if writes or lsu == "cached" else 1)
    pointer = site.pointer(0, writes=writes)
    type, cache_bytes = pointer.target, None
    declarators.require_value(type, site.span)
    if pointer.qualifiers.space not in ("global", "constant"):
        raise site.no_match("load-store units are for __global memory")
    if writes:
        site.convert(1, type)
    elif lsu == "cached":
        cache_bytes = constants.integer(size := site.arguments.pop())
        if cache_bytes is None or cache_bytes < 0:
            raise Invalid(size.span, "the size of a cache must be a constant number of bytes")

    def emit(cx: Lowering, given: list[Value]) -> Value:
        volatile = pointer.qualifiers.volatile
        start = reference(given[0])
        place = InMemory(start, type.layout, align_of(pointer), volatile, lsu, cache_bytes)
        if not writes:
            return places.read(cx, place)
        places.write(cx, place, given[1])
        return []

    return site.effect(VOID if writes else type, emit)


def _prefetch(site: Site) -> tree.Expr:
    """A hint with no effect on what the kernel computes."""
    site.expect(2)
    site.pointer(0, writes=False)
    site.convert(1, UINT)
    message = "'prefetch' is ignored: a load unit fetches ahead when its addresses are sequential"
    site.cx.problems.warn(site.span, message)
    return site.launch_value(VOID, lambda cx, given: [])


def handlers() -> dict[str, Handler]:
    table: dict[str, Handler] = {"prefetch": _prefetch}
    for count in VECTOR_LENGTHS:
        table[f"vload{count}"] = partial(_vload, count)
        table[f"vstore{count}"] = partial(_vstore, count, None)
    for count in (1, *VECTOR_LENGTHS):
        for form in (f"{a}_half{count if count > 1 else ''}" for a in ("", "a")):
            table[f"vload{form}"] = partial(_vload, count)
            for suffix, rounding in ROUNDINGS.items():
                table[f"vstore{form}{suffix}"] = partial(_vstore, count, rounding)
    for operation in _ATOMICS:
        table[f"atomic_{operation}"] = table[f"atom_{operation}"] = partial(_atomic, operation)
    for prefix, lsu in _UNITS.items():
        table[f"{prefix}_load"] = partial(_through_unit, lsu)
        if lsu in ("pipelined", "burst-coalesced"):
            table[f"{prefix}_store"] = partial(_through_unit, lsu)
    return table
