"""How long global memory takes: the one model that the optimiser, report and profile all ask.

`memory_timing(target)` gives the figures, and its `cycles` the time for some transfers. To copy
n contiguous bytes, for example:

    memory_timing(target).cycles([Transfer(n), Transfer(n, write=True)])

These are times for which the memory is occupied. Latency is left out, since it overlaps.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, inf
from typing import assert_never

from clhls.ir.nodes import Access, Store, Stride
from clhls.rtl_templates.board.sdram_chip import SdramChip
from clhls.target import IdealMemory, OnChipMemory, Target

USUAL_BURST_BEATS = 16
"""What a load or store unit asks for at once, if its addresses are consecutive."""
BURST_LOSS = 1 / 16
"""The share of an iteration's time that the memory may lose between bursts."""


@dataclass(frozen=True)
class Transfer:
    """The traffic of one load or store: runs of consecutive bytes, with a jump after each."""

    size_bytes: float
    """In all. It may be a mean, such as that of one iteration."""
    write: bool = False
    run_bytes: float = inf
    """A run takes whole beats, however short it is."""
    stride_bytes: float = inf
    """From the start of one run to the start of the next; infinite if that is unknown."""
    burst_beats: int = USUAL_BURST_BEATS
    """The most that it moves before another transfer may have a turn."""
    align_bytes: float = inf
    """What a run's start is a multiple of. If that is less than a beat, a run may take one more."""


def strided_transfer(size_bytes: int, stride: Stride, *, write: bool) -> Transfer:
    """One of a series of accesses. Those at an unknown stride are taken to be consecutive."""
    if stride == "unknown":
        return Transfer(size_bytes, write)
    if stride == "scattered":
        return Transfer(size_bytes, write, size_bytes)
    if abs(stride) <= size_bytes:
        return Transfer(abs(stride), write)
    return Transfer(size_bytes, write, size_bytes, abs(stride))


def token_stride(access: Access, *, interleaved: bool = False) -> Stride:
    """From one token to the next. If its loop is `interleaved`, that is in the loop round it."""
    return next(iter(access.strides[interleaved:]), "unknown" if access.strides else "scattered")


def access_transfer(access: Access, *, interleaved: bool = False) -> Transfer:
    """What an access moves in one iteration of its loop."""
    stride = token_stride(access, interleaved=interleaved)
    return strided_transfer(access.size_bytes, stride, write=isinstance(access, Store))


@dataclass(frozen=True)
class MemoryCost:
    """The cycles for which the memory is occupied, by cause."""

    data: float
    row_misses: float = 0.0
    turnarounds: float = 0.0
    refresh: float = 0.0

    @property
    def cycles(self) -> float:
        return self.data + self.row_misses + self.turnarounds + self.refresh


@dataclass(frozen=True)
class MemoryTiming:
    """A target's global memory at the target's clock."""

    beat_bytes: int
    latency_cycles: int
    beat_cycles: float = 1
    duplex: bool = False
    """Whether a read and a write can move in the same cycle."""
    is_on_chip: bool = False
    row_bytes: float = inf
    banks: int = 1
    """Rows are spread evenly over the banks, and each bank keeps one row open."""
    row_miss_cycles: float = 0
    """To close a bank's row and open another."""
    row_cycle_cycles: float = 0
    """The least time from one row miss to the next, however little is moved between them."""
    turnaround_cycles: float = 0
    """Lost when a write follows a read. A row miss at the same time hides it."""
    refresh_cycles: float = 0
    refresh_interval_cycles: float = inf

    @property
    def peak_bytes_per_cycle(self) -> float:
        """In each direction if the memory is duplex, or else of both together."""
        return self.beat_bytes / self.beat_cycles

    def beats(self, transfer: Transfer) -> float:
        if transfer.run_bytes == inf:
            return transfer.size_bytes / self.beat_bytes
        runs = transfer.size_bytes / transfer.run_bytes
        # Runs that lie within a beat of each other share their beats.
        whole: float = ceil(transfer.run_bytes / self.beat_bytes)
        if transfer.align_bytes < min(self.beat_bytes, transfer.run_bytes):
            whole = 1 + (transfer.run_bytes - transfer.align_bytes) / self.beat_bytes
        return runs * min(whole, max(transfer.stride_bytes, transfer.run_bytes) / self.beat_bytes)

    def cycles(self, transfers: Sequence[Transfer]) -> float:
        """For transfers that run at the same time. Add the times of those that do not."""
        return self.cost(transfers).cycles

    def cost(self, transfers: Sequence[Transfer]) -> MemoryCost:
        moving = [each for each in transfers if each.size_bytes]
        reads, writes = ([x for x in moving if x.write is write] for write in (False, True))
        beats = [sum(map(self.beats, way)) for way in (reads, writes)]
        data = self.beat_cycles * (max(beats) if self.duplex else sum(beats))
        misses = {each: self._row_misses(each, moving) for each in moving}
        missing = sum(self._miss_cycles(each, misses[each]) for each in moving)
        turns = min(sum(map(self._bursts, way)) for way in (reads, writes))
        if turns:
            hidden = sum(misses[each] for each in writes) / sum(map(self._bursts, writes))
            turns *= self.turnaround_cycles - min(hidden, 1) * self._hidden_turnaround_cycles
        share = self.refresh_cycles / self.refresh_interval_cycles
        return MemoryCost(data, missing, turns, (data + missing + turns) * share / (1 - share))

    def burst_beats(self, beats: float, cycles: float, loss: float = BURST_LOSS) -> int:
        """The bursts that lose at most that share of the time, for `beats` in every `cycles`.

        Any burst may find its row closed, or the memory turned the other way, by another loop.
        """
        lost_cycles = self.row_miss_cycles + self.turnaround_cycles
        least = beats * lost_cycles / (loss * max(cycles, beats * self.beat_cycles))
        return 1 << (ceil(max(1, least)) - 1).bit_length()

    def counted_cost(
        self, beats: int, row_misses: int, turnarounds: int, refreshes: int, *, occupied: int
    ) -> MemoryCost:
        """Divides the cycles that a simulation measured among the events that it counted."""
        data = min(beats * self.beat_cycles, occupied)
        usual = (
            row_misses * self.row_miss_cycles,
            turnarounds * self.turnaround_cycles,
            refreshes * self.refresh_cycles,
        )
        return MemoryCost(data, *((occupied - data) * x / max(sum(usual), 1) for x in usual))

    @property
    def _hidden_turnaround_cycles(self) -> float:
        return min(self.turnaround_cycles, self.row_miss_cycles)

    def _burst_beats(self, transfer: Transfer) -> float:
        if transfer.run_bytes == inf or transfer.stride_bytes <= self.beat_bytes:
            return transfer.burst_beats
        return min(transfer.burst_beats, ceil(transfer.run_bytes / self.beat_bytes))

    def _bursts(self, transfer: Transfer) -> float:
        return self.beats(transfer) / self._burst_beats(transfer)

    def _miss_cycles(self, transfer: Transfer, misses: float) -> float:
        moving = self.beat_cycles * self.beats(transfer)
        return max(misses * self.row_miss_cycles, misses * self.row_cycle_cycles - moving)

    def _row_misses(self, transfer: Transfer, together: Sequence[Transfer]) -> float:
        """The rows that it enters, and those that others close between two of its bursts.

        Where buffers lie is not known, so another transfer is in any one bank by chance.
        """
        if self.row_bytes == inf:
            return 0.0
        entered = transfer.size_bytes / self.row_bytes
        if transfer.run_bytes < inf:
            gap = max(transfer.stride_bytes - transfer.run_bytes, 0)
            entered += transfer.size_bytes / transfer.run_bytes * min(gap / self.row_bytes, 1)
        bursts = self._bursts(transfer)
        # Another transfer comes between two of its bursts, or between only some if it has fewer.
        others = sum(min(self._bursts(each) / bursts, 1) for each in together) - 1
        undisturbed: float = (1 - 1 / self.banks) ** others
        entered = min(entered, max(bursts, transfer.size_bytes / self.row_bytes))
        return entered + max(bursts - entered, 0) * (1 - undisturbed)


def memory_timing(target: Target) -> MemoryTiming:
    beat_bytes, latency = target.bus_width // 8, target.memory_latency_cycles
    match memory := target.memory:
        case IdealMemory():
            return MemoryTiming(beat_bytes, latency, duplex=True)
        case OnChipMemory():
            return MemoryTiming(beat_bytes, latency, is_on_chip=True)
        case SdramChip():
            # The controller has a clock of its own, and the port takes at most a beat in a cycle.
            least, scale = memory.cycles(target.memory_mhz), target.clock_mhz / target.memory_mhz
            turnaround = least.turnaround + least.write_to_read - 2 * least.beat
            opening = max(least.bank_switch - least.beat, 0) + least.rp + least.rcd
            return MemoryTiming(
                beat_bytes,
                latency,
                beat_cycles=max(scale * least.beat, 1),
                row_bytes=memory.row_bytes,
                banks=1 << memory.bank_bits,
                row_miss_cycles=scale * opening,
                row_cycle_cycles=scale * (least.rp + least.ras),
                turnaround_cycles=scale * turnaround,
                refresh_cycles=scale * (least.rp + least.rfc + least.rcd),
                refresh_interval_cycles=scale * least.refresh_interval,
            )
    assert_never(memory)
