"""Simulates a case, and checks its result."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import clhls
from bench.textbook.cases import KERNELS, Case
from clhls.cost.memory import memory_timing
from clhls.target import Target


@dataclass(frozen=True)
class Figures:
    cycles: int
    area: dict[str, int]
    """As estimated."""


def roofline(case: Case, target: Target) -> float:
    """The cycles that the bus needs for the data, or all the DSPs for the products, if more."""
    bus_cycles = case.least_bytes / memory_timing(target).peak_bytes_per_cycle
    return max(bus_cycles, case.products / target.free.dsps if target.free.dsps else 0)


def measure(case: Case, target: str, options: str) -> Figures:
    source = KERNELS / f"{case.kernel}.cl"
    program = clhls.compile(source, options=f"{case.options} {options}", target=target)
    buffers = [each.copy() for each in case.inputs]
    if case.scalars:
        buffers.append(np.zeros(case.result.shape, case.result.dtype))
    result = program.run(
        case.kernel,
        *buffers,
        *case.scalars,
        global_size=case.global_size,
        backend="native",
        max_cycles=10**9,
    )
    if not np.array_equal(buffers[-1], case.result):
        raise SystemExit(f"{case.kernel} is wrong on {target} with {options}")
    return Figures(result.cycles or 0, program.report()["area"])
