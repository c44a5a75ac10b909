"""The host's side of the register map: what the simulators and the boards have in common."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from clhls.errors import KernelFault
from clhls.ir.nodes import Role
from clhls.manifest import BUS_ERRORS, BUSY, GLOBAL_REGISTERS, START, KernelInfo, Manifest
from clhls.runtime.engine import Allocation, Allocator, Request, Result

_SCALAR_ROLES = (Role.DISTINCT, Role.WORK_DIM, Role.GROUP_ITEMS, Role.TOTAL_GROUPS)
_VECTOR_ROLES = (Role.GLOBAL_SIZE, Role.GLOBAL_OFFSET, Role.LOCAL_SIZE, Role.NUM_GROUPS)
_WORD = 0xFFFF_FFFF


class Link(Protocol):
    """A way to reach a design's registers and its global memory."""

    def write_registers(self, writes: Sequence[tuple[int, int]]) -> None:
        """Each an address and a word, to be written in this order."""

    def read_register(self, address: int) -> int: ...

    def write_memory(self, address: int, data: bytes) -> None: ...

    def read_memory(self, address: int, size_bytes: int) -> bytes: ...


class RegisterEngine:
    """The part of an `Engine` that needs only a link. A subclass adds the waiting and the streams.

    `start` only notes a request. `dispatch` writes the arguments of all that are noted before it
    starts any, so that no kernel's cycles include the time spent on another's arguments.
    """

    def __init__(self, manifest: Manifest, link: Link) -> None:
        self.manifest = manifest
        self.running: dict[str, Request] = {}
        self._link = link
        self._allocator = Allocator(1 << manifest.address_bits)
        self._noted: list[Request] = []
        self._written: dict[int, int] = {}

    def allocate(self, size_bytes: int) -> Allocation:
        return self._allocator.allocate(size_bytes)

    def release(self, buffer: Allocation) -> None:
        self._allocator.release(buffer)

    def write(self, buffer: Allocation, data: bytes) -> None:
        self._link.write_memory(buffer.address, data)

    def read(self, buffer: Allocation) -> bytes:
        return self._link.read_memory(buffer.address, buffer.size_bytes)

    def start(self, request: Request) -> None:
        self._noted.append(request)

    def dispatch(self) -> None:
        """Starts the kernels that were noted. A register that holds its value is left alone."""
        requests, self._noted = self._noted, []
        if not requests:
            return
        wanted = {self.manifest.registers["interrupt_enable"]: _WORD}
        starts = []
        for request in requests:
            kernel = self.manifest.kernel(request.kernel)
            wanted.update(_launch_words(kernel, request))
            starts.append((kernel.registers["control"], START))
            self.running[request.kernel] = request
        changes = [(at, word) for at, word in wanted.items() if self._written.get(at) != word]
        self._link.write_registers(changes + starts)
        self._written.update(changes)

    def poll(self) -> dict[str, Result]:
        """Clears the interrupt, and gives the cycles of each kernel that has finished."""
        self._link.write_registers([(self.manifest.registers["interrupt_status"], _WORD)])
        finished = {}
        for name in self.running:
            registers = self.manifest.kernel(name).registers
            if not self._link.read_register(registers["control"]) & BUSY:
                low, high = (self._link.read_register(registers["cycles"] + at) for at in (0, 4))
                finished[name] = Result(high << 32 | low)
        for name in finished:
            del self.running[name]
        if finished:
            self._check_bus(finished)
        return finished

    def _check_bus(self, kernels: Iterable[str]) -> None:
        address = GLOBAL_REGISTERS["bus_errors"]  # a design without it reads 0
        if errors := self._link.read_register(address):
            self._link.write_registers([(address, errors)])
            failed = " and ".join(f"a {x}" for k, x in enumerate(BUS_ERRORS) if errors >> k & 1)
            names = ", ".join(f"'{name}'" for name in kernels)
            raise KernelFault(f"the memory answered {failed} with an error while {names} ran")

    def forget(self) -> None:
        """To be called when the design has been reset: nothing runs, and no register is known."""
        self.running.clear()
        self._noted.clear()
        self._written.clear()


def _launch_words(kernel: KernelInfo, request: Request) -> Iterator[tuple[int, int]]:
    for role in _SCALAR_ROLES + _VECTOR_ROLES:
        for dimension in range(3 if role in _VECTOR_ROLES else 1):
            yield (
                kernel.registers[role.value] + 4 * dimension,
                request.input(role, dimension) & _WORD,
            )
    for index, argument in enumerate(kernel.arguments):
        if argument.register is not None:
            value = request.input(Role.ADDRESS if argument.kind == "buffer" else Role.VALUE, index)
            if argument.kind == "buffer":
                value |= request.input(Role.NULL, index)
            for word in range(argument.words):
                yield argument.register + 4 * word, value >> 32 * word & _WORD
