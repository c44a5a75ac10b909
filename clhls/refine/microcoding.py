"""The last resort: which kernels run as microcode, and what their datapaths may spend.

The largest kernel goes first, and then the next, until the program fits. What is then left of the
budget is offered to the datapaths, for their speed.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import replace

from clhls.cost.area import kernel_area, total
from clhls.cost.budget import size_rank
from clhls.cost.cells import bram_count
from clhls.microcode.isa import WORD_BITS, WORD_BYTES
from clhls.microcode.machine import can_be_microcoded
from clhls.refine.attempts import Trial, Version
from clhls.refine.branch import Branch
from clhls.target import Resources

_MOST_OFFERS = 3

_Slowed = Callable[[Version], Branch]
"""Plans a version, and slows it until it fits or as far as it goes."""


def try_microcode(slowed: _Slowed, dedicated: Sequence[Branch], budget: Resources) -> None:
    """For a program of which no version fits without microcode."""
    device = dedicated[0].version.device
    words = min(array_bytes(each.fastest) for each in dedicated) // WORD_BYTES
    if bram_count(device.family, WORD_BITS, words) > budget.brams:
        return

    def size(branch: Branch) -> tuple[float, float]:
        return size_rank(branch.smallest.area, budget)

    best = min(dedicated, key=size)
    while not best.fitting and (more := _one_more(best, budget)):
        bare = slowed(Version("s", Resources(), device, more))
        if not bare.fitting and size(bare) >= size(best):
            break
        best = bare
    if best.version.microcode:
        _offer_the_rest(slowed, best, budget)


def array_bytes(trial: Trial) -> int:
    """Of one copy of each array. Microcode cannot make those smaller."""
    banks = (ram.memory for each in trial.plan.kernels for rams in each.rams for ram in rams)
    return sum(each.size_bytes or 0 for each in banks)


def _areas(trial: Trial, names: Container[str]) -> dict[str, Resources]:
    plans = (each for each in trial.plan.kernels if each.kernel.name in names)
    return {each.kernel.name: total(kernel_area(each, trial.plan.target)) for each in plans}


def _one_more(branch: Branch, budget: Resources) -> tuple[tuple[str, Resources], ...]:
    """Its kernels and the largest other, with equal shares of the DSPs that the rest leave."""
    trial, coded = branch.smallest, dict(branch.version.microcode)
    others = [each.kernel for each in trial.plan.kernels if each.kernel.name not in coded]
    areas = _areas(trial, {each.name for each in others})
    if not (possible := [each.name for each in others if can_be_microcoded(each)]):
        return ()
    names = [*coded, max(possible, key=lambda name: size_rank(areas[name], budget))]
    left = budget.dsps - sum(area.dsps for name, area in areas.items() if name not in names)
    return tuple((name, Resources(dsps=max(left, 0) // len(names))) for name in names)


def _offer_the_rest(slowed: _Slowed, bare: Branch, budget: Resources) -> None:
    """A datapath only guesses what its parts take, so an offer is cut by what it was overspent."""
    rooms = dict(bare.version.microcode)
    own, least = _areas(bare.fastest, rooms), _areas(bare.smallest, rooms)
    base = sum((own[name] - least[name] for name in rooms), bare.smallest.area)
    left = budget - base
    luts = left.luts // len(rooms)
    for _ in range(_MOST_OFFERS if luts > 0 else 0):
        offers = (
            (name, replace(room, luts=luts, brams=own[name].brams + left.brams // len(rooms)))
            for name, room in rooms.items()
        )
        branch = slowed(replace(bare.version, microcode=tuple(offers)))
        spent = branch.smallest.area.luts - base.luts
        if branch.fitting or spent <= left.luts:
            return
        luts = min(luts, spent // len(rooms)) * left.luts // spent
