"""What the hints about an access lead one to expect on the bus, and the queues that it calls for.

A stride and an interval are only hints: a unit is correct for any addresses at any rate.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from clhls.cost.cells import LUTRAM_WORDS
from clhls.cost.delays import is_fast
from clhls.cost.queues import plan_queue
from clhls.plan.queues import QueuePlan, Storage
from clhls.rtl_templates.bus.ports import Element
from clhls.rtl_templates.lsu.walker import Loading
from clhls.target import Target

BUS_CYCLES = 3
"""What the interconnect adds to a read or a write, with a cycle's wait for a turn."""
LINGER_CYCLES = 8
"""The longest that a word waits for others, where short bursts cost the memory no time."""
BURST_WORDS = 8
USEFUL_ALIGN_BYTES = 128
CONTENTION_CYCLES = 8
"""How long other units may keep the bus from a unit before that costs it throughput."""
SPARSE_WORD_CYCLES = 4
_LOADINGS: dict[str, Loading] = {"ice40": "after the adder", "gowin": "through the adder"}


def power_of_two(least: float) -> int:
    return 1 << (math.ceil(least) - 1).bit_length()


@dataclass(frozen=True)
class Traffic:
    element: Element
    stride_bytes: int | None
    """None if it is unknown, or if the unit makes no use of neighbours."""
    interval: int
    target: Target
    least: bool
    """Every queue is to have the least depth that is still correct."""

    @property
    def narrow(self) -> bool:
        """Whether words are shorter than beats."""
        return 8 * self.element.word_bytes < self.target.bus_width

    @property
    def words(self) -> float:
        """On the bus, for each request."""
        element = self.element
        alone = 1 + (element.granules - 1) / element.places
        if self.stride_bytes is None:
            return alone
        return min(alone, (abs(self.stride_bytes) or element.size_bytes) / element.word_bytes)

    @property
    def request_cycles(self) -> float:
        return max(self.interval, self.words)

    @property
    def word_cycles(self) -> float:
        return self.request_cycles / self.words

    @property
    def rising(self) -> bool:
        """Whether each word is the neighbour above the one before."""
        element = self.element
        return 0 < (self.stride_bytes or 0) <= max(element.word_bytes, element.size_bytes)

    @property
    def falling(self) -> bool:
        return (self.stride_bytes or 0) < 0

    @property
    def may_rise(self) -> bool:
        return not self.narrow and (self.rising or self.stride_bytes is None)

    @property
    def contends(self) -> bool:
        """Whether a request may come while the one before still waits for its turn."""
        return self.interval <= CONTENTION_CYCLES

    @property
    def has_gaps(self) -> bool:
        """Whether there is a cycle to spare after each request."""
        return self.least or self.interval > 1

    @property
    def sparse(self) -> bool:
        """Whether a stall of the bus need not, and at this clock cannot, cross the unit at once."""
        return is_fast(self.target) and self.word_cycles >= SPARSE_WORD_CYCLES

    @property
    def loading(self) -> Loading:
        return _LOADINGS.get(self.target.family.name, "before the adder")

    @property
    def long_burst_words(self) -> int:
        return BURST_WORDS * (2 if self.element.word_bytes <= 8 else 1)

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
        if self.element.span > 2:
            return BURST_WORDS, min(self.element.span, BURST_WORDS) - 1
        return 1, 0

    def bursts_for(self, words: int, burst_words: int) -> int:
        """How many bursts that many words make, if a stream's bursts come out short."""
        return words // 2 + 1 if self.rising and burst_words > 2 else words

    def queue(self, width: int, depth: int) -> QueuePlan:
        return roomy_queue(width, 1 if self.least else depth, self.target)


def traffic(
    size_bytes: int,
    align_bytes: int,
    stride_bytes: int | None,
    target: Target,
    interval: int,
    *,
    coalesced: bool,
    least: bool,
) -> Traffic:
    """A coalescing unit moves whole beats; another moves words as short as it has time for."""
    align_bytes = min(align_bytes, USEFUL_ALIGN_BYTES)
    word_bytes = beat_bytes = target.bus_width // 8
    if not coalesced and (size_bytes <= align_bytes or interval > 1):
        word_bytes = min(power_of_two(size_bytes), beat_bytes)
        if interval >= 4 * math.ceil(size_bytes / align_bytes):
            word_bytes = min(word_bytes, align_bytes)
    element = Element(size_bytes, align_bytes, word_bytes, target.address_bits)
    return Traffic(element, stride_bytes if coalesced else None, interval, target, least)


def luts_after(storage: Storage, target: Target) -> int:
    """The levels of LUTs that fit after a word which a `direct` queue gives.

    A select bit takes as long as a level to reach them all, and a LUT RAM's address as long again.
    """
    delays = target.family.delays
    late_ps = {"bram": delays.bram_read_ps, "lutram": 2 * delays.lut_ps}.get(storage, 0)
    spare_ps = target.period_ps - delays.register_ps - max(late_ps, delays.lut_ps)
    return max(spare_ps // delays.lut_ps, 0)


def stage(width: int, has_gaps: bool, target: Target) -> QueuePlan:
    """One register, with no multiplexer, serves if there is a cycle to spare after each token."""
    return plan_queue(width, 1 if has_gaps else 2, target, "registers")


def roomy_queue(width: int, depth: int, target: Target) -> QueuePlan:
    """At least `depth`, and more where the RAM has it for nothing."""
    plan = plan_queue(width, depth, target)
    if plan.storage == "registers":
        return plan
    depth = max(LUTRAM_WORDS, power_of_two(depth) - 1, depth)
    return plan_queue(width, depth, target, plan.storage)
