"""Make a bitstream for a board, with its global memory and its link to the host."""

from __future__ import annotations

import argparse
import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from clhls.cli import common
from clhls.cli.synth import seed_list, usage
from clhls.options import parse_options
from clhls.target import Resources

if TYPE_CHECKING:
    from clhls.boards.board import Board
    from clhls.toolchain.build import Build

_RETRIES = 2
_MARGIN = 0.93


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


def _build(args: argparse.Namespace, board: Board, folder: Path, retries: int = _RETRIES) -> Build:
    """If synthesis shows that the estimate was too low, the compiler is given a lower limit."""
    from clhls.ir.nodes import Print, walk
    from clhls.toolchain.build import build_board
    from clhls.toolchain.implement import DoesNotFit

    program = common.compile_program(args)
    prints = (
        x for each in program.emulated.kernels for x in walk(each.body) if isinstance(x, Print)
    )
    if retries == _RETRIES and (first := next(prints, None)):
        print(f"{first.span}: warning: printf prints nothing on a board", file=sys.stderr)
    try:
        with common.step("building") as progress:
            return build_board(
                program, program.manifest, board, folder, seeds=args.seeds, progress=progress
            )
    except DoesNotFit as problem:
        estimate, capacity = program.report()["area"], asdict(board.target.capacity)
        lower = {
            kind: int(estimate[kind] * _MARGIN * capacity[kind] / used)
            for kind, used in asdict(problem.used).items()
            if used > capacity[kind]
        }
        if not (lower and retries) or parse_options(common.option_words(args)).level in "1s":
            raise
    limits = [f"{kind}={amount}" for kind, amount in lower.items()]
    asked = " ".join(f"--limit {each}" for each in limits)
    print(f"warning: it is larger than was estimated; trying again with {asked}", file=sys.stderr)
    args.limit = [*(args.limit or ()), *limits]
    return _build(args, board, folder, retries - 1)


def execute(args: argparse.Namespace) -> None:
    from clhls.boards import built_in_boards, find_board
    from clhls.manifest import Manifest

    board = find_board(args.target)
    folder = args.output or Path("build", f"{args.source.stem}-{board.name}")
    build = _build(args, board, folder)
    if build.clock_mhz < build.requested_clock_mhz:
        print(
            f"warning: the clock was lowered from {build.requested_clock_mhz:g} to "
            f"{build.clock_mhz:g} MHz, the fastest that the PLL makes and that met timing",
            file=sys.stderr,
        )
    print(usage(Resources(build.luts, build.ffs, build.dsps, build.brams), board.target.capacity))
    manifest = Manifest.from_json((folder / "manifest.json").read_text("utf-8"))
    link = f"the host link at {build.baud:,} baud" if manifest.needs_host else "no host link"
    print(f"runs at {build.clock_mhz:g} MHz (timing allows {build.fmax_mhz:g}), with {link}")
    for name, rate in build.rates.items():
        print(f"'{name}' moves up to {rate:,} elements a second")
    command = ["clhls", "flash", str(folder)]
    command += [] if args.target in built_in_boards() else ["--target", args.target]
    command += [] if board.programmer.to_sram else ["--persist"]
    print(f"wrote {folder / build.bitstream}; load it with: {shlex.join(command)}")
