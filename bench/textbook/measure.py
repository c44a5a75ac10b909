"""Simulates a case, and checks its result."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import clhls
from bench.textbook.cases import KERNELS, Case


@dataclass(frozen=True)
class Figures:
    cycles: int
    area: dict[str, int]
    """As estimated."""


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
