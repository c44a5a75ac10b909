"""Kernel objects: their arguments, what they say of themselves, and their launches."""

from __future__ import annotations

from functools import cached_property
from math import prod

import numpy as np

from clhls.errors import LaunchError
from clhls.icd import declarations
from clhls.icd.calls import (
    Listing,
    Query,
    UInt,
    entry,
    handle,
    read_text,
    reference_counted,
    string,
    uint,
    ulong,
    words,
)
from clhls.icd.events import Command
from clhls.icd.images import Image
from clhls.icd.instances import Job, Range
from clhls.icd.memory import Buffer, Memory
from clhls.icd.objects import Object, Session
from clhls.icd.platform import Device
from clhls.icd.programs import Program
from clhls.icd.queues import Links, Queue
from clhls.icd.samplers import Sampler
from clhls.icd.status import Refusal, Status, require
from clhls.icd.storage import Storage
from clhls.ir.kernel import DEFAULT_MAX_GROUP_ITEMS
from clhls.ir.nodes import Access, walk
from clhls.ir.objects import Space
from clhls.manifest import ArgumentInfo, KernelInfo
from clhls.runtime import arguments
from clhls.runtime.arguments import Local
from clhls.runtime.sizes import Size, geometry

_SIZE_LIMIT = 1 << 32
_SPACES = {"global": 0x119B, "local": 0x119C, "constant": 0x119D, "private": 0x119E}
_ACCESSES = {"read_only": 0x11A0, "write_only": 0x11A1, "read_write": 0x11A2, "none": 0x11A3}
_QUALIFIERS = {"const": 1, "constant": 1, "restrict": 2, "volatile": 4, "pipe": 8}
_OBJECTS: dict[str, type[Image] | type[Sampler]] = {"image2d_t": Image, "sampler_t": Sampler}


class Kernel(Object):
    INVALID = Status.INVALID_KERNEL

    def __init__(self, program: Program, info: KernelInfo) -> None:
        super().__init__(program.cl, program)
        self.program, self.info = program, info
        self.parameters = info.given
        self.values: dict[int, Memory | Local | np.void | None] = {}
        """What has been set. OpenCL does not retain a memory object for being an argument."""
        program.kernel_objects += 1

    @cached_property
    def heading(self) -> declarations.Heading:
        return declarations.heading(self.program.tokens, self.info.name)

    @property
    def most_items(self) -> int:
        info = self.info
        if stated := info.reqd_work_group_size or info.max_work_group_size:
            return prod(stated)
        single = info.max_work_dim == 0 or (info.kind == "task" and info.uses_channels)
        return 1 if single else info.max_group_items or DEFAULT_MAX_GROUP_ITEMS

    def variable_bytes(self, space: Space) -> int:
        """Of the kernel's own arrays. Other variables are wires and registers."""
        assert self.program.executable
        kernel = next(k for k in self.program.executable.emulated.kernels if k.name == self.name)
        memories = {node.memory for node in walk(kernel.body) if isinstance(node, Access)}
        own = (each for each in memories if each.space is space and each.argument is None)
        return sum(each.size_bytes or 0 for each in own)

    @property
    def name(self) -> str:
        return self.info.name

    def destroy(self) -> None:
        self.program.kernel_objects -= 1


reference_counted(Kernel, "Kernel", 36)


@entry("clCreateKernel", 34)
def create_kernel(cl: Session, program: Program, name: int) -> Kernel:
    kernels = {each.name: each for each in program.kernels}
    require(name, Status.INVALID_VALUE)
    require((text := read_text(cl, name)) in kernels, Status.INVALID_KERNEL_NAME)
    return Kernel(program, kernels[text])


@entry("clCreateKernelsInProgram", 35)
def create_kernels(cl: Session, program: Program, listing: Listing) -> None:
    require(not listing.items or listing.room >= len(program.kernels), Status.INVALID_VALUE)
    listing.give([handle(Kernel(program, x) if listing.items else None) for x in program.kernels])


@entry("clSetKernelArg", 38)
def set_argument(cl: Session, kernel: Kernel, index: UInt, size_bytes: int, address: int) -> None:
    require(index < len(kernel.parameters), Status.INVALID_ARG_INDEX)
    info = kernel.parameters[index]
    spelt = kernel.heading.parameters[index : index + 1]
    if kind := next((_OBJECTS[x.opaque_type] for x in spelt if x.opaque_type), None):
        require(size_bytes == len(words(0)), Status.INVALID_ARG_SIZE)
        require(address, Status.INVALID_ARG_VALUE)
        found = kind.find(cl, cl.host.read_words(address, 1)[0])
        kernel.values[index] = np.void(uint(found.bits)) if isinstance(found, Sampler) else found
    elif info.kind == "local":
        require(not address, Status.INVALID_ARG_VALUE)
        require(size_bytes, Status.INVALID_ARG_SIZE)
        kernel.values[index] = Local(size_bytes)
    elif info.kind == "value":
        require(address, Status.INVALID_ARG_VALUE)
        where = arguments.name_of(kernel.info, info)
        reason = f"{where} is '{info.type_name}' of {info.size_bytes} bytes, not {size_bytes}"
        require(size_bytes == info.size_bytes, Status.INVALID_ARG_SIZE, reason)
        kernel.values[index] = np.void(bytes(cl.host.read(address, size_bytes)))
    else:
        require(size_bytes == len(words(0)), Status.INVALID_ARG_SIZE)
        given = cl.host.read_words(address, 1)[0] if address else 0
        kernel.values[index] = _object_argument(kernel, info, given)


def _object_argument(kernel: Kernel, info: ArgumentInfo, given: int) -> Memory | None:
    if not given:
        return None
    memory = (Memory if info.kind == "pipe" else Buffer).find(kernel.cl, given)
    require(memory.context is kernel.program.context, Status.INVALID_MEM_OBJECT)
    return None if info.kind == "pipe" else memory


@entry("clGetKernelInfo", 39)
def get_kernel_info(cl: Session, kernel: Kernel, query: Query) -> None:
    query.answer(
        0x1190,
        function_name=string(kernel.name),
        num_args=uint(len(kernel.parameters)),
        reference_count=uint(kernel.references),
        context=handle(kernel.program.context),
        program=handle(kernel.program),
        attributes=lambda: string(" ".join(kernel.heading.attributes)),
    )


@entry("clGetKernelArgInfo", 101)
def get_argument_info(cl: Session, kernel: Kernel, index: UInt, query: Query) -> None:
    require(index < len(kernel.parameters), Status.INVALID_ARG_INDEX)
    require(index < len(kernel.heading.parameters), Status.KERNEL_ARG_INFO_NOT_AVAILABLE)
    info, spelt = kernel.parameters[index], kernel.heading.parameters[index]
    # A typedef may hide the address space or the access, which the compiler's spelling has.
    said = spelt.words | {word.strip("_") for word in info.type_name.split()}
    space = next((each for each in _SPACES if each in said), "global")
    query.answer(
        0x1196,
        address_qualifier=uint(_SPACES["private" if info.kind == "value" else space]),
        access_qualifier=uint(_ACCESSES[next((x for x in _ACCESSES if x in said), "none")]),
        type_name=string(spelt.type_name),
        type_qualifier=ulong(sum({_QUALIFIERS.get(word, 0) for word in spelt.words})),
        name=string(info.name),
    )


@entry("clGetKernelWorkGroupInfo", 40)
def get_work_group_info(cl: Session, kernel: Kernel, device: int, query: Query) -> None:
    Device.find(cl, device or cl.host.device)
    given = sum(each.nbytes for each in kernel.values.values() if isinstance(each, Local))
    query.answer(
        0x11B0,
        work_group_size=words(kernel.most_items),
        compile_work_group_size=words(*kernel.info.reqd_work_group_size or (0, 0, 0)),
        local_mem_size=lambda: ulong(given + kernel.variable_bytes(Space.LOCAL)),
        preferred_work_group_size_multiple=words(kernel.info.simd),
        private_mem_size=lambda: ulong(kernel.variable_bytes(Space.PRIVATE)),
    )


@entry("clEnqueueNDRangeKernel", 59)
def enqueue_range(
    cl: Session,
    queue: Queue,
    kernel: Kernel,
    dimensions: UInt,
    offset: int,
    global_size: int,
    local_size: int,
    links: Links,
) -> None:
    require(1 <= dimensions <= 3, Status.INVALID_WORK_DIMENSION)
    require(global_size, Status.INVALID_GLOBAL_WORK_SIZE)
    start, whole, group = (
        cl.host.read_words(address, dimensions) if address else None
        for address in (offset, global_size, local_size)
    )
    assert whole
    require(0 < prod(whole) < _SIZE_LIMIT, Status.INVALID_GLOBAL_WORK_SIZE)
    ends = (first + count for first, count in zip(start or (), whole, strict=False))
    require(all(end <= _SIZE_LIMIT for end in ends), Status.INVALID_GLOBAL_OFFSET)
    _enqueue(queue, kernel, Command.NDRANGE_KERNEL, links, whole, group, start)


@entry("clEnqueueTask", 60)
def enqueue_task(cl: Session, queue: Queue, kernel: Kernel, links: Links) -> None:
    _enqueue(queue, kernel, Command.TASK, links, (1,), (1,), None)


def _enqueue(queue: Queue, kernel: Kernel, command: Command, links: Links, *sizes: Size) -> None:
    queue.check_owns(kernel.program.context)
    values = [_launch_argument(kernel, *pair) for pair in enumerate(kernel.parameters)]
    try:
        shape = geometry(kernel.info, *sizes)
    except LaunchError as error:
        raise Refusal(Status.INVALID_WORK_GROUP_SIZE, str(error)) from None
    uses = [kernel.program, *(x for x in kernel.values.values() if isinstance(x, Memory))]
    instance, info = kernel.program.instance, kernel.info
    queue.submit(command, links, lambda x: instance.add(Job(x, info, values, shape)), uses)


def _launch_argument(kernel: Kernel, index: int, info: ArgumentInfo) -> object:
    value, where = kernel.values.get(index), arguments.name_of(kernel.info, info)
    is_set = index in kernel.values or info.kind == "pipe"
    require(is_set, Status.INVALID_KERNEL_ARGS, f"{where} has not been set")
    if isinstance(value, Memory):
        require(value.is_alive, Status.INVALID_KERNEL_ARGS, f"{where} has been released")
        return Range(value.storage, *value.extent, info.written)
    if isinstance(value, Local):
        try:
            arguments.local_bytes(kernel.info, info, value)
        except LaunchError as error:
            raise Refusal(Status.OUT_OF_RESOURCES, str(error)) from None
    return (
        Range(Storage(0), 0, 0, is_written=False)
        if value is None and info.kind == "buffer"
        else value
    )
