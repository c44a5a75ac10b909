"""A simulator as an `Engine`: the host that drives a bench's registers and reads its probes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from math import inf

from clhls.backend.core import Core
from clhls.backend.monitors import Event, limit_port, waiter
from clhls.errors import Deadlock, KernelFault, Timeout
from clhls.ir.interpreter import messages
from clhls.ir.kernel import Module
from clhls.manifest import Manifest
from clhls.runtime.engine import Allocation, Request, Result
from clhls.runtime.printf import format_print
from clhls.runtime.registers import RegisterEngine
from clhls.sim.bench import Bench
from clhls.sim.memory_model import FILLER
from clhls.sim.profiler import Profiler
from clhls.sim.replay import Journal

_STRIDE_CYCLES = 20_000
"""The longest run without a return to Python, where an interrupt from the keyboard is seen."""
_STEP_CYCLES = 1_000


class Simulator(RegisterEngine):
    """`storage` is the bench's global memory. `cores` is called only to read a probe."""

    def __init__(
        self,
        manifest: Manifest,
        bench: Bench,
        storage: bytearray,
        *,
        cores: Callable[[], Sequence[Core]],
        module: Module,
        max_cycles: int | None,
        profiler: Profiler | None,
    ) -> None:
        super().__init__(manifest, self)
        self._bench = bench
        self._storage = storage
        self._build_cores = cores
        self._max_cycles = max_cycles
        self._profiler = profiler
        self._journal = Journal(module)
        self._streams = {info.name: number for number, info in enumerate(manifest.streams)}
        self._now = 0
        bench.poke("s_axi_wstrb", 0b1111)
        bench.poke("s_axi_bready", 1)
        bench.poke("s_axi_rready", 1)

    def allocate(self, size_bytes: int) -> Allocation:
        """The bench drops what a kernel stores past the end of the storage."""
        buffer = super().allocate(size_bytes)
        self._storage += FILLER * (buffer.address + size_bytes - len(self._storage))
        return buffer

    def write(self, buffer: Allocation, data: bytes) -> None:
        super().write(buffer, data)
        self._journal.write(buffer, data)

    def release(self, buffer: Allocation) -> None:
        super().release(buffer)
        self.write_memory(buffer.address, FILLER * buffer.size_bytes)

    def start(self, request: Request) -> None:
        super().start(request)
        self._journal.start(request)
        if self._profiler:
            self._profiler.start(request.kernel)
        for index, argument in enumerate(self.manifest.kernel(request.kernel).arguments):
            if argument.kind in ("buffer", "local"):
                port = limit_port(self.manifest, request.kernel, index)
                self._bench.poke(port, request.size_bytes(index))

    def send(self, stream: str, elements: Sequence[int]) -> None:
        self._bench.send(self._streams[stream], elements)
        self._journal.send(stream, elements)

    def collect(self, stream: str) -> list[int]:
        elements = self._bench.collect(self._streams[stream])
        self._journal.collect(stream, len(elements))
        return elements

    def close(self) -> None:
        self._bench.close()

    def advance(self, awaited: tuple[str, int] | None = None) -> dict[str, Result]:
        self.dispatch()
        goal = (self._streams[awaited[0]], awaited[1]) if awaited else None
        deadline = inf if self._max_cycles is None else self._now + self._max_cycles
        while not goal or self._bench.available(goal[0]) < goal[1]:
            if self._now >= deadline:
                raise self._timeout()
            finished = self._stride(int(min(_STRIDE_CYCLES, deadline - self._now)), goal)
            if finished is None:
                raise self._deadlock(awaited)
            if finished:
                return finished
        return {}

    def step(self) -> dict[str, Result] | None:
        self.dispatch()
        return self._stride(_STEP_CYCLES, None)

    def _stride(self, cycles: int, goal: tuple[int, int] | None) -> dict[str, Result] | None:
        events = self._run(cycles, goal)
        if events & Event.INTERRUPT and (finished := self.poll()):
            self._journal.finish(finished)
            return {name: self._profiled(name, each) for name, each in finished.items()}
        return None if events & Event.STUCK else {}

    def write_memory(self, address: int, data: bytes) -> None:
        self._storage[address : address + len(data)] = data

    def read_memory(self, address: int, size_bytes: int) -> bytes:
        return bytes(memoryview(self._storage)[address : address + size_bytes])

    def write_registers(self, writes: Sequence[tuple[int, int]]) -> None:
        for address, word in writes:
            self._bench.poke("s_axi_awaddr", address)
            self._bench.poke("s_axi_wdata", word)
            self._request(("s_axi_awvalid", "s_axi_wvalid"), "s_axi_awready", "s_axi_bvalid")

    def read_register(self, address: int) -> int:
        self._bench.poke("s_axi_araddr", address)
        self._request(("s_axi_arvalid",), "s_axi_arready", "s_axi_rvalid")
        return self._bench.peek("s_axi_rdata")

    def _profiled(self, kernel: str, result: Result) -> Result:
        return Result(result.cycles, self._profiler.finish(kernel)) if self._profiler else result

    def _request(self, valids: Sequence[str], ready: str, response: str) -> None:
        for level, awaited in ((1, ready), (0, response)):
            for valid in valids:
                self._bench.poke(valid, level)
            self._run(1)
            while not self._bench.peek(awaited):
                self._run(1)

    def _run(self, cycles: int, goal: tuple[int, int] | None = None) -> int:
        """Gives the events of the last cycle, having dealt with prints and faults."""
        self._now += self._bench.run(cycles, goal)
        events = self._bench.peek("events")
        if events & Event.PRINT:
            sys.stdout.writelines(self._prints())
        if events & Event.FAULT:
            raise next(self._faults())
        return events

    @cached_property
    def _cores(self) -> list[tuple[int, Core]]:
        return list(enumerate(self._build_cores()))

    def _prints(self) -> Iterator[str]:
        peek = self._bench.peek
        for number, core in self._cores:
            for n, (node, _, arguments) in enumerate(core.probes.prints):
                if peek(port := f"print{number}_{n}"):
                    yield format_print(node, [peek(f"{port}_{k}") for k in range(len(arguments))])

    def _faults(self) -> Iterator[KernelFault]:
        for number, core in self._cores:
            name = core.kernel.name
            for n, (check, _, _) in enumerate(core.probes.checks):
                if self._bench.peek(port := f"check{number}_{n}"):
                    size_bytes = check.memory.size_bytes or 0
                    if check.memory.argument is not None:
                        size_bytes = self.running[name].size_bytes(check.memory.argument)
                    offset = self._bench.peek(f"{port}_offset")
                    yield messages.out_of_bounds(name, check, offset, size_bytes)

    def _timeout(self) -> Timeout:
        assert self._max_cycles is not None
        loops = [
            (core.kernel.name, span)
            for number, core in self._cores
            for n, (span, _) in enumerate(core.probes.loops)
            if self._bench.peek(f"loop{number}_{n}")
        ]
        return messages.timeout(self._max_cycles, "cycles", loops)

    def _deadlock(self, awaited: tuple[str, int] | None) -> Deadlock:
        waiters = []
        for number, core in self._cores:
            for n, (access, _) in enumerate(core.probes.waits):
                if self._bench.peek(f"wait{number}_{n}"):
                    waiters.append(waiter(core, access))
        return messages.deadlock(waiters, self._journal.remedies(awaited, self._now))
