"""The host's end of a board's Ethernet link. `rtl_templates.board.packet_format` has the format."""

from __future__ import annotations

import random
import re
import socket
import struct
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from ipaddress import IPv4Address
from itertools import count, islice
from typing import NamedTuple

from clhls.errors import LaunchError, ToolchainError
from clhls.rtl_templates.board.link_shell import STATUS_ADDRESS
from clhls.rtl_templates.board.packet_format import (
    ADDRESS_BITS,
    FORMAT,
    HEADER_WORDS,
    KIND,
    MAGIC,
    MOST_WORDS,
    UDP_PORT,
    Operation,
)
from clhls.rtl_templates.board.ram_port import WORD_BYTES
from clhls.rtl_templates.board.word_bus import Space
from clhls.runtime.link import BoardLink, Set, progress_bar, whole_words

WINDOW = 32
"""The requests in flight: 46 KB, where 30 MB/s at a round trip of 0.5 ms needs 15."""
PATIENCE_SECONDS = (0.02, 0.02, 0.02, 0.02, 0.05, 0.05, 0.1, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
"""How long a request waits for its reply, by how often in a row the board has been silent."""

_MOST_BYTES = WORD_BYTES * MOST_WORDS
_HEADER_BYTES = WORD_BYTES * HEADER_WORDS
_USUAL_BYTES_A_SECOND = 50e6
_CRC_RESIDUE = zlib.crc32(bytes(4))
"""The CRC of any bytes with their own CRC after them."""
_KINDS = {
    each: KIND.const({"operation": each, "format": FORMAT, "magic": MAGIC}).as_bits()
    for each in Operation
}


class _Request(NamedTuple):
    tag: int
    offset_bytes: int
    packet: bytes


class _Reply(NamedTuple):
    offset_bytes: int
    turn: int
    data: bytes


def parse_address(text: str) -> tuple[str, int]:
    """Only numbers, so that no name server is asked."""
    if found := re.fullmatch(r"([0-9.]+)(?::([0-9]{1,5}))?", text):
        with suppress(ValueError):
            address, port = IPv4Address(found[1]), int(found[2] or UDP_PORT)
            is_many = address.is_multicast or address.is_reserved or address.is_unspecified
            if 0 < port < 1 << 16 and not is_many:
                return str(address), port
    raise LaunchError(
        f"this board is on Ethernet, so its port is the IPv4 address that it was built for, such "
        f"as 192.168.1.50, and not '{text}'"
    )


class PacketLink(BoardLink):
    """Its socket is connected, so it sends to one address and hears no other."""

    def __init__(self, address: str) -> None:
        self._name, peer = address, parse_address(address)
        self._tags = (n % 0xFFFF_FFFF + 1 for n in count(random.SystemRandom().getrandbits(32)))
        self._turn = 0
        self._unfinished: _Request | None = None
        """A SET that an interrupt left in doubt."""
        self._has_written = False
        """Whether copies of this turn's WRITEs may still be on their way."""
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.connect(peer)
            greeting = self._request(Operation.READ, _address(Space.SHELL, STATUS_ADDRESS), 0)
            (reply,) = self._exchange([greeting])
            self._turn = reply.turn
        except (OSError, ToolchainError) as cause:
            self.close()
            raise ToolchainError(
                f"no clhls design answers at {address}; has `clhls flash` been run, with a build "
                "for this --address, and is this machine its --host?"
            ) from cause

    def close(self) -> None:
        self._socket.close()

    def reset(self) -> None:
        super().reset()
        self.read_word(Space.SHELL, STATUS_ADDRESS)  # which ends the reset

    def read(self, space: Space, address: int, size_bytes: int) -> bytes:
        self._finish_set()
        result = bytearray(total := whole_words(size_bytes))
        requests = (
            self._request(Operation.READ, _address(space, address + at), size, at)
            for at in range(0, total, _MOST_BYTES)
            for size in [min(total - at, _MOST_BYTES)]
        )
        for reply in self._transfer("reading", total, requests):
            result[reply.offset_bytes : reply.offset_bytes + len(reply.data)] = reply.data
        return bytes(memoryview(result)[:size_bytes])

    def write(self, space: Space, address: int, data: bytes) -> None:
        self._finish_set()
        if self._has_written:
            self._set([])
        self._has_written, data = True, data.ljust(whole_words(len(data)), b"\0")
        requests = (
            self._request(Operation.WRITE, _address(space, address + at), 0, at, payload)
            for at in range(0, len(data), _MOST_BYTES)
            for payload in [data[at : at + _MOST_BYTES]]
        )
        for _ in self._transfer("writing", len(data), requests):
            pass
        self._set([])  # a kernel that runs may write these words next

    def set_words(self, sets: Sequence[Set]) -> None:
        self._finish_set()
        for first in range(0, len(sets), MOST_WORDS // 2):
            self._set(sets[first : first + MOST_WORDS // 2])

    def _set(self, sets: Sequence[Set]) -> None:
        pairs = (struct.pack("<II", _address(space, at), word) for space, at, word in sets)
        self._unfinished = self._request(Operation.SET, 0, 0, 0, b"".join(pairs))
        self._finish_set()

    def _finish_set(self) -> None:
        if request := self._unfinished:
            (reply,) = self._exchange([request])
            self._check_turn(reply, request.tag)
            self._turn, self._unfinished, self._has_written = request.tag, None, False

    def _transfer(self, verb: str, size: int, requests: Iterable[_Request]) -> Iterator[_Reply]:
        with progress_bar(verb, size, size / _USUAL_BYTES_A_SECOND) as progress:
            for number, reply in enumerate(self._exchange(requests)):
                self._check_turn(reply, self._turn)
                if number % WINDOW == 0:
                    progress.update(progress.task_ids[0], completed=number * _MOST_BYTES)
                yield reply
            progress.update(progress.task_ids[0], completed=size)

    def _check_turn(self, reply: _Reply, expected: int) -> None:
        if reply.turn != expected:
            what = "was opened by another program" if reply.turn else "has restarted"
            raise ToolchainError(f"the board at {self._name} {what}, and lost its memory")

    def _request(
        self, operation: Operation, address: int, read_bytes: int, at: int = 0, payload: bytes = b""
    ) -> _Request:
        kind, tag = _KINDS[operation] | read_bytes // WORD_BYTES, next(self._tags)
        body = struct.pack("<IIII", kind, tag, self._turn, address) + payload
        return _Request(tag, at, body + struct.pack("<I", zlib.crc32(body)))

    def _exchange(self, requests: Iterable[_Request]) -> Iterator[_Reply]:
        """Gives each reply once, as it comes. Only a request whose reply is late is sent again."""
        waiting: dict[int, tuple[_Request, float]] = {}  # in the order that they were last sent
        unsent, silences = iter(requests), 0
        due: list[_Request] = []
        while (due := due + list(islice(unsent, WINDOW - len(waiting) - len(due)))) or waiting:
            for request in due:
                self._send(request.packet)
                waiting[request.tag] = request, time.monotonic()
            patience, due = PATIENCE_SECONDS[silences], []
            packet = self._receive(next(iter(waiting.values()))[1] + patience)
            if packet is None:
                silences, since = silences + 1, time.monotonic() - patience
                late = [tag for tag, (_, sent) in waiting.items() if sent <= since]
                due = [waiting.pop(tag)[0] for tag in late]
                if silences == len(PATIENCE_SECONDS):
                    raise ToolchainError(
                        f"the board at {self._name} gave no valid answer in {silences} attempts; "
                        "check its cable and its power"
                    )
            elif len(packet) > _HEADER_BYTES and zlib.crc32(packet) == _CRC_RESIDUE:
                tag, turn = struct.unpack_from("<II", packet, 4)
                if tag in waiting:
                    silences = 0
                    yield _Reply(waiting.pop(tag)[0].offset_bytes, turn, packet[_HEADER_BYTES:-4])

    def _receive(self, deadline: float) -> bytes | None:
        self._socket.settimeout(max(deadline - time.monotonic(), 0))
        try:
            return self._socket.recv(2 * _MOST_BYTES)
        except (TimeoutError, BlockingIOError):
            return None
        except OSError as cause:
            raise self._unreachable(cause) from cause

    def _send(self, packet: bytes) -> None:
        try:
            self._socket.send(packet)
        except (TimeoutError, BlockingIOError):
            pass  # as if it were lost
        except OSError as cause:
            raise self._unreachable(cause) from cause

    def _unreachable(self, cause: OSError) -> ToolchainError:
        return ToolchainError(f"cannot reach the board at {self._name}: {cause.strerror}")


def _address(space: Space, address: int) -> int:
    return space << ADDRESS_BITS | address // WORD_BYTES
