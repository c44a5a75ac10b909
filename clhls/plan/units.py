"""Everything that is decided about a load unit, a store unit or an atomic site."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from clhls.ir.nodes import AtomicKind, LsuKind
from clhls.plan.queues import QueuePlan
from clhls.rtl_templates.bus.ports import Element, Words
from clhls.rtl_templates.lsu.load_steps import Walk
from clhls.rtl_templates.lsu.part import Figures, Part, find, total
from clhls.rtl_templates.lsu.store import StoreEntrance, Writer
from clhls.rtl_templates.lsu.write_back import CacheShape
from clhls.target import Resources


@dataclass(frozen=True, kw_only=True)
class UnitPlan:
    """A chain of parts. Its latency and its area are the sums of theirs."""

    kind: LsuKind
    element: Element
    words: Words
    parts: tuple[Part[Any], ...]
    reason: str = field(default="", compare=False)
    """Completes "it is of this kind because ..."."""

    @cached_property
    def figures(self) -> Figures:
        return total(self.parts)

    @property
    def latency_cycles(self) -> int:
        """From a request to its response, or to its write's acknowledgement under `flush`."""
        return self.figures.latency_cycles

    @property
    def size_bytes(self) -> int:
        return self.element.size_bytes

    @property
    def entrance_depth(self) -> int:
        """At 1, the unit refuses a request in the cycle after it took one."""
        first = self.parts[0].figures
        return first.queues[0].depth + (not first.ends_stalls)

    @property
    def sequential(self) -> bool:
        """Whether the unit counts its own addresses, from a start that it gets with its loop's."""
        first = self.parts[0]
        if isinstance(first, StoreEntrance):
            return first.walk_block_bits is not None
        return isinstance(first, Walk)


@dataclass(frozen=True, kw_only=True)
class LoadPlan(UnitPlan):
    capacity: int
    """How many requests can wait for memory at once, if the hints are true."""
    words_needed: int
    """How much of its buffer it takes to hide the memory's latency."""
    lead_cycles: int = 0
    """How much further ahead than that its requests must run, if its bursts are to be long."""

    @property
    def steady(self) -> bool:
        """Whether it is sequential, and its loop changes neither its predicate nor its data."""
        return isinstance(self.parts[0], Walk) and self.parts[0].steady


@dataclass(frozen=True, kw_only=True)
class StorePlan(UnitPlan):
    lanes: int

    @property
    def held_cycles(self) -> int:
        """How much longer than `latency_cycles` a write may take if nothing flushes it."""
        return self.figures.held_cycles

    @property
    def count_bits(self) -> int:
        """The width of `retired`; 0 if the unit does not count."""
        writer = find(self.parts, Writer)
        return writer.counts.width if writer and writer.counts else 0


@dataclass(frozen=True)
class CachePlan:
    """A write-back cache, with the units that fill it and empty it."""

    shape: CacheShape
    loader: LoadPlan
    storer: StorePlan

    @property
    def miss_cycles(self) -> int:
        return self.shape.figures.latency_cycles + self.loader.latency_cycles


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

    @property
    def width(self) -> int:
        return self.answers.width

    @property
    def entrance_depth(self) -> int:
        return self.requests.depth
