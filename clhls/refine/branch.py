"""One version of a program, and what is known of how far it must be slowed to fit."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from math import inf

from clhls.cost.budget import size_rank
from clhls.plan.decisions import Decisions
from clhls.refine.attempts import Attempt, Trial
from clhls.refine.slowing import Slower
from clhls.target import Resources

_FINEST = 2.0**-8
"""No trial is made to gain a smaller share of the time."""
_ALLOWANCES = (_FINEST / 4, *(_FINEST * 2**k for k in range(22)), inf)
"""As shares of the fastest design's time."""
_SLOW_TO_PLAN_CELLS = 80_000
"""LUTs, or flip-flops. Each trial of a larger design takes some ten seconds, so fewer are made."""
_COARSEST = 0.5
"""Takes the place of `_FINEST` for such a design."""


class Branch:
    """Its *steps* are ever slower and smaller decisions. Step 0 is the first attempt.

    A method that gives an attempt gives None if that has been made.
    """

    def __init__(self, first: Attempt, for_size: bool) -> None:
        self.first, self.version, self.budget = first, first.version, first.budget
        self._for_size = for_size
        self._trials: dict[int, Trial] = {}

    def record(self, step: int, trial: Trial) -> None:
        self._trials[step] = trial

    @property
    def trials(self) -> list[Trial]:
        return list(self._trials.values())

    @property
    def fastest(self) -> Trial:
        return self._trials[0]

    @property
    def is_slow_to_plan(self) -> bool:
        return max(self.fastest.area.luts, self.fastest.area.ffs) > _SLOW_TO_PLAN_CELLS

    @property
    def fitting(self) -> Trial | None:
        return self.least_slowed(self.budget)

    @property
    def slowest(self) -> Trial:
        return self._trials[max(self._trials)]

    @property
    def smallest(self) -> Trial:
        return min(
            self._trials.values(),
            key=lambda x: (bool(x.missed_pragmas), size_rank(x.area, self.budget)),
        )

    def least_slowed(self, room: Resources) -> Trial | None:
        """Of the trials so far that fit."""
        step = self._first_within(room)
        return None if step is None else self._trials[step]

    def last_step(self, most_allowance: float = inf) -> Attempt | None:
        allowed = (k for k, (share, _) in enumerate(self._steps) if share <= most_allowance)
        return self._attempt(max(allowed))

    def mildest_step(self) -> Attempt | None:
        return self._attempt(1)

    def middle_step(self, room: Resources) -> Attempt | None:
        """Between the first that is known to fit and the one before it that is known not to."""
        if not (high := self._first_within(room)):
            return None
        low = max(k for k in self._trials if k < high)
        loss = self._trials[high].cycles / self._trials[low].cycles - 1
        is_worthwhile = loss > (_COARSEST if self.is_slow_to_plan else _FINEST)
        return self._attempt((low + high) // 2) if is_worthwhile else None

    def _attempt(self, step: int) -> Attempt | None:
        if step in self._trials:
            return None
        return replace(self.first, step=step, decisions=self._steps[step][1])

    def _first_within(self, room: Resources) -> int | None:
        return min((k for k, trial in self._trials.items() if trial.fits(room)), default=None)

    @cached_property
    def _steps(self) -> list[tuple[float, tuple[Decisions, ...]]]:
        """Each allowance that makes a difference, with the decisions about each kernel.

        A datapath that was given LUTs and block RAMs for its speed keeps it.
        """
        fastest = self.fastest
        hurried = {x.kernels[0] for x in self.version.machines if x.room.luts and x.room.brams}
        pairs = [
            (None if x.kernel.name in hurried else Slower(x, own, fastest.plan.target), own)
            for x, own in zip(fastest.plan.kernels, fastest.decisions, strict=True)
        ]
        is_scarce = self._for_size or fastest.area.dsps > self.budget.dsps
        shares: dict[tuple[Decisions, ...], float] = {}
        for share in _ALLOWANCES:
            cycles = share * fastest.cycles
            step = (x.within(cycles, dsps_are_scarce=is_scarce) if x else own for x, own in pairs)
            shares.setdefault(tuple(step), share)
        return [(0, fastest.decisions), *((share, step) for step, share in shares.items())]
