"""Prints a table of time and estimated area, with a column for each set of options."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from statistics import geometric_mean

import clhls
from bench.tables import Row, markdown
from bench.textbook.cases import Case, cases, float_multiply
from bench.textbook.measure import Figures, measure, roofline
from clhls.boards import find_target


def _fitted(case: Case, target: str, options: str) -> Figures | None:
    try:
        return measure(case, target, options)
    except clhls.CompileError as error:
        if "does not fit" not in str(error):
            raise
        return None


def rows(chosen: Sequence[Case], target: str, columns: Sequence[str]) -> Iterator[Row]:
    board = find_target(target)

    def milliseconds(cycles: float) -> str:
        return f"{cycles / board.clock_mhz / 1000:.2f}"

    def cell(found: Figures | None) -> str:
        if found is None:
            return "Does not fit"
        return f"{milliseconds(found.cycles)} ({found.area['luts']:,} / {found.area['dsps']})"

    headings = (f"`{options}`, ms" for options in columns)
    yield "Kernel", "Job", "Roofline, ms", *headings, "Cycles", "Over the roofline", "Gain"
    ratios = []
    for case in chosen:
        designs, least = [_fitted(case, target, each) for each in columns], roofline(case, board)
        cycles = [each.cycles for each in designs if each]
        ratios.append((cycles[-1] / least, cycles[0] / cycles[-1]))
        yield (
            *(f"`{case.kernel}`", case.job, milliseconds(least), *map(cell, designs)),
            *(f"{cycles[-1]:,}", *(f"{each:.1f}" for each in ratios[-1])),
        )
    means = (f"{geometric_mean(each):.1f}" for each in zip(*ratios, strict=True))
    yield "Geometric mean", *[""] * (len(columns) + 3), *means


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
    chosen = [known[name] for name in args.names or cases()]
    print(markdown(rows(chosen, args.target, args.options or ["-O1", "-O2", "-O3"])))


if __name__ == "__main__":
    main()
