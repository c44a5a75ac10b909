"""A whole board's design: the kernels' top module with its clock, reset, memory and host link."""

from __future__ import annotations

from typing import Any

from amaranth import ClockDomain, Elaboratable, Module, Signal, Value
from amaranth.lib import cdc, io, wiring

from clhls.boards.board import BlockRam, Board, Spram
from clhls.boards.clocking import Pll, drive_clocks
from clhls.boards.endpoints.pins import Pads
from clhls.boards.endpoints.wiring import join_pins, join_streams, join_video, make_endpoints
from clhls.manifest import Manifest
from clhls.rtl_templates.board.chip_ram import BlockRamMemory, SpramMemory
from clhls.rtl_templates.board.link_shell import Shell
from clhls.rtl_templates.board.sdram import SdramController
from clhls.rtl_templates.board.sdram_chip import SdramChip
from clhls.rtl_templates.board.uart import link_rate
from clhls.rtl_templates.io.dvi import Dvi

_RESET_COUNT_BITS = 10
"""An iCE40's block RAM reads as zero for some microseconds after configuration."""


class BoardDesign(Elaboratable):
    """`top` has the ports of `backend.top.Top`. A design that needs no host gets no link."""

    def __init__(self, board: Board, pll: Pll, top: Any, manifest: Manifest) -> None:
        self._board, self._pll, self._top, self._manifest = board, pll, top, manifest
        self.endpoints = make_endpoints(manifest, board.platform(), pll.output_mhz)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        board, manifest = self._board, self._manifest
        family = board.target.family.name
        has_sdram = manifest.needs_host and isinstance(board.memory, SdramChip)
        m.domains.sync = sync = ClockDomain()
        if has_sdram:
            m.domains.sdram = ClockDomain(reset_less=True)
        locked, oscillator = drive_clocks(m, platform, family, self._pll, sdram=has_sdram)
        m.d.comb += sync.rst.eq(_reset_until_steady(m, locked))
        if manifest.needs_host:
            self._host_link(m, platform)
        else:
            m.submodules.design = self._top

        held = {resource: platform.request(resource, dir="-") for resource in dict(board.held_high)}
        for resource, name in board.held_high:
            pin = io.Buffer("o", getattr(held[resource], name))
            m.submodules[f"{resource}_{name}"] = pin
            m.d.comb += pin.o.eq(1)

        pads = Pads(platform, family)
        join_streams(m, self._top, self.endpoints)
        for each in self.endpoints:
            if manifest.needs_host and any(pin.startswith("uart") for pin in each.pins):
                raise each.request.error("the host needs the board's UART; give other pins=")
            if isinstance(each.core, Dvi):
                join_video(m, each, pads, oscillator, board.oscillator_mhz)
            elif each.watched is None:
                join_pins(m, each, pads)
        return m

    def _host_link(self, m: Module, platform: Any) -> None:
        memory, target = self._board.memory, self._board.target
        _, divisor = link_rate(self._board.baud, self._pll.output_mhz)
        pipes = [each.port for each in self._manifest.host_streams]
        shell = Shell(self._top, pipes, memory_address_bits=target.address_bits, divisor=divisor)
        uart = platform.request("uart", dir="-")
        m.submodules.rx = rx = io.Buffer("i", uart.rx)
        m.submodules.tx = tx = io.Buffer("o", uart.tx)
        m.d.comb += [shell.rx.eq(rx.i), tx.o.eq(shell.tx)]

        match memory:
            case BlockRam():
                ram = BlockRamMemory(target.address_bits)
            case Spram():
                ram = SpramMemory()
            case SdramChip():
                ram = SdramController(memory, self._pll.output_mhz)
                _connect_sdram(m, ram.pins, platform.request("sdram", dir="-"))
                # The link hears nothing until the memory can answer.
                m.d.comb += shell.rx.eq(rx.i | ~ram.ready)
        m.submodules.shell, m.submodules.memory = shell, ram
        wiring.connect(m, shell.ram, ram.port)


def _reset_until_steady(m: Module, locked: Value) -> Signal:
    steady = Signal()
    m.submodules.lock_synchronizer = cdc.FFSynchronizer(locked, steady)
    count = Signal(_RESET_COUNT_BITS, reset_less=True)
    reset = Signal(init=1, reset_less=True)
    m.d.sync += reset.eq(~count[-1])
    with m.If(~steady):
        m.d.sync += count.eq(0)
    with m.Elif(~count[-1]):
        m.d.sync += count.eq(count + 1)
    return reset


def _connect_sdram(m: Module, pins: Any, pads: Any) -> None:
    """Every signal passes a register in its pad, so its timing does not depend on the placement."""
    m.submodules.sdram_clk = clock = io.DDRBuffer("o", pads.clk, o_domain="sdram")
    m.d.comb += [clock.o[0].eq(1), clock.o[1].eq(0)]
    outputs = {name: getattr(pins, name) for name in ("ras", "cas", "we", "ba", "a", "dqm")}
    for name, value in (outputs | {"cs": 1, "clk_en": 1}).items():
        if hasattr(pads, name):
            m.submodules[f"sdram_{name}"] = buffer = io.FFBuffer("o", getattr(pads, name))
            m.d.comb += buffer.o.eq(value)
    m.submodules.sdram_dq = dq = io.FFBuffer("io", pads.dq)
    m.d.comb += [dq.o.eq(pins.dq_o), dq.oe.eq(pins.dq_oe), pins.dq_i.eq(dq.i)]
