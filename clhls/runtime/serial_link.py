"""The host's end of a board's serial link. `rtl_templates.board.link` gives a frame's format."""

from __future__ import annotations

import random
import struct
import sys
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import serial

from clhls.errors import ToolchainError
from clhls.rtl_templates.board.link import (
    COMMAND,
    ESCAPE,
    ESCAPE_XOR,
    FLAG,
    SEQUENCE_BITS,
    Operation,
)
from clhls.rtl_templates.board.link_shell import CLAIMED, STATUS_ADDRESS
from clhls.rtl_templates.board.ram_port import WORD_BYTES
from clhls.rtl_templates.board.uart import candidate_rates
from clhls.rtl_templates.board.word_bus import Space
from clhls.rtl_templates.bus.axi import PAGE_BYTES
from clhls.runtime.link import BoardLink, Set, progress_bar, whole_words

PATIENCE_SECONDS = (0.1, 0.1, 0.1, 0.1, 0.2, 0.2, 0.4, 0.8, 1.6, 3.2)
"""How long each attempt waits for the line to speak, beyond the time that sending takes."""
_PROBE_SECONDS = (0.05, 0.2, 0.8)
_SEQUENCES = 1 << SEQUENCE_BITS
_LEAST_FRAME_BYTES = 32
_BITS_PER_BYTE = 10
_READ_SECONDS = 0.02
"""The port's own timeout. It is set once: a change would corrupt the bytes that are leaving."""

_PORT_ERRORS: tuple[type[Exception], ...] = (OSError, ValueError, RuntimeError)
if sys.platform != "win32":
    import termios

    _PORT_ERRORS += (termios.error,)


class SerialLink(BoardLink):
    def __init__(self, port: str, fastest_baud: int) -> None:
        self._name = port
        self._nonce = random.getrandbits(32)
        self._frame_bytes = PAGE_BYTES
        self._sets_done: int | None = None
        self._claimed = False
        with self._port_errors():
            self._port = serial.Serial(
                port, exclusive=True, timeout=_READ_SECONDS, write_timeout=sum(PATIENCE_SECONDS)
            )
        try:
            # An FTDI bridge otherwise holds every short reply for 16 ms. Only Linux can ask.
            with suppress(AttributeError, *_PORT_ERRORS):
                self._port.set_low_latency_mode(True)
            self._find_rate(fastest_baud)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._port.close()

    def reset(self) -> None:
        super().reset()
        self._claimed = True

    def read_memory(self, address: int, size_bytes: int) -> bytes:
        data = self.read(Space.MEMORY, address, size_bytes)
        self._count_sets()  # the memory of a board that has restarted holds nothing
        return data

    def read(self, space: Space, address: int, size_bytes: int) -> bytes:
        return self._transfer(space, address, whole_words(size_bytes), None)[:size_bytes]

    def write(self, space: Space, address: int, data: bytes) -> None:
        size_bytes = whole_words(len(data))
        self._transfer(space, address, size_bytes, data.ljust(size_bytes, b"\0"))

    def set_words(self, sets: Sequence[Set]) -> None:
        """Sends many at once, asks how many were done, and goes on from there."""
        # If this call is interrupted, the count must be asked for again.
        done, self._sets_done = self._sets_done, None
        done = self._count_sets() if done is None else done
        attempts = self._attempts()
        while sets:
            next(attempts)
            batch = sets[: _SEQUENCES - 1]
            frames = (
                _frame(self._header(Operation.SET, space, (done + k) % _SEQUENCES, address, word))
                for k, (space, address, word) in enumerate(batch)
            )
            with self._port_errors():
                self._port.write(b"".join(frames))
            before, done = done, self._count_sets()
            if advance := (done - before) % _SEQUENCES:
                sets, attempts = sets[advance:], self._attempts()
        self._sets_done = done

    def _count_sets(self) -> int:
        status = self.read_word(Space.SHELL, STATUS_ADDRESS)
        if self._claimed and not status & CLAIMED:
            raise ToolchainError(f"the board on {self._name} has restarted, and lost its memory")
        return status % _SEQUENCES

    def _find_rate(self, fastest_baud: int) -> None:
        """A build may have had to slow the link down with the clock."""
        rates, refused = candidate_rates(fastest_baud), {}
        for patience in _PROBE_SECONDS:
            for baud in rates:
                try:
                    self._port.baudrate = baud
                except _PORT_ERRORS as cause:
                    refused[baud] = cause
                    continue
                reply = self._attempt(Space.SHELL, STATUS_ADDRESS, WORD_BYTES, None, patience)
                if reply is not None:
                    return
        if len(refused) == len(rates):
            raise ToolchainError(f"cannot use the serial port {self._name}: {refused[rates[0]]}")
        untried = ", ".join(f"{baud:,}" for baud in refused)
        raise ToolchainError(
            f"no clhls design answers on {self._name}, at {min(rates):,} to {rates[0]:,} baud; "
            "is this the board's serial port, and has `clhls flash` been run?"
            + f" The port's driver refuses these rates: {untried}"
            * bool(refused)
        )

    def _transfer(self, space: Space, address: int, size_bytes: int, data: bytes | None) -> bytes:
        """Reads if there is no data. Frames get shorter while the line damages them."""
        result, done = bytearray(), 0
        verb = "reading" if data is None else "writing"
        with progress_bar(verb, size_bytes, self._seconds(size_bytes)) as progress:
            while done < size_bytes:
                for patience in self._attempts():
                    at = address + done
                    size = min(size_bytes - done, self._frame_bytes, PAGE_BYTES - at % PAGE_BYTES)
                    payload = None if data is None else data[done : done + size]
                    if (reply := self._attempt(space, at, size, payload, patience)) is not None:
                        break
                    self._frame_bytes = max(size // 16 * WORD_BYTES, _LEAST_FRAME_BYTES)
                assert reply is not None
                self._frame_bytes = min(self._frame_bytes + size // 8 * WORD_BYTES, PAGE_BYTES)
                result += reply
                done += size
                progress.update(progress.task_ids[0], completed=done)
        return bytes(result)

    def _attempts(self) -> Iterator[float]:
        yield from PATIENCE_SECONDS
        raise ToolchainError(
            f"the board on {self._name} gave no valid answer in {len(PATIENCE_SECONDS)} attempts; "
            "check its cable and its power"
        )

    def _attempt(
        self, space: Space, address: int, size_bytes: int, payload: bytes | None, patience: float
    ) -> bytes | None:
        """The reply's words, or None if the line falls silent without a valid reply."""
        # A late reply must not vouch for this attempt, which may overwrite good data with bad.
        self._nonce += 1
        last = (address + size_bytes - 1) % PAGE_BYTES // WORD_BYTES
        operation = Operation.READ if payload is None else Operation.WRITE
        header = self._header(operation, space, last, address, 0)
        frame = _frame(header, payload or b"")
        crc = zlib.crc32(header + (payload or b""))
        expected = WORD_BYTES + (size_bytes if payload is None else 0)
        heard = b""
        patience += self._seconds(len(frame) + PAGE_BYTES // 4)
        with self._port_errors():
            self._port.write(frame)
            # Replies to attempts that were given up may come first, so it is the end that counts.
            while chunk := self._listen(patience):
                heard += chunk
                words, trailer = heard[-expected:-WORD_BYTES], heard[-WORD_BYTES:]
                if len(heard) >= expected and struct.pack("<I", zlib.crc32(words, crc)) == trailer:
                    return bytes(words)
                if len(heard) > len(PATIENCE_SECONDS) * (PAGE_BYTES + WORD_BYTES):
                    break
        return None

    def _listen(self, seconds: float) -> bytes:
        """What has come or comes first; nothing if the line stays silent for that long."""
        deadline = time.monotonic() + seconds
        while True:
            late = time.monotonic() > deadline
            if (chunk := self._port.read(max(1, self._port.in_waiting))) or late:
                return bytes(chunk)

    def _header(
        self, operation: Operation, space: Space, number: int, address: int, value: int
    ) -> bytes:
        command = COMMAND.const({"number": number, "space": space, "operation": operation})
        word = (self._nonce << COMMAND.size | command.as_bits()) & 0xFFFF_FFFF
        return struct.pack("<III", word, address // WORD_BYTES, value)

    def _seconds(self, size_bytes: int) -> float:
        return float(size_bytes * _BITS_PER_BYTE / self._port.baudrate)

    @contextmanager
    def _port_errors(self) -> Iterator[None]:
        try:
            yield
        except _PORT_ERRORS as cause:
            raise ToolchainError(f"cannot use the serial port {self._name}: {cause}") from cause


def _frame(header: bytes, payload: bytes = b"") -> bytes:
    body = header + struct.pack("<I", zlib.crc32(header)) + payload
    for special in (ESCAPE, FLAG):
        body = body.replace(bytes([special]), bytes([ESCAPE, special ^ ESCAPE_XOR]))
    return bytes([FLAG]) + body
