"""The last resort: which kernels run as microcode, and what their datapaths may spend.

The largest kernel goes first, and then the next, until the program fits. What is then left of the
budget is offered for circuits that speed up the busiest operators.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from clhls.cost.area import kernel_area, total
from clhls.cost.budget import size_rank
from clhls.cost.cells import bram_count
from clhls.microcode.isa import WORD_BITS, WORD_BYTES
from clhls.microcode.machine import can_be_microcoded
from clhls.refine.attempts import Trial, Version
from clhls.refine.branch import Branch
from clhls.target import Resources

_OFFERS = (1, 0.5)
"""Of what is left. A circuit's own area is known, but not that of the registers round it."""


def next_microcode(branches: Sequence[Branch], budget: Resources) -> Version | None:
    """For a program of which no version fits without microcode."""
    words = min(_array_bytes(each.fastest) for each in branches) // WORD_BYTES
    if bram_count(branches[0].version.device.family, WORD_BITS, words) > budget.brams:
        return None
    bare = [x for x in branches if not any(room.luts for _, room in x.version.microcode)]
    fitting = [each for each in bare if each.fitting]
    best = min(fitting or bare, key=lambda each: size_rank(each.smallest.area, budget))
    coded, offers = dict(best.version.microcode), len(branches) - len(bare)
    base = replace(best.version, level="s", room=Resources(), device=branches[0].version.device)
    has_gained = best is bare[-1] or not bare[-1].version.microcode
    if (
        not fitting
        and not offers
        and has_gained
        and (more := _one_more(best.smallest, coded, budget))
    ):
        return replace(base, microcode=more)
    left = budget - best.smallest.area
    if not coded or offers == len(_OFFERS):
        return None
    offer = replace(left, brams=max(left.brams, 0)).scaled(_OFFERS[offers] / len(coded))
    rooms = ((name, replace(offer, dsps=room.dsps)) for name, room in coded.items())
    return replace(base, microcode=tuple(rooms)) if offer.luts > 0 else None


def _array_bytes(trial: Trial) -> int:
    """Of one copy of each array. Microcode cannot make those smaller."""
    banks = (ram.memory for each in trial.plan.kernels for rams in each.rams for ram in rams)
    return sum(each.size_bytes or 0 for each in banks)


def _one_more(
    trial: Trial, coded: dict[str, Resources], budget: Resources
) -> tuple[tuple[str, Resources], ...]:
    """These kernels and the largest other, with equal shares of the DSPs that the rest leave."""
    plan = trial.plan
    others = {
        x: total(kernel_area(x, plan.target)) for x in plan.kernels if x.kernel.name not in coded
    }
    possible = [each for each in others if can_be_microcoded(each.kernel)]
    if not possible:
        return ()
    names = [*coded, max(possible, key=lambda x: size_rank(others[x], budget)).kernel.name]
    left = budget.dsps - sum(area.dsps for x, area in others.items() if x.kernel.name not in names)
    return tuple((name, Resources(dsps=max(left, 0) // len(names))) for name in names)
