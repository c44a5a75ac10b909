"""What the refiner asks for, and what it gets."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from clhls.cost.area import program_area
from clhls.cost.duration import likely_durations
from clhls.ir.kernel import Module
from clhls.options import Level
from clhls.plan.decisions import Decisions
from clhls.plan.design import KernelPlan, LoopPlan, Plan
from clhls.refine.spare_time import missed_pragmas
from clhls.target import Resources, Target


@dataclass(frozen=True)
class Machine:
    """A datapath for microcode."""

    kernels: tuple[str, ...]
    """Those that take turns on it."""
    room: Resources
    """What it may take."""


@dataclass(frozen=True)
class Version:
    """What is decided before the passes run."""

    level: Level
    room: Resources
    """What the loop-nest optimiser may spend."""
    device: Target
    """The target as the scheduler sees it: only as large as `--limit`, or without its DSPs."""
    machines: tuple[Machine, ...] = ()


Origin = Literal["level", "probe", "size", "no DSPs", "microcode", "offer"]
"""Why a version is tried. Of a probe only the slowest design is planned, which is quick."""


@dataclass(frozen=True)
class Attempt:
    """Everything that is decided about a program."""

    origin: Origin
    version: Version
    budget: Resources
    must_fit: bool
    """If so, a kernel with clearly too many LUTs will be slowed, and is not tuned for speed."""
    step: int = 0
    """How far it is slowed, among the attempts at this version."""
    decisions: tuple[Decisions, ...] | None = None
    """For each kernel. None asks for the fastest design."""


@dataclass(frozen=True, eq=False)
class Trial:
    """An attempt whose decisions stand, and its Plan."""

    module: Module
    decisions: tuple[Decisions, ...]
    plan: Plan
    unshared: tuple[KernelPlan, ...]
    """Each kernel's plan before any sharing could slow it."""

    @cached_property
    def area(self) -> Resources:
        return program_area(self.plan)

    @cached_property
    def cycles(self) -> float:
        return self._cycles(self.plan.kernels)

    @cached_property
    def unshared_cycles(self) -> float:
        return min(self._cycles(self.unshared), self.cycles)

    @cached_property
    def missed_pragmas(self) -> list[LoopPlan]:
        return [loop for each in self.plan.kernels for loop in missed_pragmas(each)]

    def fits(self, room: Resources) -> bool:
        """One that misses a required II is of no use, whatever its size."""
        return self.area.fits(room) and not self.missed_pragmas

    @property
    def is_rewritten(self) -> bool:
        """By the loop-nest optimiser."""
        return any(each.notes.rewrites and each.notes.forecast for each in self.module.kernels)

    def _cycles(self, kernels: Iterable[KernelPlan]) -> float:
        durations = likely_durations(self.plan.target)
        return sum(durations.latency(each.body) for each in kernels)
