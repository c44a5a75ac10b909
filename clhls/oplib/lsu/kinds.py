"""The one rule for the kind of a load or store unit. The scheduler and the optimiser ask it."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from math import inf

from clhls.cost.memory import BURST_LOSS, MemoryTiming, Transfer, strided_transfer
from clhls.ir.nodes import Access, Load, LsuKind, Node, Store, Stride

ALONE_CYCLES = 1 << 12
"""The interval of a body that has one token at a time."""
COLD_CYCLES = 24
"""An access that comes no oftener than this gains nothing from keeping a beat, unless the memory
needs bursts."""
_LINE_LOSS = 1 / 2
"""As `BURST_LOSS`, for the lines of a cache. They are short, as they may not be used to the end."""
_CACHE_GAIN = 2
"""How many times as fast a loop must be for a cache to be worth its block RAMs."""
_ASKED = "the source asks for it"

_Choice = tuple[LsuKind, str]
"""A kind, and the reason for it."""


@dataclass(frozen=True)
class Demand:
    """What a body asks of the units in it. The defaults are those of a loop at full rate."""

    accesses: Sequence[Access]
    interval: int = 1
    """The fewest cycles between tokens."""
    lap: int | None = None
    """The same for a loop that runs an iteration at a time: its stores can still pile up."""
    interleaved: bool = False
    """Neighbouring tokens are neighbours in the loop round this one."""
    waits_for_each: bool = False
    """A loop that does little but wait for its loads, an iteration at a time."""
    refills_often: bool = False
    """A short loop that drains before its next invocation starts."""
    chained: Container[Node] = ()
    """The loads on a recurrence, which no other invocation's turn hides."""
    stale: Container[Access] = ()
    """Loads that the kernel's own stores keep making drop their lines."""
    sequential: Container[Node] = ()
    steady: Container[Node] = ()
    """The sequential loads whose predicates, and what they read, hold still while the loop runs.
    In a loop that runs once in a launch, also the stores that write every element or none."""
    near: Container[Node] = ()
    """The stores that have a small cluster to themselves."""
    innermost: bool = True
    """No inner loop makes its tokens come irregularly."""
    counted: Container[object] = ()
    """The stores that must tell how many of their requests have been acknowledged."""
    least_queues: bool = False
    lean: bool = False
    """Area matters more than the memory's throughput."""


@dataclass(frozen=True)
class Kind:
    name: LsuKind
    reason: str
    stride_bytes: int | None
    burst_words: int
    """What the memory needs to run near its peak; for a cache, the length of a line."""


class Kinds:
    def __init__(self, demand: Demand, timing: MemoryTiming) -> None:
        self._demand, self._timing = demand, timing
        self._loads = sum(isinstance(access, Load) for access in demand.accesses)
        self._beats = sum(timing.beats(self._transfer(each)) for each in demand.accesses)

    def __getitem__(self, access: Access) -> Kind:
        """Of a load or a store."""
        return self._of_store(access) if isinstance(access, Store) else self._of_load(access)

    def _of_store(self, store: Store) -> Kind:
        burst_words = self._burst_words(self._demand.lap or self._demand.interval, BURST_LOSS)
        name, reason = (store.lsu, _ASKED) if store.lsu else self._plain_kind(store, burst_words)
        return Kind(name, reason, self._stride_bytes(store), 1 if store.volatile else burst_words)

    def _of_load(self, load: Access) -> Kind:
        name, reason = self._load_kind(load)
        burst_words = self._burst_words(self._demand.interval, BURST_LOSS)
        if name == "cached":
            is_walked = self._is_near(load.strides[0] if load.strides else "unknown", load)
            burst_words = self._burst_words(self._demand.interval, _LINE_LOSS) if is_walked else 1
        return Kind(name, reason, self._stride_bytes(load), burst_words)

    def _strides(self, access: Access) -> tuple[Stride, ...]:
        """From one token to the next, and then in the loops further out."""
        return *access.strides[self._demand.interleaved :], "unknown", "unknown"

    def _stride_bytes(self, access: Access) -> int | None:
        stride = self._strides(access)[0]
        # A unit that runs backwards would reverse the parts of a merged volatile access.
        return stride if isinstance(stride, int) and (stride >= 0 or not access.volatile) else None

    def _transfer(self, access: Access) -> Transfer:
        """Of one iteration."""
        stride = self._strides(access)[0]
        return strided_transfer(access.size_bytes, stride, write=isinstance(access, Store))

    def _burst_words(self, interval: int, loss: float) -> int:
        if self._demand.lean:
            return 1
        return self._timing.burst_beats(self._beats, interval, loss)

    def _is_near(self, stride: Stride, access: Access) -> bool:
        """Whether such a step often stays in the beat, or goes on to the next."""
        reach = max(self._timing.beat_bytes - 1, access.size_bytes)
        return isinstance(stride, int) and abs(stride) <= reach

    def _plain_kind(self, access: Access, burst_words: int) -> _Choice:
        demand, stride = self._demand, self._strides(access)[0]
        if demand.interval >= COLD_CYCLES and burst_words == 1:
            return "pipelined", "it is used too seldom to gain from keeping a line"
        in_one_beat = access.size_bytes <= min(access.align_bytes, self._timing.beat_bytes)
        keeps_up = len(demand.accesses) * self._timing.beat_cycles <= demand.interval
        if (
            demand.lean
            and in_one_beat
            and (keeps_up or access.size_bytes == self._timing.beat_bytes)
        ):
            return "pipelined", "that is the smallest, and the design has to be small"
        far = stride != "unknown" and not self._is_near(stride, access)
        if far and in_one_beat:
            return "pipelined", "one access is far from the next"
        if far:
            return "burst-coalesced", "an element may take more than one beat"
        verb = "may be" if stride == "unknown" else "is"
        return "burst-coalesced", f"one access {verb} near the next"

    def _load_kind(self, load: Access) -> _Choice:
        demand = self._demand
        if load.volatile:
            return "pipelined", "the pointer is volatile"
        if load.lsu:
            return load.lsu, _ASKED
        inner, outer = self._strides(load)[:2]
        near = self._is_near(inner, load)
        if demand.waits_for_each and not demand.lean and (near or inner == "unknown"):
            return (
                "burst-coalesced",
                "the loop waits for each load, and most find their line at hand",
            )
        # A cache is no faster than a global memory that is on the chip itself.
        may_cache = not (demand.lean or self._timing.is_on_chip)
        if (
            may_cache
            and load in demand.chained
            and inner == "scattered"
            and load not in demand.stale
        ):
            return "cached", "the next address waits for its data, as in a walk through a table"
        is_hot = demand.interval < COLD_CYCLES and load not in demand.stale
        if is_hot and may_cache:
            if load.revisits:
                return "cached", "the rows of the nest most likely gather the same elements"
            revisits = isinstance(outer, int) and abs(outer) < self._timing.beat_bytes
            if revisits and (demand.refills_often or not (near or inner == "unknown")):
                return "cached", "the loop round this one comes back to the same lines"
            if demand.interleaved and not near and self._gains_by_lines(load):
                return "cached", "interleaved rows each come back to their own line"
            # Reading on into the next row is a guess, which a busy memory has no time for.
            has_time = self._burst_words(demand.interval, BURST_LOSS) == 1
            if demand.refills_often and near and inner != 0 and outer != "unknown" and has_time:
                return (
                    "prefetching",
                    "the loop drains after each row, and the next most likely follows",
                )
        return self._plain_kind(load, self._burst_words(demand.interval, BURST_LOSS))

    def _gains_by_lines(self, load: Access) -> bool:
        """For a load in one of several interleaved rows. The loop's others count as alike."""
        if not (load.strides and self._is_near(load.strides[0], load)):
            return False
        timing, interval = self._timing, self._demand.interval
        alone = self._transfer(load)
        line_bytes = timing.beat_bytes * self._burst_words(interval, _LINE_LOSS)
        in_lines = replace(alone, run_bytes=line_bytes, stride_bytes=inf)
        without, cached = (self._loads * timing.cycles([each]) for each in (alone, in_lines))
        return without > _CACHE_GAIN * max(cached, interval)
