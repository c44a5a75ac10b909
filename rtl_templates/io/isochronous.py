"""Isochronous streams: an endpoint moves elements at its own rate, and cannot wait."""

from __future__ import annotations

from typing import Any, Literal

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

Direction = Literal["in", "out"]
"""As the kernels see it."""


def members(direction: Direction, width: int) -> dict[str, wiring.Member]:
    flow = Out if direction == "in" else In
    return {"stream": flow(stream.Signature(width)), "lost": Out(1)}


def every(m: Module, cycles: int) -> Signal:
    """High once in so many cycles.

    It counts up, so that all bits have one reset. An iCE40 otherwise cuts the carry chain apart.
    """
    count, tick = Signal(range(cycles), name="count"), Signal(init=1)
    if cycles > 1:
        m.d.sync += [count.eq(Mux(tick, 0, count + 1)), tick.eq(~tick & (count == cycles - 2))]
    return tick


def give(m: Module, endpoint: Any, strobe: Value, element: Value) -> None:
    """Offers the element, or loses it if the last one is still there."""
    port = endpoint.stream
    is_full = port.valid & ~port.ready
    m.d.sync += [port.valid.eq(strobe | is_full), endpoint.lost.eq(strobe & is_full)]
    with m.If(strobe & ~is_full):
        m.d.sync += port.payload.eq(element)


def take(m: Module, endpoint: Any, strobe: Value) -> Signal:
    """The next element from the cycle after `strobe`, or the last again. At first it is zero."""
    port, has_begun = endpoint.stream, Signal()
    element = Signal.like(port.payload, name="element")
    m.d.comb += port.ready.eq(strobe)
    m.d.sync += endpoint.lost.eq(strobe & ~port.valid & has_begun)
    with m.If(strobe & port.valid):
        m.d.sync += [element.eq(port.payload), has_begun.eq(1)]
    return element
