"""What the load and store units are made of: parts that state their own figures.

A part is a frozen record of parameters. The scheduler reads its `figures`, which takes no
hardware to be built, and the back end calls its `build`. Both stand in one class, so that a change
to the hardware and the change to its figures are made together.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from amaranth import Module
from amaranth.lib import wiring

from clhls.rtl_templates.stream.queue import Room, Storage

Stream = Any
"""An Amaranth stream. Amaranth has no type annotations."""
Wires = TypeVar("Wires")
"""The signals of a unit that pass beside its streams."""

COMPARE_LUTS_PER_BIT = 0.8
FAR_STALL_LUTS = 3
"""What a stall takes to reach a block RAM, or all the registers of a wide word."""


class Fifo(Protocol):
    """A queue whose storage has been chosen."""

    @property
    def width(self) -> int: ...
    @property
    def depth(self) -> int: ...
    @property
    def storage(self) -> Storage: ...
    @property
    def latency_cycles(self) -> int: ...


def room(queue: Fifo) -> Room:
    return Room(queue.depth, queue.storage)


def spared_ffs(queue: Fifo) -> int:
    """What a queue saves if it is `direct`: in a RAM, it holds an address in place of a token."""
    return queue.width - queue.depth.bit_length() if queue.storage in ("lutram", "bram") else 0


class Ram(NamedTuple):
    """A memory with one read port and one write port."""

    width: int
    depth: int
    storage: Storage = "bram"


@dataclass(frozen=True, kw_only=True)
class Figures:
    """A part's timing, and its area in terms that any family can price. `a + b` is a, then b."""

    latency_cycles: int = 0
    held_cycles: int = 0
    """How much longer a write may stay, if nothing flushes it, for others to join it."""
    stall_luts: int = 0
    """The levels of LUTs that a stall takes to cross it, beyond those of a plain stage."""
    ends_stalls: bool = False
    """Whether `ready` at the input is a register, so that a stall goes no further in its cycle."""
    luts: float = 0
    ffs: float = 0
    lone_ffs: float = 0
    """Flip-flops that have no LUT before them."""
    queues: tuple[Fifo, ...] = ()
    tallies: tuple[int, ...] = ()
    """The limit of each `Tally`."""
    rams: tuple[Ram, ...] = ()

    def __add__(self, later: Figures) -> Figures:
        return Figures(
            latency_cycles=self.latency_cycles + later.latency_cycles,
            held_cycles=self.held_cycles + later.held_cycles,
            stall_luts=later.stall_luts + (0 if later.ends_stalls else self.stall_luts),
            ends_stalls=self.ends_stalls or later.ends_stalls,
            luts=self.luts + later.luts,
            ffs=self.ffs + later.ffs,
            lone_ffs=self.lone_ffs + later.lone_ffs,
            queues=self.queues + later.queues,
            tallies=self.tallies + later.tallies,
            rams=self.rams + later.rams,
        )


def through(queue: Fifo) -> Figures:
    """The figures of a queue that every token passes."""
    return Figures(latency_cycles=queue.latency_cycles, ends_stalls=True, queues=(queue,))


def choice_luts(ways: int) -> float:
    """The LUTs for each bit of a multiplexer."""
    return 0 if ways < 2 else max(1, 0.75 * ways - 0.5)


@dataclass(frozen=True)
class Part(ABC, Generic[Wires]):
    """Turns one stream into another, in order. It may have other parts inside."""

    @property
    @abstractmethod
    def figures(self) -> Figures:
        """Those of the parts inside are included."""

    @property
    def ports(self) -> dict[str, wiring.Member]:
        """Those that it adds to its unit's."""
        return {}

    @abstractmethod
    def build(self, m: Module, i: Stream, wires: Wires) -> Stream:
        """Adds the hardware to a module of its own, and gives the stream that comes out."""

    def add_to(self, parent: Module, i: Stream, wires: Wires) -> Stream:
        parent.submodules[type(self).__name__.lower()] = m = Module()
        return self.build(m, i, wires)


def chain(m: Module, parts: Iterable[Part[Wires]], i: Stream, wires: Wires) -> Stream:
    for part in parts:
        i = part.add_to(m, i, wires)
    return i


def total(parts: Iterable[Part[Any]]) -> Figures:
    return sum((part.figures for part in parts), Figures())


def every_part(parts: Iterable[Any]) -> Iterator[Part[Any]]:
    """Each part, followed by those inside it."""
    for part in parts:
        if isinstance(part, Part):
            yield part
            for value in (getattr(part, each.name) for each in fields(part)):
                yield from every_part(value if isinstance(value, tuple) else [value])


P = TypeVar("P", bound=Part[Any])


def substituted(parts: Any, kind: type[P], change: Callable[[P], Part[Any]]) -> Any:
    """A part or a tuple of parts, with each of that kind changed, however deep inside it lies."""
    if isinstance(parts, kind):
        return change(parts)
    if type(parts) is tuple:
        return tuple(substituted(part, kind, change) for part in parts)
    if not isinstance(parts, Part):
        return parts
    inside = {x.name: substituted(getattr(parts, x.name), kind, change) for x in fields(parts)}
    return replace(parts, **inside)


def find(parts: Iterable[Part[Any]], kind: type[P]) -> P | None:
    return next((part for part in every_part(parts) if isinstance(part, kind)), None)
