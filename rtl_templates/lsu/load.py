"""A load unit: addresses in, elements out, in order. Here are the unit and its outermost parts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from clhls.rtl_templates.bus.ports import Element, ReadPort, Words
from clhls.rtl_templates.lsu.part import (
    Fifo,
    Figures,
    Part,
    Stream,
    chain,
    every_part,
    room,
    through,
    total,
)
from clhls.rtl_templates.stream.parts import join, mapped, mirrored, queued, registered


@dataclass(frozen=True)
class LoadWires:
    unit: Any
    """The `LoadUnit`, for its ports."""
    bus: Any
    more: Value
    """Further words may be wanted soon."""
    restarted: Value
    """`restart`, a cycle later."""


LoadPart = Part[LoadWires]


def access_layout(address_bits: int) -> data.StructLayout:
    return data.StructLayout({"address": address_bits, "enable": 1})


class LoadUnit(wiring.Component):
    """Answers each request with the element at its address, or with old data if it is disabled.

    It takes one request a cycle, less one for each word beyond the first that it has to fetch.
    `request.ready` and `response` come from flip-flops. After a pulse on `invalidate`, no later
    request is served from anything that was read before. Only a unit with a `Walk` uses `restart`.
    """

    def __init__(self, element: Element, words: Words, parts: Sequence[LoadPart]) -> None:
        self._parts = parts
        super().__init__(
            {
                "request": In(stream.Signature(access_layout(words.address_bits))),
                "response": Out(stream.Signature(8 * element.size_bytes)),
                "invalidate": In(1),
                "restart": In(1),
                "bus": Out(ReadPort(words)),
                **{name: port for part in every_part(parts) for name, port in part.ports.items()},
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        restarted = Signal(reset_less=True)
        m.d.sync += restarted.eq(self.restart)
        wires = LoadWires(self, self.bus, self.request.valid, restarted)
        join(m, chain(m, self._parts, self.request, wires), self.response)
        return m


@dataclass(frozen=True)
class Entrance(LoadPart):
    """Queues the requests, and gives their addresses in granules.

    With a queue of depth 1 it takes a request every other cycle.
    """

    element: Element
    queue: Fifo

    @property
    def figures(self) -> Figures:
        return through(self.queue)

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        element = self.element
        payload = Cat(i.payload.address[exact_log2(element.align_bytes) :], i.payload.enable)
        entering = mapped(m, "entering", i, len(payload), payload)
        entered = queued(m, "requests", entering, room(self.queue))
        zeros = exact_log2(element.align_bytes // element.granule_bytes)
        granule, enable = entered.payload[:-1].shift_left(zeros), entered.payload[-1]
        return mapped(m, "granule", entered, access_layout(len(granule)), Cat(granule, enable))


@dataclass(frozen=True)
class Mirror(LoadPart):
    """Shows memory to the `inner` parts from its other end, so that falling addresses get the
    treatment that rising ones otherwise do. Those parts must make no bursts."""

    element: Element
    inner: tuple[LoadPart, ...]

    @property
    def figures(self) -> Figures:
        bits = self.element.aligned_bits
        return Figures(latency_cycles=1, luts=bits, ffs=bits) + total(self.inner)

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        words = wires.bus.signature.words
        if words.burst_words > 1:
            raise ValueError(f"Bursts of {words.burst_words} words cannot run backwards")
        bus = ReadPort(words).create(path=("mirrored",))
        join(m, bus.address, wires.bus.address)
        m.d.comb += [
            wires.bus.address.payload.word.eq(~bus.address.payload.word),
            bus.arrived.eq(wires.bus.arrived),
            bus.data.eq(mirrored(wires.bus.data, 8)),
        ]
        payload = Cat(self.element.mirror(i.payload.address), i.payload.enable)
        requests = registered(m, "requests", i, i.payload.shape(), payload)
        found = chain(m, self.inner, requests, replace(wires, bus=bus))
        return mapped(m, "element", found, len(found.payload), mirrored(found.payload, 8))


@dataclass(frozen=True)
class Exit(LoadPart):
    """Queues the answers, so that a stall of the pipeline need not reach the unit in its cycle."""

    queue: Fifo

    @property
    def figures(self) -> Figures:
        return through(self.queue)

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        return queued(m, "responses", i, room(self.queue))
