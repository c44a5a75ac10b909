"""Names the next attempt at the fastest design that fits, from the trials so far.

The first of these that applies is tried:

1. A design that the optimiser has rewritten is slowed, but only where that is harmless.
2. The optimiser is given less to spend.
3. The last rewritten design, and then the plain one, are slowed as far as it takes.
4. So is what the passes make at `-Os`, and then that without DSPs.
5. If `-O3` has gained nothing for its smaller budget, all this is done as for `-O2`.
6. Kernels run as microcode.
"""

from __future__ import annotations

from dataclasses import replace
from math import inf

from clhls.cost.budget import budget, largest_share, shares, size_rank
from clhls.options import Options
from clhls.plan.design import Shrunk
from clhls.refine.attempts import Attempt, Trial, Version
from clhls.refine.branch import Branch
from clhls.refine.microcoding import next_microcode
from clhls.refine.refusal import refuse_if_too_large, refuse_missed_pragma
from clhls.target import Resources, Target

_MOST_BACK_OFFS = {"1": 0, "2": 1, "3": 4, "s": 0}
_BACK_OFF = 0.97
"""On top of what the optimiser's estimate was out by."""
_LARGE = 0.4
"""A design with less of the device has room for any rewrite that `-O2` would make."""
_HARMLESS = 1.05
_FAR_TOO_LARGE = 1.5


class Search:
    best: Trial
    """Once there is no next attempt."""

    def __init__(self, options: Options, target: Target) -> None:
        self._target = target
        self._is_bound = bool(target.baud or options.limits)
        """Any other design that is too large can only be meant for a larger device."""
        self._cramped: Trial | None = None
        self._start(options)

    def _start(self, options: Options) -> None:
        self._options, self._budget = options, budget(options, self._target)
        limited = {each.kind: getattr(self._budget, each.kind) for each in options.limits}
        self._ceiling = replace(self._target.free, **limited)
        usual = budget(replace(options, level="2"), self._target)
        self._is_last_level = options.level != "3" or self._budget == usual
        # Replicas and private copies take their shares of what the program may have.
        device = replace(self._target, capacity=self._budget) if options.limits else self._target
        self._version = Version(options.level, self._budget, device)
        self._branches: list[Branch] = []
        self._slowing: tuple[Branch, int] | None = None

    def first(self) -> Attempt:
        """The attempt at the fastest design of the present version."""
        most_luts = _FAR_TOO_LARGE * self._budget.luts if self._may_slow and self._is_bound else inf
        return Attempt(self._version, most_luts=most_luts)

    def after(self, trial: Trial) -> Attempt | None:
        """Takes the trial of the attempt that it named last."""
        if trial.missed_pragmas and not self._branches:
            refuse_missed_pragma(trial.missed_pragmas[0])
        if self._slowing:
            self._slowing[0].record(self._slowing[1], trial)
        else:
            for_size = self._options.level == "s"
            self._branches.append(Branch(self._version, trial, self._budget, for_size=for_size))
        self._slowing = self._next_step()
        if self._slowing:
            return self._slowing[0].attempt(self._slowing[1])
        if version := self._next_version():
            self._version = version
            return self.first()
        self.best = self._chosen()
        if self._is_cramped():
            self._cramped = self.best if self.best.fits(self._budget) else None
            self._start(replace(self._options, level="2"))
            return self.first()
        is_faster = self._cramped and _HARMLESS * self.best.cycles < self._cramped.cycles
        if self._cramped and not (is_faster and self.best.fits(self._budget)):
            self.best = self._cramped
        if self._options.must_fit and not self.best.fits(self._budget):
            refuse_if_too_large(self.best.plan, self._options, self._budget)
        return None

    @property
    def _own(self) -> list[Branch]:
        """Those of the level that was asked for, with ever less for the optimiser."""
        first = self._branches[0].version
        return [x for x in self._branches if replace(x.version, room=first.room) == first]

    @property
    def _may_back_off(self) -> bool:
        last, most = self._branches[-1], _MOST_BACK_OFFS[self._options.level]
        return last.fastest.is_rewritten and len(self._branches) <= most

    @property
    def _may_slow(self) -> bool:
        return self._options.level == "s" or (self._options.must_fit and self._options.level != "1")

    def _fastest_fitting(self) -> Trial | None:
        """Of two that are nearly as fast, the one that was not slowed."""
        fitting = [(each.fitting, each) for each in self._branches if each.fitting]

        def cycles(pair: tuple[Trial, Branch]) -> float:
            return pair[0].cycles * (1 if pair[0] is pair[1].fastest else _HARMLESS)

        return min(fitting, key=cycles)[0] if fitting else None

    def _next_step(self) -> tuple[Branch, int] | None:
        last, best = self._branches[-1], self._fastest_fitting()
        if self._options.level == "s":
            steps = [(last, last.towards_smallest())]
        elif self._may_back_off:
            steps = [(last, last.towards_fitting(_HARMLESS - 1))]
        elif self._may_slow:
            rewritten = [] if last.fastest.is_rewritten else self._own[-2:-1]
            beaten = best.cycles / _HARMLESS if best else inf
            hopeful = (x for x in (*rewritten, last) if x.fitting or x.slowest.cycles < beaten)
            steps = [(each, each.towards_fitting()) for each in hopeful]
        else:
            steps = []
        return next(((branch, step) for branch, step in steps if step), None)

    def _next_version(self) -> Version | None:
        last, best = self._branches[-1], self._fastest_fitting()
        version = last.version
        if self._may_back_off and not last.fitting:
            is_final = len(self._branches) == _MOST_BACK_OFFS[version.level]
            return replace(version, room=Resources() if is_final else self._backed_off(last))
        if not self._may_slow:
            return None
        if version.level != "s":
            is_good = best and (
                best.cycles <= _HARMLESS * last.fastest.cycles or last.is_slow_to_plan
            )
            if is_good or (last.fitting and last.fastest.is_rewritten):
                return None
            return replace(version, level="s", room=Resources())
        if best is None and not version.microcode and self._lacks_only_dsps(last):
            family = replace(version.device.family, dsp_bits=0)
            return replace(version, device=replace(version.device, family=family))
        if version.microcode or (self._is_last_level and self._is_hopeless()):
            return next_microcode(self._branches, self._budget)
        return None

    def _lacks_only_dsps(self, branch: Branch) -> bool:
        areas = [each.area for each in branch.trials]
        is_short = min(each.dsps for each in areas) > self._budget.dsps
        has_luts = min(each.luts for each in areas) <= self._ceiling.luts
        return is_short and has_luts and bool(branch.version.device.family.dsp_bits)

    def _is_hopeless(self) -> bool:
        """Whether no design so far can be built."""
        trials = (trial for each in self._branches for trial in each.trials)
        return self._is_bound and not any(each.fits(self._ceiling) for each in trials)

    def _backed_off(self, branch: Branch) -> Resources:
        """Less than the optimiser meant to spend, of each kind that the plan has too much of."""
        forecasts = (each.notes.forecast for each in branch.fastest.module.kernels)
        expected = next(each.area for each in forecasts if each)
        amounts = vars(branch.version.room).copy()
        for kind, share in shares(branch.slowest.area, self._budget).items():
            if share > 1:
                amounts[kind] = int(_BACK_OFF * getattr(expected, kind) / share)
        return Resources(**amounts)

    def _chosen(self) -> Trial:
        """The fastest that fits, or else the smallest."""
        is_for_size = self._options.level == "s"
        fastest = next(x.fastest for x in reversed(self._own) if not x.fastest.missed_pragmas)
        best = None if is_for_size else self._fastest_fitting()
        if best is None and not (is_for_size or (self._may_slow and self._is_bound)):
            return fastest
        trials = (x for each in self._branches for x in each.trials if not x.missed_pragmas)
        best = best or min(
            trials, key=lambda x: (not x.fits(self._ceiling), size_rank(x.area, self._budget))
        )
        if best.is_rewritten:
            fastest = next(each.fastest for each in self._branches if best in each.trials)
        slowdown = best.cycles / fastest.unshared_cycles
        is_trimmed = (best is fastest or best.is_rewritten) and slowdown <= _HARMLESS
        if is_for_size or is_trimmed or (best is fastest and best.fits(self._budget)):
            return best
        used = shares(fastest.area, self._budget)
        shrunk = Shrunk(slowdown, max(used, key=used.__getitem__), fastest.area)
        return replace(best, plan=replace(best.plan, shrunk=shrunk))

    def _is_cramped(self) -> bool:
        """Whether `-O3` may have lost by its smaller budget, and gained nothing by its rewrites."""
        best, limited = self.best, {each.kind for each in self._options.limits}
        if self._is_last_level or not best.fits(self._budget):
            return not self._is_last_level
        if best.plan.shrunk:
            return best.plan.shrunk.scarce not in limited
        return largest_share(best.area, self._target.free) > _LARGE and not best.is_rewritten
