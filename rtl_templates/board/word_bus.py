"""The bus on which a host link reads and writes single words, and its ways to what answers."""

from __future__ import annotations

import enum
from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import cdc, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.board.ram_port import ram_port

_REQUEST = {"write": 1, "space": 2, "value": 32}


class Space(enum.IntEnum):
    MEMORY = 0
    REGISTERS = 1
    SHELL = 2
    PROBES = 3
    DRAM = 4
    """The controller's own registers. Only the packet link has it, on a bus of its own."""


def word_bus(address_bits: int) -> wiring.Signature:
    """One access at a time. `start` and `done` last a cycle; the rest holds between them."""
    outputs = _REQUEST | {"start": 1, "address": address_bits - 2}
    return wiring.Signature(
        {name: Out(width) for name, width in outputs.items()} | {"done": In(1), "result": In(32)}
    )


def pass_request(m: Module, source: Any, sink: Any) -> None:
    """All but `start`."""
    m.d.comb += [getattr(sink, x).eq(getattr(source, x)) for x in (*_REQUEST, "address")]


class WordCrossing(wiring.Component):
    """Takes accesses from `near`, which is in `domain`, to `far`, in 4 cycles each way.

    Only `start` and `done` are synchronised. The rest is steady by the time that they arrive.
    """

    def __init__(self, address_bits: int, domain: str) -> None:
        self._domain = domain
        super().__init__({"near": In(word_bus(address_bits)), "far": Out(word_bus(address_bits))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        near, far = self.near, self.far
        pass_request(m, near, far)
        m.d.sync += far.start.eq(_pulse(m, "start", near.start, self._domain, "sync"))
        m.d.comb += near.done.eq(_pulse(m, "done", far.done, "sync", self._domain))
        result = Signal(32, reset_less=True)
        with m.If(far.done):
            m.d.sync += result.eq(far.result)
        m.d.comb += near.result.eq(result)
        return m


def _pulse(m: Module, name: str, pulse: Value, source: str, sink: str) -> Value:
    """Unlike `cdc.PulseSynchronizer`, it keeps a pulse that comes while `sink` is in reset."""
    toggle, seen, before = (Signal(name=f"{name}_{x}") for x in ("toggle", "seen", "before"))
    m.d[source] += toggle.eq(toggle ^ pulse)
    m.submodules[f"{name}_synchronizer"] = cdc.FFSynchronizer(toggle, seen, o_domain=sink)
    m.d[sink] += before.eq(seen)
    return seen ^ before


class MemoryTap(wiring.Component):
    """Sends the accesses of `Space.MEMORY` to `ram`, and passes the others on to `rest`."""

    def __init__(self, address_bits: int, memory_address_bits: int) -> None:
        bus = word_bus(address_bits)
        ram = ram_port(memory_address_bits)
        super().__init__({"bus": In(bus), "rest": Out(bus), "ram": Out(ram)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus, rest, command, response = self.bus, self.rest, self.ram.command, self.ram.response
        is_memory = bus.space == Space.MEMORY
        pass_request(m, bus, rest)
        m.d.comb += rest.start.eq(bus.start & ~is_memory)
        m.d.sync += command.valid.eq(bus.start & is_memory | command.valid & ~command.ready)
        m.d.comb += [command.p.tag.write.eq(bus.write), command.p.address.eq(bus.address)]
        m.d.comb += [command.p.data.eq(bus.value), command.p.mask.eq(-1)]
        m.d.comb += bus.done.eq(response.valid | rest.done)
        m.d.comb += bus.result.eq(Mux(is_memory, response.p.data, rest.result))
        return m
