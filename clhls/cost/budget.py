"""How much of the device a program may take."""

from __future__ import annotations

from dataclasses import replace

from clhls.options import Options
from clhls.target import Resources, Target

_ROUTABLE = 0.9
"""The share of the LUTs that a design can be counted on to be placed and routed in."""
_O3_SHARE = 0.8
"""`-O3` fills its budget, and a full device is slow to route and seldom meets its clock."""
GROUP_COPIES = 4
"""Of a local array: enough for one work-group to load, one to compute and one to store."""
_DOUBT = {"luts": 0.3, "ffs": 0.3, "dsps": 0.0, "brams": 0.1}
"""By how much an estimate must exceed the device for that to be clear."""


def budget(options: Options, target: Target) -> Resources:
    """For all the kernels, their channels and their bus together.

    It is what the board leaves free, less some LUTs, or at `-O3` a share of all. `--limit` takes
    its place for one kind of resource, but cannot give more than is free.
    """
    free = target.free
    allowed = replace(free, luts=int(free.luts * _ROUTABLE))
    allowed = free.scaled(_O3_SHARE) if options.level == "3" else allowed
    for limit in options.limits:
        most = getattr(free, limit.kind)
        asked = most * limit.amount / 100 if limit.is_percent else limit.amount
        allowed = replace(allowed, **{limit.kind: min(int(asked), most)})
    return allowed


def copies_budget(target: Target, *, has_lanes: bool) -> int:
    """The block RAMs for all the arrays that have private copies, unless the user sets it.

    The optimiser's lanes need banks, and would gain little if those cost the copies.
    """
    return target.capacity.brams // (2 if has_lanes else 4)


def shares(area: Resources, whole: Resources) -> dict[str, float]:
    """By kind. Of a kind that `whole` has none of, each one counts as two wholes."""
    return {kind: amount / max(getattr(whole, kind), 0.5) for kind, amount in vars(area).items()}


def clear_excess(area: Resources, room: Resources) -> list[str]:
    """The kinds of which synthesis is sure to want more than there is room for."""
    return [x for x, doubt in _DOUBT.items() if getattr(area, x) > getattr(room, x) * (1 + doubt)]


def size_rank(area: Resources, room: Resources) -> tuple[float, float]:
    """Orders areas: first by how far they exceed the room, and then by the sum of their shares."""
    return max(largest_share(area, room), 1), sum(shares(area, room).values())


def largest_share(area: Resources, whole: Resources) -> float:
    return max(shares(area, whole).values())
