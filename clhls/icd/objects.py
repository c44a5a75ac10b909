"""Handles, the lifetime of what they stand for, and the state that all objects share."""

from __future__ import annotations

import struct
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Self

from clhls.icd.host import WORD_BYTES, Host
from clhls.icd.settings import Settings
from clhls.icd.status import Refusal, Status, require
from clhls.target import Target

if TYPE_CHECKING:
    from clhls.icd.instances import Instance

_BLOCK_HANDLES = 4096
_QUARANTINED_HANDLES = 1 << 16
"""A handle is used again only after so many others, so that a stale one is known for what it is."""


class Clock:
    """The device's timer, in nanoseconds. A simulator's moves only as its kernels run."""

    def __init__(self, *, simulated: bool) -> None:
        self._simulated, self._latest = simulated, 0

    def now(self) -> int:
        self._latest = max(self._latest + 1, 0 if self._simulated else time.monotonic_ns())
        return self._latest

    def reach(self, moment: int) -> int:
        self._latest = max(self._latest, moment)
        return moment


class Session:
    """Everything that one host program has."""

    def __init__(self, host: Host, settings: Settings, target: Target) -> None:
        self.host, self.settings, self.target = host, settings, target
        self.clock = Clock(simulated=settings.backend in ("amaranth", "native"))
        self.objects: dict[int, Object] = {}
        self.ready: deque[Callable[[], None]] = deque()
        """Commands that wait for nothing. They run before the current call returns."""
        self.instances: dict[Instance, None] = {}
        """The programs that have been launched, and not yet released."""
        self.is_watched = False
        """The host has polled an unfinished event, or set a callback, since its last command."""
        self._fresh: list[int] = []
        self._retired: deque[int] = deque()

    def new_handle(self) -> int:
        """The address of a word in the host that points to the dispatch table."""
        if len(self._retired) > _QUARANTINED_HANDLES:
            return self._retired.popleft()
        if not self._fresh:
            block = self.host.allocate(_BLOCK_HANDLES * WORD_BYTES)
            self.host.write(block, struct.pack("P", self.host.dispatch_table) * _BLOCK_HANDLES)
            self._fresh += range(block, block + _BLOCK_HANDLES * WORD_BYTES, WORD_BYTES)
        return self._fresh.pop()

    def retire(self, handle: int) -> None:
        del self.objects[handle]
        self._retired.append(handle)


class Object:
    """It lives while the host has a reference to it, or another object holds it."""

    INVALID: ClassVar[Status]
    """The error for a handle that is not one of these."""

    def __init__(self, cl: Session, *held: Object, handle: int = 0) -> None:
        self.cl, self.handle = cl, handle or cl.new_handle()
        self.references, self._holds = 1, 0
        self._held = [each.hold() for each in held]
        cl.objects[self.handle] = self

    @classmethod
    def find(cls, cl: Session, handle: int, invalid: Status | None = None) -> Self:
        if not isinstance(found := cl.objects.get(handle), cls):
            raise Refusal(invalid or cls.INVALID)
        return found

    @property
    def is_alive(self) -> bool:
        return bool(self.references or self._holds)

    def retain(self) -> None:
        self.references += 1

    def release(self) -> None:
        require(self.references, self.INVALID)
        self.references -= 1
        self._collect()

    def hold(self) -> Self:
        self._holds += 1
        return self

    def let_go(self) -> None:
        self._holds -= 1
        self._collect()

    def destroy(self) -> None:
        """Frees what the object has besides its handle."""

    def _collect(self) -> None:
        if not self.is_alive:
            self.cl.retire(self.handle)
            self.destroy()
            for each in self._held:
                each.let_go()
