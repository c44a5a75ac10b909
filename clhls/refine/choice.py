"""Chooses among the trials that the search has made."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from clhls.cost.budget import shares, size_rank
from clhls.plan.design import Shrunk
from clhls.refine.attempts import Trial
from clhls.refine.branch import Branch
from clhls.target import Resources

HARMLESS = 1.05
"""A design that takes no more than this times as long counts as no slower."""
_OVERLAP = Resources(luts=400, ffs=400)
"""About what it takes to keep the accesses of a loop or two in flight."""
_OVERLAP_GAIN = 2


def fastest_fitting(branches: Sequence[Branch]) -> Trial | None:
    """Of two that are nearly as fast, the one that was not slowed."""
    fitting = [(each.fitting, each) for each in branches if each.fitting]

    def cycles(pair: tuple[Trial, Branch]) -> float:
        return pair[0].cycles * (1 if pair[0] is pair[1].fastest else HARMLESS)

    return min(fitting, key=cycles)[0] if fitting else None


def smallest(branches: Sequence[Branch], budget: Resources, ceiling: Resources) -> Trial:
    """One that can be built at all, within the `ceiling`, comes first."""
    trials = (x for each in branches for x in each.trials if not x.missed_pragmas)
    return min(trials, key=lambda x: (not x.fits(ceiling), size_rank(x.area, budget)))


def small_but_not_idle(branches: Sequence[Branch], budget: Resources, ceiling: Resources) -> Trial:
    """The smallest mostly waits for memory, so a little more may be several times as fast."""
    least = smallest(branches, budget, ceiling)
    most = vars(least.area + _OVERLAP).items()
    room = Resources(**{kind: min(amount, getattr(budget, kind)) for kind, amount in most})
    quick = next(each for each in branches if least in each.trials).least_slowed(room)
    return quick if quick and _OVERLAP_GAIN * quick.cycles <= least.cycles else least


def with_its_loss(best: Trial, fastest: Trial, budget: Resources) -> Trial:
    """Notes in the Plan what it cost to fit, if that is worth telling."""
    slowdown = best.cycles / fastest.unshared_cycles
    is_trimmed = (best is fastest or best.is_rewritten) and slowdown <= HARMLESS
    if is_trimmed or (best is fastest and best.fits(budget)):
        return best
    used = shares(fastest.area, budget)
    shrunk = Shrunk(slowdown, max(used, key=used.__getitem__), fastest.area)
    return replace(best, plan=replace(best.plan, shrunk=shrunk))
