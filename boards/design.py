"""A whole board's design: the kernels with their clocks, resets, memory, host link and pins."""

from __future__ import annotations

from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

from amaranth import ClockDomain, ClockSignal, Elaboratable, Module, Signal, Value
from amaranth.lib import cdc, io

from clhls.boards.board import Board
from clhls.boards.clocking import (
    LINK,
    Output,
    Pll,
    drive_fixed_clocks,
    drive_kernel_clock,
    nearest_pll,
)
from clhls.boards.endpoints.pins import Pads
from clhls.boards.endpoints.wiring import join_pins, join_streams, join_video, make_endpoints
from clhls.boards.hosts import Host
from clhls.boards.network import Network
from clhls.boards.serial_host import SerialHost
from clhls.errors import ToolchainError
from clhls.manifest import Manifest
from clhls.rtl_templates.io import dvi

_RESET_COUNT_BITS = 10
"""An iCE40's block RAM reads as zero for some microseconds after configuration."""
_VIDEO_MHZ = dvi.PIXEL_MHZ * dvi.CYCLES_PER_PIXEL


@dataclass(frozen=True)
class Fitting:
    """What a build chooses beside the program."""

    pll: Pll
    """The kernels'."""
    link_mhz: float
    """The most for the link and any DRAM, if a PLL makes their clock."""
    network: Network | None = None


class BoardDesign(Elaboratable):
    """`design` is a `backend.probed.Probed`. One that needs no host gets no link."""

    def __init__(self, board: Board, fitting: Fitting, design: Any, manifest: Manifest) -> None:
        self._board, self._fitting, self._design, self._manifest = board, fitting, design, manifest
        self._family = board.target.family.name
        self.endpoints = make_endpoints(manifest, board.platform(), fitting.pll.output_mhz)
        self._video = next((x for x in self.endpoints if isinstance(x.core, dvi.Dvi)), None)
        self._ratio = 2 if getattr(board.memory, "is_ddr3", False) else 1
        self._fixed = self._choose_fixed_pll() if self._family == "ecp5" else None
        self.link_mhz = self._fixed.output_mhz / self._ratio if self._fixed else board.link_mhz

    def _choose_fixed_pll(self) -> Pll:
        board, mhz = self._board, self._ratio * self._fitting.link_mhz
        pll = nearest_pll("ecp5", board.oscillator_mhz, mhz, _VIDEO_MHZ if self._video else None)
        if pll is None and self._video:
            raise self._video.request.error(f"the board's oscillator cannot make {_VIDEO_MHZ} MHz")
        if pll is None:
            raise ToolchainError(f"the PLL of {board.name} makes no clock as slow as {mhz:.4g} MHz")
        return pll

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.domains.sync = sync = ClockDomain()
        locked, oscillator = drive_kernel_clock(m, platform, self._family, self._fitting.pll)
        outputs, fixed_locked = list[Output](), Signal(init=1)
        if self._manifest.needs_host:
            m.domains += (link := ClockDomain(LINK))
            m.submodules.host = host = self._host()
            outputs += host.clocks(m, self._fixed) if self._fixed else ()
            if not self._fixed:
                ratio = round(self._board.oscillator_mhz / self.link_mhz)
                m.d.comb += link.clk.eq(_divided(m, oscillator, ratio))
            m.d.comb += host.locked.eq(locked & fixed_locked)
            m.submodules.link_reset = cdc.ResetSynchronizer(~host.steady, domain=LINK)
            # So both sides of every crossing are in reset together, and the link leaves it first.
            m.d.comb += sync.rst.eq(_reset_until_steady(m, ~link.rst))
        else:
            m.submodules.design = self._design
            m.d.comb += sync.rst.eq(_reset_until_steady(m, locked))
        if self._video:
            if self._fixed is None:
                raise self._video.request.error("DVI needs an ECP5")
            m.domains += ClockDomain(dvi.DOMAIN)
            m.submodules.video_reset = cdc.ResetSynchronizer(~fixed_locked, domain=dvi.DOMAIN)
            video = Output("CLKOS", ClockSignal(dvi.DOMAIN), self._fixed.divider_for(_VIDEO_MHZ))
            is_taken = any(each.pin == video.pin for each in outputs)  # by a DDR3's edge clock
            outputs.append(replace(video, pin="CLKOS3") if is_taken else video)
        if self._fixed and outputs:
            m.d.comb += fixed_locked.eq(drive_fixed_clocks(m, self._fixed, oscillator, outputs))
        self._join_pins(m, platform)
        return m

    def _host(self) -> Host:
        board, network = self._board, self._fitting.network
        if not board.ethernet:
            return SerialHost(board, self._design, self.link_mhz)
        if not (find_spec("liteeth") and find_spec("litedram")):
            raise ToolchainError(f"{board.name} needs LiteX's cores; pip install 'clhls[litex]'")
        from clhls.boards.litex.host import EthernetHost

        assert network is not None
        return EthernetHost(board, self._design, self.link_mhz, network)

    def _join_pins(self, m: Module, platform: Any) -> None:
        board = self._board
        held = {resource: platform.request(resource, dir="-") for resource in dict(board.held_high)}
        for resource, name in board.held_high:
            pin = io.Buffer("o", getattr(held[resource], name))
            m.submodules[f"{resource}_{name}"] = pin
            m.d.comb += pin.o.eq(1)

        pads, is_serial = (
            Pads(platform, self._family),
            self._manifest.needs_host and not board.ethernet,
        )
        join_streams(m, self._design.top, self.endpoints)
        for each in self.endpoints:
            if is_serial and any(pin.startswith("uart") for pin in each.pins):
                raise each.request.error("the host needs the board's UART; give other pins=")
            if isinstance(each.core, dvi.Dvi):
                join_video(m, each, pads)
            elif each.watched is None:
                join_pins(m, each, pads)


def _divided(m: Module, clock: Value, ratio: int) -> Value:
    """By a power of two."""
    if ratio == 1:
        return clock
    m.domains += (domain := ClockDomain("undivided", reset_less=True))
    count = Signal(range(ratio), name="link_divider")
    m.d.comb += domain.clk.eq(clock)
    m.d.undivided += count.eq(count + 1)
    return count[-1]


def _reset_until_steady(m: Module, is_good: Value) -> Signal:
    steady = Signal()
    m.submodules.lock_synchronizer = cdc.FFSynchronizer(is_good, steady)
    count = Signal(_RESET_COUNT_BITS, reset_less=True)
    reset = Signal(init=1, reset_less=True)
    m.d.sync += reset.eq(~count[-1])
    with m.If(~steady):
        m.d.sync += count.eq(0)
    with m.Elif(~count[-1]):
        m.d.sync += count.eq(count + 1)
    return reset
