"""Events, and the order among the commands that they stand for."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import partial
from typing import TYPE_CHECKING

from clhls.icd.calls import Blocked, Query, UInt, entry, handle, reference_counted, uint, ulong
from clhls.icd.contexts import Context
from clhls.icd.host import Shape
from clhls.icd.objects import Object, Session
from clhls.icd.status import Status, require
from clhls.ir.semantics import to_signed

if TYPE_CHECKING:
    from clhls.icd.queues import Queue

COMPLETE, RUNNING, SUBMITTED, QUEUED = range(4)
"""An event's status falls through these, or to an error code."""

Command = IntEnum(
    "Command",
    "NDRANGE_KERNEL TASK NATIVE_KERNEL READ_BUFFER WRITE_BUFFER COPY_BUFFER READ_IMAGE WRITE_IMAGE "
    "COPY_IMAGE COPY_IMAGE_TO_BUFFER COPY_BUFFER_TO_IMAGE MAP_BUFFER MAP_IMAGE UNMAP_MEM_OBJECT "
    "MARKER ACQUIRE_GL_OBJECTS RELEASE_GL_OBJECTS READ_BUFFER_RECT WRITE_BUFFER_RECT "
    "COPY_BUFFER_RECT USER BARRIER MIGRATE_MEM_OBJECTS FILL_BUFFER FILL_IMAGE",
    start=0x11F0,
)


class Event(Object):
    """Until it has finished, it holds itself and the objects that its command `uses`."""

    INVALID = Status.INVALID_EVENT

    def __init__(
        self, context: Context, queue: Queue | None, command: Command, uses: Iterable[Object] = ()
    ) -> None:
        super().__init__(context.cl, queue or context)
        self.context, self.queue, self.command = context, queue, command
        self.status: int = QUEUED
        self.times = {QUEUED: self.cl.clock.now()}
        self._uses = [each.hold() for each in (*uses, self)]
        self._callbacks: list[tuple[int, int]] = []
        self._successors: list[Callable[[], None]] = []

    @property
    def is_finished(self) -> bool:
        return self.status <= COMPLETE

    def when_finished(self, action: Callable[[], None]) -> None:
        if self.is_finished:
            action()
        else:
            self._successors.append(action)

    def advance(self, status: int, moment: int | None = None) -> None:
        self.status, self.times[status] = status, moment or self.cl.clock.now()
        self._call_back()
        if self.is_finished:
            successors, uses, self._successors, self._uses = self._successors, self._uses, [], []
            for action in successors:
                action()
            for each in uses:
                each.let_go()

    def fail(self, status: Status) -> None:
        """For a command that went wrong in itself. Its queue stops until the host has been told."""
        assert self.queue
        self.queue.failure = status
        self.advance(status)

    def seen_status(self) -> int:
        """The status, on its way to the host."""
        if self.status < COMPLETE and self.queue:
            self.queue.failure = None
        return self.status

    def add_callback(self, status: int, function: int, user_data: int) -> None:
        callback = self.cl.host.register(Shape.ON_EVENT, function, self.handle, user_data)
        self._callbacks.append((status, callback))
        self.hold()
        self._call_back()

    def _call_back(self) -> None:
        due = [each for each in self._callbacks if self.status <= each[0]]
        self._callbacks = [each for each in self._callbacks if self.status > each[0]]
        for status, callback in sorted(due, key=lambda each: -each[0]):
            passed = self.status if self.status < COMPLETE else status
            self.cl.host.call_back(callback, passed, afterwards=self.let_go)


def outcome(events: list[Event]) -> Callable[[], Status | None]:
    """For a call that is `Blocked` until these have finished."""
    unfinished = list(events)

    def status() -> Status | None:
        while unfinished and unfinished[-1].is_finished:
            unfinished.pop()
        if unfinished:
            return None
        failed = min(each.seen_status() for each in events) < COMPLETE
        return Status.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST if failed else Status.SUCCESS

    return status


def read_events(cl: Session, count: int, address: int) -> list[Event]:
    require(count and address, Status.INVALID_VALUE)
    return [Event.find(cl, each) for each in cl.host.read_words(address, count)]


reference_counted(Event, "Event", 43)


@entry("clWaitForEvents", 41)
def wait_for_events(cl: Session, count: UInt, address: int) -> Blocked:
    events = read_events(cl, count, address)
    require(len({each.context for each in events}) == 1, Status.INVALID_CONTEXT)
    return Blocked(outcome(events))


@entry("clGetEventInfo", 42)
def get_event_info(cl: Session, event: Event, query: Query) -> None:
    query.answer(
        0x11D0,
        command_queue=handle(event.queue),
        command_type=uint(event.command),
        reference_count=uint(event.references),
        command_execution_status=partial(_polled_status, event),
        context=handle(event.context),
    )


def _polled_status(event: Event) -> bytes:
    event.cl.is_watched |= not event.is_finished
    return uint(event.seen_status())


@entry("clGetEventProfilingInfo", 45)
def get_event_profiling_info(cl: Session, event: Event, query: Query) -> None:
    timed = event.queue and event.queue.is_profiled and event.status == COMPLETE
    require(timed, Status.PROFILING_INFO_NOT_AVAILABLE)
    query.answer(
        0x1280,
        queued=ulong(event.times[QUEUED]),
        submit=ulong(event.times[SUBMITTED]),
        start=ulong(event.times[RUNNING]),
        end=ulong(event.times[COMPLETE]),
    )


@entry("clSetEventCallback", 81)
def set_event_callback(
    cl: Session, event: Event, status: UInt, function: int, user_data: int
) -> None:
    require(function and status in (COMPLETE, RUNNING, SUBMITTED), Status.INVALID_VALUE)
    cl.is_watched |= not event.is_finished
    event.add_callback(status, function, user_data)


@entry("clCreateUserEvent", 84)
def create_user_event(cl: Session, context: Context) -> Event:
    event = Event(context, None, Command.USER)
    event.advance(SUBMITTED)
    return event


@entry("clSetUserEventStatus", 85)
def set_user_event_status(cl: Session, event: Event, bits: UInt) -> None:
    require(event.command == Command.USER, Status.INVALID_EVENT)
    require((status := to_signed(bits, 32)) <= COMPLETE, Status.INVALID_VALUE)
    require(not event.is_finished, Status.INVALID_OPERATION)
    event.advance(status)
