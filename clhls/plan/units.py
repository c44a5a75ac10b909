"""Everything that is decided about a load unit, a store unit or an atomic site."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from clhls.ir.nodes import AtomicKind, LsuKind
from clhls.plan.queues import QueuePlan
from clhls.target import Resources


@dataclass(frozen=True)
class Shape:
    """How a unit's elements lie in the words that it moves over the bus.

    An element can start at any of a word's `places`, and covers `granules` such steps.
    """

    size_bytes: int
    align_bytes: int
    word_bytes: int
    address_bits: int

    @property
    def places(self) -> int:
        return max(1, self.word_bytes // self.align_bytes)

    @property
    def place_bits(self) -> int:
        return self.places.bit_length() - 1

    @property
    def granule_bytes(self) -> int:
        return self.word_bytes // self.places

    @property
    def granules(self) -> int:
        return math.ceil(self.size_bytes / self.granule_bytes)

    @property
    def span(self) -> int:
        """The most words that an element touches."""
        return math.ceil((self.granules - 1) / self.places) + 1

    @property
    def aligned_bits(self) -> int:
        """The bits of an element's address that can be other than zero."""
        return self.address_bits + 1 - self.align_bytes.bit_length()

    @property
    def index_bits(self) -> int:
        """The bits of a word's address."""
        return self.address_bits + 1 - self.word_bytes.bit_length()

    def grain_bytes(self, lanes: int) -> int:
        """The most bytes that are always written together."""
        return math.gcd(self.size_bytes // lanes, self.granule_bytes)


@dataclass(frozen=True, kw_only=True)
class UnitPlan:
    kind: LsuKind
    shape: Shape
    latency_cycles: int
    """From a request to its response, or to its write's acknowledgement under `flush`."""
    backwards: bool
    sequential: bool
    """Whether the unit counts its own addresses, from a start that it gets as its loop begins."""
    buffered: bool
    """Whether a word waits for the bus in a register of its own, so that the pipeline need not."""
    sparse: bool
    """Whether that register takes a word only when it is empty, which shortens a path."""
    burst_words: int
    linger_cycles: int
    outstanding: int
    """Bursts in flight."""
    requests: QueuePlan
    area: Resources = field(default_factory=Resources)
    reason: str = ""
    """Completes "it is of this kind because ..."."""

    @property
    def size_bytes(self) -> int:
        return self.shape.size_bytes


@dataclass(frozen=True, kw_only=True)
class LoadPlan(UnitPlan):
    capacity: int
    """How many requests can wait for memory at once, if the hints are true."""
    steady: bool
    """Whether it is sequential, and its loop changes neither its predicate nor what it reads."""
    steps: QueuePlan | None
    arrivals: QueuePlan
    words_needed: int
    """How much of `arrivals` it takes to hide the memory's latency."""
    paired: bool = False
    """Whether `arrivals` is half of a RAM, whose other half is another load's in the same body."""
    responses: QueuePlan | None
    in_place: bool
    """Whether elements are picked straight from the head of `arrivals`."""
    ahead_words: int
    cache_lines: int
    notes: QueuePlan | None
    """A prefetcher's claims, or a cache's lookups."""


@dataclass(frozen=True, kw_only=True)
class StorePlan(UnitPlan):
    lanes: int
    held_cycles: int
    """How much longer than `latency_cycles` a write may take without `flush`, or in a stream."""
    passes_stalls: bool
    """Whether `requests`, of depth 1, takes one as the last leaves, which saves a multiplexer."""
    combine_cycles: int
    count_bits: int
    """The width of `retired`; 0 if the unit has no such port."""
    beats: QueuePlan | None
    bursts: QueuePlan | None
    counts: QueuePlan | None


@dataclass(frozen=True, kw_only=True)
class AtomicPlan:
    kind: AtomicKind
    address_bits: int
    latency_cycles: int
    capacity: int
    requests: QueuePlan
    answers: QueuePlan
    order: QueuePlan
    polls: bool = False
    area: Resources = field(default_factory=Resources)
