"""One version of a program, and what is known of how far it must be slowed to fit."""

from __future__ import annotations

from functools import cached_property
from math import inf

from clhls.cost.budget import clear_excess, size_rank
from clhls.plan.decisions import Decisions
from clhls.refine.attempts import Attempt, Planner, Trial
from clhls.refine.slowing import Slower
from clhls.target import Resources

_FINEST = 2.0**-8
"""No trial is made to gain a smaller share of the time."""
_ALLOWANCES = (_FINEST / 4, *(_FINEST * 2**k for k in range(22)), inf)
"""As shares of the fastest design's time."""
_FEW_ALLOWANCES = (2.0**-6, 2.0**-2, 4.0, inf)
_SLOW_TO_PLAN_LUTS = 80_000
"""Each trial of a larger design takes some ten seconds, so fewer are made."""


class Branch:
    """Its *steps* are ever slower and smaller decisions. Step 0 is the first attempt."""

    def __init__(self, plan: Planner, first: Attempt, budget: Resources, *, for_size: bool) -> None:
        self._plan, self._budget, self._for_size = plan, budget, for_size
        self.version, self.fastest = first.version, plan(first)
        self._trials = {0: self.fastest}

    @property
    def trials(self) -> list[Trial]:
        return list(self._trials.values())

    @property
    def is_slow_to_plan(self) -> bool:
        return self.fastest.area.luts > _SLOW_TO_PLAN_LUTS

    @property
    def fitting(self) -> Trial | None:
        """The least slowed so far of those that fit the budget."""
        step = self._first_within(self._budget)
        return None if step is None else self._trials[step]

    @property
    def slowest(self) -> Trial:
        return self._trials[max(self._trials)]

    @property
    def smallest(self) -> Trial:
        return min(
            self._trials.values(),
            key=lambda x: (bool(x.missed_pragmas), size_rank(x.area, self._budget)),
        )

    def slow_to_fit(self, most_allowance: float = inf) -> None:
        """Tries the last step that is allowed, and once one fits, those before it."""
        if not self.fitting:
            self._try(max(k for k, (share, _) in enumerate(self._steps) if share <= most_allowance))
        # The mildest step may be smaller than the slowest, but only by a little.
        is_near = most_allowance == inf and not clear_excess(self.slowest.area, self._budget)
        if is_near and not self.fitting:
            self._try(1)
        self.least_slowed(self._budget)

    def least_slowed(self, room: Resources) -> Trial | None:
        """By bisection, if a step is known to fit."""
        while high := self._first_within(room):
            low = max(k for k in self._trials if k < high)
            loss = self._trials[high].cycles / self._trials[low].cycles - 1
            if high == low + 1 or loss <= _FINEST:
                break
            self._try((low + high) // 2)
        return None if high is None else self._trials[high]

    def shrink(self) -> None:
        """The slowest step is mostly the smallest, but the mildest may be."""
        self._try(len(self._steps) - 1)
        self._try(1)

    def _try(self, step: int) -> None:
        if step not in self._trials:
            self._trials[step] = self._plan(Attempt(self.version, self._steps[step][1]))

    def _first_within(self, room: Resources) -> int | None:
        return min((k for k, trial in self._trials.items() if trial.fits(room)), default=None)

    @cached_property
    def _steps(self) -> list[tuple[float, tuple[Decisions, ...]]]:
        """Each allowance that makes a difference, with the decisions about each kernel.

        A datapath that was given LUTs for its speed keeps it.
        """
        fastest = self.fastest
        hurried = {x.kernels[0] for x in self.version.machines if x.room.luts}
        pairs = [
            (None if x.kernel.name in hurried else Slower(x, own, fastest.plan.target), own)
            for x, own in zip(fastest.plan.kernels, fastest.decisions, strict=True)
        ]
        is_scarce = self._for_size or fastest.area.dsps > self._budget.dsps
        shares: dict[tuple[Decisions, ...], float] = {}
        for share in _FEW_ALLOWANCES if self.is_slow_to_plan else _ALLOWANCES:
            cycles = share * fastest.cycles
            step = (x.within(cycles, dsps_are_scarce=is_scarce) if x else own for x, own in pairs)
            shares.setdefault(tuple(step), share)
        return [(0, fastest.decisions), *((share, step) for step, share in shares.items())]
