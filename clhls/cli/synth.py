"""Place and route the kernels on their own, for their true area and speed."""

from __future__ import annotations

import argparse

from clhls.cli import common
from clhls.target import Resources


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_source_arguments(parser)
    common.add_output_argument(parser)
    effort = parser.add_mutually_exclusive_group()
    effort.add_argument(
        "--seeds",
        type=seed_list,
        default=[1],
        metavar="N[,N...]",
        help="place once with each, and report the median speed (default: 1)",
    )
    effort.add_argument(
        "--area-only", action="store_true", help="count the cells without placing them"
    )


def execute(args: argparse.Namespace) -> None:
    from clhls.toolchain.fit import check_fit
    from clhls.toolchain.synth import synthesize

    program = common.compile_program(args)
    folder, target = common.output_folder(args), program._target
    seeds = [] if args.area_only else args.seeds
    if seeds:
        check_fit(program.report(), target, Resources())
    with common.step("synthesizing") as progress:
        result = synthesize(program.component(), target, folder, seeds=seeds, progress=progress)
    print(usage(result.area, target.capacity))
    if result.fmax_mhz is not None:
        verdict = "meets" if result.fmax_mhz >= target.clock_mhz else "misses"
        print(f"{result.fmax_mhz:g} MHz, which {verdict} the clock of {target.clock_mhz:g} MHz")
        path = result.critical_path
        print(f"critical path: from {path[0].net} to {path[-1].cell}")
    print(f"wrote {folder / 'synth.json'}")


def seed_list(text: str) -> list[int]:
    """An argparse type."""
    seeds = [common.count(word) for word in text.split(",")]
    if max(seeds) >= 1 << 31:
        raise argparse.ArgumentTypeError(f"a seed is less than 2**31, not {max(seeds)}")
    return seeds


def usage(used: Resources, capacity: Resources) -> str:
    return (
        f"{used.luts:,} of {capacity.luts:,} LUTs, {used.ffs:,} of {capacity.ffs:,} flip-flops, "
        f"{used.dsps} of {capacity.dsps} DSPs, {used.brams} of {capacity.brams} block RAMs"
    )
