"""Place and route the kernels on their own, for their true area and speed."""

from __future__ import annotations

import argparse
from dataclasses import asdict, replace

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
    from clhls.report.summary import path_summary
    from clhls.report.timing import critical_path
    from clhls.toolchain.fit import check_fit
    from clhls.toolchain.net_names import name_path
    from clhls.toolchain.synth import synthesize

    program = common.compile_program(args)
    folder, target = common.output_folder(args), program.compilation.plan.target
    seeds = [] if args.area_only else args.seeds
    if seeds:
        check_fit(program.report(), replace(target, reserved=Resources()))
    with common.step("synthesizing") as progress:
        top = program.component()
        result = synthesize(top, target, folder, seeds=seeds, progress=progress)
    plans = {each.kernel: each for each in program.compilation.plan.kernels}
    cores = {
        name: (plans[core.kernel], core.origins)
        for kernel in program.manifest.kernels
        for name, core in top.cores_of(kernel.name).items()
    }
    path = critical_path(name_path(result.netlist, result.critical_path), cores)
    measured = {**asdict(result.area), "fmax_mhz": result.fmax_mhz, "critical_path": path}
    program.save_report(folder, synthesis=measured)
    print(usage(result.area, target.capacity))
    if result.fmax_mhz is not None:
        verdict = "meets" if result.fmax_mhz >= target.clock_mhz else "misses"
        print(f"{result.fmax_mhz:g} MHz, which {verdict} the clock of {target.clock_mhz:g} MHz")
        print(path_summary(path))
    elif seeds:
        print(f"it was not placed or timed, since no open tool does that for {target.name}")
    print(f"wrote synth.json, report.json and report.html to {folder}")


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
