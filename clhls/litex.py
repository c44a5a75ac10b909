"""Adds a program to a LiteX SoC. It needs the extra `litex`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from litedram.frontend.axi import LiteDRAMAXI2Native
from litex.gen import LiteXModule
from litex.soc.integration.soc import SoCRegion
from litex.soc.interconnect import axi, stream
from litex.soc.interconnect.csr_eventmanager import EventManager, EventSourceLevel
from migen import ClockSignal, Instance, ResetSignal

from clhls.errors import ToolchainError
from clhls.manifest import Manifest
from clhls.program import Program
from clhls.rtl_templates.bus.axi import axi4, axi4_lite

_ADDRESS_BITS = 32
_DRAM_BUFFER_BEATS = 32
"""Two of the longest bursts, so that one follows another with no gap."""


class Kernels(LiteXModule):
    """The design, in the `sys` clock domain.

    `registers` and `memory` are its AXI ports, and `streams` has a LiteX stream for each `io`
    channel, by name.
    """

    def __init__(self, manifest: Manifest) -> None:
        self.ev = EventManager()
        self.ev.done = EventSourceLevel(description="A kernel has finished.")
        self.ev.finalize()
        ports = {"i_clk": ClockSignal(), "i_rst": ResetSignal(), "o_irq": self.ev.done.trigger}
        bits = manifest.control_address_bits
        self.registers = axi.AXILiteInterface(address_width=_ADDRESS_BITS)
        ports |= _bus("s_axi", self.registers, axi4_lite(address_bits=bits).flip())
        self.memory = None
        if manifest.has_memory:
            self.memory = axi.AXIInterface(manifest.bus_width, _ADDRESS_BITS)
            ports |= _bus("m_axi", self.memory, axi4(data_bits=manifest.bus_width))
        self.streams = {}
        for each in manifest.streams:
            end = self.streams[each.name] = stream.Endpoint([("data", each.data_bits)])
            along, against = "io" if each.direction == "in" else "oi"
            port = f"{each.verilog_prefix}_t"
            ports |= {f"{along}_{port}last": end.last} if each.has_last else {}
            ports |= {f"{along}_{port}data": end.data, f"{along}_{port}valid": end.valid}
            ports[f"{against}_{port}ready"] = end.ready
        self.specials += Instance(manifest.name, **ports)


def add_program(
    soc: Any,
    program: Program,
    name: str | None = None,
    folder: str | os.PathLike[str] | None = None,
) -> Kernels:
    """Call it after `add_sdram`, if the SoC has any. `folder` gets the Verilog and its driver."""
    manifest = program.manifest
    name = name or manifest.name.lower()
    _check(soc, manifest, name)
    folder = Path(folder or Path("build", name))
    verilog, *_ = program.save(folder)
    soc.platform.add_source(str(folder.resolve() / verilog))
    soc.add_module(name, kernels := Kernels(manifest))
    size = 1 << manifest.control_address_bits
    soc.bus.add_slave(name, kernels.registers, SoCRegion(size=size, cached=False))
    if soc.irq.enabled:
        soc.irq.add(name, use_loc_if_exists=True)
    if kernels.memory and hasattr(soc, "sdram"):
        kernels.dram = LiteDRAMAXI2Native(
            kernels.memory,
            soc.sdram.crossbar.get_port(data_width=manifest.bus_width),
            _DRAM_BUFFER_BEATS,
            _DRAM_BUFFER_BEATS,
            base_address=soc.bus.regions["main_ram"].origin,
        )
    elif kernels.memory:
        soc.bus.add_master(name, kernels.memory)
    return kernels


def _check(soc: Any, manifest: Manifest, name: str) -> None:
    if hasattr(soc, name):
        raise ToolchainError(f"the SoC has a '{name}' already; give add_program another name")
    if not manifest.has_memory:
        return
    if manifest.address_bits < _ADDRESS_BITS:
        raise ToolchainError(
            f"'{manifest.name}' was compiled for the memory of {manifest.target}; for an SoC, "
            "compile it for 'generic', with --limit for its area"
        )
    bits = soc.sdram.crossbar.controller.data_width if hasattr(soc, "sdram") else soc.bus.data_width
    if manifest.bus_width != max(bits, 32):
        raise ToolchainError(
            f"the SoC's memory is {bits} bits wide, so compile with bus_width={max(bits, 32)}, "
            f"not {manifest.bus_width}"
        )


def _bus(prefix: str, interface: Any, signature: Any) -> dict[str, Any]:
    """`awaddr` is LiteX's `aw.addr`. AXI4-Lite has no `prot` there."""
    ports = {}
    for name, member in signature.members.items():
        channel = name[:2] if name[0] == "a" else name[0]
        signal = getattr(getattr(interface, channel), name.removeprefix(channel), None)
        direction = "i" if member.flow.name == "In" else "o"
        if signal is not None:
            ports[f"{direction}_{prefix}_{name}"] = signal[: member.shape]
    return ports
