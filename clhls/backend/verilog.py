"""The design as one Verilog-2005 file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from amaranth import Cat, Elaboratable, Fragment, Signal
from amaranth.back import rtlil
from amaranth.hdl._ir import PortDirection
from amaranth.lib import wiring

from clhls.backend.byte_enables import with_lanes
from clhls.backend.circuits import CircuitLibrary
from clhls.backend.header import header
from clhls.backend.top import Top
from clhls.garbage import seldom_collected
from clhls.manifest import Manifest, StreamInfo
from clhls.toolchain.verilog_writer import write_verilog

_STREAM_SIGNALS = {"payload": "tdata", "valid": "tvalid", "ready": "tready"}
_NUMBERED = re.compile(r"\\port\$\d+\$\d+")
_EMPTY_WIRE = re.compile(r"^(?:  \(\*.*\*\)\n)*  wire \[-1:0\] .*;\n", re.MULTILINE)
"""Yosys declares a signal of no bits, though Verilog has none and nothing uses it."""


def verilog(top: Top, manifest: Manifest) -> str:
    """The module is `manifest.name`. Streams become AXI4-Stream ports, such as `s_axis_x_tdata`."""
    streams = {info.port: info for info in manifest.streams}
    inputs: dict[str, Signal] = {}
    outputs: dict[str, Signal] = {}
    for path, member, signal in top.signature.flatten(top):
        if info := streams.get(path[0]):
            path = (info.verilog_prefix, _STREAM_SIGNALS[path[1]])
        (inputs if member.flow == wiring.In else outputs)["_".join(path)] = signal
    framed = (each for each in manifest.streams if each.has_last)
    joins = [_split_last(x, inputs if x.direction == "in" else outputs) for x in framed]
    design = _Beside(top, joins)
    text = write_verilog(_named(write_rtlil(design, manifest.name, inputs, outputs)))
    text = with_lanes(_EMPTY_WIRE.sub("", text))
    return header(manifest) + "\n".join([text, *top.verilog_sources.values()])


class _Beside(Elaboratable):
    """A design with more statements in its own module."""

    def __init__(self, design: Elaboratable, statements: list[Any]) -> None:
        self._design, self._statements = design, statements

    def elaborate(self, platform: object) -> Any:
        fragment = Fragment.get(self._design, platform)
        fragment.add_statements("comb", *self._statements)
        return fragment


def _split_last(info: StreamInfo, ports: dict[str, Signal]) -> Any:
    """Puts `tdata` and `tlast` in the place of the whole element, and gives what joins them."""
    element, low = ports[f"{info.verilog_prefix}_tdata"], info.data_bits
    data, last = (
        Signal(n, name=f"{info.verilog_prefix}_{x}") for x, n in (("tdata", low), ("tlast", 1))
    )
    ports |= {data.name: data, last.name: last}
    if info.direction == "in":
        return element.eq(Cat(data, last))
    return Cat(data, last).eq(Cat(element[:low], element[low : low + 8].any()))


def _named(text: str) -> str:
    """Amaranth numbers a port that is not one whole signal. It gets the name of one on its net."""
    names: dict[str, str] = {}
    for line in re.findall(r"^ *connect .*\\port\$.*", text, re.MULTILINE):
        if signal := re.search(r"\\(?!port\$)([a-z]\w+)", line):
            for port in _NUMBERED.findall(line):
                names.setdefault(port, signal[1])
    numbers = {port: k for k, port in enumerate(dict.fromkeys(_NUMBERED.findall(text)))}
    return _NUMBERED.sub(lambda x: f"\\{names.get(x[0], 'inner')}_net{numbers[x[0]]}", text)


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
