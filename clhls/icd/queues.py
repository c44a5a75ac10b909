"""Command queues. A command is submitted at once, and runs when all that it follows is done."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from clhls.errors import Error
from clhls.icd.calls import (
    Bits,
    Blocked,
    Parameters,
    Query,
    UInt,
    entry,
    handle,
    read_properties,
    reference_counted,
    uint,
    ulong,
    words,
)
from clhls.icd.contexts import Context
from clhls.icd.events import COMPLETE, RUNNING, SUBMITTED, Command, Event, outcome, read_events
from clhls.icd.objects import Object, Session
from clhls.icd.platform import OUT_OF_ORDER, PROFILING, Device
from clhls.icd.status import Status, require

_PROPERTIES = 0x1093


@dataclass(frozen=True)
class Links(Parameters):
    """The end of every clEnqueue call: the events to wait for, and where its own event goes."""

    TYPES = (UInt, int, int)

    waits: list[Event] = field(default_factory=list)
    event_result: int = 0

    @classmethod
    def from_words(cls, cl: Session, *words: int) -> Self:
        count, address, event_result = words
        invalid = Status.INVALID_EVENT_WAIT_LIST
        require(bool(count) == bool(address), invalid)
        handles = cl.host.read_words(address, count) if count else ()
        return cls([Event.find(cl, each, invalid) for each in handles], event_result)


class Queue(Object):
    INVALID = Status.INVALID_COMMAND_QUEUE

    def __init__(self, context: Context, properties: int) -> None:
        require(not properties & ~(OUT_OF_ORDER | PROFILING), Status.INVALID_VALUE)
        super().__init__(context.cl, context)
        self.context, self.properties = context, properties
        self.failure: Status | None = None
        """Of a command that the host does not yet know to have failed. Later ones fail too, so
        that a host which checks only its read or its clFinish is not given stale data."""
        self._barrier: Event | None = None
        self._unfinished: dict[Event, None] = {}

    @property
    def is_profiled(self) -> bool:
        return bool(self.properties & PROFILING)

    def check_owns(self, *contexts: Context) -> None:
        require(all(each is self.context for each in contexts), Status.INVALID_CONTEXT)

    def submit(
        self, command: Command, links: Links, start: Callable[[Event], None], uses: Iterable[Object]
    ) -> Event:
        """`start` must see to it that the event runs and finishes."""
        self.check_owns(*(each.context for each in links.waits))
        in_order = not self.properties & OUT_OF_ORDER
        after = [*links.waits, *filter(None, [self._barrier])]
        if command in (Command.MARKER, Command.BARRIER) and not links.waits and not in_order:
            after += self._unfinished
        event = Event(self.context, self, command, uses)
        event.advance(SUBMITTED)
        self.cl.is_watched = False
        self._unfinished[event] = None
        if in_order or command == Command.BARRIER:
            self._barrier = event
        event.when_finished(partial(self._forget, event))
        remaining = len(after) + 1

        def count_down() -> None:
            nonlocal remaining
            if not (remaining := remaining - 1):
                self.cl.ready.append(partial(self._start, event, after, start))

        for each in after:
            each.when_finished(count_down)
        count_down()
        self.cl.host.write(links.event_result, handle(event))
        if not links.event_result:
            event.release()
        return event

    def enqueue(
        self,
        command: Command,
        links: Links,
        action: Callable[[], None] = lambda: None,
        uses: Iterable[Object] = (),
        blocking: int = False,
    ) -> Blocked | None:
        """Submits a command that is over when `action` returns."""

        def start(event: Event) -> None:
            event.advance(RUNNING)
            action()
            event.advance(COMPLETE)

        event = self.submit(command, links, start, uses)
        return Blocked(outcome([event])) if blocking else None

    def finish(self) -> Blocked:
        drained = outcome(list(self._unfinished)) if self._unfinished else lambda: Status.SUCCESS

        def status() -> Status | None:
            failure = self.failure
            if drained() is None:
                return None
            self.failure = None
            return failure or Status.SUCCESS

        return Blocked(status)

    def _start(self, event: Event, after: list[Event], start: Callable[[Event], None]) -> None:
        if self.failure or any(each.status < COMPLETE for each in after):
            # A kernel's failure on another queue is passed on, for this one's clFinish to give.
            causes = (each.queue.failure for each in after if each.queue and each.status < COMPLETE)
            self.failure = self.failure or next(filter(None, causes), None)
            event.advance(Status.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
            return
        try:
            start(event)
        except (Error, MemoryError) as error:
            self.context.report(str(error) or "out of memory")
            event.fail(Status.OUT_OF_RESOURCES)

    def _forget(self, event: Event) -> None:
        del self._unfinished[event]
        if self._barrier is event:
            self._barrier = None


reference_counted(Queue, "CommandQueue", 10)


@entry("clCreateCommandQueue", 9)
def create_queue(cl: Session, context: Context, device: Device, properties: Bits) -> Queue:
    return Queue(context, properties)


@entry("clCreateCommandQueueWithProperties", 123)
def create_queue_from_list(cl: Session, context: Context, device: Device, address: int) -> Queue:
    """It is OpenCL 2.0's, but many hosts call it whatever the platform's version."""
    given = dict(read_properties(cl, address, "Q"))
    require(given.keys() <= {_PROPERTIES}, Status.INVALID_VALUE)
    return Queue(context, given.get(_PROPERTIES, 0))


@entry("clGetCommandQueueInfo", 12)
def get_queue_info(cl: Session, queue: Queue, query: Query) -> None:
    query.answer(
        0x1090,
        context=handle(queue.context),
        device=words(cl.host.device),
        reference_count=uint(queue.references),
        properties=ulong(queue.properties),
    )


@entry("clFlush", 46)
def flush(cl: Session, queue: Queue) -> None:
    """Every command has been submitted."""


@entry("clFinish", 47)
def finish(cl: Session, queue: Queue) -> Blocked:
    return queue.finish()


@entry("clEnqueueMarkerWithWaitList", 105)
def enqueue_marker(cl: Session, queue: Queue, links: Links) -> None:
    queue.enqueue(Command.MARKER, links)


@entry("clEnqueueBarrierWithWaitList", 106)
def enqueue_barrier(cl: Session, queue: Queue, links: Links) -> None:
    queue.enqueue(Command.BARRIER, links)


@entry("clEnqueueMarker", 62)
def enqueue_plain_marker(cl: Session, queue: Queue, event_result: int) -> None:
    require(event_result, Status.INVALID_VALUE)
    queue.enqueue(Command.MARKER, Links([], event_result))


@entry("clEnqueueWaitForEvents", 63)
def enqueue_wait(cl: Session, queue: Queue, count: UInt, address: int) -> None:
    queue.enqueue(Command.BARRIER, Links(read_events(cl, count, address)))


@entry("clEnqueueBarrier", 64)
def enqueue_plain_barrier(cl: Session, queue: Queue) -> None:
    queue.enqueue(Command.BARRIER, Links())
