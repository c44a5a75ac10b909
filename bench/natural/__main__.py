"""Simulates the kernels with no option, checks them against the emulator, and prints a table."""

from __future__ import annotations

import argparse
from typing import Any

import numpy as np

import clhls
from bench.natural.cases import Case, cases


def run(program: clhls.Program, case: Case, backend: str) -> tuple[list[Any], int]:
    """The buffers at the end, and the cycles of the slowest kernel."""
    with program.open(backend) as device:
        given = {
            kernel: [device.buffer(x) if isinstance(x, np.ndarray) else x for x in args]
            for kernel, args in case.launches.items()
        }
        launches = [device.launch(kernel, *args) for kernel, args in given.items()]
        cycles = max(launch.wait().cycles or 0 for launch in launches)
        return [x.read() for args in given.values() for x in args if not np.isscalar(x)], cycles


def main() -> None:
    known = cases()
    parser = argparse.ArgumentParser(prog="python -m bench.natural", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="KERNEL", help=f"of: {', '.join(known)}")
    names = parser.parse_args().names
    if unknown := [name for name in names if name not in known]:
        parser.error(f"there is no kernel '{unknown[0]}'")
    print("| Kernel | Ideal cycles | Cycles | Ratio |\n|---|--:|--:|--:|")
    for case in (known[name] for name in names or known):
        program = clhls.compile(case.source)
        (wanted, _), (got, cycles) = (run(program, case, each) for each in ("emulator", "native"))
        if not all(map(np.array_equal, got, wanted)):
            raise SystemExit(f"{case.name}: the hardware and the emulator disagree")
        ratio = cycles / case.ideal_cycles
        print(f"| `{case.name}` | {case.ideal_cycles:,} | {cycles:,} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
