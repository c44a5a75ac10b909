"""Measure a target's delay table, and print it in the form that boards/families.py holds.

    python -m tools.measure_delays generic

Each circuit is a pipeline of several stages under one enable, with its bits shuffled between
operators, so the figure is that of the worst of some hundreds of routed paths. Where the family
allows, all circuits are placed in one run, each on a clock of its own.
"""

from __future__ import annotations

import argparse
import random
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from amaranth import Cat, ClockDomain, ClockSignal, DomainRenamer, Instance, Module, Signal
from amaranth.lib import memory, wiring

from clhls.boards import find_target
from clhls.target import Delays, Target
from clhls.toolchain.flows import FLOWS
from clhls.toolchain.synth import synthesize

WIDTH = 32
SHALLOW, DEEP = 2, 8
NARROW, WIDE = 8, 96
PARITY = 0x6996


class Circuit:
    """The stages of one pipeline, each a function of the two registers before it."""

    def __init__(self, target: Target) -> None:
        self.m = Module()
        self.target = target
        self.random = random.Random(0)
        self.enable = Signal()

    def register(self, value: Any) -> Any:
        held = Signal(len(value), reset_less=True, attrs={"keep": 1})
        with self.m.If(self.enable):
            self.m.d.sync += held.eq(value)
        return held

    def shuffled(self, value: Any) -> list[Any]:
        return self.random.sample(list(value), len(value))

    def luts(self, value: Any, depth: int) -> Any:
        """Levels of LUTs. In every third, one input is common to all, as a select is."""
        for level in range(depth):
            result = Signal(len(value))
            common, *others = value
            order = self.shuffled(others) * 2
            for k, bit in enumerate(result):
                # No net goes to two inputs of a LUT, which the iCE40's router cannot always do.
                inputs = [order[k + apart] for apart in (0, 3, 10, 22)]
                if level % 3 == 1 or k == 0:
                    inputs[-1] = common
                self.m.submodules += self._lut(inputs, bit)
            value = result
        return value

    def _lut(self, inputs: list[Any], output: Any) -> Any:
        cell, table, pins, out = {
            "ecp5": ("LUT4", "INIT", "ABCD", "Z"),
            "ice40": ("SB_LUT4", "LUT_INIT", ("I0", "I1", "I2", "I3"), "O"),
            "gowin": ("LUT4", "INIT", ("I0", "I1", "I2", "I3"), "F"),
        }[self.target.family.name]
        ports = [("i", pin, value) for pin, value in zip(pins, inputs, strict=True)]
        return Instance(cell, ("p", table, PARITY), ("o", out, output), *ports)

    def adds(self, a: Any, b: Any, bits: int) -> Any:
        a, b = (value.replicate(max(1, bits // len(value))) for value in (a, b))
        b = Cat(self.shuffled(b))
        return Cat((a[i : i + bits] + b[i : i + bits])[:bits] for i in range(0, len(a), bits))

    def product(self, a: Any, b: Any) -> Any:
        bits = self.target.family.dsp_bits
        return Cat(self.register(a[:bits]) * self.register(b[:bits]), a)[:WIDTH]

    def ram(self, written: Any, address: Any) -> Any:
        depth, width = self.target.family.bram_shapes[1]
        ram = memory.Memory(
            shape=width, depth=depth, init=[], attrs={"no_rw_check": 1, "ram_style": "block"}
        )
        self.m.submodules += ram
        write, read = ram.write_port(), ram.read_port()
        self.m.d.comb += [
            write.data.eq(written),
            write.addr.eq(written[width:]),
            write.en.eq(self.enable),
            read.addr.eq(address),
            read.en.eq(self.enable),
        ]
        return read.data

    def ram_inputs(self, a: Any) -> Any:
        """The RAM's data goes nowhere: it comes so late that it would hide the address."""
        value = self.luts(a, SHALLOW)
        data = self.ram(value, value[::-1])
        self.m.d.comb += Signal.like(data, attrs={"keep": 1}).eq(data)
        return value


Stage = Callable[[Circuit, Any, Any], Any]
CIRCUITS: dict[str, tuple[int, Stage]] = {
    "shallow": (4, lambda c, a, b: c.luts(a, SHALLOW)),
    "deep": (3, lambda c, a, b: c.luts(a, DEEP)),
    "narrow": (6, lambda c, a, b: c.adds(a, b, NARROW)),
    "wide": (3, lambda c, a, b: c.adds(a, b, WIDE)),
    "product": (4, lambda c, a, b: c.product(a, b)),
    "read": (3, lambda c, a, b: c.luts(Cat(c.ram(a, b), a)[:WIDTH], SHALLOW)),
    "setup": (3, lambda c, a, b: c.ram_inputs(a)),
}


class Bench(wiring.Component):
    def __init__(self, target: Target, names: list[str]) -> None:
        self._target, self._names = target, names
        members = {}
        for name in names:
            members[f"{name}_clk"] = members[f"{name}_enable"] = wiring.In(1)
            members[f"{name}_i"], members[f"{name}_o"] = wiring.In(WIDTH), wiring.Out(WIDTH)
        super().__init__(members)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for name in self._names:
            stages, stage = CIRCUITS[name]
            circuit = Circuit(self._target)
            m.d.comb += circuit.enable.eq(getattr(self, f"{name}_enable"))
            b = getattr(self, f"{name}_i")
            a = circuit.register(b)
            for _ in range(stages):
                a, b = circuit.register(stage(circuit, a, b)), a
            m.d.comb += getattr(self, f"{name}_o").eq(a[-WIDTH:])
            m.domains += ClockDomain(name, reset_less=True)
            m.d.comb += ClockSignal(name).eq(getattr(self, f"{name}_clk"))
            m.submodules[name] = DomainRenamer(name)(circuit.m)
        return m


def measure_periods(target: Target, seeds: range) -> dict[str, float]:
    """Each circuit's period in picoseconds: the median over the seeds."""
    names = [name for name in CIRCUITS if name != "product" or target.family.delays.product_ps]
    unreachable = replace(target, clock_mhz=3 * target.clock_mhz)
    # Few signals can be made clocks where there is no pin for them.
    alone = FLOWS[target.family.name].clock_buffer is not None
    periods: dict[str, list[float]] = {name: [] for name in names}
    for group in [[name] for name in names] if alone else [names]:
        with tempfile.TemporaryDirectory() as folder:
            result = synthesize(Bench(target, group), unreachable, Path(folder), seeds=seeds)
        for placement in result.placements.values():
            for clock, fmax_mhz in placement.fmax_mhz.items():
                periods[next(name for name in group if name in clock)].append(1e6 / fmax_mhz)
    return {name: statistics.median(values) for name, values in periods.items()}


def fit(periods: dict[str, float]) -> Delays:
    lut = (periods["deep"] - periods["shallow"]) / (DEEP - SHALLOW)
    register = periods["shallow"] - SHALLOW * lut
    carry_bit = (periods["wide"] - periods["narrow"]) / (WIDE - NARROW)

    def rounded(delay_ps: float) -> int:
        return max(0, 50 * round(delay_ps / 50))

    return Delays(
        register_ps=rounded(register),
        lut_ps=rounded(lut),
        carry_base_ps=rounded(periods["narrow"] - register - NARROW * carry_bit),
        carry_bit_ps=round(carry_bit),
        product_ps=rounded(periods["product"] - register) if "product" in periods else None,
        bram_read_ps=rounded(periods["read"] - periods["shallow"]),
        bram_setup_ps=rounded(periods["setup"] - periods["shallow"]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure a target's delay table.")
    parser.add_argument("target")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    periods = measure_periods(find_target(arguments.target), range(1, arguments.seeds + 1))
    for name, period in periods.items():
        print(f"{name:8} {period:6.0f} ps")
    print(fit(periods))


if __name__ == "__main__":
    main()
