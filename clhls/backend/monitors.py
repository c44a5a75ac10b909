"""The design as the simulators see it: `Top`, with logic round it that only observes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import IntFlag
from typing import Any

from amaranth import Cat, ClockDomain, Elaboratable, Module, Signal, Value
from amaranth.lib import wiring

from clhls.backend.core import Core
from clhls.backend.counters import Counters, Key
from clhls.backend.top import Top
from clhls.ir.interpreter.messages import Waiter
from clhls.ir.nodes import ChannelAccess, Check, Const
from clhls.manifest import Manifest
from clhls.plan.design import Plan

QUIET_CYCLES = 128
"""Longer than any memory unit's own timer."""
_COUNT_BITS = 64


class Event(IntFlag):
    """The bits of the `events` port. A simulator stops after a cycle in which any is high."""

    INTERRUPT = 1
    FAULT = 2
    PRINT = 4
    STUCK = 8


def limit_port(manifest: Manifest, kernel: str, argument: int) -> str:
    """The input that says how many bytes a buffer or a `__local` argument has."""
    return f"limit{[info.name for info in manifest.kernels].index(kernel)}_{argument}"


class Monitored(Elaboratable):
    """Has flat, named ports. Those of the design are named as in `m_axi_araddr` or `io0_valid`.

    Probe `n` of core `c` is seen at `check{c}_{n}` (failed) and `check{c}_{n}_offset`, at
    `print{c}_{n}` and `print{c}_{n}_{argument}`, at `loop{c}_{n}` or at `wait{c}_{n}`. With
    `profile`, `counted` says what each further port counts.
    """

    def __init__(self, plan: Plan, manifest: Manifest, top: Top, *, profile: bool = False) -> None:
        self._manifest = manifest
        self.top = top
        self.domain = ClockDomain("sync")
        self.inputs: dict[str, Signal] = {"clk": self.domain.clk, "rst": self.domain.rst}
        self.outputs: dict[str, Signal] = {}
        self.beside: dict[str, Elaboratable] = {}
        """Further submodules, such as a board's memory controller."""
        self._drivers: list[Any] = []

        prefixes = {info.port: f"io{number}" for number, info in enumerate(manifest.streams)}
        for (first, *rest), member, signal in top.signature.flatten(top):
            ports = self.inputs if member.flow == wiring.In else self.outputs
            ports["_".join([prefixes.get(first, first), *rest])] = signal
        self._memory_busy = self._input("memory_busy", 1)
        for info in manifest.kernels:
            for index, argument in enumerate(info.arguments):
                if argument.kind in ("buffer", "local"):
                    self._input(limit_port(manifest, info.name, index), 33)

        # Nothing moves between two iterations either, so the silence must outlast every II.
        self._quiet = Signal(range(QUIET_CYCLES + longest_ii(plan)), name="quiet")
        self._active = Signal(name="active")
        faults: list[Signal] = []
        prints: list[Signal] = []
        for number, core in enumerate(top.cores):
            faults += self._watch_checks(number, core)
            prints += self._watch_prints(number, core)
            for n, (_, running) in enumerate(core.probes.loops):
                self._output(f"loop{number}_{n}", running)
            for n, (_, waiting) in enumerate(core.probes.waits):
                self._output(f"wait{number}_{n}", waiting)
        stuck = self._quiet.all() & ~self._active
        self._output("events", Cat(top.irq, _any(faults), _any(prints), stuck))
        self._counters = Counters(plan, manifest, top, _COUNT_BITS, {}) if profile else None
        self.counted: dict[str, Key] = {}
        for n, (key, count) in enumerate(self._counters.counts if self._counters else ()):
            self.outputs[f"count{n}"], self.counted[f"count{n}"] = count, key

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.domains.sync = self.domain
        m.submodules.design = self.top
        for name, logic in self.beside.items():
            m.submodules[name] = logic
        if self._counters:
            m.submodules.counters = self._counters.logic
        m.d.comb += self._drivers
        m.d.comb += self._active.eq(_any(list(self._activity())))
        m.d.sync += self._quiet.eq(self._quiet + 1)
        with m.If(self._active):
            m.d.sync += self._quiet.eq(0)
        return m

    def _input(self, name: str, width: int) -> Signal:
        self.inputs[name] = signal = Signal(width, name=name)
        return signal

    def _output(self, name: str, value: Value) -> Signal:
        self.outputs[name] = signal = Signal(max(len(value), 1), name=name)
        self._drivers.append(signal.eq(value.as_unsigned()))
        return signal

    def _watch_checks(self, number: int, core: Core) -> Iterator[Signal]:
        for n, (check, strobe, offset) in enumerate(core.probes.checks):
            self._output(f"check{number}_{n}_offset", offset)
            beyond = offset + check.size_bytes > self._limit(core, check)
            yield self._output(f"check{number}_{n}", strobe & beyond)

    def _limit(self, core: Core, check: Check) -> Signal | int:
        memory = check.memory
        if memory.argument is not None:
            return self.inputs[limit_port(self._manifest, core.kernel.name, memory.argument)]
        assert memory.size_bytes is not None
        return memory.size_bytes

    def _watch_prints(self, number: int, core: Core) -> Iterator[Signal]:
        for n, (_, strobe, arguments) in enumerate(core.probes.prints):
            for index, argument in enumerate(arguments):
                self._output(f"print{number}_{n}_{index}", argument)
            yield self._output(f"print{number}_{n}", strobe)

    def _activity(self) -> Iterator[Value]:
        top = self.top
        yield from (core.probes.moving for core in top.cores)
        yield from (self._memory_busy, top.s_axi.awvalid, top.s_axi.arvalid)
        if self._manifest.has_memory:
            yield from (top.m_axi.arvalid, top.m_axi.awvalid, top.m_axi.wvalid)
        for info in self._manifest.streams:
            port = getattr(top, info.port)
            yield port.valid & port.ready


def waiter(core: Core, access: ChannelAccess) -> Waiter:
    assert isinstance(access.index, Const)
    return Waiter(core.kernel.name, access, access.index.value)


def longest_ii(plan: Plan) -> int:
    bodies = (body for each in plan.kernels for body in each.body.walk())
    return max((cluster.ii for body in bodies for cluster in body.clusters), default=1)


def _any(bits: Sequence[Value]) -> Value:
    """A tree of ORs, which costs a simulator less than packing the bits into a word."""
    if len(bits) <= 1:
        return Cat(bits).any()
    return _any(bits[: len(bits) // 2]) | _any(bits[len(bits) // 2 :])
