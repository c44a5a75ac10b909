"""The queues that tokens travel through, with the values that they carry."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import memory

from clhls.backend.units import queue
from clhls.ir.nodes import Node
from clhls.plan.design import Link

Lookup = Callable[[Node], Value]


@dataclass
class Offer:
    """A token at the entry of a cluster, which drives `taken`."""

    valid: Value
    taken: Signal
    values: dict[Node, Value]


class Lane:
    """The hardware of a `Link`. Simulation-only values go in a FIFO that follows it."""

    def __init__(self, m: Module, link: Link, name: str, *, monitors: bool) -> None:
        self._m, self._link = m, link
        self._queue = m.submodules[name] = queue(link.queue)
        self.ready: Value = self._queue.i.ready
        self.depth = link.queue.depth
        values = unpack(link.values, self._queue.o.payload)
        self._sim_only = link.sim_only if monitors else []
        if self._sim_only:
            self._sim_only_input = Signal(
                sum(g.width for g in self._sim_only), name=f"{name}_sim_only"
            )
            values |= unpack(self._sim_only, self._shadow(name))
        self.offer = Offer(self._queue.o.valid, self._queue.o.ready, values)

    def push(self, strobe: Value, lookup: Lookup) -> None:
        """`strobe` may be high only while `ready` is."""
        comb = self._m.d.comb
        comb += self._queue.i.valid.eq(strobe)
        if self._link.values:
            comb += self._queue.i.payload.eq(Cat(map(lookup, self._link.values)))
        if self._sim_only:
            comb += self._sim_only_input.eq(Cat(map(lookup, self._sim_only)))

    def _shadow(self, name: str) -> Value:
        m, real = self._m, self._queue
        bits = self._link.queue.depth.bit_length()
        ram = memory.Memory(shape=len(self._sim_only_input), depth=1 << bits, init=[])
        m.submodules[f"{name}_shadow"] = ram
        write, read = ram.write_port(), ram.read_port(domain="comb")
        m.d.comb += [write.data.eq(self._sim_only_input), write.en.eq(real.i.valid)]
        m.d.sync += write.addr.eq(write.addr + real.i.valid)
        m.d.sync += read.addr.eq(read.addr + (real.o.valid & real.o.ready))
        return read.data


def unpack(nodes: list[Node], payload: Value) -> dict[Node, Value]:
    values, low = {}, 0
    for node in nodes:
        values[node] = payload[low : low + node.width]
        low += node.width
    return values
