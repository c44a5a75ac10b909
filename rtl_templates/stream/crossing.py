"""The FIFO between two clock domains."""

from __future__ import annotations

from amaranth import Module, Signal
from amaranth.lib import cdc, memory, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2


class CrossingQueue(wiring.Component):
    """Holds `depth` tokens in LUT RAM, and moves one a cycle on each side.

    Each side counts its transfers in Gray code, and sees the other's count through two flip-flops.
    So a token is offered from the second edge of `o_domain` after the edge that took it.
    `i.ready`, `o.valid` and `o.payload` depend on no input. Both domains must be reset together.
    """

    def __init__(self, width: int, depth: int, *, i_domain: str, o_domain: str) -> None:
        if depth < 2 or depth.bit_count() != 1:
            raise ValueError(f"The depth must be a power of 2 from 2, not {depth}")
        self._depth, self._i_domain, self._o_domain = depth, i_domain, o_domain
        super().__init__({"i": In(stream.Signature(width)), "o": Out(stream.Signature(width))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        push, pop = self.i.valid & self.i.ready, self.o.valid & self.o.ready
        tail, pushed, pushed_seen = self._count(m, "tail", push, self._i_domain, self._o_domain)
        head, popped, popped_seen = self._count(m, "head", pop, self._o_domain, self._i_domain)
        # Gray codes that are `depth` apart differ in their two highest bits.
        m.d.comb += self.i.ready.eq(pushed != popped_seen ^ 0b11 << len(pushed) - 2)
        m.d.comb += self.o.valid.eq(popped != pushed_seen)

        m.submodules.ram = ram = memory.Memory(
            shape=len(self.i.payload), depth=self._depth, init=[]
        )
        write, read = ram.write_port(domain=self._i_domain), ram.read_port(domain="comb")
        m.d.comb += [write.addr.eq(tail), write.data.eq(self.i.payload), write.en.eq(push)]
        m.d.comb += [read.addr.eq(head), self.o.payload.eq(read.data)]
        return m

    def _count(
        self, m: Module, name: str, step: Signal, domain: str, other: str
    ) -> tuple[Signal, Signal, Signal]:
        """In binary, in Gray code, and in Gray code as the other domain sees it."""
        bits = exact_log2(self._depth) + 1
        binary, gray, seen = (Signal(bits, name=name + x) for x in ("", "_gray", "_seen"))
        after = (binary + 1)[:bits]
        with m.If(step):
            m.d[domain] += [binary.eq(after), gray.eq(after ^ after >> 1)]
        m.submodules[f"{name}_synchronizer"] = cdc.FFSynchronizer(gray, seen, o_domain=other)
        return binary, gray, seen
