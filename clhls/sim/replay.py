"""Finds what would clear a simulated deadlock, by doing what the host did again on the emulator.

Hardware cannot be given deeper channels while it runs, and the emulator can.
"""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import replace

from clhls.errors import Deadlock, KernelFault, Timeout
from clhls.ir.kernel import Module
from clhls.runtime.emulator import Emulator
from clhls.runtime.engine import Allocation, Request
from clhls.runtime.settings import Settings

MAX_CYCLES = 200_000
MAX_BYTES = 1 << 26
MAX_STEPS = 100_000
"""A history longer than these is not replayed, so that a deadlock is always reported promptly."""


class _Replay:
    def __init__(self, module: Module) -> None:
        self.emulator = Emulator(module, Settings(max_cycles=MAX_CYCLES), lowered=True)
        self._buffers: dict[Allocation, Allocation] = {}
        self._finished: set[str] = set()

    def write(self, buffer: Allocation, data: bytes) -> None:
        self.emulator.write(self._place(buffer), data)

    def _place(self, buffer: Allocation) -> Allocation:
        if buffer.whole not in self._buffers:
            self._buffers[buffer.whole] = self.emulator.allocate(buffer.whole.size_bytes)
        return self._buffers[buffer.whole].part(buffer.offset_bytes, buffer.size_bytes)

    def start(self, request: Request) -> None:
        given = (self._place(a) if isinstance(a, Allocation) else a for a in request.arguments)
        self.emulator.start(replace(request, arguments=tuple(given)))

    def finish(self, kernels: set[str]) -> None:
        while not kernels <= self._finished:
            self._finished.update(self.emulator.advance())
        self._finished -= kernels


class Journal:
    """What the host has done to a program that has channels, since the device was opened."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._steps: list[Callable[[_Replay], None]] | None = [] if module.channels else None
        self._size_bytes = 0
        self._collected: dict[str, int] = {}

    def write(self, buffer: Allocation, data: bytes) -> None:
        self._note(lambda replay: replay.write(buffer, data), len(data))

    def start(self, request: Request) -> None:
        self._note(lambda replay: replay.start(request))

    def send(self, stream: str, elements: Sequence[int]) -> None:
        self._note(lambda replay: replay.emulator.send(stream, elements), 32 * len(elements))

    def collect(self, stream: str, count: int) -> None:
        self._collected[stream] = self._collected.get(stream, 0) + count

    def finish(self, kernels: Iterable[str]) -> None:
        self._note(lambda replay: replay.finish(set(kernels)))

    def remedies(self, awaited: tuple[str, int] | None, cycles: int) -> list[str]:
        """The emulator's advice on the deadlock that the history ends in."""
        if self._steps is None or cycles > MAX_CYCLES:
            return []
        if awaited:  # the replay never collects, so it waits for the total
            awaited = awaited[0], awaited[1] + self._collected.get(awaited[0], 0)
        try:
            with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
                replay = _Replay(self._module)
                for step in self._steps:
                    step(replay)
                while replay.emulator.advance(awaited):
                    pass
        except Deadlock as deadlock:
            return str(deadlock).split("\n  help: ")[1:]
        except (KernelFault, Timeout):
            pass
        return []

    def _note(self, step: Callable[[_Replay], None], size_bytes: int = 0) -> None:
        self._size_bytes += size_bytes
        if self._steps is None or self._size_bytes > MAX_BYTES or len(self._steps) > MAX_STEPS:
            self._steps = None
        else:
            self._steps.append(step)
