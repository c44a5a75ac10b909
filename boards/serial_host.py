"""A board whose host is on a UART, and whose memory is on chip or behind `SdramController`."""

from __future__ import annotations

from typing import Any

from amaranth import ClockDomain, ClockSignal, Module
from amaranth.lib import io, wiring

from clhls.boards.board import Spram
from clhls.boards.clocking import Output, Pll
from clhls.boards.hosts import Host, in_link_domain
from clhls.rtl_templates.board.chip_ram import BlockRamMemory, SpramMemory
from clhls.rtl_templates.board.link import Link
from clhls.rtl_templates.board.ram_port import HostPriority
from clhls.rtl_templates.board.sdram import SdramController
from clhls.rtl_templates.board.sdram_chip import SdramChip
from clhls.rtl_templates.board.uart import link_rate
from clhls.rtl_templates.board.word_bus import MemoryTap

_SDRAM_LEAD_NS = 4.5
"""How long before the controller's clock the SDRAM's rises.

The lead is the hold time of what the FPGA drives, and it cancels the pads' delays so that read
data is steady at the controller's next edge. Being a time, not a phase, it suits any slower clock.
"""


class SerialHost(Host):
    """A RAM on the chip has no rate of its own, so it is on the kernels' clock."""

    def clocks(self, m: Module, pll: Pll) -> list[Output]:
        outputs = super().clocks(m, pll)
        if isinstance(self._board.memory, SdramChip):
            m.domains.sdram = ClockDomain(reset_less=True)
            outputs.append(
                Output("CLKOS3", ClockSignal("sdram"), pll.output_divider, _SDRAM_LEAD_NS)
            )
        return outputs

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        memory, (shell, crossing) = self._board.memory, self._shell(m)
        link = Link(
            address_bits=shell.address_bits, divisor=link_rate(self._board.baud, self._mhz)[1]
        )
        tap = MemoryTap(shell.address_bits, self._target.address_bits)
        uart = platform.request("uart", dir="-")
        m.submodules.link = in_link_domain(link)
        m.submodules.rx = rx = io.Buffer("i", uart.rx)
        m.submodules.tx = tx = io.Buffer("o", uart.tx)
        m.d.comb += [link.rx.eq(rx.i), tx.o.eq(link.tx), shell.sets_done.eq(link.sets_done)]

        if isinstance(memory, SdramChip):
            sdram = SdramController(memory, self._mhz)
            m.submodules.tap, m.submodules.memory = in_link_domain(tap), in_link_domain(sdram)
            joins = [(link.bus, tap.bus), (tap.rest, crossing.near), (crossing.far, shell.bus)]
            self._share_dram(m, shell, tap.ram, sdram.port)
            pads = _sdram_pads(sdram.pins, platform.request(memory.resource, dir="-"))
            m.submodules.sdram_pads = in_link_domain(pads)
            # The link hears nothing until the memory can answer.
            m.d.comb += link.rx.eq(rx.i | ~sdram.ready)
        else:
            bits = self._target.address_bits
            ram = SpramMemory() if isinstance(memory, Spram) else BlockRamMemory(bits)
            m.submodules.priority = priority = HostPriority(bits)
            m.submodules.tap, m.submodules.memory = tap, ram
            joins = [(link.bus, crossing.near), (crossing.far, tap.bus), (tap.rest, shell.bus)]
            joins += [(tap.ram, priority.host), (shell.ram, priority.kernels)]
            joins.append((priority.ram, ram.port))
            m.d.comb += [x.eq(ram.port.command.valid) for x in self._design.memory_events.values()]
        for pair in joins:
            wiring.connect(m, *pair)
        return m


def _sdram_pads(pins: Any, pads: Any) -> Module:
    """Every signal passes a register in its pad, so its timing does not depend on the placement."""
    m = Module()
    m.submodules.clk = clock = io.DDRBuffer("o", pads.clk, o_domain="sdram")
    m.d.comb += [clock.o[0].eq(1), clock.o[1].eq(0)]
    outputs = {name: getattr(pins, name) for name in ("ras", "cas", "we", "ba", "a", "dqm")}
    for name, value in (outputs | {"cs": 1, "clk_en": 1}).items():
        if hasattr(pads, name):
            m.submodules[name] = buffer = io.FFBuffer("o", getattr(pads, name))
            m.d.comb += buffer.o.eq(value)
    m.submodules.dq = dq = io.FFBuffer("io", pads.dq)
    m.d.comb += [dq.o.eq(pins.dq_o), dq.oe.eq(pins.dq_oe), pins.dq_i.eq(dq.i)]
    return m
