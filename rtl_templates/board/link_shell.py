"""All that stands between a design and a board's pins, but for the clock and the memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from amaranth import Array, Cat, Module, ResetInserter, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.board.link import SEQUENCE_BITS, Link, Space
from clhls.rtl_templates.board.link_pipes import HostPipe, RingShape
from clhls.rtl_templates.board.ram_port import (
    PAGE_WORD_BITS,
    WORD_BYTES,
    BurstSplitter,
    HostPriority,
    ram_port,
)
from clhls.rtl_templates.bus.axi import PAGE_BYTES

STATUS_ADDRESS = 0
"""In the shell's space. It reads the count of SETs, and setting it resets the design."""
CLAIMED = 1 << SEQUENCE_BITS
"""The status bit that tells a board which a host has reset from one that has just started."""
_SHELL_CYCLES = 3


def count_address(pipe: int) -> int:
    """Reads the board's count of a pipe's elements, and sets the host's."""
    return WORD_BYTES * (1 + pipe)


def ring_address(pipe: int) -> int:
    return PAGE_BYTES * (1 + pipe)


class Shell(wiring.Component):
    """Joins the link to `design`'s `s_axi`, to its `streams`, and with its `m_axi` to `ram`.

    A reset by the host lasts until the next access, by when the memory has answered all that the
    design had asked. It leaves the link and the memory's contents alone.
    """

    def __init__(
        self, design: Any, streams: Sequence[str], *, memory_address_bits: int, divisor: int
    ) -> None:
        self._design, self._streams = design, streams
        self._memory_address_bits, self._divisor = memory_address_bits, divisor
        super().__init__(
            {"rx": In(1, init=1), "tx": Out(1, init=1), "ram": Out(ram_port(memory_address_bits))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        address_bits = max(
            self._memory_address_bits,
            len(self._design.s_axi.araddr),
            (ring_address(len(self._streams)) - 1).bit_length(),
        )
        m.submodules.link = link = Link(address_bits=address_bits, divisor=self._divisor)
        m.d.comb += [link.rx.eq(self.rx), self.tx.eq(link.tx)]
        bus, reset = link.bus, Signal(name="design_reset")
        resettable = ResetInserter(reset)
        m.submodules.design = resettable(self._design)

        answers = {
            Space.MEMORY: self._memory(m, bus, resettable),
            Space.REGISTERS: self._registers(m, bus),
            Space.SHELL: self._own_words(m, link, reset, resettable),
        }
        for space, (done, result) in answers.items():
            with m.If(done):
                m.d.comb += bus.done.eq(1)
            with m.If(bus.space >= space):
                m.d.comb += bus.result.eq(result)
        return m

    def _memory(self, m: Module, bus: Any, resettable: Any) -> tuple[Value, Value]:
        m.submodules.priority = priority = HostPriority(self._memory_address_bits)
        wiring.connect(m, priority.ram, wiring.flipped(self.ram))
        if hasattr(self._design, "m_axi"):
            splitter = BurstSplitter(self._memory_address_bits)
            m.submodules.splitter = resettable(splitter)
            wiring.connect(m, self._design.m_axi, splitter.axi)
            wiring.connect(m, splitter.ram, priority.kernels)
        command, response = priority.host.command, priority.host.response
        start = bus.start & (bus.space == Space.MEMORY)
        m.d.sync += command.valid.eq(start | command.valid & ~command.ready)
        m.d.comb += [command.p.tag.write.eq(bus.write), command.p.address.eq(bus.address)]
        m.d.comb += [command.p.data.eq(bus.value), command.p.mask.eq(-1)]
        return response.valid, response.p.data

    def _registers(self, m: Module, bus: Any) -> tuple[Value, Value]:
        axi = self._design.s_axi
        start = bus.start & (bus.space == Space.REGISTERS)
        for valid, ready, wanted in (
            (axi.awvalid, axi.awready, bus.write),
            (axi.wvalid, axi.wready, bus.write),
            (axi.arvalid, axi.arready, ~bus.write),
        ):
            m.d.sync += valid.eq(start & wanted | valid & ~ready)
        m.d.comb += [axi.awaddr[2:].eq(bus.address), axi.araddr[2:].eq(bus.address)]
        m.d.comb += [axi.wdata.eq(bus.value), axi.wstrb.eq(-1), axi.bready.eq(1), axi.rready.eq(1)]
        return axi.bvalid | axi.rvalid, axi.rdata

    def _own_words(
        self, m: Module, link: Link, reset: Signal, resettable: Any
    ) -> tuple[Value, Value]:
        bus, progress = link.bus, Signal(_SHELL_CYCLES)
        m.d.sync += progress.eq(progress << 1 | bus.start & (bus.space >= Space.SHELL))
        count = len(self._streams)
        word = bus.address[: count.bit_length()]
        page = bus.address[PAGE_WORD_BITS:][: count.bit_length()]
        write, claimed = progress[0] & bus.write, Signal()
        with m.If(bus.start):
            m.d.sync += reset.eq(0)
        with m.Elif(write & (page == 0) & (word == 0)):
            m.d.sync += [reset.eq(1), claimed.eq(1)]

        counts, pages = [Cat(link.sets_done, claimed)], []
        for number, name in enumerate(self._streams, start=1):
            port = getattr(self._design, name)
            to_kernel = self._design.signature.members[name].flow == In
            pipe = HostPipe(RingShape(len(port.payload) // 8), to_kernel=to_kernel)
            m.submodules[f"pipe_{name}"] = resettable(pipe)
            wiring.connect(m, port, pipe.kernel)
            m.d.comb += [pipe.address.eq(bus.address), pipe.value.eq(bus.value)]
            m.d.comb += pipe.write.eq(write & (page == number))
            m.d.comb += pipe.set_count.eq(write & (page == 0) & (word == number))
            counts.append(pipe.count)
            pages.append(pipe.result)
        if not pages:
            return progress[-1], counts[0]
        result = Signal(32, reset_less=True)
        m.d.sync += result.eq(Array([Array(counts)[word], *pages])[page])
        return progress[-1], result
