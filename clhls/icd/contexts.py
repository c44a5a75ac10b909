"""Contexts, and the way that messages reach the user."""

from __future__ import annotations

import sys
from functools import partial

from clhls.icd.calls import (
    Bits,
    Query,
    UInt,
    entry,
    read_properties,
    reference_counted,
    string,
    uint,
    words,
)
from clhls.icd.host import Shape
from clhls.icd.objects import Object, Session
from clhls.icd.platform import Platform, check_devices, check_type
from clhls.icd.status import Status, require

_PLATFORM, _INTEROP_USER_SYNC = 0x1084, 0x1085


class Context(Object):
    INVALID = Status.INVALID_CONTEXT

    def __init__(self, cl: Session, properties: int, notify: int, user_data: int) -> None:
        require(notify or not user_data, Status.INVALID_VALUE)
        given: dict[int, int] = {}
        for name, value in read_properties(cl, properties):
            known = name in (_PLATFORM, _INTEROP_USER_SYNC)
            require(known and name not in given, Status.INVALID_PROPERTY)
            given[name] = value
        Platform.find(cl, given.get(_PLATFORM, cl.host.platform))
        super().__init__(cl)
        self.properties = [*(n for pair in given.items() for n in pair), 0] if properties else []
        self._notify, self._user_data = notify, user_data

    def report(self, message: str) -> None:
        """Prints an error, since few hosts ask for one, and tells the host if it did ask."""
        complain(message)
        if self._notify:
            host, text = self.cl.host, string(message)
            host.write(address := host.allocate(len(text)), text)
            callback = host.register(Shape.ON_ERROR, self._notify, address, self._user_data)
            host.call_back(callback, afterwards=partial(host.free, address))


def complain(message: str) -> None:
    print(f"clhls: error: {message}", file=sys.stderr, flush=True)


reference_counted(Context, "Context", 6)


@entry("clCreateContext", 4)
def create_context(
    cl: Session, properties: int, count: UInt, devices: int, notify: int, user_data: int
) -> Context:
    require(count, Status.INVALID_VALUE)
    check_devices(cl, count, devices)
    return Context(cl, properties, notify, user_data)


@entry("clCreateContextFromType", 5)
def create_context_from_type(
    cl: Session, properties: int, wanted: Bits, notify: int, user_data: int
) -> Context:
    check_type(cl, wanted)
    return Context(cl, properties, notify, user_data)


@entry("clGetContextInfo", 8)
def get_context_info(cl: Session, context: Context, query: Query) -> None:
    query.answer(
        0x1080,
        reference_count=uint(context.references),
        devices=words(cl.host.device),
        properties=words(*context.properties),
        num_devices=uint(1),
    )
