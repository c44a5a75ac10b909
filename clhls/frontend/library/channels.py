"""Channels and pipes."""

from __future__ import annotations

from functools import partial

from clhls.frontend import tree
from clhls.frontend.library.sites import Handler, Site
from clhls.frontend.lower import places, values
from clhls.frontend.lower.places import InMemory
from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import Reference, Value, reference
from clhls.frontend.problems import Invalid
from clhls.frontend.types import BOOL, INT, VOID, Endpoint, Int, Pointer, Type, align_of
from clhls.ir.nodes import FALSE, TRUE, ChannelRead, ChannelWrite, Node, const, undef


def _endpoint(site: Site, count: int, pipe: str | None = None) -> Endpoint:
    site.expect(count)
    type = site.types[0]
    if not isinstance(type, Endpoint) or type.pipe not in (pipe, pipe and "read_write"):
        wanted = f"a {pipe} pipe" if pipe else "a channel"
        raise Invalid(site.arguments[0].span, f"'{site.name}' needs {wanted}, not '{type}'")
    return type


def _transfer(cx: Lowering, end: Reference, width: int, blocking: bool, *data: Node) -> Node:
    """Writes the data, or with none, reads. Gives the access's value, if it has a width."""
    b = cx.b
    result: Node | None = None
    for tag in sorted(end.candidates):
        chosen = end.points_to(b, tag)
        if (pred := b.and_(cx.flow.pred, chosen)) is not FALSE:
            kind, channel = ChannelWrite if data else ChannelRead, cx.objects.channel(tag)
            args = [pred, end.offset, *data]
            found = b.append(kind(width=width, args=args, channel=channel, blocking=blocking))
            result = b.select(chosen, found, result) if result and width else found
    return result or undef(max(width, 1))


def _receive(cx: Lowering, end: Value, payload: Type, blocking: bool) -> tuple[Value, Node]:
    """The element, and whether there was one."""
    width = 8 * payload.size_bytes
    cx.charge(payload.scalar_count)
    bits = _transfer(cx, reference(end), width + (not blocking), blocking)
    return values.unpack(cx.b, payload, bits), TRUE if blocking else cx.b.slice(bits, width)


def _send(cx: Lowering, end: Value, payload: Type, element: Value, blocking: bool) -> Node:
    """Whether there was room."""
    cx.charge(payload.scalar_count)
    data = values.pack(cx.b, payload, element)
    room = _transfer(cx, reference(end), int(not blocking), blocking, data)
    return TRUE if blocking else room


def _pointee(pointer: Pointer, given: Value) -> InMemory:
    return InMemory(reference(given), pointer.target.layout, align_of(pointer))


def _read_channel(site: Site) -> tree.Expr:
    payload = _endpoint(site, 1).payload
    return site.effect(payload, lambda cx, given: _receive(cx, given[0], payload, True)[0])


def _read_channel_nb(site: Site) -> tree.Expr:
    payload, flag = _endpoint(site, 2).payload, site.pointer(1, writes=True)
    if not isinstance(type := flag.target, Int):
        raise site.no_match("the second argument points to a bool")

    def emit(cx: Lowering, given: list[Value]) -> Value:
        element, valid = _receive(cx, given[0], payload, blocking=False)
        places.write(cx, _pointee(flag, given[1]), [cx.b.resize(valid, type.bits)])
        return element

    return site.effect(payload, emit)


def _write_channel(blocking: bool, site: Site) -> tree.Expr:
    payload = _endpoint(site, 2).payload
    site.convert(1, payload)

    def emit(cx: Lowering, given: list[Value]) -> Value:
        room = _send(cx, given[0], payload, given[1], blocking)
        return [] if blocking else [room]

    return site.effect(VOID if blocking else BOOL, emit)


def _pipe(reads: bool, always_blocks: bool, site: Site) -> tree.Expr:
    """Gives 0 on success, and otherwise -1."""
    pipe = _endpoint(site, 2, "read_only" if reads else "write_only")
    pointer, blocking = site.pointer(1, writes=reads), always_blocks or pipe.blocking
    if pointer.target != pipe.payload:
        raise site.no_match(f"the second argument points to '{pipe.payload}'")

    def emit(cx: Lowering, given: list[Value]) -> Value:
        place = _pointee(pointer, given[1])
        if reads:
            element, done = _receive(cx, given[0], pipe.payload, blocking)
            cx.flow.branch(done, lambda: places.write(cx, place, element), lambda: None)
        else:
            done = _send(cx, given[0], pipe.payload, places.read(cx, place), blocking)
        return [cx.b.select(done, const(32, 0), -1)]

    return site.effect(INT, emit)


def handlers() -> dict[str, Handler]:
    table: dict[str, Handler] = {
        "read_pipe": partial(_pipe, True, False),
        "write_pipe": partial(_pipe, False, False),
        "read_pipe_block": partial(_pipe, True, True),
        "write_pipe_block": partial(_pipe, False, True),
    }
    for vendor in ("intel", "altera"):
        table[f"read_channel_{vendor}"] = _read_channel
        table[f"read_channel_nb_{vendor}"] = _read_channel_nb
        table[f"write_channel_{vendor}"] = partial(_write_channel, True)
        table[f"write_channel_nb_{vendor}"] = partial(_write_channel, False)
    return table
