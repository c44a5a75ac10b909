"""Measures what has not been measured yet, and updates docs/measurements/benchmark.md."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import cache, partial

import clhls
from bench import measure, suite, tables, timing
from bench.processor import comparison
from bench.processor import measure as processor
from bench.store import Result
from bench.suite import Design
from bench.targets import targets
from clhls.cli.common import count
from clhls.cli.synth import seed_list

PAGE = suite.ROOT / "docs" / "measurements" / "benchmark.md"
PLOT = "time-against-area.svg"
_COSTS = "costs"

Step = tuple[str, Callable[[], Result]]


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    for option, names in ("--tables", [*suite.TABLES, _COSTS]), ("--kernels", suite.BY_NAME):
        text = f"measure only these, of: {', '.join(names)}"
        parser.add_argument(option, nargs="+", choices=names, metavar="NAME", help=text)
    effort = parser.add_mutually_exclusive_group()
    effort.add_argument("--seeds", type=seed_list, metavar="N[,N...]", help="of 1, 2 and 3")
    effort.add_argument("--area-only", action="store_true", help="place and route nothing")
    effort.add_argument("--cycles-only", action="store_true", help="synthesize nothing")
    parser.add_argument("-j", "--jobs", type=count, default=1, help="processes (default: 1)")
    parser.add_argument("--no-page", action="store_true", help="only print the chosen rows")
    return parser.parse_args(argv)


def _designs(table_names: Sequence[str] | None, kernels: Sequence[str] | None) -> list[Design]:
    chosen = (rows for name, rows in suite.TABLES.items() if name in (table_names or [name]))
    unique = dict.fromkeys(design for rows in chosen for design in rows)
    return [design for design in unique if not kernels or design.name in kernels]


def _label(design: Design) -> str:
    return " ".join([design.name, *design.options, *["(baseline)"] * design.direct])


def _steps(verb: str, step: Callable[[Design], Result], designs: Sequence[Design]) -> list[Step]:
    return [(f"{verb} {_label(design)}", partial(step, design)) for design in designs]


def _routes(designs: Sequence[Design], seeds: Sequence[int]) -> list[Step]:
    """Of those that were synthesized, a seed at a time."""
    return [
        (f"route, seed {seed}, {_label(design)}", partial(measure.routing, design, seed))
        for seed in seeds
        for design in designs
        if seed in design.seeds and measure.mapping(design).facts()
    ]


def _obtain(result: Callable[[], Result]) -> str:
    return str(result().obtain())


def _run(steps: Sequence[Step], jobs: int, after_each: Callable[[], object]) -> bool:
    """Whether all succeeded. One that fails is reported, and does not stop the others."""
    wanted = [(label, result) for label, result in steps if result().facts() is None]
    succeeded = True
    pool = ProcessPoolExecutor(jobs)
    try:
        labels = {pool.submit(_obtain, result): label for label, result in wanted}
        for done, future in enumerate(as_completed(labels), start=1):
            try:
                outcome = future.result()
            except (clhls.Error, AssertionError) as failure:
                outcome, succeeded = f"FAILED\n{failure}", False
            print(f"[{done}/{len(wanted)}] {labels[future]}: {outcome}", file=sys.stderr)
            after_each()
    finally:
        pool.shutdown(cancel_futures=True)
    return succeeded


def write_page() -> str:
    """Gives the table of targets."""
    look = cache(measure.figures)
    costs = timing.costs().facts()
    pairs = comparison.pairs(look)
    if plot := comparison.plot(pairs):
        PAGE.with_name(PLOT).write_text(plot, "utf-8")
    filled = {
        "processor": comparison.table(pairs),
        "costs": tables.costs(costs),
        "workloads": tables.workloads(),
        "kernels": tables.kernels(suite.STANDARD, look),
        "clock": tables.kernels(suite.TABLES["clock"], look),
        "baselines": tables.baselines(look),
        "bambu": tables.bambu(suite.AGAINST_BAMBU, look),
        "bambu-best": tables.bambu(suite.AGAINST_BAMBUS_BEST, look),
        "tools": tables.tools(),
    }
    PAGE.write_text(tables.fill(PAGE.read_text("utf-8"), filled), "utf-8")
    return tables.markdown(targets(look, costs))


def main(argv: Sequence[str] | None = None) -> int:
    args = _parse(argv)
    chosen = _designs(args.tables, args.kernels)
    # Only its hardware can say whether a row's stored figures still hold.
    shown = chosen if args.no_page else _designs(None, None)
    succeeded = _run(_steps("compile", measure.compilation, shown), args.jobs, lambda: None)
    chosen = [design for design in chosen if measure.compilation(design).facts()]

    first = _steps("simulate", measure.simulation, chosen)
    if not args.cycles_only:
        first += _steps("synthesize", measure.mapping, chosen)
    if "processor" in (args.tables or suite.TABLES):
        rivals = [design for design in chosen if design in suite.AGAINST_PROCESSOR]
        first += _steps("run on the processor", processor.simulation, rivals)
        if rivals and not args.cycles_only:
            first.append(("implement the processor", processor.implementation))
    if _COSTS in (args.tables or [_COSTS] * (not args.kernels)):
        first.append(("time the compiler", timing.costs))
    after_each = (lambda: None) if args.no_page else write_page
    succeeded &= _run(first, args.jobs, after_each)
    if not (args.cycles_only or args.area_only):
        succeeded &= _run(_routes(chosen, args.seeds or (1, 2, 3)), args.jobs, after_each)

    rows = [("Design", "Cycles", "MHz", *tables.AREA_HEADING)]
    for found in map(measure.figures, chosen):
        speed = tables.number(found.cycles), tables.fmax(found)
        rows.append((_label(found.design), *speed, *tables.area(found)))
    print(tables.markdown(rows))
    if not args.no_page:
        print(f"\n{write_page()}")
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
