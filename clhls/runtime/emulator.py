"""The emulator: runs the IR of a program's kernels by turns, with no timing."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from math import inf

from clhls.diagnostics import Span
from clhls.errors import Deadlock, KernelFault, KernelWarning
from clhls.ir.interpreter import messages
from clhls.ir.interpreter.execution import Execution, Fifo, World
from clhls.ir.interpreter.messages import Waiter
from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import ChannelAccess, ChannelWrite, Loop, Print, walk
from clhls.ir.objects import BUFFER_ALIGN_BYTES
from clhls.manifest import stream_name
from clhls.runtime.engine import Allocation, Allocator, Request, Result
from clhls.runtime.printf import format_print
from clhls.runtime.settings import Settings

_TURN_ITERATIONS = 1000
_TRIAL_ITERATIONS = 200_000
"""How far the kernels are run on after a deadlock, to find depths that would clear it."""


class Emulator:
    """An `Engine`. If `lowered`, the module has been through the NDRange pass.

    If `forgiving`, a broken `restrict` promise is only a warning, and no place is warned of twice.
    """

    def __init__(
        self, module: Module, settings: Settings, *, lowered: bool = False, forgiving: bool = False
    ) -> None:
        self._module, self._lowered, self._limit = module, lowered, settings.max_cycles
        self._muted, self._forgiving = False, forgiving
        self._warned: set[Span] = set()
        self._world = World(self._show, self._warn, inf if self._limit is None else self._limit)
        self._world.forgives_restrict = forgiving
        self._allocator = Allocator((1 << 32) - BUFFER_ALIGN_BYTES, BUFFER_ALIGN_BYTES)
        self._buffers: dict[Allocation, bytearray] = {}
        self._streams = {
            stream_name(channel, index): fifo
            for channel in module.channels
            if channel.io is not None
            for index, fifo in enumerate(self._world.fifos(channel))
        }
        self._running: list[Execution] = []
        for kernel in module.kernels:
            if kernel.kind == "autorun":
                self._begin(kernel, Request(kernel.name, (None,) * len(kernel.arguments)))

    def allocate(self, size_bytes: int) -> Allocation:
        buffer = self._allocator.allocate(size_bytes)
        self._buffers[buffer] = bytearray(size_bytes)
        return buffer

    def release(self, buffer: Allocation) -> None:
        self._allocator.release(buffer)
        del self._buffers[buffer]

    def write(self, buffer: Allocation, data: bytes) -> None:
        self._storage(buffer)[:] = data

    def read(self, buffer: Allocation) -> bytes:
        return bytes(self._storage(buffer))

    def start(self, request: Request) -> None:
        self._begin(next(k for k in self._module.kernels if k.name == request.kernel), request)

    def send(self, stream: str, elements: Sequence[int]) -> None:
        self._streams[stream].extend(elements)

    def collect(self, stream: str) -> list[int]:
        elements = list(self._streams[stream])
        self._streams[stream].clear()
        return elements

    def close(self) -> None:
        self._running.clear()
        self._buffers.clear()

    def advance(self, awaited: tuple[str, int] | None = None) -> dict[str, Result]:
        limit = inf if self._limit is None else self._limit
        ends = {each: each.iterations + limit for each in self._running}
        while not awaited or len(self._streams[awaited[0]]) < awaited[1]:
            if not (movable := self._movable()):
                raise self._deadlock(awaited)
            for each in movable:
                if self._step(each, int(min(_TURN_ITERATIONS, ends[each] - each.iterations))):
                    return {each.kernel.name: Result(None)}
                if each.iterations > ends[each]:
                    raise messages.timeout(int(limit), "loop iterations", self._loops())
        return {}

    def step(self) -> dict[str, Result] | None:
        if not (movable := self._movable()):
            return None
        finished = [each for each in movable if self._step(each, _TURN_ITERATIONS)]
        return {each.kernel.name: Result(None) for each in finished}

    def _storage(self, buffer: Allocation) -> bytearray | memoryview:
        data, start = self._buffers[buffer.whole], buffer.offset_bytes
        return memoryview(data)[start : start + buffer.size_bytes] if buffer.parent else data

    def _begin(self, kernel: Kernel, request: Request) -> None:
        # The checks take arguments for one buffer if their storage is one object.
        ranges: dict[tuple[int, int], bytearray | memoryview] = {}
        storage = {
            index: ranges.setdefault((given.address, given.size_bytes), self._storage(given))
            if isinstance(given, Allocation)
            else bytearray(given)
            for index, given in enumerate(request.arguments)
            if isinstance(given, Allocation | int)
        }
        self._running.append(
            Execution(kernel, self._world, request.input, storage, lowered=self._lowered)
        )

    def _step(self, execution: Execution, iterations: int) -> bool:
        if finished := execution.step(iterations):
            self._running.remove(execution)
        return finished

    def _fifo(self, waiter: Waiter) -> Fifo:
        return self._world.queues[waiter.access.channel][waiter.index]

    def _movable(self) -> list[Execution]:
        return [each for each in self._running if not self._is_held(each)]

    def _is_held(self, execution: Execution) -> bool:
        if not isinstance(waiter := execution.pause, Waiter):
            return False
        fifo = self._fifo(waiter)
        return len(fifo) >= fifo.capacity if isinstance(waiter.access, ChannelWrite) else not fifo

    def _waiters(self) -> list[Waiter]:
        return [each.pause for each in self._running if isinstance(each.pause, Waiter)]

    def _loops(self) -> list[tuple[str, Span]]:
        """The loops round the place where each kernel paused, outermost first."""
        found = []
        for each in self._running:
            node = each.pause.access if isinstance(each.pause, Waiter) else each.pause
            for loop in walk(each.kernel.body):
                written = isinstance(loop, Loop) and loop.hints.origin == "source"
                if written and any(inner is node for inner in walk([loop])):
                    found.append((each.kernel.name, loop.span))
        return found

    def _deadlock(self, awaited: tuple[str, int] | None) -> Deadlock:
        waiters = self._waiters()
        remedies = [text for waiter in waiters for text in self._absent_partners(waiter)]
        if awaited:
            missing = awaited[1] - len(self._streams[awaited[0]])
            remedies.append(f"the host waits for {missing} more from stream '{awaited[0]}'")
        saved = {buffer: bytes(data) for buffer, data in self._buffers.items()}
        self._muted = True
        if depths := self._clearing_depths(awaited):
            wanted = " and ".join(f"depth({depth}) on '{name}'" for name, depth in depths.items())
            remedies.append(f"{wanted} would clear it")
        for buffer, data in saved.items():
            self.write(buffer, data)
        return messages.deadlock(waiters, remedies)

    def _absent_partners(self, waiter: Waiter) -> list[str]:
        channel, writes = waiter.access.channel, isinstance(waiter.access, ChannelWrite)
        if channel.io is not None:
            return [f"the host has sent no more to stream '{stream_name(channel, waiter.index)}'"]
        partners = [
            kernel
            for kernel in self._module.kernels
            for node in walk(kernel.body)
            if isinstance(node, ChannelAccess) and node.channel is channel
            if isinstance(node, ChannelWrite) != writes
        ]
        verb, running = "reads" if writes else "writes", [each.kernel for each in self._running]
        return [
            f"kernel '{kernel.name}', which {verb} '{channel.name}', is not running"
            for kernel in partners
            if kernel not in running
        ]

    def _clearing_depths(self, awaited: tuple[str, int] | None) -> dict[str, int]:
        """Runs on, and deepens a full channel whenever nothing can move, as in Parks' algorithm.

        Gives the depths with which every launch finishes, or none.
        """
        depths: dict[str, int] = {}
        spent = 0
        while self._is_unfinished(awaited):
            full = [w for w in self._waiters() if isinstance(w.access, ChannelWrite)]
            if spent > _TRIAL_ITERATIONS or not ((movable := self._movable()) or full):
                return {}
            if not movable:
                # A channel whose reader is itself held at a write is only a symptom.
                held = {waiter.kernel for waiter in full}
                waiter = min(full, key=lambda w: (self._is_read_by(w, held), len(self._fifo(w))))
                name, depth = waiter.access.channel.name, len(self._fifo(waiter)) + 1
                self._fifo(waiter).capacity = depth
                depths[name] = max(depths.get(name, 0), depth)
            for each in movable:
                before = each.iterations
                try:
                    self._step(each, _TURN_ITERATIONS)
                except KernelFault:
                    return {}
                spent += 1 + each.iterations - before
        return depths

    def _is_unfinished(self, awaited: tuple[str, int] | None) -> bool:
        if awaited:
            return len(self._streams[awaited[0]]) < awaited[1]
        return any(each.kernel.kind != "autorun" for each in self._running)

    def _is_read_by(self, waiter: Waiter, kernels: set[str]) -> bool:
        others = [each for each in self._running if each.kernel.name in kernels - {waiter.kernel}]
        return any(waiter.access.channel in each.channels for each in others)

    def _show(self, node: Print, values: Sequence[int]) -> None:
        if not self._muted:
            sys.stdout.write(format_print(node, values))

    def _warn(self, span: Span, message: str) -> None:
        if not self._muted and not (self._forgiving and span in self._warned):
            self._warned.add(span)
            warnings.warn_explicit(message, KernelWarning, span.file, span.line)
