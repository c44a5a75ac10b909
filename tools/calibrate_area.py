"""Hold the report's area estimate against synthesis, for docs/internals/cost-model.md.

python -m tools.calibrate_area              # every kernel; syntheses are cached
python -m tools.calibrate_area fir gcd      # only these
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import clhls
from bench import measure
from bench.suite import BY_NAME, NARROW, Design
from bench.tables import AREA_HEADING, Row, markdown
from clhls.target import Resources

TOLERANCE = 0.2


def _own(*names: str) -> list[Design]:
    return [Design(name, Path(__file__).with_name("area_kernels") / f"{name}.cl") for name in names]


def _on(target: str, *designs: Design) -> list[Design]:
    return [replace(design, target=target) for design in designs]


FITTED = [
    *(BY_NAME[name] for name in ("vector_add", "saxpy", "fir", "histogram", "matmul", "crc32")),
    *(BY_NAME["spmv"], BY_NAME["sobel"], NARROW),
    *_own("divide", "exponential", "orbit", "cold", "reduce", "relay", "scatter", "units"),
    *_on("icebreaker", BY_NAME["histogram"], BY_NAME["saxpy"]),
]
UNSEEN = [
    *_own("distance", "logarithm", "double_sum", "gcd", "knapsack", "transpose", "compact"),
    *_own("cipher", "median", "merge", "grey", "row_means", "products"),
    *(BY_NAME["hash"], BY_NAME["systolic"]),
    *_on("icebreaker", *_own("knapsack", "grey")),
    *_on("tang-nano-9k", *_own("knapsack", "products")),
]
"""No coefficient was chosen with these in view. One that is studied belongs in `FITTED`."""


@dataclass(frozen=True)
class Comparison:
    design: Design
    estimate: Resources
    actual: Resources

    @property
    def verdicts(self) -> tuple[bool, ...]:
        """Whether the LUTs, the flip-flops, the DSPs and the block RAMs are close enough."""
        actual = self.actual
        slack = TOLERANCE * actual.luts, TOLERANCE * actual.ffs, 0, max(1, 0.1 * actual.brams)
        pairs = zip(astuple(self.estimate), astuple(actual), slack, strict=True)
        return tuple(abs(guess - truth) <= most for guess, truth, most in pairs)


def compare(design: Design) -> Comparison:
    estimate = clhls.compile(design.source, design.options).report()["area"]
    measure.compilation(design).obtain()
    (mapping := measure.mapping(design)).obtain()
    return Comparison(design, Resources(**estimate), Resources(**mapping.facts()["area"]))


def _rows(title: str, comparisons: Sequence[Comparison]) -> Iterator[Row]:
    yield title, *AREA_HEADING
    for each in comparisons:
        pairs = list(zip(astuple(each.estimate), astuple(each.actual), strict=True))
        cells = [f"{truth:,} ({guess / truth - 1:+.0%})" for guess, truth in pairs[:2]]
        cells += [
            f"{truth}" + f" ({guess - truth:+})" * (guess != truth) for guess, truth in pairs[2:]
        ]
        yield f"`{' '.join([each.design.name, *each.design.options])}`", *cells
    passed = map(sum, zip(*(each.verdicts for each in comparisons), strict=True))
    yield "Close enough", *(f"{count} of {len(comparisons)}" for count in passed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", nargs="*", metavar="KERNEL")
    names = parser.parse_args().kernels
    if unknown := set(names) - {design.name for design in FITTED + UNSEEN}:
        parser.error(f"no kernel is called {', '.join(sorted(unknown))}")
    for title, designs in ("Not seen while fitting", UNSEEN), ("Used for fitting", FITTED):
        if chosen := [design for design in designs if not names or design.name in names]:
            print(markdown(_rows(title, [*map(compare, chosen)])), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
