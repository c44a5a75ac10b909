"""A board whose host is on Ethernet, and whose memory is behind LiteDRAM."""

from __future__ import annotations

from typing import Any

from amaranth import ClockDomain, ClockSignal, Const, Instance, Module, Signal
from amaranth.lib import cdc, io, wiring

from clhls.boards.board import Board
from clhls.boards.clocking import LINK, Output, Pll
from clhls.boards.hosts import Host, in_link_domain
from clhls.boards.litex.dram import Dram, EdgeClock
from clhls.boards.litex.ethernet import UdpPort
from clhls.boards.network import Network
from clhls.rtl_templates.board.native_port import ReadModifyWrite
from clhls.rtl_templates.board.packet_link import PacketLink
from clhls.rtl_templates.board.sdram_chip import LiteDram

_INIT_MHZ = 25
"""Of the clock that starts a DDR3 PHY, and runs while the others are stopped."""


class EthernetHost(Host):
    def __init__(self, board: Board, design: Any, link_mhz: float, network: Network) -> None:
        super().__init__(board, design, link_mhz)
        assert isinstance(board.memory, LiteDram) and board.ethernet
        self._chip, self._phy, self._network = board.memory, board.ethernet, network
        self._edge, self.steady = EdgeClock(), Signal()

    def clocks(self, m: Module, pll: Pll) -> list[Output]:
        """As LiteX clocks these PHYs: an SDR chip in antiphase, and DDR3 from an edge clock."""
        edge = self._edge
        if not self._chip.is_ddr3:
            m.domains.sdram = ClockDomain(reset_less=True)
            m.d.comb += self.steady.eq(self.locked)
            antiphase = Output(
                "CLKOS3", ClockSignal("sdram"), pll.output_divider, 500 / pll.output_mhz
            )
            return [*super().clocks(m, pll), antiphase]
        m.domains.init = init = ClockDomain()
        m.submodules.init_reset = cdc.ResetSynchronizer(~self.locked, domain="init")
        m.d.comb += [edge.init_clock.eq(init.clk), edge.init_reset.eq(init.rst)]
        m.d.comb += self.steady.eq(self.locked & ~edge.reset)
        # The bridge reaches the DRAM's side of the die from a PLL on either side.
        doubled, bridged = Signal(), Signal()
        m.submodules.bridge = Instance(
            "ECLKBRIDGECS", i_CLK0=doubled, i_SEL=Const(0), o_ECSOUT=bridged
        )
        m.submodules.edge_clock = Instance(
            "ECLKSYNCB", i_ECLKI=bridged, i_STOP=edge.stop, o_ECLKO=edge.clock
        )
        m.submodules.divider = Instance(
            "CLKDIVF",
            p_DIV="2.0",
            i_ALIGNWD=Const(0),
            i_CLKI=edge.clock,
            i_RST=edge.reset,
            o_CDIVX=ClockSignal(LINK),
        )
        return [
            Output("CLKOS", doubled, pll.output_divider),
            Output("CLKOS2", init.clk, pll.divider_for(_INIT_MHZ)),
        ]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        chip, (shell, crossing) = self._chip, self._shell(m)
        pins = platform.request(chip.resource, dir="-")
        udp = UdpPort(self._phy, self._network, self._mhz)
        link = PacketLink(
            int(self._network.host),
            address_bits=shell.address_bits,
            memory_address_bits=chip.address_bits,
            data_bits=chip.word_bits,
        )
        dram = Dram(chip, self._mhz, pins, shell.address_bits, self._edge)
        m.submodules.udp, m.submodules.link, m.submodules.dram = map(
            in_link_domain, (udp, link, dram)
        )
        joins = [(udp.o, link.i), (link.o, udp.i), (link.dram, dram.bus)]
        joins += [(link.bus, crossing.near), (crossing.far, shell.bus)]
        port = dram.port
        if not chip.mask_pins:
            m.submodules.merger = in_link_domain(merger := ReadModifyWrite(*self._ram_bits))
            joins.append((merger.ram, port))
            port = merger.port
        self._share_dram(m, shell, link.ram, port)
        for pair in joins:
            wiring.connect(m, *pair)
        if not chip.is_ddr3:
            m.submodules.sdram_clk = clock = io.DDRBuffer("o", pins.clk, o_domain="sdram")
            m.d.comb += [clock.o[0].eq(1), clock.o[1].eq(0)]
        return m
