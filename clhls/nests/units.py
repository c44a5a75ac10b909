"""Predicts the load or store unit that the scheduler will give an access, and its traffic."""

from __future__ import annotations

from dataclasses import dataclass, replace

from clhls.cost.memory import MemoryTiming, Transfer, access_transfer, token_stride
from clhls.ir.nodes import Access, Load, LsuKind, Store, Stride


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
    size, known = access.size_bytes, stride if isinstance(stride, int) else None
    is_far = stride == "scattered" or abs(known or 0) >= max(timing.beat_bytes, size + 1)
    is_alone = is_far and size <= min(access.align_bytes, timing.beat_bytes)
    kind: LsuKind = "pipelined" if is_alone else "burst-coalesced"
    align_bytes = min(access.align_bytes, size & -size)
    return Unit(size, align_bytes, None if is_far else known, kind, isinstance(access, Store))


def likely_unit(access: Access, timing: MemoryTiming) -> Unit:
    unit = strided_unit(access, token_stride(access), timing)
    return replace(unit, kind="cached") if _revisit_bytes(access, timing, False) else unit


def likely_transfer(access: Access, timing: MemoryTiming, interleaved: bool) -> Transfer:
    """Of one iteration. A burst only ever rises, and a cache fetches each beat once."""
    transfer = access_transfer(access, interleaved=interleaved)
    stride = token_stride(access, interleaved=interleaved)
    if isinstance(stride, int) and stride < 0:
        transfer = replace(transfer, burst_beats=1)
    if step := _revisit_bytes(access, timing, interleaved):
        return replace(transfer, size_bytes=step, run_bytes=timing.beat_bytes)
    return transfer


def _revisit_bytes(access: Access, timing: MemoryTiming, interleaved: bool) -> int:
    """For a load that jumps: how far on in the same beat it comes back, or else 0."""
    stride = token_stride(access, interleaved=interleaved)
    jumps = abs(stride) > access.size_bytes if isinstance(stride, int) else stride == "scattered"
    other = token_stride(access, interleaved=not interleaved)
    is_near = isinstance(other, int) and abs(other) < timing.beat_bytes
    return abs(int(other)) if isinstance(access, Load) and jumps and is_near else 0
