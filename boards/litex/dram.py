"""LiteDRAM, from a DRAM's pins to one native port, with no processor."""

from __future__ import annotations

from collections.abc import Iterator
from math import ceil
from types import SimpleNamespace
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In
from litedram import modules
from litedram.core import LiteDRAMCore
from litedram.init import get_sdram_phy_init_sequence
from litedram.phy import ECP5DDRPHY, GENSDRPHY

from clhls.boards.litex.core import Core
from clhls.errors import ToolchainError
from clhls.rtl_templates.board.dram_control import (
    COMMANDS,
    LEVELS,
    DramRegisters,
    StartUp,
    Strobe,
)
from clhls.rtl_templates.board.native_port import NativeAdapter
from clhls.rtl_templates.board.ram_port import ram_port
from clhls.rtl_templates.board.sdram_chip import LiteDram
from clhls.rtl_templates.board.word_bus import word_bus

_PADS = {"a": "a", "ba": "ba", "dq": "dq", "ras": "ras_n", "cas": "cas_n", "we": "we_n"}
_PADS |= {"cs": "cs_n", "clk_en": "cke", "dqm": "dm", "dm": "dm"}
_DDR3_PADS = _PADS | {"clk": "clk_p", "dqs": "dqs_p", "odt": "odt", "rst": "reset_n"}
"""LiteDRAM's name for each of the platform's."""
_STROBES = {
    Strobe.RESET_DELAY: "_rdly_dq_rst",
    Strobe.NEXT_DELAY: "_rdly_dq_inc",
    Strobe.RESET_BITSLIP: "_rdly_dq_bitslip_rst",
    Strobe.NEXT_BITSLIP: "_rdly_dq_bitslip",
    Strobe.CLEAR_BURST_SEEN: "_burstdet_clr",
}
_LEAST_STEP_CYCLES = 512
"""LiteDRAM's waits count on a processor's slowness. This outlasts DDR3's longest, tZQinit."""


class EdgeClock:
    """What a DDR3 PHY has to do with its clocks."""

    def __init__(self) -> None:
        self.clock, self.init_clock, self.init_reset = Signal(), Signal(), Signal()
        self.stop, self.reset = Signal(), Signal()
        """From the PHY, as it brings its delay lines into step."""


class Dram(wiring.Component):
    """`bus` is that of `Space.DRAM`. An SDR chip's clock is not its job."""

    def __init__(
        self, chip: LiteDram, clock_mhz: float, pins: Any, address_bits: int, edge: EdgeClock
    ) -> None:
        self._chip, self._clock_hz, self._pins, self._edge = chip, clock_mhz * 1e6, pins, edge
        self._address_bits = address_bits
        port = ram_port(chip.address_bits, chip.word_bits)
        super().__init__({"port": In(port), "bus": In(word_bus(address_bits))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        chip, core = self._chip, Core("clhls_litedram")
        core.system_domain()
        m.submodules.registers = registers = DramRegisters(
            self._address_bits, levelled=not chip.is_ddr3
        )
        wiring.connect(m, wiring.flipped(self.bus), registers.bus)
        phy = self._ddr3_phy(core, registers) if chip.is_ddr3 else self._sdr_phy(core)
        part = self._part(phy.settings.nphases)
        controller = LiteDRAMCore(phy, part.geom_settings, part.timing_settings, self._clock_hz)
        core.module.submodules += phy, controller

        m.submodules.start_up = start_up = StartUp(list(self._steps(phy, part)))
        m.d.comb += registers.started.eq(start_up.done)
        _play(core, start_up, controller.dfii)

        lag = phy.settings.read_latency - phy.settings.write_latency
        m.submodules.adapter = adapter = NativeAdapter(chip, lag)
        wiring.connect(m, wiring.flipped(self.port), adapter.port)
        ours, theirs = adapter.native, controller.crossbar.get_port()
        core.sink("cmd", ours.cmd, theirs.cmd, {"we": "we", "addr": "addr"})
        core.sink("wdata", ours.wdata, theirs.wdata, {"data": "data", "we": "we"})
        core.module.comb += core.output("rdata_valid", ours.rdata.valid).eq(theirs.rdata.valid)
        core.module.comb += core.output("rdata", ours.rdata.payload).eq(theirs.rdata.data)
        m.submodules.litedram = core.instance(platform)
        return m

    def _part(self, phases: int) -> Any:
        chip = self._chip
        if not hasattr(modules, chip.module):
            raise ToolchainError(f"litedram.modules has no '{chip.module}'")
        part = getattr(modules, chip.module)(self._clock_hz, f"1:{phases}")
        theirs = part.geom_settings.bankbits, part.geom_settings.rowbits, part.geom_settings.colbits
        if theirs != (chip.bank_bits, chip.row_bits, chip.column_bits):
            raise ToolchainError(f"{chip.module} has {theirs} bits for its bank, row and column")
        return part

    def _pads(self, core: Core, names: dict[str, str]) -> Any:
        wired = {theirs: ours for ours, theirs in names.items() if hasattr(self._pins, ours)}
        return SimpleNamespace(
            **{x: core.pins(x, getattr(self._pins, ours)) for x, ours in wired.items()}
        )

    def _sdr_phy(self, core: Core) -> Any:
        return GENSDRPHY(self._pads(core, _PADS), self._clock_hz)

    def _ddr3_phy(self, core: Core, registers: DramRegisters) -> Any:
        phy, edge = ECP5DDRPHY(self._pads(core, _DDR3_PADS), self._clock_hz), self._edge
        core.domain("sys2x", edge.clock, edge.reset)
        core.domain("init", edge.init_clock, edge.init_reset)
        strobes = core.input("strobes", registers.strobes)
        core.module.comb += [
            core.output("stop", edge.stop).eq(phy.init.stop),
            core.output("reset", edge.reset).eq(phy.init.reset),
            core.output("burst_seen", registers.burst_seen).eq(phy._burstdet_seen.status),
            phy._dly_sel.storage.eq(core.input("lanes", registers.lanes)),
            *(getattr(phy, csr).re.eq(strobes[x.bit_length() - 1]) for x, csr in _STROBES.items()),
        ]
        return phy

    def _steps(self, phy: Any, part: Any) -> Iterator[tuple[dict[str, int], int]]:
        """LiteDRAM's own sequence, which its firmware would play, after the wait for power."""
        levels: dict[str, int] = {}
        yield levels, ceil(self._chip.power_up_ns * self._clock_hz / 1e9)
        sequence, _ = get_sdram_phy_init_sequence(phy.settings, part.timing_settings)
        for _, address, bank, flags, wait in sequence:
            named = {flag.split("_", 2)[2].lower(): 1 for flag in flags.split("|")}
            levels = named if "CONTROL" in flags else levels
            yield {"address": address, "bank": bank} | levels | named, max(wait, _LEAST_STEP_CYCLES)


def _play(core: Core, start_up: StartUp, injector: Any) -> None:
    """Gives the pins to `start_up` until it is done. Its commands go out in the first phase."""
    comb, phases = core.module.comb, injector.ext_dfi.phases
    comb += injector.ext_dfi_sel.eq(~core.input("started", start_up.done))
    for name in ("address", "bank", *LEVELS):
        level = core.input(f"start_up_{name}", start_up.pins[name])
        comb += [getattr(phase, name).eq(level) for phase in phases]
    for name in COMMANDS:
        comb += getattr(phases[0], f"{name}_n").eq(~core.input(name, start_up.pins[name]))
