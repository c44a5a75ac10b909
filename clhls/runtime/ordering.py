"""Decides when a launch may start.

A launch waits for the earlier launches of its kernel, and for those of other kernels that write
memory which it uses, or use memory which it writes. It does not wait for a kernel that may be
waiting for it: one that channels join it to, or one that watches memory which both share.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product

from clhls.manifest import ArgumentInfo, KernelInfo
from clhls.runtime.engine import Request, Result


@dataclass(frozen=True)
class Use:
    """The bytes of a buffer that one argument of a launch reaches."""

    buffer: object
    start: int
    stop: int
    argument: ArgumentInfo

    def overlaps(self, buffer: object, start: int, stop: int) -> bool:
        return self.buffer is buffer and self.start < stop and start < self.stop

    def conflicts(self, other: Use) -> bool:
        written = self.argument.written or other.argument.written
        is_idle = "unused" in (self.argument.sharing, other.argument.sharing)
        return written and not is_idle and self.overlaps(other.buffer, other.start, other.stop)


def are_distinct(uses: Sequence[Use]) -> bool:
    """Whether no argument reaches a byte that another one writes."""
    return not any(one.conflicts(other) for one, other in combinations(uses, 2))


@dataclass(eq=False)
class Ticket:
    """A launch's place in the order."""

    kernel: KernelInfo
    request: Request
    uses: Sequence[Use]
    after: list[tuple[Ticket, Use]] = field(default_factory=list)
    """The launches of other kernels that it waits for, each with the argument that makes it."""
    started: bool = False
    outcome: Result | Exception | None = None


class Order:
    """The launches that have not finished."""

    def __init__(self) -> None:
        self._queues: dict[str, deque[Ticket]] = {}
        # By buffer, by whether the launches write it, and by kernel. With this index, the time to
        # queue a launch does not grow with the number that are queued.
        self._users: dict[tuple[object, bool], dict[str, deque[Ticket]]] = {}

    def add(self, ticket: Ticket) -> None:
        name = ticket.kernel.name
        for use in ticket.uses:
            for queue in self._rivals(use.buffer, use.argument.written):
                if queue[0].kernel.name != name and not _joined(queue[0].kernel, ticket.kernel):
                    holders = (each for each in reversed(queue) if _holds(each, ticket, use))
                    if holder := next(holders, None):
                        ticket.after.append((holder, use))
        for key in _keys(ticket):
            self._users.setdefault(key, {}).setdefault(name, deque()).append(ticket)
        self._queues.setdefault(name, deque()).append(ticket)

    def take_ready(self) -> list[Ticket]:
        """The launches that may start now, which count as started from here on."""
        ready = [each for each in self._unstarted() if all(t.outcome for t, _ in each.after)]
        for ticket in ready:
            ticket.started, ticket.after = True, []
        return ready

    def finish(self, kernel: str, result: Result) -> None:
        ticket = self._queues[kernel].popleft()
        ticket.outcome = result
        for key in _keys(ticket):
            users = self._users[key]
            users[kernel].popleft()
            if not users[kernel]:
                del users[kernel]
            if not users:
                del self._users[key]

    def abandon(self, error: Exception) -> None:
        for queue in self._queues.values():
            for ticket in queue:
                ticket.outcome = error
        self._queues.clear()
        self._users.clear()

    def is_busy(self, buffer: object, start: int, stop: int, *, writing: bool) -> bool:
        """Whether the host must wait before it reads or writes these bytes."""
        return any(
            (writing or use.argument.written) and use.overlaps(buffer, start, stop)
            for queue in self._rivals(buffer, writing)
            for ticket in queue
            for use in ticket.uses
        )

    def is_used(self, buffer: object) -> bool:
        return any(self._rivals(buffer, True))

    def reasons(self) -> list[str]:
        """Why each launch that is first in its kernel's queue has not started."""
        return [
            f"kernel '{ticket.kernel.name}' has not started: it waits for the earlier launch of "
            f"'{holder.kernel.name}', which also has the buffer of its '{use.argument.name}'"
            for ticket in self._unstarted()
            for holder, use in ticket.after
            if holder.outcome is None
        ]

    def _unstarted(self) -> list[Ticket]:
        return [queue[0] for queue in self._queues.values() if queue and not queue[0].started]

    def _rivals(self, buffer: object, writing: bool) -> Iterator[deque[Ticket]]:
        for written in (True, False) if writing else (True,):
            yield from self._users.get((buffer, written), {}).values()


def _keys(ticket: Ticket) -> list[tuple[object, bool]]:
    return list(dict.fromkeys((use.buffer, use.argument.written) for use in ticket.uses))


def _joined(one: KernelInfo, other: KernelInfo) -> bool:
    return one.uses_channels and other.uses_channels and one.channel_group == other.channel_group


def _holds(earlier: Ticket, later: Ticket, use: Use) -> bool:
    """Whether one argument of the later launch makes it wait for the earlier."""
    if any(
        theirs.argument.sharing == "polled" and _shared(earlier, theirs, mine)
        for theirs, mine in product(earlier.uses, later.uses)
    ):
        return False
    return any(each.conflicts(use) and not _shared(earlier, each, use) for each in earlier.uses)


def _shared(earlier: Ticket, theirs: Use, mine: Use) -> bool:
    """Whether two launches talk through this memory.

    An earlier kernel that neither watches it nor uses a channel finishes whatever the later one
    does. Waiting for that one cannot hang, and keeps "clear the counters, then count" in order.
    """
    if not theirs.conflicts(mine) or "plain" in (theirs.argument.sharing, mine.argument.sharing):
        return False
    return theirs.argument.sharing != "volatile" or earlier.kernel.uses_channels
