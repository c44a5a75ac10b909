"""Prints a table of cycles and estimated area, with a column for each set of options."""

from __future__ import annotations

import argparse
from statistics import geometric_mean

import clhls
from bench.textbook.cases import Case, cases, float_multiply
from bench.textbook.measure import measure
from clhls.boards import find_target
from clhls.cost.memory import memory_timing


def cell(case: Case, target: str, options: str) -> tuple[int | None, str]:
    try:
        found = measure(case, target, options)
    except clhls.CompileError as error:
        if "does not fit" not in str(error):
            raise
        return None, "Does not fit"
    return found.cycles, f"{found.cycles:,} ({found.area['luts']:,} / {found.area['dsps']})"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.textbook", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="KERNEL", help=f"of {', '.join(cases())} and floats")
    add("--target", default="ulx3s-85f")
    add("--side", type=int, default=96, help="of the matrices (default: 96)")
    add("--options", action="append", help="of one column (default: -O1, -O2 and -O3)")
    args = parser.parse_args()
    known = cases(args.side) | {"floats": float_multiply(args.side)}
    if unknown := [name for name in args.names if name not in known]:
        parser.error(f"there is no kernel '{unknown[0]}'")
    columns = args.options or ["-O1", "-O2", "-O3"]
    memory = memory_timing(find_target(args.target))
    print("| Kernel | Job | Bus floor |", " | ".join(f"`{x}`" for x in columns), "| Gain |")
    print("|---|---|" + "--:|" * (len(columns) + 2))
    gains = []
    for case in (known[name] for name in args.names or cases()):
        cycles, cells = zip(*(cell(case, args.target, each) for each in columns), strict=True)
        floor = round(case.least_bytes / memory.peak_bytes_per_cycle)
        fitting = [each for each in cycles if each]
        gains.append(fitting[0] / fitting[-1])
        row = [f"`{case.kernel}`", case.job, f"{floor:,}", *cells, f"{gains[-1]:.1f}"]
        print("|", " | ".join(row), "|", flush=True)
    print(f"| Geometric mean |{' |' * (len(columns) + 2)} {geometric_mean(gains):.1f} |")


if __name__ == "__main__":
    main()
