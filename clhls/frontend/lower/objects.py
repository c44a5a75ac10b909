"""The objects that a kernel's pointers can lead to, and which pointers lead to which.

Lowering assumes the least: that a pointer carried round a loop, or kept in memory, leads only to
the objects seen so far. If it then sees another, the kernel is lowered again with that knowledge.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable

from clhls.frontend.lower.values import NULL_TAG
from clhls.frontend.types import round_up
from clhls.ir.nodes import Node, Role, const, launch_input
from clhls.ir.objects import BUFFER_ALIGN_BYTES, Channel, Memory, Space


class Objects:
    def __init__(self) -> None:
        # Nothing is ever read from NULL: it is there for a fault to name.
        null = Memory(name="NULL", space=Space.CONSTANT, size_bytes=1, contents=bytes(1))
        self._objects: list[Memory | Channel] = [null]
        self._addresses = [0]
        self._next_address = BUFFER_ALIGN_BYTES
        self._tags: dict[Hashable, int] = {}
        self._known: dict[Hashable, frozenset[int]] = {}
        self._assumed: set[Hashable] = set()
        self.settled = True
        """No assumption of this attempt has proved wrong."""

    def start_attempt(self) -> None:
        self._assumed.clear()
        self.settled = True

    def tag(self, key: Hashable, create: Callable[[], Memory | Channel]) -> int:
        """The same key gives the same object in every attempt."""
        if key not in self._tags:
            self._tags[key] = len(self._objects)
            self._objects.append(created := create())
            self._addresses.append(self._next_address)
            if isinstance(created, Memory):
                self._next_address += round_up((created.size_bytes or 0) + 1, BUFFER_ALIGN_BYTES)
        return self._tags[key]

    def memory(self, tag: int) -> Memory:
        found = self._objects[tag]
        assert isinstance(found, Memory)
        return found

    def channel(self, tag: int) -> Channel:
        found = self._objects[tag]
        assert isinstance(found, Channel)
        return found

    def address(self, tag: int) -> Node:
        """Where an object starts. One on the chip has a made-up address, unlike any other's."""
        match self._objects[tag]:
            case Memory(space=Space.GLOBAL, argument=int(argument)):
                return launch_input(Role.ADDRESS, argument)
        return const(32, self._addresses[tag])

    def is_null(self, tag: int) -> Node:
        """A host may pass a null pointer for a buffer, unless the parameter has declared bounds."""
        match self._objects[tag]:
            case Memory(space=Space.GLOBAL, argument=int(argument), shape=()):
                return launch_input(Role.NULL, argument, 1)
        return const(1, tag == NULL_TAG)

    def assume(self, key: Hashable) -> frozenset[int]:
        self._assumed.add(key)
        return self._known.get(key, frozenset())

    def observe(self, key: Hashable, tags: frozenset[int]) -> None:
        known = self._known.get(key, frozenset())
        if not tags <= known:
            self._known[key] = known | tags
            self.settled &= key not in self._assumed
