"""The three things that a search asks about a design. Each runs in a process of its own."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from clhls.errors import ToolchainError
from clhls.explore.design import Design
from clhls.runtime.job import Job
from clhls.runtime.sizes import geometry


@dataclass(frozen=True)
class Answer:
    facts: dict[str, Any] = field(default_factory=dict)
    """Plain data."""
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    problem: str = ""
    lasting: bool = True
    """False for a problem that might not come again, such as a crash."""


def estimate(design: Design) -> Answer:
    program = design.compile()
    messages = program.compilation.diagnostics.messages
    warnings = [x.message for x in messages if x.severity == "warning" and x.span in design.unroll]
    return Answer({"area": program.report()["area"], "warnings": warnings})


def simulate(design: Design, job: Job, backend: str | None, settings: dict[str, Any]) -> Answer:
    program = design.compile()
    for call in job.calls:  # before a simulator is built
        kernel = program.manifest.kernel(call.kernel)
        geometry(kernel, call.global_size, call.local_size, call.global_offset)
    with program.open(backend, **settings) as device:
        outputs, results = job.run(device)
    return Answer({"cycles": max(result.cycles or 0 for result in results)}, outputs)


def place(design: Design) -> Answer:
    from clhls.toolchain.synth import synthesize

    with tempfile.TemporaryDirectory(prefix="clhls-") as folder:
        try:
            placed = synthesize(design.compile().component(), design.target, Path(folder))
        except ToolchainError as failure:  # the log that it names goes with the folder
            raise type(failure)(str(failure).partition("\n")[0]) from None
    return Answer({"area": asdict(placed.area), "fmax_mhz": placed.fmax_mhz})
