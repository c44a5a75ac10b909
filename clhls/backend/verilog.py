"""The design as one Verilog-2005 file."""

from __future__ import annotations

from amaranth import ClockDomain, Module
from amaranth.back import rtlil

from clhls.backend.top import Top
from clhls.manifest import Manifest
from clhls.toolchain.yosys import write_verilog

_STREAM_SIGNALS = {"payload": "tdata", "valid": "tvalid", "ready": "tready"}


def verilog(top: Top, manifest: Manifest) -> str:
    """The module is `manifest.name`. Streams become AXI4-Stream ports, such as `s_axis_x_tdata`."""
    m = Module()
    m.domains.sync = domain = ClockDomain()
    m.submodules.design = top
    sides = {info.port: "s" if info.direction == "in" else "m" for info in manifest.streams}
    ports = {"clk": (domain.clk, None), "rst": (domain.rst, None)}
    for path, _, signal in top.signature.flatten(top):
        if path[0] in sides:
            path = (f"{sides[path[0]]}_axis", path[0], _STREAM_SIGNALS[path[1]])
        ports["_".join(path)] = (signal, None)
    return write_verilog(rtlil.convert(m, name=manifest.name, ports=ports, emit_src=False))
