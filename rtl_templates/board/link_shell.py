"""What a host link reaches in the kernels' clock domain: registers, pipes, probes and a reset."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from amaranth import Array, Cat, Module, ResetInserter, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.board.link import SEQUENCE_BITS
from clhls.rtl_templates.board.link_pipes import HostPipe, RingShape
from clhls.rtl_templates.board.ram_port import PAGE_WORD_BITS, WORD_BYTES, BurstSplitter, ram_port
from clhls.rtl_templates.board.word_bus import Space, pass_request, word_bus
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
    """Joins `bus` to `design`'s `s_axi`, `probes` and `pipes`, and its `m_axi` to `ram`.

    A reset by the host lasts until the next access, and until the memory has `answered` all that
    the design had asked. It leaves the link and the memory's contents alone.
    """

    def __init__(self, design: Any, *, memory_address_bits: int, data_bits: int) -> None:
        self._design, self._ram_bits = design, (memory_address_bits, data_bits)
        self._pipes: Mapping[str, tuple[Any, bool]] = design.pipes
        self.address_bits = max(
            memory_address_bits,
            len(design.s_axi.araddr),
            len(design.probes.address) + 2,
            (ring_address(len(self._pipes)) - 1).bit_length(),
        )
        super().__init__(
            {
                "bus": In(word_bus(self.address_bits)),
                "sets_done": In(SEQUENCE_BITS),
                "ram": Out(ram_port(*self._ram_bits)),
                "answered": In(1, init=1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, bus, reset = self._design, self.bus, Signal(name="design_reset")
        resettable = ResetInserter(reset)
        m.submodules.design = resettable(design)
        if design.m_axi is not None:
            splitter = BurstSplitter(*self._ram_bits)
            m.submodules.splitter = resettable(splitter)
            wiring.connect(m, design.m_axi, splitter.axi)
            wiring.connect(m, splitter.ram, wiring.flipped(self.ram))

        start = self._start_after_reset(m, reset)
        pass_request(m, bus, design.probes)
        m.d.comb += design.probes.start.eq(start & (bus.space == Space.PROBES))
        answers = {
            Space.REGISTERS: self._registers(m, start & (bus.space <= Space.REGISTERS)),
            Space.SHELL: self._own_words(m, start & (bus.space == Space.SHELL), reset),
            Space.PROBES: (design.probes.done, design.probes.result),
        }
        m.d.comb += bus.done.eq(Cat(done for done, _ in answers.values()).any())
        for space, (_, result) in answers.items():
            with m.If((bus.space == space) | (space == Space.REGISTERS)):
                m.d.comb += bus.result.eq(result)
        return m

    def _start_after_reset(self, m: Module, reset: Signal) -> Value:
        waiting = Signal()
        m.d.sync += waiting.eq(self.bus.start | waiting & reset)
        with m.If(waiting & self.answered):
            m.d.sync += reset.eq(0)
        return waiting & ~reset

    def _registers(self, m: Module, start: Value) -> tuple[Value, Value]:
        bus, axi = self.bus, self._design.s_axi
        for valid, ready, wanted in (
            (axi.awvalid, axi.awready, bus.write),
            (axi.wvalid, axi.wready, bus.write),
            (axi.arvalid, axi.arready, ~bus.write),
        ):
            m.d.sync += valid.eq(start & wanted | valid & ~ready)
        m.d.comb += [axi.awaddr[2:].eq(bus.address), axi.araddr[2:].eq(bus.address)]
        m.d.comb += [axi.wdata.eq(bus.value), axi.wstrb.eq(-1), axi.bready.eq(1), axi.rready.eq(1)]
        return axi.bvalid | axi.rvalid, axi.rdata

    def _own_words(self, m: Module, start: Value, reset: Signal) -> tuple[Value, Value]:
        bus, progress = self.bus, Signal(_SHELL_CYCLES)
        m.d.sync += progress.eq(progress << 1 | start)
        count = len(self._pipes)
        word = bus.address[: count.bit_length()]
        page = bus.address[PAGE_WORD_BITS:][: count.bit_length()]
        write, claimed = progress[0] & bus.write, Signal()
        with m.If(write & (page == 0) & (word == 0)):
            m.d.sync += [reset.eq(1), claimed.eq(1)]

        counts, pages = [Cat(self.sets_done, claimed)], []
        for number, (name, (port, to_kernel)) in enumerate(self._pipes.items(), start=1):
            pipe = HostPipe(RingShape(len(port.payload) // 8), to_kernel=to_kernel)
            m.submodules[f"pipe_{name}"] = ResetInserter(reset)(pipe)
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
