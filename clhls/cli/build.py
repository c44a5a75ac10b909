"""Make a bitstream for a board, with its global memory and its link to the host."""

from __future__ import annotations

import argparse
import shlex
import sys
from pathlib import Path

from clhls.cli import common
from clhls.cli.synth import seed_list, usage
from clhls.target import Resources


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_source_arguments(parser)
    parser.add_argument(
        "-o",
        dest="output",
        type=Path,
        metavar="DIR",
        help="where to write (default: build/K-BOARD)",
    )
    parser.add_argument(
        "--seeds",
        type=seed_list,
        default=[1, 2, 3],
        metavar="N[,N...]",
        help="those to try before the clock is lowered (default: 1,2,3)",
    )


def execute(args: argparse.Namespace) -> None:
    from clhls.boards import built_in_boards, find_board
    from clhls.toolchain.build import build_board

    board = find_board(args.target)
    program = common.compile_program(args)
    folder = args.output or Path("build", f"{args.source.stem}-{board.name}")
    with common.step("building") as progress:
        build = build_board(
            program, program.manifest, board, folder, seeds=args.seeds, progress=progress
        )
    if build.clock_mhz < build.requested_clock_mhz:
        print(
            f"warning: the clock was lowered from {build.requested_clock_mhz:g} to "
            f"{build.clock_mhz:g} MHz, the fastest that the PLL makes and that met timing",
            file=sys.stderr,
        )
    print(usage(Resources(build.luts, build.ffs, build.dsps, build.brams), board.target.capacity))
    print(
        f"runs at {build.clock_mhz:g} MHz (timing allows {build.fmax_mhz:g}), "
        f"with the host link at {build.baud:,} baud"
    )
    command = ["clhls", "flash", str(folder)]
    command += [] if args.target in built_in_boards() else ["--target", args.target]
    command += [] if board.programmer.to_sram else ["--persist"]
    print(f"wrote {folder / build.bitstream}; load it with: {shlex.join(command)}")
