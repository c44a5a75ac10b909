"""Chooses the storage of each queue, and counts what it costs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from clhls.target import Family, Resources, Target

Storage = Literal["registers", "lutram", "bram", "counter", "chain"]

LATENCY_CYCLES: dict[Storage, int] = {"registers": 1, "lutram": 2, "bram": 3, "counter": 2}
"""A chain's is its depth."""
LUTS_PER_BRAM = 120
"""What a block RAM is worth, where either would do."""
LUTRAM_WORDS = 16
FAST_LUTRAM_WORDS = 256
"""Beyond this, the multiplexer after a LUT RAM makes it no faster than a block RAM."""


@dataclass(frozen=True)
class QueuePlan:
    width: int
    depth: int
    storage: Storage
    latency_cycles: int
    """The queue passes a token a cycle if it is deeper than this."""
    area: Resources


def plan_queue(width: int, depth: int, target: Target, storage: Storage | None = None) -> QueuePlan:
    """A queue of exactly `depth`, in `storage` or else the cheapest that runs at full rate.

    LUT RAM becomes registers in a family that has none.
    """
    family = target.family
    choices: list[Storage] = ["registers"]
    if width and storage is None:
        choices += _fast_rams(depth, target)
    elif width and storage is not None and (storage != "lutram" or family.has_lutram):
        choices = [storage]
    return cheapest(
        QueuePlan(
            width, depth, kind, LATENCY_CYCLES.get(kind, depth), _area(width, depth, kind, family)
        )
        for kind in choices
    )


def cheapest(plans: Iterable[QueuePlan]) -> QueuePlan:
    return min(plans, key=lambda p: p.area.luts + p.area.ffs / 4 + p.area.brams * LUTS_PER_BRAM)


def _fast_rams(depth: int, target: Target) -> list[Storage]:
    """The RAMs that pass a token a cycle at this depth and, if any does, at the target's clock."""
    family = target.family
    rams: list[Storage] = ["lutram", "bram"] if family.has_lutram else ["bram"]
    bram_ps = family.delays.register_ps + family.delays.bram_read_ps
    if bram_ps > target.period_ps and family.has_lutram and depth <= FAST_LUTRAM_WORDS:
        rams.remove("bram")
    return [kind for kind in rams if depth > LATENCY_CYCLES[kind]]


def logic(family: Family, luts: float, ffs: float, lone_ffs: float = 0) -> Resources:
    """Logic with `ffs` flip-flops behind its LUTs and `lone_ffs` that have no LUT before them.

    In a family without LUT RAM, the iCE40, each of the latter takes a logic cell too.
    """
    return Resources(round(luts + (0 if family.has_lutram else lone_ffs)), round(ffs + lone_ffs))


def tally_area(family: Family, limit: int) -> Resources:
    bits = (limit - 1).bit_length()
    return (
        logic(family, 2 * limit - 1, limit) if limit <= 2 else logic(family, 2 * bits + 4, bits + 2)
    )


def bram_count(family: Family, width: int, words: int) -> int:
    return min(-(-words // depth) * -(-width // bits) for depth, bits in family.bram_shapes)


def lutram_luts(width: int, words: int) -> int:
    """A LUT RAM of 16 x 4 bits takes 6, and a read multiplexer about one for every two of them."""
    banks = -(-words // LUTRAM_WORDS)
    return banks * (6 * -(-width // 4) + 1) + width * (banks // 2)


def _area(width: int, depth: int, storage: Storage, family: Family) -> Resources:
    if not width:
        return tally_area(family, depth)
    if storage == "chain":
        return logic(family, 2 * depth, depth, depth * width)
    if storage == "counter":
        return tally_area(family, depth - 1) + logic(family, 4, 3)
    if storage == "registers":
        return logic(
            family, (depth - 1) * (width + 1) + depth + 1, (depth - 1) * width + depth, width
        )
    pointer_bits = max(2, (depth - 1 - (storage == "bram")).bit_length())
    control = tally_area(family, depth) + logic(
        family, pointer_bits + 6, 2, 2 * pointer_bits + width
    )
    if storage == "bram":
        return control + Resources(brams=bram_count(family, width, 1 << pointer_bits))
    return control + Resources(luts=lutram_luts(width, 1 << pointer_bits))
