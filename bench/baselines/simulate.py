"""Runs a baseline against the memory model of the simulators, with a host on its registers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from amaranth.sim import Simulator

from bench.baselines.shell import Baseline
from clhls.boards.generic import GENERIC
from clhls.manifest import BUSY, START
from clhls.runtime.engine import Allocator
from clhls.runtime.settings import Settings
from clhls.sim.memory_model import FILLER, MemoryModel

_MAX_CYCLES = 100_000


def simulate(design: Baseline, launches: Sequence[Sequence[Any]], settings: Settings) -> list[int]:
    """Runs a launch for each list of arguments, and gives their cycles. Updates arrays in place."""
    storage = bytearray()
    settings = replace(settings, latency=settings.latency or GENERIC.memory_latency_cycles)
    memory = MemoryModel(storage, design.manifest.bus_width // 8, settings)
    host = _Host(design, memory, storage)
    cycles = []

    async def testbench(context: Any) -> None:
        for arguments in launches:
            cycles.append(await host.launch(context, arguments))

    simulator = Simulator(design)
    simulator.add_clock(1e-8)
    simulator.add_testbench(testbench)
    simulator.run()
    return cycles


class _Host:
    def __init__(self, design: Baseline, memory: MemoryModel, storage: bytearray) -> None:
        self._design, self._memory, self._storage = design, memory, storage
        self._allocator = Allocator()

    async def launch(self, context: Any, arguments: Sequence[Any]) -> int:
        design, storage = self._design, self._storage
        (kernel,), registers = design.manifest.kernels, design.manifest.registers
        places = []
        for info, value in zip(kernel.arguments, arguments, strict=True):
            word = value
            if isinstance(value, np.ndarray):
                word = self._allocator.allocate(value.nbytes).address
                storage += FILLER * (word - len(storage)) + value.tobytes()
                places.append((value, word))
            await self._write(context, info.register, word)
        await self._write(context, registers["interrupt_enable"], 1)
        await self._write(context, kernel.registers["control"], START)
        await self._until(context, design.irq)
        assert not self._memory.busy, "the kernel finished with requests under way"
        await self._write(context, registers["interrupt_status"], 1)
        assert not await self._read(context, kernel.registers["control"]) & BUSY
        for array, address in places:
            array[:] = np.frombuffer(storage[address : address + array.nbytes], array.dtype)
        return await self._read(context, kernel.registers["cycles"])

    async def _write(self, context: Any, address: int, word: int) -> None:
        bus = self._design.s_axi
        context.set(bus.awaddr, address)
        context.set(bus.wdata, word)
        await self._request(context, [bus.awvalid, bus.wvalid, bus.bready], bus.awready, bus.bvalid)

    async def _read(self, context: Any, address: int) -> int:
        bus = self._design.s_axi
        context.set(bus.araddr, address)
        await self._request(context, [bus.arvalid, bus.rready], bus.arready, bus.rvalid)
        return int(context.get(bus.rdata))

    async def _request(self, context: Any, signals: list[Any], ready: Any, response: Any) -> None:
        """`signals` are the request's valids and, last, the response's ready."""
        for signal in signals:
            context.set(signal, 1)
        await self._until(context, ready)
        for signal in signals[:-1]:
            context.set(signal, 0)
        await self._until(context, response)

    async def _until(self, context: Any, signal: Any) -> None:
        """Runs to the end of the next cycle in which `signal` is high."""
        axi = self._design.m_axi
        for _ in range(_MAX_CYCLES):
            for name, value in self._memory.drive().items():
                context.set(getattr(axi, name), value)
            self._memory.sample(lambda name: context.get(getattr(axi, name)))
            high = context.get(signal)
            await context.tick()
            if high:
                return
        raise TimeoutError(f"{signal.name} was low for {_MAX_CYCLES:,} cycles")
