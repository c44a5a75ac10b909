"""The design in Amaranth's own simulator."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from amaranth import Cat, Signal
from amaranth.sim import Simulator

from clhls.backend.monitors import Monitored
from clhls.manifest import Manifest
from clhls.runtime.settings import Settings
from clhls.sim.memory_model import MemoryModel, WordMemory


class AmaranthBench:
    """A `Bench`. Its testbench does half a clock cycle each time that the simulator advances."""

    def __init__(
        self, design: Monitored, manifest: Manifest, storage: bytearray, settings: Settings
    ) -> None:
        self._design = design
        self._manifest = manifest
        self._memory = (
            WordMemory(storage, manifest.bus_width // 8, settings)
            if settings.latency is None
            else MemoryModel(storage, manifest.bus_width // 8, settings)
        )
        self._streams: list[deque[int]] = [deque() for _ in manifest.streams]
        self._inputs = dict.fromkeys(design.inputs, 0)
        self._changes: dict[str, int] = {}
        self._context: Any = None

        self._simulator = Simulator(design)
        self._simulator.add_testbench(self._testbench)
        self._exit = ExitStack()
        if settings.vcd is not None:
            self._exit.enter_context(self._simulator.write_vcd(str(settings.vcd)))
        self._simulator.advance()

    def poke(self, port: str, value: int) -> None:
        if self._inputs[port] != value:
            self._inputs[port] = self._changes[port] = int(value)

    def peek(self, port: str) -> int:
        return int(self._context.get(self._design.outputs[port]))

    def run(self, cycles: int, awaited: tuple[int, int] | None = None) -> int:
        for cycle in range(cycles):
            self._drive()
            self._simulator.advance()
            self._simulator.advance()
            self._sample()
            if self.peek("events") or (awaited and self.available(awaited[0]) >= awaited[1]):
                return cycle + 1
        return cycles

    def send(self, stream: int, elements: Sequence[int]) -> None:
        self._streams[stream].extend(elements)

    def available(self, stream: int) -> int:
        return len(self._streams[stream])

    def collect(self, stream: int) -> list[int]:
        elements = list(self._streams[stream])
        self._streams[stream].clear()
        return elements

    def close(self) -> None:
        self._exit.close()

    async def _testbench(self, context: Any) -> None:
        """The edge that ends a cycle is given only when the next one is asked for."""
        self._context = context
        half_period = 0.5e-6 / self._manifest.clock_mhz
        await context.delay(half_period)
        rising = 0  # no cycle has to end before the first
        while True:
            context.set(self._design.domain.clk, rising)
            await context.delay(half_period)
            # One assignment, so that the logic settles once.
            signals: list[Signal] = []
            bits = 0
            for port, value in {"clk": 0, **self._changes}.items():
                signals.insert(0, signal := self._design.inputs[port])
                bits = bits << len(signal) | value
            self._changes.clear()
            context.set(Cat(signals), bits)
            await context.delay(half_period)
            rising = 1

    def _drive(self) -> None:
        if self._manifest.has_memory:
            for name, value in self._memory.drive().items():
                self.poke(self._memory.prefix + name, value)
            if isinstance(self._memory, MemoryModel):
                self.poke("memory_busy", self._memory.busy)
        for number, info in enumerate(self._manifest.streams):
            if info.direction == "out":
                self.poke(f"io{number}_ready", 1)
                continue
            self.poke(f"io{number}_valid", bool(elements := self._streams[number]))
            if elements:
                self.poke(f"io{number}_payload", elements[0])

    def _sample(self) -> None:
        if self._manifest.has_memory:
            self._memory.sample(lambda name: self.peek(self._memory.prefix + name))
        for number, info in enumerate(self._manifest.streams):
            elements = self._streams[number]
            if info.direction == "out" and self.peek(f"io{number}_valid"):
                elements.append(self.peek(f"io{number}_payload"))
            elif info.direction == "in" and elements and self.peek(f"io{number}_ready"):
                elements.popleft()
