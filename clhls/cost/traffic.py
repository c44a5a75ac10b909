"""What a planned access moves in an iteration, if it is enabled and no cache hits."""

from __future__ import annotations

from fractions import Fraction
from math import ceil, inf

from clhls.cost.memory import Transfer
from clhls.ir.nodes import Access, Store, Stride
from clhls.plan.units import AtomicPlan, CachePlan, LoadPlan, StorePlan

Unit = LoadPlan | StorePlan | AtomicPlan


def beats(access: Access, unit: Unit, stride: Stride, beat_bytes: int) -> Fraction:
    """`stride` is from one token to the next."""
    whole = Fraction(-(-access.size_bytes // beat_bytes))
    if isinstance(unit, AtomicPlan) or unit.kind == "pipelined":
        return whole
    if isinstance(stride, int):
        return min(whole, Fraction(abs(stride), beat_bytes))
    return whole if stride == "scattered" else Fraction(access.size_bytes, beat_bytes)


def transfers(access: Access, unit: Unit, stride: Stride, beat_bytes: int) -> list[Transfer]:
    """An atomic both reads and writes."""
    moved = float(beats(access, unit, stride, beat_bytes) * beat_bytes)
    jump = abs(stride) if isinstance(stride, int) else inf
    if isinstance(unit, AtomicPlan):
        return [Transfer(moved, write, moved, jump, 1) for write in (False, True)]
    write = isinstance(access, Store)
    burst = ceil(max(unit.words.burst_words * unit.words.word_bytes, moved) / beat_bytes)
    if jump <= moved or (stride == "unknown" and unit.kind != "pipelined"):
        return [Transfer(moved, write, burst_beats=burst)]
    return [Transfer(moved, write, moved, jump, burst)]


def miss_transfer(access: Access, cache: CachePlan, stride: Stride | None) -> Transfer:
    """Of an access to a write-back cache that holds nothing. Neighbours share their block."""
    shape, write = cache.shape, isinstance(access, Store)
    block_bytes = shape.block_words * shape.word_bytes
    if isinstance(stride, int) and 0 < abs(stride) < block_bytes:
        return Transfer(abs(stride), write, block_bytes)
    size_bytes = shape.word_bytes * (1 if write else shape.line_words)
    return Transfer(size_bytes, write, size_bytes)
