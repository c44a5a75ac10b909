"""Chooses among the trials that the search has made."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from clhls.cost.budget import shares, size_rank
from clhls.plan.design import Shrunk
from clhls.refine.attempts import Trial
from clhls.refine.branch import Branch
from clhls.refine.refusal import refuse_if_too_large
from clhls.refine.search import Search
from clhls.target import Resources

HARMLESS = 1.05
"""A design that takes no more than this times as long counts as no slower."""
_OVERLAP = Resources(luts=400, ffs=400)
"""About what it takes to keep the accesses of a loop or two in flight."""
_OVERLAP_GAIN = 2


def choose(search: Search) -> Trial:
    """The fastest that fits, or else the smallest, unless that is clearly too large."""
    best = _small_but_not_idle(search) if search.for_size else _fast(search)
    if search.options.must_fit and not best.fits(search.budget):
        refuse_if_too_large(best.plan, search.options, search.budget)
    return best


def fastest_fitting(branches: Sequence[Branch]) -> Trial | None:
    """Of two that are nearly as fast, the one that was not slowed."""
    fitting = [(each.fitting, each) for each in branches if each.fitting]

    def cycles(pair: tuple[Trial, Branch]) -> float:
        is_whole = pair[0] is pair[1].fastest and pair[1].first.origin != "probe"
        return pair[0].cycles * (1 if is_whole else HARMLESS)

    return min(fitting, key=cycles)[0] if fitting else None


def smallest(search: Search) -> Trial:
    """One that can be built at all comes first."""
    trials = (each for each in search.trials if not each.missed_pragmas)
    return min(trials, key=lambda x: (not x.fits(search.ceiling), size_rank(x.area, search.budget)))


def room_for_overlap(least: Trial, budget: Resources) -> Resources:
    most = vars(least.area + _OVERLAP).items()
    return Resources(**{kind: min(amount, getattr(budget, kind)) for kind, amount in most})


def _small_but_not_idle(search: Search) -> Trial:
    """The smallest mostly waits for memory, so a little more may be several times as fast."""
    least = smallest(search)
    quick = search.branch_of(least).least_slowed(room_for_overlap(least, search.budget))
    return quick if quick and _OVERLAP_GAIN * quick.cycles <= least.cycles else least


def _fast(search: Search) -> Trial:
    own = reversed(search.branches("level"))
    plain = next(each for each in own if not each.fastest.missed_pragmas)
    best = fastest_fitting(search.branches())
    if best is None and not search.must_slow:
        return plain.fastest
    best = best or smallest(search)
    branch = search.branch_of(best)
    return _with_its_loss(best, branch if branch.first.origin == "level" else plain)


def _with_its_loss(best: Trial, unslowed: Branch) -> Trial:
    """Notes in the Plan what it cost to fit, if that is worth telling."""
    fastest = unslowed.fastest
    slowdown = best.cycles / fastest.unshared_cycles
    is_trimmed = (best is fastest or best.is_rewritten) and slowdown <= HARMLESS
    if is_trimmed or (best is fastest and best.fits(unslowed.budget)):
        return best
    used = shares(fastest.area, unslowed.budget)
    shrunk = Shrunk(slowdown, max(used, key=used.__getitem__), fastest.area)
    return replace(best, plan=replace(best.plan, shrunk=shrunk))
