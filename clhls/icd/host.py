"""The host program, as the server sees it through the socket. `library.c` is the other end."""

from __future__ import annotations

import os
import select
import socket
import struct
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from clhls.icd.status import Status, require

Bytes = bytes | bytearray | memoryview

WORD_BYTES = struct.calcsize("P")

_MESSAGE = struct.Struct("=16Q")
_ORDER = struct.Struct("=5Q")
_HELLO, _ANSWER, _CALLED_BACK = range(1000, 1003)
_Order = IntEnum(
    "_Order", "RETURN READ READ_STRING WRITE ALLOCATE FREE PRINT REGISTER CALL_BACK", start=0
)
_BATCH_BYTES = 1 << 16
_LIBRARY_THREADS = 2

Shape = IntEnum("Shape", "ON_EVENT ON_OBJECT ON_ERROR", start=0)
"""Which parameters a callback has."""


class HostGone(BaseException):
    """The host program has ended."""


@dataclass(frozen=True)
class Call:
    entry: int
    caller: int
    words: tuple[int, ...]


class Host:
    """Orders that need no answer are sent in batches. All are obeyed in the order given."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._process = connection, os.getppid()
        self._poller = select.poll()
        self._poller.register(connection, select.POLLIN)
        self._unsent = bytearray()
        self._early: deque[Call] = deque()
        self._afterwards: dict[int, Callable[[], None]] = {}
        hello = self._message()
        assert hello.entry == _HELLO
        self.dispatch_table, self.platform, self.device = hello.words[:3]

    def next_call(self, patience_seconds: float | None) -> Call | None:
        """None if none came in time, or if the news was that a callback has returned."""
        self.flush()
        if self._early:
            call = self._early.popleft()
        elif patience_seconds is None or self._poller.poll(patience_seconds * 1000):
            call = self._message()
        else:
            return None
        if call.entry != _CALLED_BACK:
            return call
        self._afterwards.pop(call.words[0])()
        return None

    def finish_call(self, call: Call, result: int, status: int) -> None:
        self._order(_Order.RETURN, call.caller, result, status & 0xFFFF_FFFF)

    def read(self, address: int, size_bytes: int) -> bytearray:
        return self._receive(self._ask(_Order.READ, address, size_bytes))

    def read_string(self, address: int) -> bytearray:
        return self._receive(self._ask(_Order.READ_STRING, address))

    def read_words(self, address: int, count: int) -> tuple[int, ...]:
        """An array of pointers, or of `size_t`."""
        return struct.unpack(f"{count}N", self.read(address, count * WORD_BYTES))

    def write(self, address: int, data: Bytes) -> None:
        """Does nothing for a null pointer, by which the host declines a result."""
        if address:
            self._order(_Order.WRITE, address, len(data), data=data)

    def allocate(self, size_bytes: int) -> int:
        address = self._ask(_Order.ALLOCATE, size_bytes)
        require(address, Status.OUT_OF_HOST_MEMORY)
        return address

    def free(self, address: int) -> None:
        self._order(_Order.FREE, address)

    def print(self, text: bytes) -> None:
        self._order(_Order.PRINT, len(text), data=text)

    def register(self, shape: Shape, function: int, subject: int, user_data: int) -> int:
        """Prepares a callback, for one `call_back`. If the server dies, an event's is called."""
        callback = self._ask(_Order.REGISTER, shape, function, subject, user_data)
        require(callback, Status.OUT_OF_HOST_MEMORY)
        return callback

    def call_back(
        self, callback: int, status: int = 0, afterwards: Callable[[], None] = lambda: None
    ) -> None:
        self._afterwards[callback] = afterwards
        self._order(_Order.CALL_BACK, callback, status & 0xFFFF_FFFF)

    @property
    def is_calling_back(self) -> bool:
        return bool(self._afterwards)

    def activity(self) -> tuple[int, int]:
        """How many threads the host program has of its own, and the clock ticks it has run for."""
        fields = Path(f"/proc/{self._process}/stat").read_bytes().rpartition(b")")[2].split()
        return int(fields[17]) - _LIBRARY_THREADS, int(fields[11]) + int(fields[12])

    def flush(self) -> None:
        if self._unsent:
            self._send(self._unsent)
            self._unsent.clear()

    def _order(self, kind: _Order, *words: int, data: Bytes = b"") -> None:
        self._unsent += _ORDER.pack(kind, *words, *[0] * (4 - len(words)))
        if len(self._unsent) + len(data) <= _BATCH_BYTES:
            self._unsent += data
        else:
            self.flush()
            self._send(data)

    def _ask(self, kind: _Order, *words: int) -> int:
        self._order(kind, *words)
        self.flush()
        while (message := self._message()).entry != _ANSWER:
            self._early.append(message)
        return message.words[0]

    def _message(self) -> Call:
        words = _MESSAGE.unpack(self._receive(_MESSAGE.size))
        return Call(words[0], words[1], words[2:])

    def _send(self, data: Bytes) -> None:
        try:
            self._connection.sendall(data)
        except ConnectionError:
            raise HostGone from None

    def _receive(self, size_bytes: int) -> bytearray:
        try:
            rest = memoryview(data := bytearray(size_bytes))
            while rest:
                if not (count := self._connection.recv_into(rest)):
                    raise HostGone
                rest = rest[count:]
        except (ConnectionError, MemoryError):  # the stream has lost its place
            raise HostGone from None
        return data
