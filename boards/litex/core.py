"""Puts a Migen module into an Amaranth design, as Verilog."""

from __future__ import annotations

from typing import Any

import migen
from amaranth import ClockSignal, Instance, ResetSignal, Value
from amaranth.lib import io
from litex.build.lattice.common import lattice_ecp5_trellis_special_overrides
from litex.gen import LiteXContext
from litex.gen.fhdl.verilog import convert
from migen.fhdl.specials import Tristate

_PIN_PREFIXES = {io.Direction.Input: "i", io.Direction.Output: "o", io.Direction.Bidir: "io"}


class _Bidirectional:
    """LiteX's own declares the pin an input, which will do only in a top module."""

    @staticmethod
    def lower(tristate: Any) -> Any:
        module, pins = migen.Module(), {"io_B": tristate.target, "o_O": tristate.i}
        module.specials += migen.Instance("BB", i_I=tristate.o, i_T=~tristate.oe, **pins)
        return module


class Core:
    """Each method adds a port to `module`, and gives the Migen signal that is inside it."""

    def __init__(self, name: str) -> None:
        self.module = migen.Module()
        self._name = name
        self._ports: list[tuple[str, Any, Any]] = []

    def input(self, name: str, value: Any) -> Any:
        return self._port("i", name, Value.cast(value))

    def output(self, name: str, value: Any) -> Any:
        return self._port("o", name, Value.cast(value))

    def pins(self, name: str, port: Any) -> Any:
        """The pins themselves, never inverted. Of a differential pair an ECP5 names only one."""
        pins = port.p if isinstance(port, io.DifferentialPort) else port.io
        return self._port(_PIN_PREFIXES[port.direction], name, pins)

    def domain(self, name: str, clock: Value, reset: Value) -> None:
        self.module.clock_domains += (domain := migen.ClockDomain(name))
        self.module.comb += domain.clk.eq(self.input(f"{name}_clock", clock))
        self.module.comb += domain.rst.eq(self.input(f"{name}_reset", reset))

    def system_domain(self) -> None:
        """LiteX's "sys" is the "sync" of the module that holds the instance."""
        self.domain("sys", ClockSignal(), ResetSignal())

    def source(self, name: str, endpoint: Any, port: Any, fields: dict[str, str]) -> None:
        """From LiteX's stream to Amaranth's. `fields` has LiteX's name for each field."""
        comb = self.module.comb
        comb += self.output(f"{name}_valid", port.valid).eq(endpoint.valid)
        comb += endpoint.ready.eq(self.input(f"{name}_ready", port.ready))
        for ours, theirs in fields.items():
            comb += self.output(f"{name}_{ours}", port.payload[ours]).eq(getattr(endpoint, theirs))

    def sink(self, name: str, port: Any, endpoint: Any, fields: dict[str, str]) -> None:
        comb = self.module.comb
        comb += endpoint.valid.eq(self.input(f"{name}_valid", port.valid))
        comb += self.output(f"{name}_ready", port.ready).eq(endpoint.ready)
        for ours, theirs in fields.items():
            comb += getattr(endpoint, theirs).eq(self.input(f"{name}_{ours}", port.payload[ours]))

    def instance(self, platform: Any) -> Instance:
        LiteXContext.top = None  # or another design's hierarchy would be listed in a comment
        text = convert(
            self.module,
            ios={signal for _, signal, _ in self._ports},
            name=self._name,
            platform=platform,
            special_overrides=lattice_ecp5_trellis_special_overrides | {Tristate: _Bidirectional},
        ).main_source
        platform.add_file(f"{self._name}.v", text)
        return Instance(self._name, *((kind, x.name_override, to) for kind, x, to in self._ports))

    def _port(self, kind: str, name: str, value: Any) -> Any:
        signal = migen.Signal(len(value), name_override=f"port_{name}")
        self._ports.append((kind, signal, value))
        return signal
