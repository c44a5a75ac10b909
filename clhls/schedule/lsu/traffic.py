"""What the hints about an access lead one to expect on the bus."""

from __future__ import annotations

import math
from dataclasses import dataclass

from clhls.plan.units import Shape
from clhls.target import Target

LINGER_CYCLES = 8
"""The longest that a word waits for others to make a burst with."""
BURST_WORDS = 8
USEFUL_ALIGN_BYTES = 128
CONTENTION_CYCLES = 8
"""How long other units may keep the bus from a unit before that costs it throughput."""


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


@dataclass(frozen=True)
class Traffic:
    shape: Shape
    stride_bytes: int | None
    """None if it is unknown, or if the unit makes no use of neighbours."""
    interval: int
    narrow: bool
    """Whether words are shorter than beats."""

    @property
    def words(self) -> float:
        """On the bus, for each request."""
        shape = self.shape
        alone = 1 + (shape.granules - 1) / shape.places
        if self.stride_bytes is None:
            return alone
        return min(alone, (abs(self.stride_bytes) or shape.size_bytes) / shape.word_bytes)

    @property
    def request_cycles(self) -> float:
        return max(self.interval, self.words)

    @property
    def word_cycles(self) -> float:
        return self.request_cycles / self.words

    @property
    def rising(self) -> bool:
        """Whether each word is the neighbour above the one before."""
        return 0 < (self.stride_bytes or 0) <= max(self.shape.word_bytes, self.shape.size_bytes)

    @property
    def falling(self) -> bool:
        return (self.stride_bytes or 0) < 0

    @property
    def contends(self) -> bool:
        """Whether a request may come while the one before still waits for its turn."""
        return self.interval <= CONTENTION_CYCLES

    @property
    def long_burst_words(self) -> int:
        return BURST_WORDS * (2 if self.shape.word_bytes <= 8 else 1)

    def requests_in(self, cycles: int) -> int:
        return math.ceil(cycles / self.request_cycles)

    def words_in(self, cycles: int) -> int:
        return math.ceil(self.requests_in(cycles) * self.words)

    def bursts(self) -> tuple[int, int]:
        """The most words in a burst, and how long its first word waits for the others."""
        if self.narrow or self.falling:
            return 1, 0
        if self.rising and self.word_cycles <= LINGER_CYCLES:
            gathered = power_of_two(int(LINGER_CYCLES / self.word_cycles) + 2) // 2
            most = self.long_burst_words if self.word_cycles <= 1 else min(gathered, BURST_WORDS)
            return most, math.ceil((gathered - 1) * self.word_cycles)
        if self.shape.span > 2:
            return BURST_WORDS, min(self.shape.span, BURST_WORDS) - 1
        return 1, 0


def traffic(
    size_bytes: int,
    align_bytes: int,
    stride_bytes: int | None,
    target: Target,
    interval: int,
    *,
    coalesced: bool,
) -> Traffic:
    """A coalescing unit moves whole beats; another moves words as short as it has time for."""
    align_bytes = min(align_bytes, USEFUL_ALIGN_BYTES)
    word_bytes = beat_bytes = target.bus_width // 8
    if not coalesced and (size_bytes <= align_bytes or interval > 1):
        word_bytes = min(power_of_two(size_bytes), beat_bytes)
        if interval >= 4 * math.ceil(size_bytes / align_bytes):
            word_bytes = min(word_bytes, align_bytes)
    shape = Shape(size_bytes, align_bytes, word_bytes, target.address_bits)
    return Traffic(shape, stride_bytes if coalesced else None, interval, word_bytes < beat_bytes)
