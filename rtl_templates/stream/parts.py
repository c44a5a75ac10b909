"""Small helpers for streams and values, which the components share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Mux, Shape, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import stream

from clhls.rtl_templates.stream.queue import Queue, Room


def new_stream(shape: ShapeLike, name: str) -> Any:
    return stream.Signature(shape).create(path=(name,))


def fires(port: Any) -> Value:
    return port.valid & port.ready


def join(m: Module, source: Any, sink: Any) -> None:
    """Connects two streams whose payloads have the same bits, whatever their shapes."""
    m.d.comb += [
        sink.valid.eq(source.valid),
        Value.cast(sink.payload).eq(source.payload),
        source.ready.eq(sink.ready),
    ]


def mapped(m: Module, name: str, source: Any, shape: ShapeLike, payload: Value) -> Any:
    """`source` with another payload."""
    result = new_stream(shape, name)
    m.d.comb += [result.valid.eq(source.valid), source.ready.eq(result.ready)]
    m.d.comb += Value.cast(result.payload).eq(payload)
    return result


def queued(m: Module, name: str, source: Any, room: Room) -> Any:
    """`source`, after a queue."""
    shape = source.payload.shape()
    m.submodules[name] = queue = Queue(Shape.cast(shape).width, *room)
    join(m, source, queue.i)
    return mapped(m, name, queue.o, shape, queue.o.payload)


def registered(m: Module, name: str, source: Any, shape: ShapeLike, payload: Value) -> Any:
    """As `mapped`, but a cycle later. Full rate; `ready` passes through combinationally."""
    result = new_stream(shape, name)
    held = Signal(Shape.cast(shape).width, name=name, reset_less=True)
    m.d.comb += [source.ready.eq(~result.valid | result.ready), result.payload.eq(held)]
    with m.If(source.ready):
        m.d.sync += [result.valid.eq(source.valid), held.eq(payload)]
    return result


def choose(index: Value, values: Sequence[Value]) -> Value:
    """`values[index]` as a tree of two-way choices, for an index that is always in range."""
    for bit in index:
        pairs = [values[k : k + 2] for k in range(0, len(values), 2)]
        values = [Mux(bit, pair[1], pair[0]) if len(pair) == 2 else pair[0] for pair in pairs]
    return values[0]


def parts(value: Value, bits: int) -> list[Value]:
    return [value[k : k + bits] for k in range(0, len(value), bits)]


def mirrored(value: Value, bits: int) -> Value:
    """`value` with its parts of `bits` bits in the opposite order."""
    return Cat(reversed(parts(value, bits)))


def stretched(value: Value, times: int) -> Value:
    """`value` with each bit repeated."""
    return Cat(bit.replicate(times) for bit in value)
