"""The commands that move bytes: read, write, copy, fill and map."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from clhls.icd.boxes import Box
from clhls.icd.calls import Bits, Blocked, Parameters, Pointer, UInt, entry
from clhls.icd.events import Command
from clhls.icd.host import Bytes, Host
from clhls.icd.memory import Buffer, Mapping, Memory
from clhls.icd.objects import Session
from clhls.icd.queues import Links, Queue
from clhls.icd.status import Refusal, Status, require
from clhls.icd.storage import Storage
from clhls.ir.kernel import Size3

_MAP_READ, _MAP_WRITE, _MAP_INVALIDATE = 1, 2, 4
_TO_HOST, _CONTENT_UNDEFINED = 1, 2
_LARGEST_PATTERN_BYTES = 128
_READS = (Command.READ_BUFFER, Command.READ_BUFFER_RECT, Command.READ_IMAGE)


def move(source: Storage | Host, taken: Box, target: Storage | Host, given: Box) -> None:
    """The boxes hold equally many bytes."""
    parts = [source.read(*run) for run in taken.runs()]
    scatter(parts[0] if len(parts) == 1 else b"".join(parts), target, given)


def scatter(data: Bytes, target: Storage | Host, box: Box) -> None:
    rest = memoryview(data)
    for start, size_bytes in box.runs():
        target.write(start, rest[:size_bytes])
        rest = rest[size_bytes:]


def read_triple(cl: Session, address: int) -> Size3:
    require(address, Status.INVALID_VALUE)
    x, y, z = cl.host.read_words(address, 3)
    return x, y, z


@dataclass(frozen=True)
class Transfer:
    """One command in the making. Its boxes are places in the storage, or in the host."""

    queue: Queue
    command: Command
    links: Links
    blocking: int = False

    def with_host(self, memory: Memory, own: Box, hosts: Box, pointer: int) -> Blocked | None:
        """A read or a write, as the command says."""
        require(pointer, Status.INVALID_VALUE)
        reads = self.command in _READS
        memory.check_host_may(read=reads, write=not reads)
        here, there = (memory.storage, own), (self.queue.cl.host, hosts.moved(pointer))
        return self._enqueue(lambda: move(*here, *there) if reads else move(*there, *here), memory)

    def copy(self, source: Memory, taken: Box, target: Memory, given: Box) -> None:
        overlap = source.storage is target.storage and taken.overlaps(given)
        require(not overlap, Status.MEM_COPY_OVERLAP)
        self._enqueue(lambda: move(source.storage, taken, target.storage, given), source, target)

    def fill(self, memory: Memory, box: Box, pattern: bytes) -> None:
        count = box.size_bytes // len(pattern)
        self._enqueue(lambda: scatter(pattern * count, memory.storage, box), memory)

    def map(self, memory: Memory, own: Box, hosts: Box, flags: int) -> Pointer:
        """`hosts` counts from the start of the object's mirror."""
        require(flags <= _MAP_INVALIDATE, Status.INVALID_VALUE)
        written = bool(flags & (_MAP_WRITE | _MAP_INVALIDATE)) or not flags
        memory.check_host_may(read=bool(flags & _MAP_READ), write=written and bool(flags))
        mapping = Mapping(own, hosts.moved(memory.mirror()), written)

        def fetch() -> None:
            if flags != _MAP_INVALIDATE:
                move(memory.storage, own, self.queue.cl.host, mapping.hosts)

        blocked = self._enqueue(fetch, memory)
        memory.mappings.append(mapping)
        return Pointer(blocked.status if blocked else lambda: Status.SUCCESS, mapping.hosts.start)

    def _enqueue(self, action: Callable[[], None], *uses: Memory) -> Blocked | None:
        self.queue.check_owns(*(each.context for each in uses))
        return self.queue.enqueue(self.command, self.links, action, uses, self.blocking)


@dataclass(frozen=True)
class Rectangles(Parameters):
    """Two origins, a region, and two pairs of pitches."""

    TYPES = (int,) * 7

    first: Box
    second: Box

    @classmethod
    def from_words(cls, cl: Session, *words: int) -> Self:
        first, second, region = (read_triple(cl, address) for address in words[:3])
        boxes = Box.at(first, region, *words[3:5]), Box.at(second, region, *words[5:])
        return cls(*boxes)


def _range_with_host(name: str, slot: int, command: Command) -> None:
    @entry(name, slot)
    def transfer(
        cl: Session,
        queue: Queue,
        buffer: Buffer,
        blocking: UInt,
        start: int,
        size_bytes: int,
        pointer: int,
        links: Links,
    ) -> Blocked | None:
        own, hosts = buffer.place(Box.range(start, size_bytes)), Box.range(0, size_bytes)
        return Transfer(queue, command, links, blocking).with_host(buffer, own, hosts, pointer)


def _rectangle_with_host(name: str, slot: int, command: Command) -> None:
    @entry(name, slot)
    def transfer(
        cl: Session,
        queue: Queue,
        buffer: Buffer,
        blocking: UInt,
        boxes: Rectangles,
        pointer: int,
        links: Links,
    ) -> Blocked | None:
        own, hosts = buffer.place(boxes.first), boxes.second
        return Transfer(queue, command, links, blocking).with_host(buffer, own, hosts, pointer)


_range_with_host("clEnqueueReadBuffer", 48, Command.READ_BUFFER)
_range_with_host("clEnqueueWriteBuffer", 49, Command.WRITE_BUFFER)
_rectangle_with_host("clEnqueueReadBufferRect", 86, Command.READ_BUFFER_RECT)
_rectangle_with_host("clEnqueueWriteBufferRect", 87, Command.WRITE_BUFFER_RECT)


@entry("clEnqueueCopyBuffer", 50)
def copy_buffer(
    cl: Session,
    queue: Queue,
    source: Buffer,
    target: Buffer,
    source_start: int,
    target_start: int,
    size_bytes: int,
    links: Links,
) -> None:
    taken = source.place(Box.range(source_start, size_bytes))
    given = target.place(Box.range(target_start, size_bytes))
    Transfer(queue, Command.COPY_BUFFER, links).copy(source, taken, target, given)


@entry("clEnqueueCopyBufferRect", 88)
def copy_rectangle(
    cl: Session, queue: Queue, source: Buffer, target: Buffer, boxes: Rectangles, links: Links
) -> None:
    taken, given = source.place(boxes.first), target.place(boxes.second)
    Transfer(queue, Command.COPY_BUFFER_RECT, links).copy(source, taken, target, given)


@entry("clEnqueueFillBuffer", 102)
def fill_buffer(
    cl: Session,
    queue: Queue,
    buffer: Buffer,
    pattern: int,
    pattern_bytes: int,
    start: int,
    size_bytes: int,
    links: Links,
) -> None:
    possible = pattern_bytes.bit_count() == 1 and pattern_bytes <= _LARGEST_PATTERN_BYTES
    require(
        pattern and possible and (start | size_bytes) % pattern_bytes == 0, Status.INVALID_VALUE
    )
    box, data = buffer.place(Box.range(start, size_bytes)), cl.host.read(pattern, pattern_bytes)
    Transfer(queue, Command.FILL_BUFFER, links).fill(buffer, box, bytes(data))


@entry("clEnqueueMapBuffer", 56)
def map_buffer(
    cl: Session,
    queue: Queue,
    buffer: Buffer,
    blocking: UInt,
    flags: Bits,
    start: int,
    size_bytes: int,
    links: Links,
) -> Pointer:
    box, transfer = (
        Box.range(start, size_bytes),
        Transfer(queue, Command.MAP_BUFFER, links, blocking),
    )
    return transfer.map(buffer, buffer.place(box), box, flags)


@entry("clEnqueueUnmapMemObject", 58)
def unmap(cl: Session, queue: Queue, memory: Memory, pointer: int, links: Links) -> None:
    queue.check_owns(memory.context)
    if not (mapping := next((x for x in memory.mappings if x.hosts.start == pointer), None)):
        raise Refusal(Status.INVALID_VALUE)

    def store() -> None:
        if mapping.is_written:
            move(cl.host, mapping.hosts, memory.storage, mapping.own)

    queue.enqueue(Command.UNMAP_MEM_OBJECT, links, store, [memory])
    memory.mappings.remove(mapping)


@entry("clEnqueueMigrateMemObjects", 104)
def migrate(
    cl: Session, queue: Queue, count: UInt, address: int, flags: Bits, links: Links
) -> None:
    """An object moves when it is needed, so only one that uses the host's memory is copied."""
    require(count and address and flags <= _TO_HOST | _CONTENT_UNDEFINED, Status.INVALID_VALUE)
    objects = [Memory.find(cl, each) for each in cl.host.read_words(address, count)]
    queue.check_owns(*(each.context for each in objects))

    def copy() -> None:
        for each in objects:
            if isinstance(each, Buffer) and each.host_pointer and not flags & _CONTENT_UNDEFINED:
                each.synchronise(to_host=bool(flags & _TO_HOST))

    queue.enqueue(Command.MIGRATE_MEM_OBJECTS, links, copy, objects)
