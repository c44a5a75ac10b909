"""What `Device` asks of a back end.

`Device` checks every argument and queues launches, so an engine sees only requests that are
valid, and never two launches of one kernel at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, Protocol

from clhls.errors import LaunchError
from clhls.ir.kernel import Size3
from clhls.ir.nodes import ARGUMENT_ROLES, Role
from clhls.ir.objects import BUFFER_ALIGN_BYTES


@dataclass(frozen=True)
class Result:
    cycles: int | None
    """From the start until the last store is acknowledged. None on the emulator."""
    profile: dict[str, Any] | None = field(default=None, repr=False)
    """Where the cycles went, if the device was opened with `profile=True`."""
    value: Any = None
    """What a C function returned: a NumPy scalar, or the bytes of a struct as an array."""


@dataclass(frozen=True, eq=False)
class Allocation:
    """A buffer's place in global memory."""

    address: int
    size_bytes: int
    parent: Allocation | None = None
    """What the allocator gave, if this is only a range of its bytes."""

    @property
    def whole(self) -> Allocation:
        return self.parent or self

    @property
    def offset_bytes(self) -> int:
        return self.address - self.whole.address

    def part(self, offset_bytes: int, size_bytes: int) -> Allocation:
        if size_bytes == self.size_bytes:
            return self
        return Allocation(self.address + offset_bytes, size_bytes, self.whole)


@dataclass(frozen=True)
class Geometry:
    """The work-items of a launch. A dimension that is not used has size 1 and offset 0."""

    work_dim: int = 1
    global_size: Size3 = (1, 1, 1)
    local_size: Size3 = (1, 1, 1)
    global_offset: Size3 = (0, 0, 0)

    @property
    def num_groups(self) -> Size3:
        x, y, z = (g // n for g, n in zip(self.global_size, self.local_size, strict=True))
        return x, y, z


@dataclass(frozen=True, eq=False)
class Request:
    """A launch that has been checked."""

    kernel: str
    arguments: tuple[Allocation | bytes | int | None, ...]
    """Each a buffer, a value's bytes, a `__local` size, or None for a pipe."""
    geometry: Geometry = Geometry()
    distinct: bool = True

    def input(self, role: Role, index: int = 0) -> int:
        """The value of an `Input` that is the same for the whole launch."""
        shape = self.geometry
        match role, self.arguments[index] if role in ARGUMENT_ROLES else None:
            case Role.VALUE, bytes(data):
                return int.from_bytes(data, "little")
            case Role.ADDRESS, Allocation(address=address):
                return address
            case Role.NULL, Allocation(size_bytes=size_bytes):
                return int(not size_bytes)
        return {
            Role.DISTINCT: (int(self.distinct),),
            Role.WORK_DIM: (shape.work_dim,),
            Role.GLOBAL_SIZE: shape.global_size,
            Role.GLOBAL_OFFSET: shape.global_offset,
            Role.LOCAL_SIZE: shape.local_size,
            Role.NUM_GROUPS: shape.num_groups,
            Role.GROUP_ITEMS: (prod(shape.local_size),),
            Role.TOTAL_GROUPS: (prod(shape.num_groups),),
        }[role][index]

    def size_bytes(self, argument: int) -> int:
        """How much a buffer or a `__local` argument holds in this launch."""
        given = self.arguments[argument]
        if isinstance(given, Allocation):
            return given.size_bytes
        assert isinstance(given, int)
        return given


class Engine(Protocol):
    """A back end. Time passes only in `advance`, unless it is a board.

    A stream is the host's end of an `io` channel or a host pipe, named by `Channel.io`. Its
    elements are unsigned integers, and the host's side of it holds any number of them.
    """

    def allocate(self, size_bytes: int) -> Allocation:
        """Raises `LaunchError` if there is no room."""

    def release(self, buffer: Allocation) -> None: ...

    def write(self, buffer: Allocation, data: bytes) -> None:
        """`data` is as long as the buffer. Kernels may be running.

        A part of a buffer starts at a whole word, and ends at one or with the buffer.
        """

    def read(self, buffer: Allocation) -> bytes: ...

    def start(self, request: Request) -> None:
        """Starts a kernel that is idle, and returns at once."""

    def advance(self, awaited: tuple[str, int] | None = None) -> dict[str, Result]:
        """Runs all kernels until one finishes, or until a stream has that many elements to collect.

        Gives the name and the result of each kernel that finished. Raises `KernelFault`,
        `Deadlock`, or `Timeout` if this call takes more than `max_cycles`.
        """

    def step(self) -> dict[str, Result] | None:
        """Runs all kernels for a moment, and gives those that finished; None if none can move.

        More may be started afterwards, so this raises `KernelFault` but no `Deadlock` or `Timeout`.
        """

    def send(self, stream: str, elements: Sequence[int]) -> None:
        """Queues elements for the kernel to read, and returns at once."""

    def collect(self, stream: str) -> list[int]:
        """Takes the elements that the kernel has written so far."""

    def close(self) -> None: ...


class Allocator:
    """Places buffers in global memory, first fit, each at a multiple of `BUFFER_ALIGN_BYTES`."""

    def __init__(self, capacity_bytes: int = 1 << 32, start: int = 0) -> None:
        self._start, self._end = start, start + capacity_bytes
        self._buffers: list[Allocation] = []

    def allocate(self, size_bytes: int) -> Allocation:
        address, position = self._start, 0
        for buffer in self._buffers:
            if address + max(size_bytes, 1) <= buffer.address:
                break
            end = buffer.address + max(buffer.size_bytes, 1)
            address, position = end + -end % BUFFER_ALIGN_BYTES, position + 1
        if address + size_bytes > self._end:
            used = sum(buffer.size_bytes for buffer in self._buffers)
            raise LaunchError(
                f"a buffer of {size_bytes:,} bytes does not fit: the device has "
                f"{self._end - self._start:,} bytes of global memory, and {used:,} are in use"
            )
        self._buffers.insert(position, Allocation(address, size_bytes))
        return self._buffers[position]

    def release(self, buffer: Allocation) -> None:
        self._buffers.remove(buffer)
