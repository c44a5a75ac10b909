"""LiteEth, from a PHY's RGMII pins to one UDP port."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from amaranth import Instance
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from liteeth.core import LiteEthUDPIPCore
from liteeth.phy.ecp5rgmii import LiteEthPHYRGMII
from migen import If

from clhls.boards.board import Ethernet
from clhls.boards.litex.core import Core
from clhls.boards.network import Network
from clhls.rtl_templates.board.packet_format import UDP_PORT
from clhls.rtl_templates.board.packet_queue import DATAGRAM

_FIELDS = {"data": "data", "last": "last", "address": "ip_address", "length": "length"}


class UdpPort(wiring.Component):
    """A datagram that has begun at `i` must come with no gap. It answers ARP only for the host."""

    def __init__(self, phy: Ethernet, network: Network, clock_mhz: float) -> None:
        self._phy, self._network, self._clock_hz = phy, network, round(clock_mhz * 1e6)
        datagrams = stream.Signature(DATAGRAM)
        super().__init__({"i": In(datagrams), "o": Out(datagrams)})

    def elaborate(self, platform: Any) -> Instance:
        core, network = Core("clhls_liteeth"), self._network
        core.system_domain()
        phy = self._rgmii(core, platform)
        stack = LiteEthUDPIPCore(
            phy,
            network.mac,
            int(network.address),
            self._clock_hz,
            dw=32,
            with_icmp=False,
            with_ip_broadcast=False,
            with_sys_datapath=True,  # which leaves next to nothing at 125 MHz
        )
        core.module.submodules += phy, stack
        asked = stack.arp.table.sink
        stack.arp.comb += If(asked.ip_address != int(network.host), asked.valid.eq(0))
        port = stack.udp.crossbar.get_port(UDP_PORT, dw=32)
        core.source("received", port.source, self.o, _FIELDS | {"port": "src_port"})
        core.sink("sent", self.i, port.sink, _FIELDS | {"port": "dst_port"})
        core.module.comb += [
            port.sink.src_port.eq(UDP_PORT),
            port.sink.last_be.eq(port.sink.last << 3),
        ]
        return core.instance(platform)

    def _rgmii(self, core: Core, platform: Any) -> Any:
        pins, phy = platform.request("eth_rgmii", dir="-"), self._phy
        platform.add_clock_constraint(pins.rx_clk.io, LiteEthPHYRGMII.rx_clk_freq)
        clocks, pads = SimpleNamespace(), SimpleNamespace()
        for way in ("rx", "tx"):
            control = getattr(pins, f"{way}_ctl", None) or getattr(pins, f"{way}_ctrl")
            setattr(clocks, way, core.pins(f"{way}_clk", getattr(pins, f"{way}_clk")))
            setattr(pads, f"{way}_ctl", core.pins(f"{way}_ctl", control))
            setattr(pads, f"{way}_data", core.pins(f"{way}_data", getattr(pins, f"{way}_data")))
        if phy.resets_phy:
            pads.rst_n = core.pins("rst_n", pins.rst)
        return LiteEthPHYRGMII(
            clocks,
            pads,
            tx_delay=phy.tx_delay_ns * 1e-9,
            rx_delay=phy.rx_delay_ns * 1e-9,
            with_inband_status=False,
        )
