"""What a search is after, and all that it has tried. It decides nothing."""

from __future__ import annotations

from dataclasses import replace

from clhls.cost.budget import budget
from clhls.options import Level, Options
from clhls.refine.attempts import Attempt, Origin, Trial, Version
from clhls.refine.branch import Branch
from clhls.refine.refusal import refuse_missed_pragma
from clhls.target import Resources, Target


class Search:
    def __init__(self, options: Options, target: Target) -> None:
        self.options, self.target = options, target
        self.level: Level = "2" if options.level == "3" else options.level
        """That of the designs which need not keep to the smaller budget of `-O3`."""
        self.budget = budget(replace(options, level=self.level), target)
        limited = {each.kind: getattr(self.budget, each.kind) for each in options.limits}
        self.ceiling = replace(target.free, **limited)
        """What can be built at all."""
        self.for_size = options.level == "s"
        self.may_slow = self.for_size or (options.must_fit and options.level != "1")
        self.must_slow = self.may_slow and bool(target.baud or options.limits)
        """Any other design that is too large can only be meant for a larger device."""
        self._branches: dict[tuple[Origin, Version], Branch] = {}

    def branches(self, *origins: Origin) -> list[Branch]:
        """In the order that they were begun. With no origin, all."""
        return [x for x in self._branches.values() if x.first.origin in origins or not origins]

    def branch_of(self, trial: Trial) -> Branch:
        return next(each for each in self.branches() if trial in each.trials)

    @property
    def trials(self) -> list[Trial]:
        return [trial for each in self.branches() for trial in each.trials]

    def version(self, level: Level) -> Version:
        """The one in which the optimiser may spend the whole of that level's budget."""
        room = self._budget_at(level)
        # Replicas and private copies take their shares of what the program may have.
        device = replace(self.target, capacity=room) if self.options.limits else self.target
        return Version(level, room, device)

    def begin(self, origin: Origin, version: Version) -> Attempt | None:
        """The first attempt of a branch, unless it has been made."""
        if (origin, version) in self._branches:
            return None
        return Attempt(origin, version, self._budget_at(version.level), self.must_slow)

    def record(self, attempt: Attempt, trial: Trial) -> None:
        if not self._branches and trial.missed_pragmas:  # no other design is faster
            refuse_missed_pragma(trial.missed_pragmas[0])
        key = attempt.origin, attempt.version
        branch = self._branches.setdefault(key, Branch(attempt, self.for_size))
        branch.record(attempt.step, trial)
        if branch.is_slow_to_plan and not branch.fastest.is_rewritten:
            branch.budget = self.budget  # it stands for the design of `-O2`, which is not planned

    def _budget_at(self, level: Level) -> Resources:
        return budget(self.options, self.target) if level == "3" else self.budget
