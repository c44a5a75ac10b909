"""Memory objects: buffers and sub-buffers, and pipes."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum, IntFlag

from clhls.icd.boxes import Box
from clhls.icd.calls import Bits, Query, UInt, entry, handle, reference_counted, uint, ulong, words
from clhls.icd.contexts import Context
from clhls.icd.host import Shape
from clhls.icd.objects import Object, Session
from clhls.icd.platform import largest_buffer_bytes
from clhls.icd.status import Status, require
from clhls.icd.storage import Storage
from clhls.ir.objects import BUFFER_ALIGN_BYTES


class Flag(IntFlag):
    READ_WRITE = 1 << 0
    WRITE_ONLY = 1 << 1
    READ_ONLY = 1 << 2
    USE_HOST_PTR = 1 << 3
    ALLOC_HOST_PTR = 1 << 4
    COPY_HOST_PTR = 1 << 5
    HOST_WRITE_ONLY = 1 << 7
    HOST_READ_ONLY = 1 << 8
    HOST_NO_ACCESS = 1 << 9
    INTEL_PLACEMENT = 0b1111 << 16
    """A bank, and CL_MEM_HETEROGENEOUS_INTELFPGA. There is one memory, so they change nothing."""


KERNEL_ACCESS = Flag.READ_WRITE | Flag.WRITE_ONLY | Flag.READ_ONLY
_HOST_ACCESS = Flag.HOST_WRITE_ONLY | Flag.HOST_READ_ONLY | Flag.HOST_NO_ACCESS
_HOST_POINTER = Flag.USE_HOST_PTR | Flag.ALLOC_HOST_PTR | Flag.COPY_HOST_PTR
_KNOWN = KERNEL_ACCESS | _HOST_ACCESS | _HOST_POINTER | Flag.INTEL_PLACEMENT
_REGION = 0x1220


class Kind(IntEnum):
    BUFFER = 0x10F0
    IMAGE_2D = 0x10F1
    PIPE = 0x10F7


@dataclass(frozen=True)
class Mapping:
    own: Box
    hosts: Box
    """Its start is the pointer that the host was given."""
    is_written: bool


class Memory(Object):
    """`size_bytes` of `storage`, from `start`. One with a `parent` is a part of that."""

    INVALID = Status.INVALID_MEM_OBJECT

    def __init__(
        self,
        context: Context,
        kind: Kind,
        flags: int,
        storage: Storage,
        start: int,
        size_bytes: int,
        host_pointer: int = 0,
        parent: Memory | None = None,
    ) -> None:
        super().__init__(context.cl, parent or context)
        self.context, self.kind, self.flags, self.parent = context, kind, flags, parent
        self.storage, self.start, self.size_bytes = storage, start, size_bytes
        self.host_pointer = host_pointer if flags & Flag.USE_HOST_PTR else 0
        self.mappings: list[Mapping] = []
        self.destructors: list[int] = []
        self._mirror = 0

    @property
    def extent(self) -> tuple[int, int]:
        """The start and the size of what a kernel is given."""
        return self.start, self.size_bytes

    def mirror(self) -> int:
        """Where it is mapped in the host: at the host's own pointer, if that is to be used."""
        if not (self.host_pointer or self._mirror):
            self._mirror = self.cl.host.allocate(self.size_bytes)
        return self.host_pointer or self._mirror

    def place(self, box: Box) -> Box:
        """Checks a part of the object, and gives its place in the storage."""
        require(box.stop <= self.size_bytes, Status.INVALID_VALUE)
        return box.moved(self.start)

    def check_host_may(self, *, read: bool = False, write: bool = False) -> None:
        barred = Flag.HOST_NO_ACCESS | Flag.HOST_WRITE_ONLY * read | Flag.HOST_READ_ONLY * write
        require(not self.flags & barred, Status.INVALID_OPERATION)

    def destroy(self) -> None:
        for callback in reversed(self.destructors):
            self.cl.host.call_back(callback)
        if self._mirror:
            self.cl.host.free(self._mirror)
        if not self.parent:
            self.storage.discard()


class Buffer(Memory):
    def synchronise(self, *, to_host: bool) -> None:
        """Copies between the buffer and the host's memory that it uses, as Xilinx's hosts expect.

        They fill that memory and then migrate the buffer, with no map. The host's copy is taken
        only if the buffer's own has not been written since the two were last the same.
        """
        was_ahead = self.storage.is_ahead
        if to_host or was_ahead:
            self.cl.host.write(self.host_pointer, self.storage.read(self.start, self.size_bytes))
        else:
            self.storage.write(self.start, self.cl.host.read(self.host_pointer, self.size_bytes))
        self.storage.is_ahead = was_ahead and self.size_bytes < self.storage.size_bytes


def checked_flags(flags: int, host_pointer: int) -> int:
    """With the default access filled in."""
    exclusive = KERNEL_ACCESS, _HOST_ACCESS, Flag.USE_HOST_PTR | Flag.ALLOC_HOST_PTR
    for group in (*exclusive, Flag.USE_HOST_PTR | Flag.COPY_HOST_PTR):
        require((flags & group).bit_count() <= 1, Status.INVALID_VALUE)
    require(not flags & ~int(_KNOWN), Status.INVALID_VALUE)
    needed = flags & (Flag.USE_HOST_PTR | Flag.COPY_HOST_PTR)
    require(bool(needed) == bool(host_pointer), Status.INVALID_HOST_PTR)
    return flags or Flag.READ_WRITE


def inherited_flags(flags: int, parent: Memory) -> int:
    """A part of a buffer may allow less than the buffer does, but not more."""
    require(not flags & _HOST_POINTER, Status.INVALID_VALUE)
    checked_flags(flags, 0)
    for group, free in (KERNEL_ACCESS, Flag.READ_WRITE), (_HOST_ACCESS, 0):
        asked, allowed = flags & group, parent.flags & group
        narrower = allowed in (0, free) or asked in (0, allowed, Flag.HOST_NO_ACCESS)
        require(narrower, Status.INVALID_VALUE)
        flags |= asked or allowed
    return flags | parent.flags & _HOST_POINTER


reference_counted(Memory, "MemObject", 17)


@entry("clCreateBuffer", 14)
def create_buffer(
    cl: Session, context: Context, flags: Bits, size_bytes: int, host_pointer: int
) -> Buffer:
    checked = checked_flags(flags, host_pointer)
    require(size_bytes, Status.INVALID_BUFFER_SIZE)
    most = largest_buffer_bytes(cl)
    reason = f"a buffer of {size_bytes:,} bytes is past the device's limit of {most:,}"
    require(size_bytes <= most, Status.INVALID_BUFFER_SIZE, reason)
    storage = Storage(size_bytes)
    if host_pointer:
        storage.write(0, cl.host.read(host_pointer, size_bytes))
        storage.is_ahead = False
    return Buffer(context, Kind.BUFFER, checked, storage, 0, size_bytes, host_pointer)


@entry("clCreateSubBuffer", 82)
def create_sub_buffer(cl: Session, parent: Buffer, flags: Bits, how: UInt, region: int) -> Buffer:
    require(not parent.parent, Status.INVALID_MEM_OBJECT)
    checked = inherited_flags(flags, parent)
    require(how == _REGION and region, Status.INVALID_VALUE)
    start, size_bytes = cl.host.read_words(region, 2)
    require(size_bytes, Status.INVALID_BUFFER_SIZE)
    require(start + size_bytes <= parent.size_bytes, Status.INVALID_VALUE)
    require(start % BUFFER_ALIGN_BYTES == 0, Status.MISALIGNED_SUB_BUFFER_OFFSET)
    pointer, storage = parent.host_pointer + start, parent.storage
    return Buffer(parent.context, Kind.BUFFER, checked, storage, start, size_bytes, pointer, parent)


@entry("clCreatePipe", 124)
def create_pipe(
    cl: Session, context: Context, flags: Bits, packet_bytes: UInt, packets: UInt, properties: int
) -> Memory:
    """It is only something to pass: the compiler joins pipes by name, and sizes them."""
    require(not properties, Status.INVALID_VALUE)
    require(packet_bytes and packets, Status.INVALID_PIPE_SIZE)
    return Memory(context, Kind.PIPE, flags, Storage(0), 0, 0)


@entry("clGetMemObjectInfo", 20)
def get_memory_info(cl: Session, memory: Memory, query: Query) -> None:
    query.answer(
        0x1100,
        type=uint(memory.kind),
        flags=ulong(memory.flags),
        size=words(memory.size_bytes),
        host_ptr=words(memory.host_pointer),
        map_count=uint(len(memory.mappings)),
        reference_count=uint(memory.references),
        context=handle(memory.context),
        associated_memobject=handle(memory.parent),
        offset=words(memory.start if memory.kind == Kind.BUFFER else 0),
    )


@entry("clSetMemObjectDestructorCallback", 83)
def set_destructor(cl: Session, memory: Memory, function: int, user_data: int) -> None:
    require(function, Status.INVALID_VALUE)
    memory.destructors.append(cl.host.register(Shape.ON_OBJECT, function, memory.handle, user_data))
