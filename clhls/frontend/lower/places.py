"""Reads and writes of variables and of memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from clhls.frontend.lower import values
from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import NULL_TAG, TAG_BITS, Reference, Scalar, Value
from clhls.frontend.problems import Invalid
from clhls.frontend.tree import Variable
from clhls.frontend.types import ULONG, Layout, Number, Type, alignment_at, innermost, repeated
from clhls.ir.nodes import FALSE, Check, Const, LsuKind, Node, const
from clhls.ir.objects import Memory, Space
from clhls.ir.opcodes import Opcode

_FARTHEST_BYTES = (1 << 31) - 1

_WORD = ULONG
"""A wider integer is read and written in these, as a vector is."""


@dataclass(frozen=True)
class InMemory:
    pointer: Reference
    layout: Layout
    """From the pointer."""
    align_bytes: int
    """Of the pointer."""
    volatile: bool = False
    lsu: LsuKind | None = None
    cache_bytes: int | None = None


@dataclass(frozen=True)
class InValue:
    variable: Variable
    layout: Layout
    """From the start of the variable."""
    offset_bytes: int = 0
    temporary: Value | None = None
    """The value of a variable that nothing can assign."""


Place = InMemory | InValue


def shifted(layout: Layout, offset_bytes: int) -> Layout:
    return tuple((at + offset_bytes, leaf) for at, leaf in layout) if offset_bytes else layout


def distance(cx: Lowering, elements: Node, element_bytes: int) -> Node:
    """In bytes. A constant that does not fit must not wrap round into the buffer."""
    farthest = _FARTHEST_BYTES // max(element_bytes, 1)
    if isinstance(elements, Const) and abs(elements.signed * element_bytes) >> 31:
        cx.warnings.append((cx.b.span, "this index is too large for a 32-bit address"))
        elements = const(32, farthest)
    return cx.b.no_wrap(Opcode.MUL, elements, element_bytes)


def pointer_to(cx: Lowering, variable: Variable) -> Reference:
    if (channel := variable.channel) is not None:
        return Reference.to(cx.objects.tag(variable, lambda: channel))
    if variable.static:
        return _static(cx, variable, variable.static.initial)
    space = Space.LOCAL if variable.qualifiers.space == "local" else Space.PRIVATE
    if variable.contents is not None:
        space = Space.CONSTANT
    else:
        cx.require_run_time()

    # Each inlined call has private variables of its own.
    shared = space is not Space.PRIVATE or variable.qualifiers.space == "constant"
    key = variable if shared else (cx.calls, variable)
    return Reference.to(cx.objects.tag(key, lambda: on_chip(variable, space, variable.contents)))


def _static(cx: Lowering, variable: Variable, initial: bytes | None) -> Reference:
    """A kernel has given a memory to each that changes, so a new one is a table."""
    if not cx.is_run_time:
        initial = None  # in a constant expression, only the address is known
    elif initial is None:
        note = variable.span, "it is declared here"
        raise Invalid(cx.b.span, f"'{variable.name}' is extern, and is never defined", note=note)
    else:
        cx.statics.observe(cx.entry, variable, writes=False)
    tag = cx.objects.tag(variable, lambda: on_chip(variable, Space.CONSTANT, initial))
    cx.static_at[tag] = variable
    return Reference.to(tag)


def on_chip(variable: Variable, space: Space, contents: bytes | None) -> Memory:
    return Memory(
        name=variable.name,
        space=space,
        size_bytes=variable.type.size_bytes,
        element_bytes=innermost(variable.type).size_bytes,
        span=variable.span,
        contents=contents,
        hints=variable.hints,
    )


def read(cx: Lowering, place: Place) -> Value:
    cx.charge(len(place.layout) - 1)
    if isinstance(place, InValue):
        variable = place.variable
        if place.temporary is None:
            cx.require_run_time()
        whole = place.temporary or cx.flow.values[variable]
        if place.layout is variable.type.layout:
            return whole
        return values.extract(cx.b, variable.type, whole, place.layout)
    result = None
    for tag, pred in targets(cx, place.pointer, place.layout, writes=False):
        found = [_load(cx, place, tag, pred, at, leaf) for at, leaf in place.layout]
        chosen = place.pointer.points_to(cx.b, tag)
        result = found if result is None else values.select(cx.b, chosen, found, result)
    return values.undefined(place.layout) if result is None else result


def write(cx: Lowering, place: Place, value: Value) -> None:
    cx.require_run_time()
    cx.charge(len(value) - 1)
    # The `hi` of three lanes names its one real lane twice; the first is the one that counts.
    pairs = list(zip(place.layout, value, strict=True))
    pairs = [pair for k, pair in enumerate(pairs) if not k or pair[0] != pairs[k - 1][0]]
    if isinstance(place, InValue):
        variable = place.variable
        whole = list(cx.flow.values[variable])
        cx.charge(len(whole) // 64)
        layout, scalars = tuple(part for part, _ in pairs), [scalar for _, scalar in pairs]
        values.insert(cx.b, variable.type, whole, layout, values.named(scalars, variable.name))
        cx.flow.values[variable] = whole
        return
    for tag, pred in targets(cx, place.pointer, place.layout, writes=True):
        for (at, leaf), scalar in pairs:
            _store(cx, place, tag, pred, at, leaf, scalar)


def targets(
    cx: Lowering, pointer: Reference, layout: Layout, *, writes: bool
) -> Iterator[tuple[int, Node]]:
    """Each memory that an access may reach and the predicate that it does, with bounds checked."""
    b = cx.b
    start = min(at for at, _ in layout)
    size_bytes = max(at + leaf.size_bytes for at, leaf in layout) - start
    for tag in sorted(pointer.candidates or {NULL_TAG}):
        pred = b.and_(cx.flow.pred, pointer.points_to(b, tag) if pointer.candidates else 1)
        if pred is FALSE:
            continue
        cx.charge(len(layout))
        memory = cx.objects.memory(tag)
        offset = const(32, size_bytes) if tag == NULL_TAG else pointer.moved(b, start).offset
        if writes and tag in cx.static_at:
            cx.statics.observe(cx.entry, cx.static_at[tag], writes=True)
        elif writes and tag != NULL_TAG and (memory.space is Space.CONSTANT or tag in cx.read_only):
            raise Invalid(b.span, f"cannot write to '{memory.name}', which is constant")
        known = isinstance(offset, Const) and memory.argument is None
        if not (known and _inside(memory, offset, size_bytes)):
            if known and tag != NULL_TAG:
                cx.warnings.append((b.span, f"this access is outside '{memory.name}'"))
            b.append(
                Check(args=[pred, offset], memory=memory, size_bytes=size_bytes, writes=writes)
            )
        if tag != NULL_TAG:
            yield tag, pred


def _inside(memory: Memory, offset: Node, size_bytes: int) -> bool:
    return isinstance(offset, Const) and offset.value + size_bytes <= (memory.size_bytes or 0)


def _site(cx: Lowering, place: InMemory, memory: Memory, at: int) -> tuple[Node, dict[str, object]]:
    """The offset of one scalar, and the fields of its access."""
    offset = place.pointer.moved(cx.b, at).offset
    align_bytes = alignment_at(place.align_bytes, at)
    if isinstance(offset, Const):
        align_bytes = alignment_at(align_bytes, offset.value)
    return offset, {
        "align_bytes": align_bytes,
        "volatile": place.volatile and memory.space in (Space.GLOBAL, Space.LOCAL),
        "lsu": place.lsu,
        "cache_bytes": place.cache_bytes,
    }


def _load(cx: Lowering, place: InMemory, tag: int, pred: Node, at: int, leaf: Type) -> Scalar:
    b, memory, size = cx.b, cx.objects.memory(tag), leaf.size_bytes
    offset, fields = _site(cx, place, memory, at)
    bits: Node
    if size > _WORD.size_bytes:
        words = [_load(cx, place, tag, pred, at + k, _WORD) for k, _ in _words_of(leaf)]
        bits = b.concat(*values.nodes(words))
    elif memory.contents and isinstance(offset, Const) and _inside(memory, offset, size):
        data = memory.contents[offset.value : offset.value + size]
        bits = const(8 * size, int.from_bytes(data, "little"))
    else:
        bits = b.load(pred, memory, offset, 8 * size, **fields)
    if isinstance(leaf, Number):
        return values.loaded(b, bits, leaf)
    candidates = _held(cx, tag)
    if len(candidates) <= 1:
        return Reference.among(candidates, bits)
    return Reference(candidates, b.load(pred, _tags_of(cx, tag), offset, TAG_BITS, **fields), bits)


def _store(
    cx: Lowering, place: InMemory, tag: int, pred: Node, at: int, leaf: Type, scalar: Scalar
) -> None:
    b, memory = cx.b, cx.objects.memory(tag)
    offset, fields = _site(cx, place, memory, at)
    if isinstance(scalar, Node) and leaf.size_bytes > _WORD.size_bytes:
        bits = values.stored(b, scalar, leaf)
        for k, _ in _words_of(leaf):
            _store(cx, place, tag, pred, at + k, _WORD, b.slice(bits, 8 * k, _WORD.bits))
        return
    if isinstance(scalar, Node):
        b.store(pred, memory, offset, values.stored(b, scalar, leaf), **fields)
        return
    cx.objects.observe(("held", tag), scalar.candidates)
    b.store(pred, memory, offset, scalar.offset, **fields)
    if len(_held(cx, tag)) > 1:
        b.store(pred, _tags_of(cx, tag), offset, scalar.tag, **fields)


def _words_of(wide: Type) -> Layout:
    return repeated(_WORD, wide.size_bytes // _WORD.size_bytes)


def _held(cx: Lowering, tag: int) -> frozenset[int]:
    """The objects that the pointers kept in a memory can lead to."""
    memory = cx.objects.memory(tag)
    if memory.space in (Space.GLOBAL, Space.CONSTANT):
        message = f"pointers cannot be kept in '{memory.name}', which is outside the kernel"
        raise Invalid(cx.b.span, message, "keep an index instead")
    return cx.objects.assume(("held", tag))


def _tags_of(cx: Lowering, tag: int) -> Memory:
    """A pointer in memory is its offset. Its tag is at the same place in this second memory."""
    memory = cx.objects.memory(tag)
    tags = cx.objects.tag(("tags", tag), lambda: replace(memory, name=f"{memory.name}_object"))
    return cx.objects.memory(tags)


def memories_of(cx: Lowering, tag: int) -> list[Memory]:
    """A variable's memory, and that of its pointers' tags if it needs one."""
    tags = [_tags_of(cx, tag)] if len(cx.objects.assume(("held", tag))) > 1 else []
    return [cx.objects.memory(tag), *tags]
