"""Finds the fastest design that fits. These are tried in turn, for as long as they may help:

1. A design that the optimiser has rewritten is slowed, but only where that is harmless.
2. The optimiser is given less to spend.
3. The last rewritten design, and then the plain one, are slowed as far as it takes.
4. So is what the passes make at `-Os`, and then that without DSPs.
5. If `-O3` has gained nothing for its smaller budget, all this is done as for `-O2`.
6. Kernels run as microcode.
"""

from __future__ import annotations

from dataclasses import replace

from clhls.cost.budget import budget, clear_excess, largest_share, shares
from clhls.options import Options
from clhls.refine.attempts import Attempt, Planner, Trial, Version
from clhls.refine.branch import Branch
from clhls.refine.choice import (
    HARMLESS,
    fastest_fitting,
    small_but_not_idle,
    smallest,
    with_its_loss,
)
from clhls.refine.microcoding import try_microcode
from clhls.refine.refusal import refuse_if_too_large, refuse_missed_pragma
from clhls.target import Resources, Target

_MOST_BACK_OFFS = {"1": 0, "2": 1, "3": 4, "s": 0}
_BACK_OFF = 0.97
"""On top of what the optimiser's estimate was out by."""
_LARGE = 0.4
"""A design with less of the device has room for any rewrite that `-O2` would make."""


def best_trial(plan: Planner, options: Options, target: Target) -> Trial:
    search, usual = Search(options, target), Search(replace(options, level="2"), target)
    is_final = options.level != "3" or search.budget == usual.budget
    best = search.run(plan, may_microcode=is_final)
    if not is_final and search.is_cramped(best):
        other = usual.run(plan, may_microcode=True)
        is_better = HARMLESS * other.cycles < best.cycles and other.fits(usual.budget)
        if is_better or not best.fits(search.budget):
            search, best = usual, other
    if options.must_fit and not best.fits(search.budget):
        refuse_if_too_large(best.plan, options, search.budget)
    return best


class Search:
    """At one level, and so within one budget."""

    def __init__(self, options: Options, target: Target) -> None:
        self._options, self._target, self.budget = options, target, budget(options, target)
        limited = {each.kind: getattr(self.budget, each.kind) for each in options.limits}
        self._ceiling = replace(target.free, **limited)
        """What can be built at all."""
        self._for_size = options.level == "s"
        self._may_slow = self._for_size or (options.must_fit and options.level != "1")
        self._must_slow = self._may_slow and bool(target.baud or options.limits)
        """Any other design that is too large can only be meant for a larger device."""
        self._branches: list[Branch] = []

    def first(self) -> Attempt:
        """The attempt at the fastest design."""
        # Replicas and private copies take their shares of what the program may have.
        target = self._target
        device = replace(target, capacity=self.budget) if self._options.limits else target
        version = Version(self._options.level, self.budget, device)
        return Attempt(version, bound=self.budget if self._must_slow else None)

    def run(self, plan: Planner, *, may_microcode: bool) -> Trial:
        """The fastest that fits, or else the smallest."""
        own = self._back_off(plan)
        fastest = next(x.fastest for x in reversed(own) if not x.fastest.missed_pragmas)
        if self._may_slow:
            self._slow_down(plan, own)
        trials = (trial for each in self._branches for trial in each.trials)
        if may_microcode and self._must_slow and not any(x.fits(self._ceiling) for x in trials):
            try_microcode(lambda x: self._slowed(plan, x), [*self._branches], self.budget)
        if self._for_size:
            return small_but_not_idle(self._branches, self.budget, self._ceiling)
        best = fastest_fitting(self._branches)
        if best is None and not self._must_slow:
            return fastest
        best = best or smallest(self._branches, self.budget, self._ceiling)
        if best.is_rewritten:
            fastest = next(each.fastest for each in self._branches if best in each.trials)
        return with_its_loss(best, fastest, self.budget)

    def is_cramped(self, best: Trial) -> bool:
        """Whether `-O3` may have lost by its smaller budget, and gained nothing by its rewrites."""
        if not best.fits(self.budget):
            return True
        if best.plan.shrunk:
            return best.plan.shrunk.scarce not in {each.kind for each in self._options.limits}
        return largest_share(best.area, self._target.free) > _LARGE and not best.is_rewritten

    def _back_off(self, plan: Planner) -> list[Branch]:
        """The branches of the level that was asked for, with ever less for the optimiser."""
        last = self._branch(plan, self.first().version)
        if missed := last.fastest.missed_pragmas:
            refuse_missed_pragma(missed[0])
        for left in reversed(range(_MOST_BACK_OFFS[self._options.level])):
            if last.fastest.is_rewritten:
                last.slow_to_fit(HARMLESS - 1)
            if last.fitting or not last.fastest.is_rewritten:
                break
            room = _backed_off(last, self.budget) if left else Resources()
            last = self._branch(plan, replace(last.version, room=room))
        return [*self._branches]

    def _slow_down(self, plan: Planner, own: list[Branch]) -> None:
        last = own[-1]
        if last.fitting and last.fastest.is_rewritten:
            return
        plainest = replace(last.version, level="s", room=Resources())
        if last.is_slow_to_plan and not self._for_size and self._cannot_fit(plan, plainest):
            return
        for each in own[-1:] if last.fastest.is_rewritten else own[-2:]:
            self._slow(each)
        if not self._for_size:
            best = fastest_fitting(self._branches)
            if best and (best.cycles <= HARMLESS * last.fastest.cycles or last.is_slow_to_plan):
                return
            if self._cannot_fit(plan, plainest):
                return
            last = self._slowed(plan, plainest)
        if not fastest_fitting(self._branches) and self._lacks_only_dsps(last):
            device = last.version.device
            device = replace(device, family=replace(device.family, dsp_bits=0))
            self._slowed(plan, replace(last.version, device=device))

    def _cannot_fit(self, plan: Planner, version: Version) -> bool:
        """Whether its slowest design is clearly too large, even if its products were in LUTs."""
        if not self._must_slow:
            return False
        probe = Branch(plan, Attempt(version, is_probe=True), self.budget, for_size=False)
        is_hopeless = bool({*clear_excess(probe.fastest.area, self._ceiling)} - {"dsps"})
        self._branches += [probe] * is_hopeless
        return is_hopeless

    def _branch(self, plan: Planner, version: Version) -> Branch:
        first = replace(self.first(), version=version)
        self._branches.append(Branch(plan, first, self.budget, for_size=self._for_size))
        return self._branches[-1]

    def _slowed(self, plan: Planner, version: Version) -> Branch:
        self._slow(branch := self._branch(plan, version))
        return branch

    def _slow(self, branch: Branch) -> None:
        best = fastest_fitting(self._branches)
        if self._for_size:
            branch.shrink()
        elif best is None or branch.fitting or HARMLESS * branch.slowest.cycles < best.cycles:
            branch.slow_to_fit()

    def _lacks_only_dsps(self, branch: Branch) -> bool:
        areas = [each.area for each in branch.trials]
        is_short = min(each.dsps for each in areas) > self.budget.dsps
        has_luts = min(each.luts for each in areas) <= self._ceiling.luts
        return is_short and has_luts and bool(branch.version.device.family.dsp_bits)


def _backed_off(branch: Branch, most: Resources) -> Resources:
    """Less than the optimiser meant to spend, of each kind that the plan has too much of."""
    forecasts = (each.notes.forecast for each in branch.fastest.module.kernels)
    expected = next(each.area for each in forecasts if each)
    amounts = vars(branch.version.room).copy()
    for kind, share in shares(branch.slowest.area, most).items():
        if share > 1:
            amounts[kind] = int(_BACK_OFF * getattr(expected, kind) / share)
    return Resources(**amounts)
