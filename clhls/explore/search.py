"""Estimates every point, simulates those that fit, compares their results and ranks them."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from clhls.explore import tasks
from clhls.explore.pool import Pool, Task
from clhls.explore.space import Point
from clhls.target import RESOURCE_NAMES, Resources

_NOTABLE_GAIN = 0.02
"""How much faster a larger design must be, to be worth its area."""

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Rules:
    room: Resources
    clock_mhz: float
    backend: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """Keywords for `Program.open`."""
    tolerance: float = 0.0
    """By how much floats may differ, as a share of the largest in their buffer."""
    ignored: Sequence[str] = ()
    placements: int = 0


@dataclass(eq=False)
class Trial:
    """What is known of a point so far."""

    point: Point
    status: Literal["ok", "too large", "failed", "differs"] = "ok"
    note: str = ""
    area: dict[str, int] | None = None
    share: float | None = None
    """Of the room that there is for the resource that is scarcest."""
    cycles: int | None = None
    time_us: float | None = None
    fmax_mhz: float | None = None
    placed: bool = False

    def measure(self, area: dict[str, int], room: Resources) -> None:
        limits = asdict(room)
        shares = {kind: area[kind] / max(limits[kind], 0.5) for kind in RESOURCE_NAMES}
        kind = max(shares, key=shares.__getitem__)
        self.area, self.share = (
            {kind: area[kind] for kind in RESOURCE_NAMES},
            round(shares[kind], 4),
        )
        if area[kind] > limits[kind]:
            self.status = "too large"
            self.note = f"{area[kind]:,} of {limits[kind]:,} {RESOURCE_NAMES[kind]}"

    def accepts(self, answer: tasks.Answer) -> bool:
        if answer.problem:
            self.status, self.note = "failed", answer.problem
        return not answer.problem


@dataclass(frozen=True)
class Outcome:
    trials: list[Trial]
    reference: Trial | None
    """The one whose results the others were compared with."""
    front: list[Trial]
    """From the smallest to the fastest."""
    best: Trial | None


def search(points: Sequence[Point], rules: Rules, pool: Pool) -> Outcome:
    trials = [Trial(x, "failed", x.problem) if x.problem else Trial(x) for x in points]
    _estimate(_accepted(trials), rules, pool)
    reference = _simulate(trials, rules, pool)
    while (wanted := rules.placements - sum(x.placed for x in _accepted(trials))) > 0:
        if not (chosen := [x for x in reversed(front(trials)) if not x.placed][:wanted]):
            break
        _place(chosen, rules, pool)
    finalists = front([x for x in trials if x.placed]) or front(trials)
    return Outcome(trials, reference, front(trials), finalists[-1] if finalists else None)


def front(trials: Sequence[Trial]) -> list[Trial]:
    """The Pareto front: each is notably faster than everything smaller."""
    found: list[Trial] = []
    least_us = float("inf")
    by_size = sorted(
        _accepted(trials), key=lambda x: (x.share, *(x.area or {}).values(), x.time_us)
    )
    for trial in by_size:
        assert trial.time_us is not None
        if trial.time_us < least_us * (1 - _NOTABLE_GAIN):
            found.append(trial)
            least_us = trial.time_us
    return found


def _accepted(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.status == "ok"]


def _task(function: Any, trial: Trial, *more: object) -> Task:
    design = trial.point.design
    assert design is not None
    given = hashlib.sha256(pickle.dumps(more)).hexdigest()
    key = function.__name__, design.digest(spans=True), given
    return Task(partial(function, design, *more), key)


def _estimate(trials: list[Trial], rules: Rules, pool: Pool) -> None:
    for index, answer in pool.answers("estimating", [_task(tasks.estimate, x) for x in trials]):
        if (trial := trials[index]).accepts(answer):
            trial.note = "; ".join(answer.facts["warnings"])
            trial.measure(answer.facts["area"], rules.room)


def _simulate(trials: list[Trial], rules: Rules, pool: Pool) -> Trial | None:
    """Gives the reference: the source as written if that runs, fit or not, or else the first."""
    if not _accepted(trials):
        return None
    written = [x for x in trials if x.point.as_written and x.status != "failed"]
    trials = [*written, *(x for x in _accepted(trials) if x not in written)]
    work = [_task(tasks.simulate, x, x.point.job, rules.backend, rules.settings) for x in trials]
    results: dict[Trial, Arrays] = {}
    distinct: dict[bytes, Arrays] = {}  # most are the same, and they may be large
    for index, answer in pool.answers("simulating", work):
        if (trial := trials[index]).accepts(answer):
            trial.cycles = answer.facts["cycles"]
            trial.time_us = round(answer.facts["cycles"] / rules.clock_mhz, 3)
            digest = hashlib.sha256(pickle.dumps(answer.arrays)).digest()
            results[trial] = distinct.setdefault(digest, answer.arrays)
    reference = next((trial for trial in trials if trial in results), None)
    for trial in _accepted(trials):
        assert reference is not None
        if found := _difference(results[trial], results[reference], rules):
            trial.status, trial.note = "differs", found
    return reference


def _difference(found: Arrays, expected: Arrays, rules: Rules) -> str:
    for name in (each for each in {**expected, **found} if each not in rules.ignored):
        if name not in found or name not in expected:
            return f"only one of the two writes '{name}'"
        ours, theirs = found[name].ravel(), expected[name].ravel()
        if (ours.dtype, ours.size) != (theirs.dtype, theirs.size):
            return f"'{name}' is {ours.size} {ours.dtype}, not {theirs.size} {theirs.dtype}"
        if len(wrong := np.flatnonzero(~_alike(ours, theirs, rules.tolerance))):
            return f"{name}[{wrong[0]}] is {ours[wrong[0]]!s}, not {theirs[wrong[0]]!s}"
    return ""


def _alike(ours: NDArray[Any], theirs: NDArray[Any], tolerance: float) -> NDArray[np.bool_]:
    """Records are compared member by member, so their padding does not count."""
    if ours.dtype.names:
        members = (_alike(ours[name], theirs[name], tolerance) for name in ours.dtype.names)
        return np.asarray(np.all([x.all(tuple(range(ours.ndim, x.ndim))) for x in members], 0))
    if ours.dtype.kind not in "fc":
        return np.asarray(ours.view(f"V{ours.itemsize}") == theirs.view(f"V{ours.itemsize}"))
    scale = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=0))
    with np.errstate(over="ignore"):
        return np.asarray(np.isclose(ours, theirs, 0, tolerance * scale, equal_nan=True))


def _place(trials: list[Trial], rules: Rules, pool: Pool) -> None:
    work = [_task(tasks.place, trial) for trial in trials]
    for index, answer in pool.answers("placing and routing", work):
        if (trial := trials[index]).accepts(answer):
            assert trial.cycles is not None
            trial.placed, trial.fmax_mhz = True, answer.facts["fmax_mhz"]
            trial.time_us = round(trial.cycles / min(answer.facts["fmax_mhz"], rules.clock_mhz), 3)
            trial.measure(answer.facts["area"], rules.room)
