"""The design as one Verilog-2005 file."""

from __future__ import annotations

import re
from collections.abc import Mapping

from amaranth import Elaboratable, Signal
from amaranth.back import rtlil
from amaranth.hdl._ir import PortDirection
from amaranth.lib import wiring

from clhls.backend.circuits import CircuitLibrary
from clhls.backend.header import header
from clhls.backend.top import Top
from clhls.garbage import seldom_collected
from clhls.manifest import Manifest
from clhls.toolchain.yosys import write_verilog

_STREAM_SIGNALS = {"payload": "tdata", "valid": "tvalid", "ready": "tready"}
_EMPTY_WIRE = re.compile(r"^(?:  \(\*.*\*\)\n)*  wire \[-1:0\] .*;\n", re.MULTILINE)
"""Yosys declares a signal of no bits, though Verilog has none and nothing uses it."""


def verilog(top: Top, manifest: Manifest) -> str:
    """The module is `manifest.name`. Streams become AXI4-Stream ports, such as `s_axis_x_tdata`."""
    sides = {info.port: "s" if info.direction == "in" else "m" for info in manifest.streams}
    inputs: dict[str, Signal] = {}
    outputs: dict[str, Signal] = {}
    for path, member, signal in top.signature.flatten(top):
        if path[0] in sides:
            path = (f"{sides[path[0]]}_axis", path[0], _STREAM_SIGNALS[path[1]])
        (inputs if member.flow == wiring.In else outputs)["_".join(path)] = signal
    text = write_verilog(write_rtlil(top, manifest.name, inputs, outputs))
    return header(manifest) + "\n".join([_EMPTY_WIRE.sub("", text), *top.verilog_sources.values()])


@seldom_collected()
def write_rtlil(
    design: Elaboratable, name: str, inputs: Mapping[str, Signal], outputs: Mapping[str, Signal]
) -> str:
    """With no source locations. Directions are explicit, since an output may have no driver."""
    library = CircuitLibrary(name)
    modules = [_convert(design, name, inputs, outputs, library)]
    for module, copy in library.modules.values():
        text = _convert(copy, module, copy.inputs, copy.outputs, None)
        modules.append(text.replace("attribute \\top 1\n", "", 1))
    return "".join(modules)


def _convert(
    design: Elaboratable,
    name: str,
    inputs: Mapping[str, Signal],
    outputs: Mapping[str, Signal],
    library: CircuitLibrary | None,
) -> str:
    ports = {port: (signal, PortDirection.Input) for port, signal in inputs.items()}
    ports |= {port: (signal, PortDirection.Output) for port, signal in outputs.items()}
    ports = dict(sorted(ports.items()))  # which keeps each interface together
    return str(rtlil.convert(design, name, library, ports=ports, emit_src=False))
