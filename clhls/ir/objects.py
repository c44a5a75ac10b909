"""What nodes refer to besides each other: memories, channels and the source's hints."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from math import prod
from typing import Literal

from clhls.diagnostics import NOWHERE, Span

BUFFER_ALIGN_BYTES = 128
"""Every buffer starts at a multiple of this, the size of the largest OpenCL type."""

LONGEST_II = 1 << 14

Storage = Literal["registers", "lutram", "bram"]


class Space(Enum):
    GLOBAL = "global"  # a buffer argument, `__global` or `__constant`
    CONSTANT = "constant"  # a table whose contents the source gives
    LOCAL = "local"
    PRIVATE = "private"
    CACHED = "cached"  # a buffer argument behind a write-back cache, which is used as a RAM is


@dataclass(frozen=True)
class MemoryHints:
    """The memory attributes."""

    storage: Storage | Literal["ram"] | None = None
    """"ram" is `memory` with no argument: either kind of RAM."""
    banks: int | None = None
    bank_width_bytes: int | None = None
    bank_bits: tuple[int, ...] = ()
    max_replicas: int | None = None
    private_copies: int | None = None


@dataclass(eq=False, kw_only=True)
class Memory:
    """One addressable object: a buffer argument, or a variable that is not a plain value."""

    name: str
    space: Space
    size_bytes: int | None
    """None for a buffer. For a `__local` pointer argument, the most that a launch may ask for."""
    element_bytes: int = 1
    """What an offset is divided by to give the index that messages show."""
    span: Span = NOWHERE
    argument: int | None = None
    """The index of the kernel argument that points here."""
    restrict: bool = False
    read_only: bool = False
    """Of a buffer: it is `__constant`, so no kernel changes it while this one runs."""
    shape: tuple[int, ...] = ()
    """Of a buffer that C declares as an array: its bounds, in elements. A launch refuses a shorter
    buffer, and an access past them is a fault."""
    contents: bytes | None = field(default=None, repr=False)
    hints: MemoryHints = field(default_factory=MemoryHints)
    cache_bytes: int = 0
    """Of a cached buffer, whose `size_bytes` is all that an address can reach."""
    reuse_distance: int | None = None
    """For the circular buffer of a delay line: the stores between a word's store and its load."""
    bank_of: Memory | None = field(default=None, repr=False)
    """The variable that this is a bank of. Every access to a bank is one whole element."""
    bank_bits: tuple[int, ...] = ()
    """Of a bank: the bits of a word's index that tell it from the variable's others."""
    banked_for: Literal["attribute", "stores", "loads"] | None = None
    rotates: bool = False
    """Of a bank: neighbouring accesses at a run-time offset reach the banks through a network."""
    padded_rows: tuple[int, int] | None = None
    """Of a bank: the bytes in a row of the variable, and the bytes that a row now takes."""

    @property
    def declared_bytes(self) -> int | None:
        return prod(self.shape) * self.element_bytes if self.shape else None


@dataclass(frozen=True)
class Member:
    """A member of a struct that the host sees. A vector or an array is `count` elements."""

    name: str
    offset_bytes: int
    size_bytes: int
    """Of one element."""
    count: int
    scalar: str | None
    """NumPy's name for the element, if it is a number."""
    members: tuple[Member, ...]
    """The element's own, if it is a struct."""


@dataclass(eq=False, kw_only=True)
class Channel:
    """A channel or a pipe, or an array of `count` of them."""

    name: str
    width: int
    count: int = 1
    depth: int = 0
    """What the source asks for."""
    io: str | None = None
    """The name of the port, where one end is outside the program."""
    scalar: str | None = None
    members: tuple[Member, ...] = ()
    """Both as in `Argument`."""
    span: Span = NOWHERE

    @property
    def capacity(self) -> int:
        """The elements it holds, on every back end. It takes two to pass one a cycle."""
        return max(self.depth, 2)

    def name_of(self, index: int) -> str:
        return self.name if self.count == 1 else f"{self.name}[{index}]"


@dataclass(frozen=True)
class Handover:
    """What an effect orders because it passes buffers between kernels. See `analysis.ordering`.

    Buffers are named by the indices of their arguments.
    """

    later_loads: tuple[int, ...] = ()
    """Loads of these buffers that follow the effect must read memory after it is complete."""
    later_stores: tuple[int, ...] = ()
    earlier_loads: tuple[int, ...] = ()
    earlier_stores: tuple[int, ...] = ()
    """Stores to these buffers that precede the effect must be in memory before it starts."""
    flag: bool = False
    """It is an access that another kernel may wait for, or by which this one waits."""
    polls: bool = False
    """It is a flag that the kernel may read again and again until another changes it."""

    @property
    def orders_buffers(self) -> bool:
        return any((self.later_loads, self.later_stores, self.earlier_loads, self.earlier_stores))


@dataclass(frozen=True)
class Ivdep:
    """A promise that no dependence through memory is carried over fewer than `safelen` trips."""

    safelen: int | None = None
    memories: tuple[Memory, ...] | None = None
    """None for all of them."""


TaskKind = Literal[
    "copy in",
    "write back",
    "attempts",
    "tiles",
    "chunks",
    "strips",
    "points",
    "sweep",
    "copy tile",
    "read ahead",
    "fetch streams",
    "store in turn",
    "clear copies",
    "merge copies",
]


@dataclass(frozen=True)
class Task:
    """What a loop that the optimiser wrote is for."""

    kind: TaskKind
    variable: str = ""
    """The name of the buffer or array that it moves."""
    lanes: int = 1
    is_lean: bool = False
    """Its load-store units are to be small rather than fast."""


@dataclass(frozen=True)
class LoopHints:
    """The loop pragmas, and what passes need the scheduler to know."""

    unroll: int | Literal["full"] | None = None
    """What is asked for and not yet done."""
    unrolled: int = 1
    """How many iterations of the source one iteration stands for."""
    rolled: bool = False
    """The source asks that it not be unrolled."""
    likely_trips: int | None = None
    """The source's guess, or else the compiler's, for a count that only the launch knows."""
    likely_share: float = 1
    """Of the times that it is reached, those in which it is likely to run."""
    task: Task | None = None
    ii: int | None = None
    ii_is_goal: bool = False
    """A longer interval than `ii` is no error."""
    ivdep: tuple[Ivdep, ...] = ()
    coalesce: int | None = None
    """Levels of the nest to flatten; 0 for all."""
    fuse: bool | None = None
    """True inside a `loop_fuse` block, False under `nofusion`."""
    max_concurrency: int | None = None
    """`disable_loop_pipelining` is 1."""
    max_interleaving: int | None = None
    speculated_iterations: int | None = None
    feedback_storage: Storage | Literal["ram"] | None = None
    """From the memory attribute of a variable that the loop carries."""
    origin: Literal["source", "groups", "items", "generated", "fallback"] = "source"
    """Iterations over "groups" or "items" have no order between them, except for channels and
    atomics. A "generated" loop is one the compiler wrote, such as one that fills an array. A
    "fallback" loop stands in for one of the source's when buffers overlap."""
    id: int = field(default=0, compare=False)
    """Which of its kernel's loops this is in the source, with calls inlined, from 1; 0 for one
    that the compiler wrote. Every pass keeps it, so the copies and tiles of a loop share it."""
    label: int = 0
    """What a `Dependence` and the Plan call the loop. Unlike `id`, no two loops share it."""

    @property
    def counts_work_items(self) -> bool:
        """Whether its iterations are work-items or work-groups. See `origin`."""
        return self.origin in ("groups", "items")

    def with_memories(self, successors: Callable[[Memory], Iterable[Memory]]) -> LoopHints:
        """The hints, with what `ivdep` says of an array said of those that take its place."""
        promises = tuple(
            replace(each, memories=tuple(new for old in each.memories for new in successors(old)))
            if each.memories
            else each
            for each in self.ivdep
        )
        return replace(self, ivdep=promises)


@dataclass(frozen=True)
class Dependence:
    """The effect at site `sink` must wait for the one at site `source`."""

    source: int
    sink: int
    loop: int | None = None
    """The label of the loop that carries it; None if it lies within one iteration."""
    distance: int | None = None
    """The fewest iterations that it spans; None if that depends on the data."""
    aliased: bool = False
    """It exists only when a launch passes buffers that overlap."""
