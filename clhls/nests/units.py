"""Asks which unit an access gets in a loop that runs at full rate, and gives its traffic."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from clhls.cost.memory import MemoryTiming, Transfer, access_transfer, token_stride
from clhls.ir.nodes import Access, LsuKind, Store, Stride
from clhls.oplib.lsu.kinds import ALONE_CYCLES, Demand, Kinds

_MISSES = 1 / 16
"""A guess at the share of its gathers that a cache misses."""


@dataclass(frozen=True)
class Unit:
    size_bytes: int
    align_bytes: int
    stride_bytes: int | None
    kind: LsuKind = "burst-coalesced"
    writes: bool = False


def stream_unit(size_bytes: int, align_bytes: int) -> Unit:
    """For a loop that loads consecutive elements."""
    return Unit(size_bytes, min(align_bytes, size_bytes & -size_bytes), size_bytes)


def strided_unit(access: Access, stride: Stride, timing: MemoryTiming) -> Unit:
    """For an access that a rewrite puts in a loop of its own."""
    return likely_unit(replace(access, strides=(stride,)), timing)


def likely_unit(access: Access, timing: MemoryTiming) -> Unit:
    kind = Kinds(Demand([access], 1 if access.strides else ALONE_CYCLES), timing)[access]
    size, writes = access.size_bytes, isinstance(access, Store)
    # All strides past a beat make the same unit, which then is priced only once.
    is_far = abs(kind.stride_bytes or 0) > max(timing.beat_bytes - 1, size)
    stride_bytes = None if is_far else kind.stride_bytes
    return Unit(size, min(access.align_bytes, size & -size), stride_bytes, kind.name, writes)


def likely_transfers(
    accesses: Sequence[Access], timing: MemoryTiming, interleaved: bool
) -> list[Transfer]:
    """Of one iteration. A burst only ever rises, and a cache fetches each beat once."""
    kinds = Kinds(Demand(accesses, interleaved=interleaved), timing)

    def moved(access: Access) -> Transfer:
        transfer = access_transfer(access, interleaved=interleaved)
        stride, step = (token_stride(access, interleaved=x) for x in (interleaved, not interleaved))
        if isinstance(stride, int) and stride < 0:
            transfer = replace(transfer, burst_beats=1)
        if isinstance(step, int) and step and kinds[access].name == "cached":
            size_bytes = min(abs(step), timing.beat_bytes)
            return replace(transfer, size_bytes=size_bytes, run_bytes=timing.beat_bytes)
        if access.revisits:
            return replace(transfer, size_bytes=transfer.size_bytes * _MISSES)
        return transfer

    return [*map(moved, accesses)]
