"""Prints a table of cycles and estimated LUTs, with a column for each budget."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import clhls
from bench.textbook import cases as textbook

KERNELS = Path(__file__).parent / "kernels"
BUDGETS = (20_000, 10_000, 5_000, 2_500)


@dataclass(frozen=True)
class Job:
    source: Path
    size: str
    buffers: tuple[NDArray[Any], ...]
    """The result is in the last."""
    scalars: tuple[int, ...] = ()
    global_size: tuple[int, ...] | None = None
    options: str = ""

    def run(self, program: clhls.Program, backend: str) -> tuple[NDArray[Any], int]:
        buffers = [each.copy() for each in self.buffers]
        settings: dict[str, Any] = {"backend": backend, "max_cycles": 10**9}
        result = program.run(
            self.source.stem, *buffers, *self.scalars, global_size=self.global_size, **settings
        )
        return buffers[-1], result.cycles or 0


def jobs() -> dict[str, Job]:
    rng = np.random.default_rng(0)
    x, bodies = rng.random(1024, np.float32), rng.random(4 * 48, np.float32)
    found = [
        Job(
            textbook.KERNELS / f"{case.kernel}.cl",
            case.job,
            (*case.inputs, np.zeros_like(case.result)),
            case.scalars,
            options=case.options,
        )
        for case in (textbook.cases(64)[name] for name in ("multiply", "filter"))
    ]
    found += [
        Job(KERNELS / "forces.cl", "48 bodies", (bodies, bodies), (48,), (48,)),
        Job(KERNELS / "polynomial.cl", "1,024 values", (x, x), global_size=x.shape),
        Job(KERNELS / "waves.cl", "1,024 values", (x, x), global_size=x.shape),
    ]
    return {each.source.stem: each for each in found}


def cell(job: Job, target: str, luts: int) -> str:
    """The hardware's result must be the emulator's."""
    try:
        options = f"{job.options} -O3 --limit luts={luts}"
        program = clhls.compile(job.source, options=options, target=target)
    except clhls.CompileError as error:
        if "does not fit" not in str(error):
            raise
        return "Does not fit"
    (want, _), (got, cycles) = (job.run(program, each) for each in ("emulator", "native"))
    if got.tobytes() != want.tobytes():
        raise SystemExit(f"{job.source.name} is wrong within {luts} LUTs")
    report = program.report()
    rewrites = (x["summary"] for each in report["kernels"].values() for x in each["rewrites"])
    mark = ", microcode" * any("microinstruction" in each for each in rewrites)
    return f"{cycles:,} ({report['area']['luts']:,}{mark})"


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.budgets", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="KERNEL", help=f"of {', '.join(jobs())}")
    parser.add_argument("--target", default="ulx3s-25f")
    args = parser.parse_args(argv)
    if unknown := [name for name in args.names if name not in jobs()]:
        parser.error(f"there is no kernel '{unknown[0]}'")
    print("| Kernel | Job |", " | ".join(f"{each:,} LUTs" for each in BUDGETS), "|")
    print("|---|---|" + "--:|" * len(BUDGETS))
    for name in args.names or jobs():
        job = jobs()[name]
        cells = (cell(job, args.target, each) for each in BUDGETS)
        print(f"| `{name}` | {job.size} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
