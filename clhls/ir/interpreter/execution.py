"""Runs one launch of a kernel: its work-groups, its work-items and their barriers."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from math import inf, prod
from typing import Any, NoReturn

from clhls.diagnostics import Span
from clhls.errors import KernelFault
from clhls.ir.dispatch import Dispatch
from clhls.ir.interpreter import messages
from clhls.ir.interpreter.lockstep.launch import BREAK_EVEN_LANES, Attempt, Lockstep
from clhls.ir.interpreter.messages import Waiter, quoted
from clhls.ir.interpreter.observers import Dependences, Races, Restrictions
from clhls.ir.interpreter.translation import Checks, Routine, translate
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Access, ChannelAccess, Check, Loop, Print, Role
from clhls.ir.objects import Channel, Memory, Space
from clhls.ir.semantics import to_signed

Pause = Loop | Waiter | ChannelAccess | None
"""Why a kernel's turn ended: it used its iterations, is blocked, polled in vain, or restarts."""

_Item = Generator[Any, None, None]
_Id = tuple[int, ...]


class Fifo(deque[int]):
    """The contents of a channel."""

    capacity: float


@dataclass
class World:
    """What the kernels of one program share."""

    show: Callable[[Print, Sequence[int]], None]
    warn: Callable[[Span, str], None]
    most_iterations: float = inf
    """The loop iterations after which the host gives up on a launch."""
    forgives_restrict: bool = False
    """Whether a broken `restrict` promise is only a warning."""
    queues: dict[Channel, list[Fifo]] = field(default_factory=dict)
    _routines: dict[tuple[Kernel, Checks | None], Routine] = field(default_factory=dict)
    _locksteps: dict[tuple[Kernel, Checks], Lockstep] = field(default_factory=dict)

    def fifos(self, channel: Channel) -> list[Fifo]:
        if channel not in self.queues:
            self.queues[channel] = [Fifo() for _ in range(channel.count)]
            for fifo in self.queues[channel]:
                # The host takes what comes out of a port as fast as it comes.
                fifo.capacity = channel.capacity if channel.io is None else float("inf")
        return self.queues[channel]

    def routine(self, kernel: Kernel, checks: Checks | None) -> Routine:
        if (kernel, checks) not in self._routines:
            self._routines[kernel, checks] = translate(kernel, checks)
        return self._routines[kernel, checks]

    def lockstep(self, kernel: Kernel, checks: Checks) -> Lockstep:
        if (kernel, checks) not in self._locksteps:
            self._locksteps[kernel, checks] = Lockstep(kernel, dict(checks.aliases))
        return self._locksteps[kernel, checks]


class Execution:
    """A launch in progress.

    `storage` has the bytes of each buffer and `__local` argument, by its index. If `lowered`, the
    kernel has been through the NDRange pass: its body is a whole launch, and only bounds are
    checked, since passes may speculate.
    """

    def __init__(
        self,
        kernel: Kernel,
        world: World,
        inputs: Callable[[Role, int], int],
        storage: Mapping[int, bytearray | memoryview],
        *,
        lowered: bool,
    ) -> None:
        self.kernel = kernel
        self.iterations = 0
        self.pause: Pause = None
        self._world, self._inputs, self._storage = world, inputs, storage
        self._reported: set[tuple[str, int]] = set()
        items = inputs(Role.GROUP_ITEMS, 0) * inputs(Role.TOTAL_GROUPS, 0)
        checks = None if lowered else Checks(items > 1, self._aliases())
        self._routine = world.routine(kernel, checks)
        self.channels = self._routine.channels.keys()
        sites = self._routine.sites if items > 1 else ()
        self._races = Races(kernel.name, sites, self._size, world.warn)
        self._globals = self._environment()
        exec(self._routine.code, self._globals)
        self._steps = self._launches(self._one_unit if lowered else self._groups)
        if checks and items >= BREAK_EVEN_LANES:
            self._steps = self._in_lockstep(world.lockstep(kernel, checks), self._steps)

    def step(self, iterations: int) -> bool:
        """Runs until the next pause, for at most so many loop iterations. True if it finished."""
        self._globals["fuel"] = iterations
        try:
            self.pause = next(self._steps)
        except StopIteration:
            return True
        finally:
            self.iterations += iterations - self._globals["fuel"]
        return False

    def _aliases(self) -> tuple[tuple[Memory, Memory], ...]:
        first: dict[int, Memory] = {}
        pairs = [
            (argument.memory, first.setdefault(id(self._storage[index]), argument.memory))
            for index, argument in enumerate(self.kernel.arguments)
            if argument.memory is not None
        ]
        return tuple((memory, owner) for memory, owner in pairs if memory is not owner)

    def _size(self, memory: Memory) -> int:
        if memory.argument is not None:
            return len(self._storage[memory.argument])
        assert memory.size_bytes is not None
        return memory.size_bytes

    def _environment(self) -> dict[str, Any]:
        routine, name = self._routine, self.kernel.name
        names: dict[str, Any] = {
            **routine.constants,
            "from_bytes": int.from_bytes,
            "read_wrapped": _read_wrapped,
            "races": self._races,
            "restrictions": Restrictions(
                name, self._world.warn if self._world.forgives_restrict else None
            ),
            "dependences": partial(Dependences, name),
            "waiter": partial(Waiter, name),
            "show": self._world.show,
            "undefined": self._undefined,
            "out_of_bounds": self._out_of_bounds,
            "misaligned": self._misaligned,
            "no_channel": self._no_channel,
        }
        for memory, k in routine.memories.items():
            names[f"n{k}"] = self._size(memory)
            if memory.space in (Space.GLOBAL, Space.CACHED):
                assert memory.argument is not None
                names[f"m{k}"] = self._storage[memory.argument]
            elif memory.space is Space.CONSTANT:
                names[f"m{k}"] = memory.contents
        for channel, k in routine.channels.items():
            names[f"q{k}"] = self._world.fifos(channel)
        for leaf, variable in routine.inputs.items():
            names[variable] = self._inputs(leaf.role, leaf.index) & (1 << leaf.width) - 1
        return names

    def _in_lockstep(self, code: Lockstep, otherwise: Iterator[Pause]) -> Iterator[Pause]:
        if code.is_possible:
            limit = self._world.most_iterations
            attempt = Attempt(code, self._inputs, self._storage, self._size, limit)
            if (iterations := (yield from attempt.run())) is not None:
                self.iterations += iterations
                return
        yield from otherwise

    def _launches(self, once: Callable[[], Iterator[Pause]]) -> Iterator[Pause]:
        yield from once()
        while self.kernel.kind == "autorun":
            self._globals["fuel"] -= 1
            if self._globals["fuel"] < 0:
                yield None
            yield from once()

    def _renew_local_memory(self) -> None:
        for memory, k in self._routine.memories.items():
            if memory.space is Space.LOCAL:
                self._globals[f"m{k}"] = bytearray(self._size(memory))
                self._globals[f"d{k}"] = bytearray(b"\xff") * self._size(memory)

    def _one_unit(self) -> Iterator[Pause]:
        """Compute units are all alike, so one can take every group."""
        for channel in self.channels:
            if isinstance(channel, Dispatch):
                self._world.fifos(channel)[0].extend(channel.elements(self._inputs))
        self._renew_local_memory()
        yield from self._globals["run"](*[None] * 9)

    def _groups(self) -> Iterator[Pause]:
        sizes, counts, offsets = (
            [self._inputs(role, d) for d in range(3)]
            for role in (Role.LOCAL_SIZE, Role.NUM_GROUPS, Role.GLOBAL_OFFSET)
        )
        run = self._globals["run"]
        for group in _ids(counts):
            x, y, z = (o + g * n for o, g, n in zip(offsets, group, sizes, strict=True))
            self._renew_local_memory()
            self._races.next_group()
            items: Iterator[tuple[_Id, _Item]] = (
                (item, run(x + item[0], y + item[1], z + item[2], *item, *group))
                for item in _ids(sizes)
            )
            while waiting := (yield from self._phase(items, group, prod(sizes))):
                items = iter(waiting)

    def _phase(
        self, items: Iterator[tuple[_Id, _Item]], group: _Id, count: int
    ) -> Generator[Pause, None, list[tuple[_Id, _Item]]]:
        """Runs each item to its next barrier, and gives those that have not finished."""
        waiting: list[tuple[_Id, _Item]] = []
        arrivals: dict[Any, list[_Id]] = {}
        self._races.next_phase()
        for item, steps in items:
            self._races.next_turn()
            for pause in steps:
                if isinstance(pause, tuple):
                    arrivals.setdefault(pause, []).append(item)
                    waiting.append((item, steps))
                    break
                yield pause
        if arrivals and (len(arrivals) > 1 or len(waiting) < count):
            self._divergent(arrivals, group, count)
        return waiting

    def _divergent(self, arrivals: Mapping[Any, list[_Id]], group: _Id, count: int) -> NoReturn:
        ((barrier, *_), present), *others = arrivals.items()
        fates = [
            f"{len(items)} reach{'es' * (len(items) == 1)} "
            + ("it in another iteration" if other is barrier else f"the one at {other.span}")
            for (other, *_), items in others[:3]
        ]
        if finished := count - sum(map(len, arrivals.values())):
            fates.append(f"{finished} finish{'es' * (finished == 1)} without it")
        raise KernelFault(
            f"{barrier.span}: in kernel '{self.kernel.name}', only {len(present)} of the {count} "
            f"work-items of group {group} reach this barrier, the first being {present[0]}; "
            f"{', '.join(fates)}{quoted(barrier.span)}"
        )

    def _undefined(self, span: Span, use: str, origins: tuple[str, ...]) -> None:
        if (span.file, span.line) not in self._reported:
            self._reported.add((span.file, span.line))
            names = " or ".join(f"'{name}'" for name in origins)
            self._world.warn(
                span,
                f"uninitialised data{f' from {names}' * bool(names)} reaches {use} at {span}, in "
                f"kernel '{self.kernel.name}'. In hardware it may have any value",
            )

    def _out_of_bounds(self, check: Check, offset_bytes: int, size_bytes: int) -> NoReturn:
        raise messages.out_of_bounds(self.kernel.name, check, offset_bytes, size_bytes)

    def _misaligned(self, node: Access, offset_bytes: int) -> NoReturn:
        raise KernelFault(
            f"{node.span}: kernel '{self.kernel.name}' accesses '{node.memory.name}' at byte "
            f"{offset_bytes}, which is not aligned to the {node.align_bytes} bytes that its type "
            f"needs{quoted(node.span)}\n  help: use vload and vstore, or a packed struct"
        )

    def _no_channel(self, node: ChannelAccess, index: int) -> NoReturn:
        raise KernelFault(
            f"{node.span}: kernel '{self.kernel.name}' uses '{node.channel.name}' out of bounds, "
            f"at index {to_signed(index, 32)}; it has {node.channel.count} channels"
            + quoted(node.span)
        )


def _ids(sizes: Sequence[int]) -> Iterator[_Id]:
    """Every (x, y, z), x changing fastest."""
    rows = product(range(sizes[2]), range(sizes[1]))
    return ((x, y, z) for z, y in rows for x in range(sizes[0]))


def _read_wrapped(data: bytes, offset_bytes: int, size_bytes: int) -> int:
    missing = (1 << 32) - offset_bytes
    return int.from_bytes(data[: size_bytes - missing], "little") << 8 * missing
