"""The memories of the simulators. `native_bench.cpp` follows them statement for statement.

In each cycle, call `drive` for what a memory shows, then `sample` with what it sees.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from clhls.runtime.settings import Settings

OUTSTANDING = 64
"""Requests in flight in each direction."""
FILLER = b"\xa5"
"""What is read where there is no buffer. Prefetches and speculated loads go there."""

_MASK64 = (1 << 64) - 1
_PAUSE_BITS = 12


def pause_threshold(stall: float) -> int:
    """A channel pauses in a cycle if its share of that cycle's random bits is below this."""
    return int(stall * (1 << _PAUSE_BITS))


@dataclass
class _Burst:
    address: int
    beats: int
    size_log2: int


class _Pauses:
    def __init__(self, settings: Settings) -> None:
        self._threshold = pause_threshold(settings.stall)
        self._random = int(settings.seed) & _MASK64

    def draw(self) -> list[bool]:
        """Whether each of the five channels may move, from one step of SplitMix64."""
        if not self._threshold:
            return [True] * 5
        self._random = bits = (self._random + 0x9E3779B97F4A7C15) & _MASK64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _MASK64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _MASK64
        bits ^= bits >> 31
        shares = (bits >> _PAUSE_BITS * channel & (1 << _PAUSE_BITS) - 1 for channel in range(5))
        return [share >= self._threshold for share in shares]


class WordMemory:
    """The data of a board's memory, whose timing is in the design: see `board_memory.py`."""

    prefix = "ram_"

    def __init__(self, storage: bytearray, beat_bytes: int, settings: Settings) -> None:
        self._storage = storage
        self._beat_bytes = beat_bytes
        self._pauses = _Pauses(settings)
        self._answers: deque[int] = deque()

    def drive(self) -> dict[str, int]:
        answer = self._answers[0] if self._answers else 0
        return {"pause": not self._pauses.draw()[0], "answer": answer}

    def sample(self, see: Callable[[str], int]) -> None:
        if see("answered"):
            self._answers.popleft()
        if see("access"):
            address = self._beat_bytes * see("word")
            if see("write"):
                _store(self._storage, address, see("data"), see("mask"))
            self._answers.append(_load(self._storage, address, self._beat_bytes))


class MemoryModel:
    """The ideal AXI4 memory.

    It is as unhelpful as AXI allows, so that missing ordering shows: a read samples memory when its
    address is taken, and a write takes effect only when its response is given.
    """

    prefix = "m_axi_"

    def __init__(self, storage: bytearray, beat_bytes: int, settings: Settings) -> None:
        self._storage = storage
        self._beat_bytes = beat_bytes
        assert settings.latency is not None
        self._latency = int(settings.latency)
        self._pauses = _Pauses(settings)
        self._now = 0
        self._shown: dict[str, int] = dict.fromkeys(("rvalid", "bvalid"), 0)
        self._reads = self._writes = 0
        self._read_beats: deque[tuple[int, int, bool]] = deque()  # when due, data, last
        self._write_bursts: deque[_Burst] = deque()
        self._write_beats: deque[tuple[int, int]] = deque()  # data, strobes
        self._responses: deque[tuple[int, list[tuple[int, int, int]]]] = deque()

    @property
    def busy(self) -> bool:
        return bool(self._reads or self._writes)

    def drive(self) -> dict[str, int]:
        shown = self._shown
        go_ar, go_aw, go_w, go_r, go_b = self._pauses.draw()
        shown["arready"] = go_ar and self._reads < OUTSTANDING
        shown["awready"] = go_aw and self._writes < OUTSTANDING
        shown["wready"] = go_w
        if not shown["rvalid"] and go_r and self._read_beats:
            due, data, last = self._read_beats[0]
            if due <= self._now:
                shown.update(rvalid=1, rdata=data, rlast=last)
        if not shown["bvalid"] and go_b and self._responses:
            shown["bvalid"] = self._responses[0][0] <= self._now
        return shown

    def sample(self, see: Callable[[str], int]) -> None:
        shown = self._shown
        if shown["arready"] and see("arvalid"):
            self._read(_Burst(see("araddr"), see("arlen") + 1, see("arsize")))
        if shown["rvalid"] and see("rready"):
            self._reads -= self._read_beats.popleft()[2]
            shown["rvalid"] = 0
        if shown["awready"] and see("awvalid"):
            self._write_bursts.append(_Burst(see("awaddr"), see("awlen") + 1, see("awsize")))
            self._writes += 1
        if shown["wready"] and see("wvalid"):
            self._write_beats.append((see("wdata"), see("wstrb")))
        while self._write_bursts and self._write_bursts[0].beats <= len(self._write_beats):
            lines = self._lines(self._write_bursts.popleft())
            beats = [(line, *self._write_beats.popleft()) for line in lines]
            self._responses.append((self._now + self._latency, beats))
        if shown["bvalid"]:
            self._write(self._responses[0][1])
            if see("bready"):
                self._responses.popleft()
                self._writes -= 1
                shown["bvalid"] = 0
        self._now += 1

    def _lines(self, burst: _Burst) -> list[int]:
        """Where each beat's whole bus word starts."""
        addresses = (burst.address + (beat << burst.size_log2) for beat in range(burst.beats))
        return [address - address % self._beat_bytes for address in addresses]

    def _read(self, burst: _Burst) -> None:
        for beat, line in enumerate(self._lines(burst), start=1):
            data = _load(self._storage, line, self._beat_bytes)
            self._read_beats.append((self._now + self._latency, data, beat == burst.beats))
        self._reads += 1

    def _write(self, beats: list[tuple[int, int, int]]) -> None:
        for line, data, strobes in beats:
            _store(self._storage, line, data, strobes)
        beats.clear()


def _load(storage: bytearray, address: int, size_bytes: int) -> int:
    data = storage[address : address + size_bytes].ljust(size_bytes, FILLER)
    return int.from_bytes(data, "little")


def _store(storage: bytearray, address: int, data: int, strobes: int) -> None:
    for byte in range(min(strobes.bit_length(), len(storage) - address)):
        if strobes >> byte & 1:
            storage[address + byte] = data >> 8 * byte & 0xFF
