"""One version of a program, and what is known of how far it must be slowed to fit."""

from __future__ import annotations

from functools import cached_property
from math import inf

from clhls.cost.budget import clear_excess, size_rank
from clhls.plan.decisions import Decisions
from clhls.refine.attempts import Attempt, Trial, Version
from clhls.refine.slowing import Slower
from clhls.target import Resources

_ALLOWANCES = (2.0**-10, *(2.0**k for k in range(-8, 14)), inf)
"""As shares of the fastest design's time."""
_FEW_ALLOWANCES = (2.0**-6, 2.0**-2, 4.0, inf)
_SLOW_TO_PLAN_LUTS = 80_000
"""Each trial of a larger design takes some ten seconds, so fewer are made."""
_AS_FAST = 1.005


class Branch:
    """Its *steps* are ever slower and smaller decisions. Step 0 is the fastest design."""

    def __init__(
        self, version: Version, fastest: Trial, budget: Resources, *, for_size: bool
    ) -> None:
        self.version, self.fastest, self._budget = version, fastest, budget
        self._for_size = for_size
        self._trials = {0: fastest}

    @property
    def trials(self) -> list[Trial]:
        return list(self._trials.values())

    @property
    def is_slow_to_plan(self) -> bool:
        return self.fastest.area.luts > _SLOW_TO_PLAN_LUTS

    @property
    def fitting(self) -> Trial | None:
        """The least slowed of those that fit."""
        return self._trials[min(self._fitting)] if self._fitting else None

    @property
    def slowest(self) -> Trial:
        return self._trials[max(self._trials)]

    @property
    def smallest(self) -> Trial:
        return min(
            self._trials.values(),
            key=lambda x: (bool(x.missed_pragmas), size_rank(x.area, self._budget)),
        )

    def attempt(self, step: int) -> Attempt:
        return Attempt(self.version, self._steps[step][1])

    def record(self, step: int, trial: Trial) -> None:
        self._trials[step] = trial

    def towards_fitting(self, most_allowance: float = inf) -> int | None:
        """The next step to try: the last that is allowed, and once one fits, by bisection."""
        if 0 in self._fitting:
            return None
        if not self._fitting:
            last = max(k for k, (share, _) in enumerate(self._steps) if share <= most_allowance)
            if last > max(self._trials):
                return last
            # The mildest step may be smaller than the slowest, but only by a little.
            is_near = most_allowance == inf and not clear_excess(self.slowest.area, self._budget)
            return 1 if is_near and 1 not in self._trials else None
        high = min(self._fitting)
        low = max(k for k in self._trials if k < high)
        may_gain = self._trials[high].cycles > _AS_FAST * self._trials[low].cycles
        return (low + high) // 2 if high > low + 1 and may_gain else None

    def towards_smallest(self) -> int | None:
        """The slowest step is mostly the smallest, but the mildest may be."""
        return next((k for k in (len(self._steps) - 1, 1) if k not in self._trials), None)

    @property
    def _fitting(self) -> list[int]:
        return [k for k, trial in self._trials.items() if trial.fits(self._budget)]

    @cached_property
    def _steps(self) -> list[tuple[float, tuple[Decisions, ...]]]:
        """Each allowance that makes a difference, with the decisions about each kernel."""
        fastest = self.fastest
        pairs = zip(fastest.plan.kernels, fastest.decisions, strict=True)
        slowers = [Slower(plan, decisions, fastest.plan.target) for plan, decisions in pairs]
        is_scarce = self._for_size or fastest.area.dsps > self._budget.dsps
        shares: dict[tuple[Decisions, ...], float] = {}
        for share in _FEW_ALLOWANCES if self.is_slow_to_plan else _ALLOWANCES:
            cycles = share * fastest.cycles
            step = tuple(each.within(cycles, dsps_are_scarce=is_scarce) for each in slowers)
            shares.setdefault(step, share)
        return [(0, fastest.decisions), *((share, step) for step, share in shares.items())]
